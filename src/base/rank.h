#pragma once

#include <cstddef>

namespace symshape {

/// The maximum rank of a tensor in a model, an inferred type or a contract.
inline constexpr std::size_t kMaxRank = 64;

}  // namespace symshape
