#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/interval.h"
#include "base/small_vector.h"

namespace symshape {

/// A piecewise periodic set of integers, such as `1..4, or 32k-3..32k`.
class SizeSet {
 public:
  using Residues = SmallVector<std::int64_t, 4>;

  /// The `x` in `span` whose Python remainder `x % period` is in `residues`, which is sorted.
  struct Piece {
    Interval span;
    std::int64_t period = 1;
    Residues residues = {0};

    bool operator==(const Piece&) const = default;
  };

  SizeSet() = default;
  explicit SizeSet(Interval span);

  /// Adds a piece above all others, and simplifies: each piece has its minimal period, has members as its finite
  /// bounds, and absorbs the preceding members that follow its pattern.
  void append(Piece piece);

  std::span<const Piece> pieces() const { return pieces_; }
  bool empty() const { return pieces_.empty(); }
  /// The minimum and maximum members. The set must not be empty.
  Interval hull() const;
  bool contains(std::int64_t size) const;
  std::optional<std::int64_t> find_predecessor(std::int64_t size) const;
  std::optional<std::int64_t> find_successor(std::int64_t size) const;

  bool operator==(const SizeSet&) const = default;

 private:
  bool extend_last(const Piece& piece);
  void push_simplified(Piece piece);
  void push_piece(Piece piece);
  void absorb_into(Piece& piece);
  std::optional<Piece> extract_repeating_pattern(const Piece& run);

  SmallVector<Piece, 2> pieces_;
};

/// Formats the set for people: `1..4, or 32k-3..32k`, `multiples of 16`, `at least 400`. A pattern with no stated start
/// begins at its smallest positive member.
std::string format_size_set(const SizeSet& sizes);

}  // namespace symshape
