// Converts a set of sizes to a condition.
#include <algorithm>

#include "expr/condition.h"
#include "expr/polynomial.h"
#include "solver/solver.h"

namespace symshape {
namespace {

// Consecutive residues, which may wrap around the period.
struct ResidueRun {
  std::int64_t first;
  std::int64_t length;
};

SmallVector<ResidueRun, 4> find_residue_runs(const SizeSet::Piece& piece) {
  SmallVector<ResidueRun, 4> runs;
  for (const std::int64_t residue : piece.residues) {
    if (!runs.empty() && runs.back().first + runs.back().length == residue) {
      ++runs.back().length;
    } else {
      runs.push_back({residue, 1});
    }
  }
  if (runs.size() > 1 && runs.front().first == 0 && runs.back().first + runs.back().length == piece.period) {
    runs.front() = {runs.back().first - piece.period, runs.back().length + runs.front().length};
    runs.pop_back();
  }
  return runs;
}

Cond make_residue_condition(Expr symbol, const SizeSet::Piece& piece) {
  if (piece.period == 1) return true;
  ExprList disjuncts;
  for (const auto [first, length] : find_residue_runs(piece)) {
    const Expr remainder = symbol % piece.period;
    Cond in_run = (symbol - first) % piece.period <= length - 1;
    if (length == 1) {
      in_run = remainder == first;
    } else if (length == piece.period - 1) {
      in_run = remainder != floor_remainder(first - 1, piece.period);
    } else if (first + length == piece.period) {
      in_run = remainder >= first;
    }
    disjuncts.push_back(in_run.as_integer());
  }
  return make_connective(ExprOp::Any, disjuncts);
}

// Whether some size between `from` (exclusive) and `limit` has a residue of `piece` but is not in `sizes`.
bool has_residue_outside_set(const SizeSet& sizes, const SizeSet::Piece& piece, std::int64_t from, std::int64_t limit) {
  const std::int64_t step = limit > from ? 1 : -1;
  for (std::int64_t size = from, attempt_count = 0; size != limit; ++attempt_count) {
    if (attempt_count > piece.period + 64) return true;
    size += step;
    if (std::ranges::binary_search(piece.residues, floor_remainder(size, piece.period)) && !sizes.contains(size))
      return true;
  }
  return false;
}

Cond make_piece_condition(Expr symbol, const SizeSet& sizes, const SizeSet::Piece& piece, Interval known) {
  const Interval span = piece.span;
  if (span.is_point()) return symbol == span.low;
  const bool is_pair = piece.period > 1 && span.has_low() && sizes.find_successor(span.low) == span.high;
  if (is_pair) return symbol == span.low || symbol == span.high;
  const bool needs_low = span.low > known.low && has_residue_outside_set(sizes, piece, span.low, known.low);
  const bool needs_high = span.high < known.high && has_residue_outside_set(sizes, piece, span.high, known.high);
  return (needs_low ? symbol >= span.low : true) && (needs_high ? symbol <= span.high : true) &&
         make_residue_condition(symbol, piece);
}

}  // namespace

Cond make_membership_condition(Expr symbol, const SizeSet& sizes, Interval known_bounds) {
  const std::span<const SizeSet::Piece> pieces = sizes.pieces();
  if (pieces.size() == 2 && pieces[0].period == 1 && pieces[1].period == 1 &&
      pieces[0].span.high + 2 == pieces[1].span.low) {
    return make_membership_condition(symbol, SizeSet(sizes.hull()), known_bounds) && symbol != pieces[0].span.high + 1;
  }
  ExprList disjuncts;
  for (const SizeSet::Piece& piece : pieces) {
    if (!intersect(piece.span, known_bounds).empty())
      disjuncts.push_back(make_piece_condition(symbol, sizes, piece, known_bounds).as_integer());
  }
  return make_connective(ExprOp::Any, disjuncts);
}

}  // namespace symshape
