#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace symshape {

/// The index of `query` in `candidates`, or else the index of the only case-insensitive match.
std::optional<std::size_t> find_name(std::string_view query, std::span<const std::string_view> candidates);

/// A hint for an unknown name: `did you mean 'height'?`, or else the first few `candidates`.
std::string suggest_name(std::string_view query, std::span<const std::string_view> candidates);

}  // namespace symshape
