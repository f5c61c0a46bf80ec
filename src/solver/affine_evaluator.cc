#include "solver/affine_evaluator.h"

#include <algorithm>
#include <numeric>

namespace symshape {
namespace {

constexpr std::size_t kMaxInstructions = 256;
// Each value of a quotient with a variable divisor is a breakpoint.
constexpr std::int64_t kMaxQuotientChanges = 64;

}  // namespace

std::optional<AffineEvaluator> AffineEvaluator::compile(Cond condition) {
  AffineEvaluator program;
  if (!program.compile_node(*condition.node())) return std::nullopt;
  program.slots_.resize(program.instructions_.size() + 1);
  return program;
}

std::optional<std::uint32_t> AffineEvaluator::compile_node(const ExprNode& node) {
  if (const auto found = std::ranges::find(instructions_, &node, &Instruction::node); found != instructions_.end())
    return found - instructions_.begin() + 1;
  if (node.op == ExprOp::Round || instructions_.size() >= kMaxInstructions) return std::nullopt;
  SmallVector<Operand, 8> operands;
  for (const Expr operand : node.operands) {
    const std::optional<std::uint32_t> slot = operand.is_constant() ? 0 : compile_node(*operand.node());
    if (!slot) return std::nullopt;
    operands.push_back({*slot, operand.offset()});
  }
  instructions_.push_back({&node, static_cast<std::uint32_t>(operands_.size())});
  operands_.insert(operands_.end(), operands.begin(), operands.end());
  return instructions_.size();
}

AffineEvaluator::Result AffineEvaluator::run(std::int64_t start, std::int64_t stride) {
  result_ = {};
  for (std::size_t i = 0; i < instructions_.size() && result_.stride_factor == 1; ++i) {
    const ExprNode& node = *instructions_[i].node;
    slots_[i + 1] =
        node.op == ExprOp::Symbol
            ? AffineValue{start, stride}
            : evaluate_operation(node.op, {operands_.data() + instructions_[i].first_operand, node.operands.size()});
  }
  result_.holds = slots_.back().value != 0;
  return result_;
}

AffineEvaluator::AffineValue AffineEvaluator::evaluate_operation(ExprOp op, std::span<const Operand> operands) {
  const auto from_bool = [](bool holds) { return AffineValue{holds ? 1 : 0, 0}; };
  const auto is_true = [&](Operand operand) { return slots_[operand.slot].value != 0; };
  if (op == ExprOp::Sum) {
    AffineValue sum;
    for (const Operand term : operands) {
      sum.value = checked_add(sum.value, checked_mul(slots_[term.slot].value, term.offset));
      sum.slope = checked_add(sum.slope, checked_mul(slots_[term.slot].slope, term.offset));
    }
    return sum;
  }
  AffineValue result = read_operand(operands[0]);
  switch (op) {
    case ExprOp::FloorDiv:
      return divide(result, read_operand(operands[1]));
    case ExprOp::Select:
      return read_operand(operands[result.value != 0 ? 1 : 2]);
    case ExprOp::AtLeastZero:
      return from_bool(evaluate_greater_equal(result, {}));
    case ExprOp::IsZero:
    case ExprOp::NotZero:
      return from_bool(evaluate_equal(result, 0) == (op == ExprOp::IsZero));
    case ExprOp::All:
      return from_bool(std::ranges::all_of(operands, is_true));
    case ExprOp::Any:
      return from_bool(std::ranges::any_of(operands, is_true));
    default:
      break;
  }
  for (const Operand operand : operands.subspan(1)) {
    const AffineValue next = read_operand(operand);
    if (op == ExprOp::Product) {
      result = multiply(result, next);
    } else if (op == ExprOp::Broadcast ? evaluate_equal(result, 1)
               : op == ExprOp::Max     ? !evaluate_greater_equal(result, next)
                                       : !evaluate_greater_equal(next, result)) {
      result = next;
    }
  }
  return result;
}

AffineEvaluator::AffineValue AffineEvaluator::multiply(AffineValue a, AffineValue b) {
  if (a.slope != 0 && b.slope != 0) mark_nonlinear();
  return {checked_mul(a.value, b.value), checked_add(checked_mul(a.slope, b.value), checked_mul(b.slope, a.value))};
}

AffineEvaluator::AffineValue AffineEvaluator::divide(AffineValue a, AffineValue b) {
  if (b.slope != 0) return divide_by_variable(a, b);
  if (b.value == 0) return {};  // an earlier operand or constraint excludes this case
  const std::int64_t quotient = floor_quotient(a.value, b.value);
  if (result_.is_nonlinear) return {quotient, 0};
  if (floor_remainder(a.slope, b.value) != 0) {
    result_.stride_factor = checked_abs(b.value) / std::gcd(checked_abs(a.slope), checked_abs(b.value));
  }
  return {quotient, floor_quotient(a.slope, b.value)};
}

// The quotient converges to the ratio of the slopes, and stays `q` while `0 <= a - q*b < b`.
AffineEvaluator::AffineValue AffineEvaluator::divide_by_variable(AffineValue a, AffineValue b) {
  if (evaluate_equal(b, 0)) return {};
  if (b.value < 0) {
    a = {checked_sub(0, a.value), checked_sub(0, a.slope)};
    b = {checked_sub(0, b.value), checked_sub(0, b.slope)};
  }
  const std::int64_t quotient = floor_quotient(a.value, b.value);
  if (checked_abs(checked_sub(quotient, floor_quotient(a.slope, b.slope))) > kMaxQuotientChanges) mark_nonlinear();
  const AffineValue remainder{floor_remainder(a.value, b.value), checked_sub(a.slope, checked_mul(quotient, b.slope))};
  evaluate_greater_equal(remainder, {});
  evaluate_greater_equal(remainder, b);
  return {quotient, 0};
}

bool AffineEvaluator::evaluate_greater_equal(AffineValue a, AffineValue b) {
  const std::int64_t difference = checked_sub(a.value, b.value);
  const std::int64_t slope = checked_sub(a.slope, b.slope);
  if (difference >= 0 && slope < 0)
    result_.valid_step_count = std::min(result_.valid_step_count, checked_add(difference / checked_abs(slope), 1));
  if (difference < 0 && slope > 0)
    result_.valid_step_count = std::min(result_.valid_step_count, checked_abs(floor_quotient(difference, slope)));
  return difference >= 0;
}

bool AffineEvaluator::evaluate_equal(AffineValue a, std::int64_t value) {
  const std::int64_t difference = checked_sub(value, a.value);
  if (a.slope != 0 && (difference == 0 || (difference < 0) == (a.slope < 0)) &&
      floor_remainder(difference, a.slope) == 0) {
    result_.valid_step_count =
        std::min(result_.valid_step_count, std::max<std::int64_t>(floor_quotient(difference, a.slope), 1));
  }
  return difference == 0;
}

void AffineEvaluator::mark_nonlinear() {
  result_.is_nonlinear = true;
  result_.valid_step_count = 1;
}

}  // namespace symshape
