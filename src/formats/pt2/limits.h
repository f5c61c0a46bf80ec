// Resource limits for archives. docs/limits.md lists the same numbers.
#pragma once

#include <cstddef>
#include <string>

#include "symshape/error.h"

namespace symshape::pt2 {

inline constexpr std::size_t kMaxEntryBytes = std::size_t{1} << 29;
/// The limit on the ratio of decompressed bytes to archive size. A real program's JSON has a ratio of about 50.
inline constexpr std::size_t kMaxExpansion = 256;
/// The limit on JSON values that the parser keeps. A node takes about 40.
inline constexpr std::size_t kMaxJsonValues = std::size_t{1} << 24;
inline constexpr std::size_t kMaxJsonDepth = 600;
/// The limit on the total length of recorded sizes and guards, after they are expressed in the inputs' sizes.
inline constexpr std::size_t kMaxFormulaBytes = std::size_t{1} << 24;
/// The nesting limit for subgraphs and for the arguments of `forward`.
inline constexpr int kMaxNesting = 64;

[[noreturn]] inline void throw_bad_file(const std::string& message) { throw Error(Error::Kind::BadFile, message); }

inline void check_nesting(int depth, const std::string& subject) {
  if (depth > kMaxNesting) throw_bad_file(subject + " nest deeper than the limit of " + std::to_string(kMaxNesting));
}

}  // namespace symshape::pt2
