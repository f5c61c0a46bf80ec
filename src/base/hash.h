#pragma once

#include <cstdint>

namespace symshape {

/// Combines `word` into `hash`. Addresses may be hashed only if no result depends on the table's iteration order.
inline std::uint64_t combine_hash(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 32U);
}

inline std::uint64_t combine_hash(std::uint64_t hash, const void* address) {
  return combine_hash(hash, reinterpret_cast<std::uintptr_t>(address));
}

}  // namespace symshape
