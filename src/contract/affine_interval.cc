#include "contract/affine_interval.h"

#include <algorithm>

namespace symshape::contract {
namespace {

/// Keeps the cost of a sum of thousands of sizes linear rather than quadratic.
constexpr std::size_t kMaxCoefficients = 32;

AffineInterval make_interval(double low, double high) {
  return std::isunordered(low, high) ? AffineInterval() : AffineInterval{{}, low, high, low, high};
}

AffineInterval compute_hull(std::initializer_list<double> values) {
  if (std::ranges::any_of(values, [](double x) { return std::isnan(x); })) return {};
  return make_interval(std::min(values), std::max(values));
}

bool is_point(const AffineInterval& a) { return a.min == a.max; }

/// Computes `min` and `max` from the affine form.
AffineInterval compute_bounds(AffineInterval a, const Box& box) {
  a.min = check_exact(a.low);
  a.max = check_exact(a.high);
  for (std::size_t i = 0; i < a.coefficients.size(); ++i) {
    const double coefficient = a.coefficients[i];
    a.min = check_exact(a.min + check_exact(coefficient * (coefficient > 0 ? box[i].low : box[i].high)));
    a.max = check_exact(a.max + check_exact(coefficient * (coefficient > 0 ? box[i].high : box[i].low)));
  }
  if (std::isunordered(a.min, a.max)) return {};
  if (std::ranges::all_of(a.coefficients, [](double coefficient) { return coefficient == 0; })) a.coefficients.clear();
  return a;
}

/// `a + scale*b`, for integers.
AffineInterval add_scaled(AffineInterval a, double scale, const AffineInterval& b, const Box& box) {
  if (!b.coefficients.empty()) a.coefficients.resize(b.coefficients.size());
  for (std::size_t i = 0; i < b.coefficients.size(); ++i)
    a.coefficients[i] = check_exact(a.coefficients[i] + check_exact(scale * b.coefficients[i]));
  a.low += check_exact(scale * (scale > 0 ? b.low : b.high));
  a.high += check_exact(scale * (scale > 0 ? b.high : b.low));
  return compute_bounds(std::move(a), box);
}

AffineInterval compare_intervals(Opcode op, const AffineInterval& a, const AffineInterval& b, const Box& box) {
  if (!a.coefficients.empty() && !b.coefficients.empty())
    return compare_intervals(op, add_scaled(a, -1, b, box), make_interval(0, 0), box);
  if (std::isnan(a.min)) return {};
  if (op == Opcode::LessEqual) return make_interval(a.max <= b.min ? 1 : 0, a.min <= b.max ? 1 : 0);
  return make_interval(a.max <= b.min && b.max <= a.min ? 1 : 0, a.min <= b.max && b.min <= a.max ? 1 : 0);
}

bool are_coefficients_divisible(const AffineInterval& a, double divisor) {
  return std::ranges::all_of(a.coefficients,
                             [divisor](double coefficient) { return std::fmod(coefficient, divisor) == 0; });
}

AffineInterval divide_interval(AffineInterval a, double divisor, const Box& box) {
  for (double& coefficient : a.coefficients) coefficient /= divisor;
  a.low = std::floor(a.low / divisor);
  a.high = std::floor(a.high / divisor);
  return compute_bounds(std::move(a), box);
}

AffineInterval compute_remainder(const AffineInterval& a, const AffineInterval& b, const Box& box) {
  if (b.min <= 0) return b.max < 0 ? make_interval(b.min + 1, 0) : AffineInterval();
  if (is_point(b)) {
    const AffineInterval reduced = are_coefficients_divisible(a, b.min) ? make_interval(a.low, a.high) : a;
    const double quotient = std::floor(reduced.min / b.min);
    if (quotient == std::floor(reduced.max / b.min)) return add_scaled(reduced, -quotient, b, box);
  }
  return make_interval(0, b.max - 1);
}

AffineInterval evaluate_opcode(Opcode op, const AffineInterval& a, const AffineInterval& b, const AffineInterval& c,
                               const Box& box) {
  if (std::isnan(a.min)) return {};
  if (op == Opcode::Select) return is_point(a) ? (a.min == 1 ? b : c) : compute_hull({b.min, b.max, c.min, c.max});
  if (std::isnan(b.min)) return {};
  if (is_point(a) && is_point(b)) return compute_hull({apply_opcode(op, a.min, b.min, 0)});
  if (op == Opcode::LessEqual || op == Opcode::Equal) return compare_intervals(op, a, b, box);
  if (op == Opcode::Add || op == Opcode::Subtract) return add_scaled(a, op == Opcode::Add ? 1 : -1, b, box);
  if (op == Opcode::Multiply && is_point(a)) return add_scaled(make_interval(0, 0), a.min, b, box);
  if (op == Opcode::Multiply && is_point(b)) return add_scaled(make_interval(0, 0), b.min, a, box);
  if (op == Opcode::Modulo) return compute_remainder(a, b, box);
  if ((op == Opcode::FloorDivide || op == Opcode::RealDivide) && b.min <= 0 && b.max >= 0) return {};
  if (op == Opcode::FloorDivide && is_point(b) && b.min > 0 && are_coefficients_divisible(a, b.min))
    return divide_interval(a, b.min, box);
  // The remaining opcodes are monotonic in each operand, rounding included, so their extrema are at the bounds.
  return compute_hull({apply_opcode(op, a.min, b.min, 0), apply_opcode(op, a.min, b.max, 0),
                       apply_opcode(op, a.max, b.min, 0), apply_opcode(op, a.max, b.max, 0)});
}

}  // namespace

std::int64_t AffineIntervalEvaluator::evaluate(const Instructions& instructions, const Box& box) {
  if (intervals_.empty()) intervals_.reserve(registers_.size());
  for (const double value : std::span(registers_).subspan(intervals_.size()))
    intervals_.push_back(make_interval(value, value));
  const std::size_t coefficient_count = std::min(box.size(), kMaxCoefficients);
  for (std::size_t i = 0; i < box.size(); ++i) {
    AffineInterval& variable = intervals_[box[i].reg] = make_interval(box[i].low, box[i].high);
    if (is_point(variable) || i >= coefficient_count) continue;
    variable.low = variable.high = 0;
    variable.coefficients.resize(coefficient_count);
    variable.coefficients[i] = 1;
  }
  for (const Instruction& instruction : instructions) {
    intervals_[instruction.target] = evaluate_opcode(instruction.op, intervals_[instruction.a],
                                                     intervals_[instruction.b], intervals_[instruction.c], box);
  }
  return (std::ssize(instructions) + std::ssize(box) + 1) * (8 + static_cast<std::int64_t>(coefficient_count));
}

}  // namespace symshape::contract
