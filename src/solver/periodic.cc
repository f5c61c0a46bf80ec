#include "solver/periodic.h"

#include <algorithm>
#include <array>
#include <utility>

#include "solver/affine_evaluator.h"

namespace symshape {
namespace {

constexpr std::int64_t kMaxPeriod = 8192;
constexpr std::int64_t kMaxEvaluations = 400'000;
// The number of node evaluations that cost as much as one solver step.
constexpr std::int64_t kEvaluationsPerStep = 16;
// A condition that is not piecewise affine is evaluated for each size, if there are at most this many.
constexpr std::int64_t kMaxEnumeratedSizes = 512;

// Partitions a domain into blocks on which the condition is periodic, scanning outward from a finite bound or from 0.
class PeriodicScan {
 public:
  PeriodicScan(AffineEvaluator&& evaluator, StepBudget& budget, bool stops_when_mixed)
      : evaluator_(std::move(evaluator)), budget_(budget), stops_when_mixed_(stops_when_mixed) {}

  bool run(const SizeSet& domain) {
    try {
      return std::ranges::all_of(domain.pieces(), [this](const SizeSet::Piece& piece) { return scan_piece(piece); });
    } catch (const ArithmeticError&) {
      return false;
    }
  }

  bool has_seen(bool answer) const { return has_seen_[answer ? 1 : 0]; }
  std::span<SizeSet::Piece> blocks() { return {blocks_.data(), blocks_.size()}; }

 private:
  // Enumerates the members of a piece with a long period, which is sparse.
  bool scan_members(const SizeSet::Piece& piece) {
    SizeSet members;
    members.append(piece);
    if (!piece.span.has_low() || !piece.span.has_high()) return false;
    for (std::optional<std::int64_t> size = piece.span.low; size; size = members.find_successor(*size)) {
      if (!scan_piece({Interval::point(*size)})) return false;
    }
    return true;
  }

  bool scan_piece(const SizeSet::Piece& piece) {
    if (piece.period > kMaxPeriod) return scan_members(piece);
    if (piece.span.has_low()) return scan_piece(piece, piece.span.low, piece.span.high, 1);
    const std::int64_t top = std::min<std::int64_t>(piece.span.high, -1);
    if (!scan_piece(piece, -top, kInfinity, -1)) return false;
    std::ranges::reverse(blocks_);  // only the first piece can be unbounded below
    return top == piece.span.high || scan_piece(piece, 0, piece.span.high, 1);
  }

  // Covers `sign * t` for t from `first` to `last`.
  bool scan_piece(const SizeSet::Piece& piece, std::int64_t first, std::int64_t last, std::int64_t sign) {
    std::int64_t period = piece.period;
    while (true) {
      const std::optional<std::int64_t> periods = scan_period(piece, {first, last}, sign, period);
      if (!periods) return false;
      std::int64_t end = 0;
      if (__builtin_mul_overflow(*periods, period, &end) || __builtin_add_overflow(first, end - 1, &end) ||
          *periods == kInfinity)
        end = last;
      end = std::min(end, last);
      if (!stops_when_mixed_) {
        if (sign < 0) std::ranges::reverse(residues_);
        std::ranges::rotate(residues_, std::ranges::min_element(residues_));
        blocks_.push_back({sign > 0 ? Interval{first, end} : Interval{-end, -first}, period, residues_});
      }
      if (end == last) return true;
      first = end + 1;
    }
  }

  // Finds the residues that satisfy the condition in the first period of `span`, multiplying `period` as needed.
  // Returns the number of periods for which they stay the same.
  std::optional<std::int64_t> scan_period(const SizeSet::Piece& piece, Interval span, std::int64_t sign,
                                          std::int64_t& period) {
    residues_.clear();
    std::int64_t periods = kInfinity;
    for (std::int64_t phase = 0; phase < period && checked_add(span.low, phase) <= span.high; ++phase) {
      const std::int64_t size = sign * (span.low + phase);
      if (piece.period > 1 && !std::ranges::binary_search(piece.residues, floor_remainder(size, piece.period)))
        continue;
      const auto cost = static_cast<std::int64_t>(evaluator_.size());
      evaluation_count_ += cost;
      if (evaluation_count_ > kMaxEvaluations || (phase % kEvaluationsPerStep == 0 && !budget_.consume_steps(cost)))
        return std::nullopt;
      const bool is_only_member =
          checked_sub(span.high, std::max<std::int64_t>(span.low + phase, 0)) < period && span.low >= 0;
      const AffineEvaluator::Result result = evaluator_.run(size, is_only_member ? 0 : sign * period);
      if (result.is_nonlinear && (!span.has_high() || checked_sub(span.high, span.low) > kMaxEnumeratedSizes))
        return std::nullopt;
      if (result.stride_factor > 1) {
        period = checked_mul(period, result.stride_factor);
        return period > kMaxPeriod ? std::nullopt : scan_period(piece, span, sign, period);
      }
      has_seen_[result.holds ? 1 : 0] = true;
      if (stops_when_mixed_ && has_seen(true) && has_seen(false)) return std::nullopt;
      if (result.holds && !stops_when_mixed_) residues_.push_back(floor_remainder(size, period));
      periods = std::min(periods, result.valid_step_count);
    }
    return periods;
  }

  AffineEvaluator evaluator_;
  StepBudget& budget_;
  bool stops_when_mixed_;
  std::int64_t evaluation_count_ = 0;
  std::array<bool, 2> has_seen_{};
  SizeSet::Residues residues_;
  SmallVector<SizeSet::Piece, 4> blocks_;
};

// The interval that `x + k >= 0` or `k - x >= 0` allows. This is the fast path: most conditions have that form.
std::optional<Interval> as_half_line(const ExprNode& condition) {
  if (condition.op != ExprOp::AtLeastZero) return std::nullopt;
  const Expr e = condition.operands[0];
  const Terms terms(e);
  if (terms.size() != 1 || terms.back().node()->op != ExprOp::Symbol ||
      !Interval{-kInfinity / 2, kInfinity / 2}.contains(e.offset()))
    return std::nullopt;
  return terms.back().offset() > 0 ? Interval{-e.offset(), kInfinity} : Interval{-kInfinity, e.offset()};
}

}  // namespace

std::optional<SizeSet> solve_periodic(const SizeSet& domain, Cond condition, StepBudget& budget) {
  SizeSet solutions;
  if (const std::optional<Interval> allowed = as_half_line(*condition.node())) {
    for (const SizeSet::Piece& piece : domain.pieces()) {
      if (const Interval span = intersect(piece.span, *allowed); !span.empty())
        solutions.append({span, piece.period, piece.residues});
    }
    return solutions;
  }
  std::optional<AffineEvaluator> evaluator = AffineEvaluator::compile(condition);
  if (!evaluator) return std::nullopt;
  PeriodicScan scan(std::move(*evaluator), budget, false);
  if (!scan.run(domain)) return std::nullopt;
  for (SizeSet::Piece& block : scan.blocks()) solutions.append(std::move(block));
  return solutions;
}

Validity decide_periodic(const SizeSet& domain, Cond condition, StepBudget& budget) {
  std::optional<AffineEvaluator> evaluator = AffineEvaluator::compile(condition);
  if (!evaluator) return Validity::Unknown;
  PeriodicScan scan(std::move(*evaluator), budget, true);
  if (scan.run(domain)) return scan.has_seen(true) ? Validity::Always : Validity::Never;
  return scan.has_seen(true) && scan.has_seen(false) ? Validity::Sometimes : Validity::Unknown;
}

}  // namespace symshape
