#include "solver/size_set.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/checked.h"

namespace symshape {
namespace {

using Piece = SizeSet::Piece;

class SizeSetTest : public testing::Test {
 protected:
  std::int64_t draw_int(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }

  static bool is_member(const Piece& piece, std::int64_t x) {
    return piece.span.contains(x) && std::ranges::binary_search(piece.residues, floor_remainder(x, piece.period));
  }

  /// The same members in random blocks, each with a non-minimal period and random values for its unused residues.
  SizeSet build_from_random_blocks(const std::vector<Piece>& pieces) {
    SizeSet set;
    const std::int64_t max_block_length = draw_int(0, 1) == 0 ? 3 : 90;
    for (const Piece& piece : pieces) {
      for (Interval rest = piece.span; !rest.empty();) {
        const std::int64_t high = std::max<std::int64_t>(rest.low, -200) + draw_int(0, max_block_length);
        Piece block{{rest.low, high > 400 ? rest.high : std::min(high, rest.high)}, piece.period * draw_int(1, 3), {}};
        for (std::int64_t residue = 0; residue < block.period; ++residue) {
          const bool reached =
              !block.span.has_low() ||
              block.span.contains(block.span.low + floor_remainder(residue - block.span.low, block.period));
          const bool member = std::ranges::binary_search(piece.residues, residue % piece.period);
          if (reached ? member : draw_int(0, 1) == 1) block.residues.push_back(residue);
        }
        set.append(block);
        if (!block.span.has_high()) break;
        rest.low = block.span.high + 1;
      }
    }
    return set;
  }

  std::vector<Piece> generate_pieces() {
    std::vector<Piece> pieces;
    for (std::int64_t low = draw_int(-60, 0); low < 100;) {
      Piece piece{{low, low + draw_int(0, 50)}, draw_int(1, 8), {}};
      for (std::int64_t residue = 0; residue < piece.period; ++residue) {
        if (draw_int(0, 1) == 1) piece.residues.push_back(residue);
      }
      low = piece.span.high + draw_int(1, 3);
      pieces.push_back(piece);
    }
    if (draw_int(0, 2) == 0) pieces.front().span.low = -kInfinity;
    if (draw_int(0, 2) == 0) pieces.back().span.high = kInfinity;
    return pieces;
  }

  std::mt19937_64 random_{1};
};

TEST_F(SizeSetTest, HasTheMembersThatWereAppended) {
  for (int iteration = 0; iteration < 500; ++iteration) {
    const std::vector<Piece> pieces = generate_pieces();
    const SizeSet set = build_from_random_blocks(pieces);
    std::optional<std::int64_t> previous;
    for (std::int64_t x = -220; x < 420; ++x) {
      const bool member = std::ranges::any_of(pieces, [x](const Piece& piece) { return is_member(piece, x); });
      ASSERT_EQ(set.contains(x), member) << x << " in " << format_size_set(set);
      if (previous) {
        ASSERT_EQ(set.find_predecessor(x), previous);
        ASSERT_EQ(set.find_successor(*previous) == x, member);
      }
      if (member) previous = x;
    }
    for (const Piece& piece : set.pieces()) {
      ASSERT_TRUE(!piece.span.has_low() || is_member(piece, piece.span.low));
      ASSERT_TRUE(!piece.span.has_high() || is_member(piece, piece.span.high));
    }
  }
}

TEST_F(SizeSetTest, SimplifiesRegardlessOfBlockBoundaries) {
  for (int iteration = 0; iteration < 200; ++iteration) {
    EXPECT_EQ(format_size_set(build_from_random_blocks({{{1, 4}}, {{5, kInfinity}, 32, {0, 29, 30, 31}}})),
              "1..4, or 32k-3..32k");
    EXPECT_EQ(format_size_set(build_from_random_blocks({{{1, 4}}, {{5, 330}, 32, {0, 29, 30, 31}}})),
              "1..4, or 32k-3..32k from 29 to 320");
    EXPECT_EQ(format_size_set(build_from_random_blocks({{{1, kInfinity}, 16}})), "multiples of 16");
    EXPECT_EQ(format_size_set(build_from_random_blocks({{{10, 300}, 7, {3}}})), "7k+3 from 10 to 297");
    EXPECT_EQ(format_size_set(build_from_random_blocks({{{50, 150}, 64}})), "64 or 128");
    EXPECT_EQ(format_size_set(build_from_random_blocks({{{3, 200}}})), "3..200");
    EXPECT_EQ(format_size_set(build_from_random_blocks({{{400, kInfinity}}})), "at least 400");
    EXPECT_EQ(format_size_set(build_from_random_blocks({{{-kInfinity, 4}}, {{6, kInfinity}}})),
              "at most 4, or at least 6");
    EXPECT_EQ(format_size_set(build_from_random_blocks({{{}, 2, {1}}})), "2k+1 of either sign");
  }
}

TEST_F(SizeSetTest, DoesNotOverflowInt64) {
  SizeSet set;
  set.append({{}, 1000, {0}});
  EXPECT_EQ(set.find_successor(kInfinity - 5), std::nullopt);
  EXPECT_EQ(set.find_predecessor(-kInfinity + 5), std::nullopt);
  EXPECT_EQ(set.find_predecessor(kInfinity), kInfinity - 807);
  EXPECT_EQ(format_size_set(SizeSet({1, 0})), "nothing");
}

}  // namespace
}  // namespace symshape
