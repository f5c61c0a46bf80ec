#include "expr/ratio_bounds.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>
#include <vector>

#include "base/small_vector.h"

namespace symshape {
namespace {

constexpr int kMaxRatioVisits = 48;
constexpr int kMaxRatioProducts = 128;
// These limits keep every intermediate value in the normal range of float32, where the relative error is bounded.
constexpr int kMaxRatioDegree = 3;
constexpr double kMaxRatioCoefficient = 0x1p30;

struct SizePower {
  Expr size;
  int exponent;
};

/// The Max or Min of `operands`, or else the monomial `coefficient * product(powers)`.
struct RatioTree {
  ExprOp op = ExprOp::Product;
  std::vector<RatioTree> operands;
  double coefficient = 1;
  SmallVector<SizePower, 4> powers;
};

RatioTree invert_ratio(RatioTree tree) {
  if (tree.op != ExprOp::Product) tree.op = tree.op == ExprOp::Max ? ExprOp::Min : ExprOp::Max;
  for (RatioTree& operand : tree.operands) operand = invert_ratio(std::move(operand));
  tree.coefficient = 1 / tree.coefficient;
  for (SizePower& power : tree.powers) power.exponent = -power.exponent;
  return tree;
}

class RatioTreeBuilder {
 public:
  explicit RatioTreeBuilder(const std::function<Interval(Expr)>& bounds) : bounds_(bounds) {}

  std::optional<RatioTree> convert_real(Real value) {
    if (const std::optional<double> constant = value.constant()) return make_constant(*constant);
    const ExprNode& node = *value.node();
    if (++visit_count_ > kMaxRatioVisits) return std::nullopt;
    if (node.op == ExprOp::ToReal) return convert_integer(node.operands[0]);
    if (node.op == ExprOp::RealAdd || node.op == ExprOp::RealSub || node.op == ExprOp::Sqrt) return std::nullopt;
    std::optional<RatioTree> a = convert_real(Real::from_stored(node.operands[0]));
    if (!a || node.op == ExprOp::F32) return a;
    std::optional<RatioTree> b = convert_real(Real::from_stored(node.operands[1]));
    if (!b) return std::nullopt;
    if (node.op == ExprOp::RealMul) return multiply_trees(*a, *b);
    if (node.op == ExprOp::RealDiv) return multiply_trees(*a, invert_ratio(std::move(*b)));
    return RatioTree{node.op == ExprOp::RealMax ? ExprOp::Max : ExprOp::Min, {std::move(*a), std::move(*b)}};
  }

  /// Each visited node rounds at most once, by a relative error of at most 2^-24. The factor 2 covers the higher-order
  /// terms and the float64 arithmetic of this file.
  double get_relative_error() const { return 2 * 0x1p-24 * visit_count_; }

  RealInterval compute_bounds(const RatioTree& tree) const {
    if (tree.op == ExprOp::Product) return compute_monomial_bounds(tree);
    RealInterval result = compute_bounds(tree.operands.front());
    for (std::size_t i = 1; i < tree.operands.size(); ++i) {
      const auto [low, high] = compute_bounds(tree.operands[i]);
      result = tree.op == ExprOp::Max ? RealInterval{std::max(result.low, low), std::max(result.high, high)}
                                      : RealInterval{std::min(result.low, low), std::min(result.high, high)};
    }
    return result;
  }

 private:
  static std::optional<RatioTree> make_constant(double value) {
    if (!(value >= 1 / kMaxRatioCoefficient && value <= kMaxRatioCoefficient)) return std::nullopt;
    return RatioTree{.coefficient = value};
  }

  std::optional<RatioTree> convert_integer(Expr size) {
    if (size.is_constant()) return make_constant(static_cast<double>(size.offset()));
    const ExprNode& node = *size.node();
    if (++visit_count_ > kMaxRatioVisits) return std::nullopt;
    if (size.offset() == 0 && (node.op == ExprOp::Max || node.op == ExprOp::Min)) {
      RatioTree extremum{node.op};
      for (const Expr operand : node.operands) {
        if (std::optional<RatioTree> tree = convert_integer(operand)) extremum.operands.push_back(std::move(*tree));
      }
      if (extremum.operands.size() == node.operands.size()) return extremum;
    }
    if (size.offset() == 0 && node.op == ExprOp::Sum && node.operands.size() == 1) {
      const std::optional<RatioTree> factor = convert_integer(node.operands[0].offset());
      const std::optional<RatioTree> term = convert_integer({node.operands[0].node(), 0});
      if (factor && term) return multiply_trees(*factor, *term);
    }
    if (bounds_(size).low < 1) return std::nullopt;
    return RatioTree{.powers = {{size, 1}}};
  }

  /// Multiplication by a positive number distributes over Max and Min.
  std::optional<RatioTree> multiply_trees(const RatioTree& a, const RatioTree& b) {
    if (++product_count_ > kMaxRatioProducts) return std::nullopt;
    if (a.op == ExprOp::Product && b.op == ExprOp::Product) return multiply_monomials(a, b);
    if (a.op == ExprOp::Product) return multiply_trees(b, a);
    RatioTree result{a.op};
    for (const RatioTree& operand : a.operands) {
      std::optional<RatioTree> product = multiply_trees(operand, b);
      if (!product) return std::nullopt;
      result.operands.push_back(std::move(*product));
    }
    return result;
  }

  static std::optional<RatioTree> multiply_monomials(const RatioTree& a, const RatioTree& b) {
    std::optional<RatioTree> product = make_constant(a.coefficient * b.coefficient);
    if (!product) return std::nullopt;
    product->powers = a.powers;
    for (const SizePower& power : b.powers) {
      const auto same =
          std::ranges::find_if(product->powers, [&](const SizePower& p) { return p.size.is(power.size); });
      if (same == product->powers.end()) {
        product->powers.push_back(power);
      } else {
        same->exponent += power.exponent;
      }
    }
    int degree = 0;
    for (const SizePower& power : product->powers) degree += std::abs(power.exponent);
    return degree <= kMaxRatioDegree ? product : std::nullopt;
  }

  RealInterval compute_monomial_bounds(const RatioTree& monomial) const {
    RealInterval result{monomial.coefficient, monomial.coefficient};
    for (const auto& [size, exponent] : monomial.powers) {
      const Interval range = bounds_(size);
      const double low = std::pow(static_cast<double>(std::max<std::int64_t>(range.low, 1)), exponent);
      const double high = std::pow(range.has_high() ? static_cast<double>(range.high) : RealInterval().high, exponent);
      result = {result.low * std::min(low, high), result.high * std::max(low, high)};
    }
    return result;
  }

  const std::function<Interval(Expr)>& bounds_;
  int visit_count_ = 0;
  int product_count_ = 0;
};

}  // namespace

std::optional<RealInterval> compute_ratio_bounds(Real value, const std::function<Interval(Expr)>& bounds) {
  RatioTreeBuilder builder(bounds);
  const std::optional<RatioTree> tree = builder.convert_real(value);
  if (!tree) return std::nullopt;
  const RealInterval exact = builder.compute_bounds(*tree);
  const double error = builder.get_relative_error();
  return RealInterval{exact.low * (1 - error), exact.high * (1 + error)};
}

}  // namespace symshape
