#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/small_vector.h"
#include "expr/node.h"

namespace symshape {

/// Evaluates a condition on one symbol `x` for all of `x = start + k*stride, k = 0, 1, ...` at once. Every
/// subexpression is affine in `k` up to the first breakpoint, where some comparison changes its value.
class AffineEvaluator {
 public:
  struct Result {
    bool holds = false;
    /// `holds` is the same for all `k` below this count, which is at least 1.
    std::int64_t valid_step_count = kInfinity;
    /// If greater than 1, `holds` is invalid: a quotient is affine only if the stride is multiplied by this factor.
    std::int64_t stride_factor = 1;
    /// The condition is nonlinear, so `valid_step_count` is 1 for every `start`.
    bool is_nonlinear = false;
  };

  /// Returns nullopt for a condition with floats, or with more than `kMaxInstructions` nodes.
  static std::optional<AffineEvaluator> compile(Cond condition);

  std::size_t size() const { return instructions_.size(); }
  /// Throws ArithmeticError on overflow.
  Result run(std::int64_t start, std::int64_t stride);

 private:
  struct AffineValue {
    std::int64_t value = 0;
    std::int64_t slope = 0;
  };
  /// Slot 0 holds zero, and instruction `i` writes slot `i + 1`. In a Sum the offset is the coefficient.
  struct Operand {
    std::uint32_t slot;
    std::int64_t offset;
  };
  struct Instruction {
    const ExprNode* node;
    std::uint32_t first_operand;
  };

  std::optional<std::uint32_t> compile_node(const ExprNode& node);
  AffineValue read_operand(Operand operand) const {
    return {checked_add(slots_[operand.slot].value, operand.offset), slots_[operand.slot].slope};
  }
  AffineValue evaluate_operation(ExprOp op, std::span<const Operand> operands);
  AffineValue multiply(AffineValue a, AffineValue b);
  AffineValue divide(AffineValue a, AffineValue b);
  AffineValue divide_by_variable(AffineValue a, AffineValue b);
  bool evaluate_greater_equal(AffineValue a, AffineValue b);
  bool evaluate_equal(AffineValue a, std::int64_t value);
  void mark_nonlinear();

  SmallVector<Instruction, 24> instructions_;
  SmallVector<Operand, 48> operands_;
  SmallVector<AffineValue, 25> slots_;
  Result result_;
};

}  // namespace symshape
