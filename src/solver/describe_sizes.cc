
#include <algorithm>
#include <vector>

#include "base/format.h"
#include "solver/size_set.h"

namespace symshape {
namespace {

using Piece = SizeSet::Piece;

std::string describe_span(Interval span) {
  if (span.is_point()) return std::to_string(span.low);
  if (span.has_low() && span.has_high()) return format_text("{}..{}", span.low, span.high);
  if (span.has_low()) return format_text("at least {}", span.low);
  return span.has_high() ? format_text("at most {}", span.high) : "any integer";
}

/// The residues as runs of offsets from a multiple of the period. A run that reaches a multiple ends at or after 0.
std::vector<Interval> find_offset_runs(const Piece& piece) {
  std::vector<Interval> runs;
  for (const std::int64_t residue : piece.residues) {
    if (runs.empty() || runs.back().high + 1 != residue) runs.push_back({residue, residue});
    runs.back().high = residue;
  }
  if (runs.front().low == 0 && runs.back().high == piece.period - 1) {
    runs.front().low = runs.back().low - piece.period;
    runs.pop_back();
  }
  return runs;
}

std::string describe_pattern(const Piece& piece) {
  if (piece.residues == SizeSet::Residues{0}) return format_text("multiples of {}", piece.period);
  const auto term = [&](std::int64_t offset) {
    return offset == 0 ? format_text("{}k", piece.period) : format_text("{}k{:+}", piece.period, offset);
  };
  std::vector<std::string> runs;
  for (const Interval run : find_offset_runs(piece)) {
    runs.push_back(run.is_point() ? term(run.low) : term(run.low) + ".." + term(run.high));
  }
  return join_text(runs, " or ");
}

std::string describe_piece(const Piece& piece) {
  const Interval span = piece.span;
  if (piece.period == 1) return describe_span(span);
  if (piece.residues.size() == 1 && span.has_low() && span.high - piece.period == span.low) {
    return format_text("{} or {}", span.low, span.high);
  }
  const std::string pattern = describe_pattern(piece);
  if (!span.has_low()) return pattern + (span.has_high() ? format_text(" at most {}", span.high) : " of either sign");
  if (span.has_high()) return format_text("{} from {} to {}", pattern, span.low, span.high);
  const auto positive = std::ranges::upper_bound(piece.residues, 0);
  const bool starts_plainly = span.low == (positive != piece.residues.end() ? *positive : piece.period);
  return starts_plainly ? pattern : format_text("{} from {}", pattern, span.low);
}

}  // namespace

std::string format_size_set(const SizeSet& sizes) {
  if (sizes.empty()) return "nothing";
  std::vector<std::string> pieces;
  for (const Piece& piece : sizes.pieces()) pieces.push_back(describe_piece(piece));
  return join_text(pieces, ", or ");
}

}  // namespace symshape
