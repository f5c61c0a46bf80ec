#include "solver/size_set.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "base/checked.h"

namespace symshape {
namespace {

using Piece = SizeSet::Piece;

/// Saturates at `kInfinity` when the distance is larger.
std::int64_t compute_distance(std::int64_t low, std::int64_t high) {
  std::int64_t gap = 0;
  return __builtin_sub_overflow(high, low, &gap) ? kInfinity : gap;
}

/// The smallest `y >= x` with a residue of `piece`, ignoring its span. `kInfinity` on overflow.
std::int64_t round_up(const Piece& piece, std::int64_t x) {
  if (piece.period == 1) return x;
  const std::int64_t residue = floor_remainder(x, piece.period);
  const auto next = std::lower_bound(piece.residues.begin(), piece.residues.end(), residue);
  const std::int64_t gap = next != piece.residues.end() ? *next - residue : piece.period - residue + piece.residues[0];
  return x > kInfinity - gap ? kInfinity : x + gap;
}

/// The largest `y <= x` with a residue of `piece`, ignoring its span. `-kInfinity` on overflow.
std::int64_t round_down(const Piece& piece, std::int64_t x) {
  if (piece.period == 1) return x;
  const std::int64_t residue = floor_remainder(x, piece.period);
  const auto next = std::upper_bound(piece.residues.begin(), piece.residues.end(), residue);
  const std::int64_t gap =
      next != piece.residues.begin() ? residue - *std::prev(next) : piece.period - piece.residues.back() + residue;
  return x < -kInfinity + gap ? -kInfinity : x - gap;
}

/// Tightens the finite bounds to members. Returns false if the piece is empty.
bool trim_piece(Piece& piece) {
  if (piece.residues.empty() || piece.span.empty()) return false;
  if (piece.span.has_low()) piece.span.low = round_up(piece, piece.span.low);
  if (piece.span.has_high()) piece.span.high = round_down(piece, piece.span.high);
  return !piece.span.empty() && piece.span.low < kInfinity && piece.span.high > -kInfinity;
}

/// A shorter period repeats the residues a whole number of times, so it is found from their count.
void reduce_period(Piece& piece) {
  SizeSet::Residues& residues = piece.residues;
  for (std::size_t kept = 1; 2 * kept <= residues.size(); ++kept) {
    if (residues.size() % kept != 0) continue;
    const auto repeats = static_cast<std::int64_t>(residues.size() / kept);
    if (piece.period % repeats != 0) continue;
    const std::int64_t period = piece.period / repeats;
    const auto shifted = [period](std::int64_t later, std::int64_t earlier) { return later - earlier == period; };
    if (std::equal(residues.begin() + static_cast<std::ptrdiff_t>(kept), residues.end(), residues.begin(), shifted)) {
      piece.period = period;
      residues.resize(kept);
      return;
    }
  }
}

/// The largest member of `piece` that is not the predecessor in `pattern` of the member above it, if there is one.
/// Patterns that agree over the sum of their periods agree everywhere (Fine and Wilf), which bounds the search.
std::optional<std::int64_t> find_last_mismatch(const Piece& piece, const Piece& pattern) {
  if (piece.period == pattern.period && piece.residues == pattern.residues) return std::nullopt;
  const std::int64_t top = round_down(piece, piece.span.high);
  if (round_down(pattern, top) != top) return top;
  for (std::int64_t x = top; x > piece.span.low && compute_distance(x, top) - piece.period < pattern.period;) {
    const std::int64_t next = round_down(piece, x - 1);
    if (next != round_down(pattern, x - 1)) return next;
    x = next;
  }
  return std::nullopt;
}

/// The pattern that repeats `run` every `period`.
Piece make_repeating_piece(Interval run, std::int64_t period, Interval span) {
  Piece piece{span, period, {}};
  for (std::int64_t x = run.low; x <= run.high; ++x) piece.residues.push_back(floor_remainder(x, period));
  std::sort(piece.residues.begin(), piece.residues.end());
  return piece;
}

}  // namespace

SizeSet::SizeSet(Interval span) { append({span}); }

void SizeSet::append(Piece piece) {
  if (!trim_piece(piece)) return;
  reduce_period(piece);
  if (!extend_last(piece)) push_simplified(std::move(piece));
}

bool SizeSet::extend_last(const Piece& piece) {
  if (pieces_.empty()) return false;
  Piece& last = pieces_.back();
  if (round_up(last, last.span.high + 1) != piece.span.low || find_last_mismatch(piece, last)) return false;
  Piece longer = std::move(last);
  pieces_.pop_back();
  longer.span.high = piece.span.high;
  push_piece(std::move(longer));
  return true;
}

// A piece shorter than two periods may be simpler as one or two intervals.
void SizeSet::push_simplified(Piece piece) {
  if (piece.period == 1 || !piece.span.has_low() || !piece.span.has_high() ||
      compute_distance(piece.span.low, piece.span.high) / 2 >= piece.period) {
    push_piece(std::move(piece));
    return;
  }
  SizeSet runs;
  for (std::int64_t low = piece.span.low; low <= piece.span.high;) {
    std::int64_t high = low;
    while (high < piece.span.high && round_up(piece, high + 1) == high + 1) ++high;
    runs.append({{low, high}});
    low = round_up(piece, high + 1);
  }
  if (runs.pieces_.size() > 2) {
    push_piece(std::move(piece));
    return;
  }
  for (Piece& interval_piece : runs.pieces_) {
    if (!extend_last(interval_piece)) push_piece(std::move(interval_piece));
  }
}

void SizeSet::push_piece(Piece piece) {
  absorb_into(piece);
  if (std::optional<Piece> pattern = extract_repeating_pattern(piece)) {
    piece = std::move(*pattern);
    absorb_into(piece);
  }
  pieces_.push_back(std::move(piece));
}

void SizeSet::absorb_into(Piece& piece) {
  while (!pieces_.empty() && round_down(piece, piece.span.low - 1) == pieces_.back().span.high) {
    Piece last = std::move(pieces_.back());
    pieces_.pop_back();
    const std::optional<std::int64_t> mismatch = find_last_mismatch(last, piece);
    if (!mismatch) {
      piece.span.low = last.span.low;
      continue;
    }
    piece.span.low = round_up(last, *mismatch + 1);
    last.span.high = *mismatch;
    push_simplified(std::move(last));
    return;
  }
}

// Two single sizes form an arithmetic progression, and three equal, equidistant runs form a periodic pattern.
std::optional<Piece> SizeSet::extract_repeating_pattern(const Piece& run) {
  constexpr std::int64_t kMaxRepeatedRunLength = 4096;
  const auto is_run = [](const Piece& piece) {
    return piece.period == 1 && compute_distance(piece.span.low, piece.span.high) < kMaxRepeatedRunLength;
  };
  const std::size_t required_count = run.span.is_point() ? 1 : 2;
  if (!is_run(run) || pieces_.size() < required_count) return std::nullopt;
  const std::int64_t period = compute_distance(pieces_.back().span.low, run.span.low);
  if (period == kInfinity) return std::nullopt;
  Interval later = run.span;
  for (std::size_t back = 1; back <= required_count; ++back) {
    const Piece& earlier = pieces_[pieces_.size() - back];
    if (!is_run(earlier) || compute_distance(earlier.span.low, later.low) != period ||
        compute_distance(earlier.span.high, later.high) != period) {
      return std::nullopt;
    }
    later = earlier.span;
  }
  pieces_.resize(pieces_.size() - required_count);
  return make_repeating_piece(run.span, period, {later.low, run.span.high});
}

Interval SizeSet::hull() const { return {pieces_.front().span.low, pieces_.back().span.high}; }

bool SizeSet::contains(std::int64_t size) const {
  const auto piece = std::ranges::partition_point(pieces_, [size](const Piece& p) { return p.span.high < size; });
  if (piece == pieces_.end() || !piece->span.contains(size)) return false;
  return piece->period == 1 || std::ranges::binary_search(piece->residues, floor_remainder(size, piece->period));
}

std::optional<std::int64_t> SizeSet::find_predecessor(std::int64_t size) const {
  const auto after = std::ranges::partition_point(pieces_, [size](const Piece& p) { return p.span.low < size; });
  if (after == pieces_.begin()) return std::nullopt;
  const Piece& piece = *std::prev(after);
  const std::int64_t below = round_down(piece, std::min(size - 1, piece.span.high));
  return below > -kInfinity ? std::optional(below) : std::nullopt;
}

std::optional<std::int64_t> SizeSet::find_successor(std::int64_t size) const {
  const auto piece = std::ranges::partition_point(pieces_, [size](const Piece& p) { return p.span.high <= size; });
  if (piece == pieces_.end()) return std::nullopt;
  const std::int64_t above = round_up(*piece, std::max(size + 1, piece->span.low));
  return above < kInfinity ? std::optional(above) : std::nullopt;
}

}  // namespace symshape
