#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace symshape {

/// The indices of the `names` that `pattern` selects. A name that `find_name` finds is the only match. Otherwise each
/// `*` stands for a number, as in the summary of `infer`, or for any text if that matches nothing.
std::vector<std::size_t> match_names(std::string_view pattern, std::span<const std::string_view> names);

}  // namespace symshape
