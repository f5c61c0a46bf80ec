#include "analysis/size_ranges.h"

#include <algorithm>

#include "base/checked.h"
#include "contract/document.h"

namespace symshape {
namespace {

using contract::kMaxExactInteger;
using contract::Range;

/// A set with more ranges than this is shorter as a condition.
constexpr std::size_t kMaxRanges = 64;

contract::Formula make_range_bound(std::int64_t end) {
  return end > kMaxExactInteger || end < -kMaxExactInteger ? contract::Formula() : end;
}

/// Each run of consecutive residues becomes one periodic range. A first run that the span truncates gets its own range.
void add_ranges(const SizeSet::Piece& piece, std::vector<Range>& ranges) {
  const auto matches_residue = [&](std::int64_t x) {
    return std::ranges::binary_search(piece.residues, floor_remainder(x, piece.period));
  };
  const auto get_run_length = [&](std::int64_t x) {
    std::int64_t length = 0;
    while (matches_residue(x + length)) ++length;
    return length;
  };
  const auto [low, high] = piece.span;
  if (matches_residue(low - 1)) ranges.push_back({low, std::min(low + get_run_length(low) - 1, high)});
  std::vector<std::int64_t> starts;
  for (const std::int64_t residue : piece.residues) {
    const std::int64_t start = low + floor_remainder(residue - low, piece.period);
    if (!matches_residue(residue - 1) && start <= high) starts.push_back(start);
  }
  std::ranges::sort(starts);
  for (const std::int64_t start : starts) {
    if (piece.residues.size() == 1 && start + piece.period == high) {
      ranges.insert(ranges.end(), {{start, start}, {high, high}});
    } else {
      ranges.push_back({start, make_range_bound(high), piece.period, get_run_length(start)});
    }
  }
}

}  // namespace

std::vector<Range> convert_to_ranges(const SizeSet& sizes) {
  std::vector<Range> ranges;
  for (const SizeSet::Piece& piece : sizes.pieces()) {
    if (piece.span.low > kMaxExactInteger || piece.span.high < -kMaxExactInteger) continue;
    if (piece.period == 1) {
      ranges.push_back({make_range_bound(piece.span.low), make_range_bound(piece.span.high)});
    } else if (piece.span.low < -kMaxExactInteger || piece.period > kMaxExactInteger) {
      return {};
    } else {
      add_ranges(piece, ranges);
    }
  }
  return ranges.size() > kMaxRanges ? std::vector<Range>() : ranges;
}

}  // namespace symshape
