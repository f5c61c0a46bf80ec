#pragma once

#include <cstdint>
#include <string>

namespace symshape {

/// `1,234,567`, for a `number` that is not negative.
inline std::string format_with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

}  // namespace symshape
