#pragma once

#include <cstddef>

namespace symshape {

/// Requests huge pages for a `block` that is about to be written, where page faults would cost more than the writes.
void request_huge_pages(void* block, std::size_t bytes);

}  // namespace symshape
