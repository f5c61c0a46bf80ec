#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/interval.h"
#include "expr/expr.h"
#include "graph/type.h"

namespace symshape {

/// The message of a guard. Each `{}` in the text stands for the next size: "cannot broadcast {} against {}".
struct GuardMessage {
  GuardMessage(const char* text) : text(text) {}
  GuardMessage(std::string_view text, Expr first = 0, Expr second = 0, Expr third = 0)
      : text(text), sizes{first, second, third} {}

  std::string_view text;
  std::array<Expr, 3> sizes;
};

/// The interface through which a rule queries and constrains sizes. Inference implements it for the current node.
class Constraints {
 public:
  /// The operator fails exactly when `condition` is false. Does not return if it is known to be.
  virtual void require(Cond condition, const GuardMessage& reason) = 0;
  /// The operator fails unconditionally on the current path.
  [[noreturn]] void fail(const GuardMessage& reason);
  /// Requires that two dims are equal, and returns the simpler one. The first two `{}` of `reason` stand for them.
  Dim unify_dims(Dim a, Dim b, std::string_view reason);

  /// Adds `condition` as an `assumed` guard if assumptions are enabled. Use it where the runtime and the specification
  /// differ, or a size exceeds float32 or int32 precision. Returns whether `condition` now holds; otherwise the rule
  /// must be exact or return an unknown size.
  virtual bool assume(Cond condition, std::string_view reason) = 0;
  /// `assume` for a `condition` that only a size of 2^31 or more fails. Stored shapes may rely on it.
  virtual bool assume_int32_size(Cond condition, std::string_view reason) { return assume(condition, reason); }
  /// Assumes that the input dims in `size` are positive, if assumptions are enabled. Returns whether `size` is now
  /// known to be nonzero.
  virtual bool assume_nonzero(Dim size) = 0;
  /// Marks `size` as a cache length, which is never assumed nonzero.
  virtual void mark_cache_length(Dim size) = 0;

  /// The operator fails if `when` holds and an element of `tensor`, which has a `source_input`, is outside `min..max`.
  /// Returns whether that is recorded as a value range of the input.
  virtual bool require_input_values(const Type& /*tensor*/, Expr /*min*/, Expr /*max*/, Cond /*when*/) { return false; }
  /// The operator can fail in a way that no guard describes.
  virtual void report_unchecked(std::string reason) = 0;
  /// The result relies on something that is not verified.
  virtual void report_trusted(std::string reason) = 0;

  /// Where `agrees` is false, the ONNX specification gives another value than `size` for this output dim. Use the
  /// result in place of `size`: it is an unknown size in the inference that the writers use.
  virtual Dim report_nonportable_size(Dim size, Cond /*agrees*/, const GuardMessage& /*reason*/) { return size; }
  /// The same for a rank or a whole shape. Does not return in the inference that the writers use.
  virtual void report_nonportable_shape(Cond /*agrees*/, const GuardMessage& /*reason*/) {}
  /// Where `agrees` is false, only one of the runtime and the specification accepts the operands.
  virtual void report_nonportable_input(Cond /*agrees*/, const GuardMessage& /*reason*/) {}

  /// A new size that depends on data.
  virtual Dim create_data_dependent_dim(Dim lower_bound, std::optional<Dim> upper_bound) = 0;
  /// A new size that `cause` determines in a way that has no formula. It depends on data only if `cause` does.
  virtual Dim create_derived_dim(Expr /*cause*/, std::optional<Dim> upper_bound) {
    return create_data_dependent_dim(0, upper_bound);
  }
  /// A new size about which nothing is known.
  Dim create_unknown_dim() { return create_data_dependent_dim(0, std::nullopt); }
  Shape create_unknown_shape(std::size_t rank);

  /// The value of `condition`. If it is undecided, the rule runs for both values and the results are joined into
  /// conditional dims or cases. Prefer `select` where only a dim differs: it is cheaper.
  virtual bool branch(Cond condition) = 0;
  /// Whether the rule is running under a path condition: in a branch, a loop body or one case of an operand.
  virtual bool has_path_condition() const { return false; }
  /// Whether the rule runs for a guess that is verified later, and may ignore the overflow of narrow integers.
  virtual bool ignores_overflow() const { return false; }
  /// Requires that `value` is within a few `choices` and branches to each, as for an axis given at run time.
  std::int64_t branch_on_value(Expr value, Interval choices, const GuardMessage& reason);

  // Output types are simplified anyway. These are for shape functions that have a simpler result in a common case.
  virtual Expr simplify(Expr e) = 0;
  virtual bool can_prove(Cond condition) = 0;
  virtual Interval get_bounds(Expr e) = 0;

 protected:
  ~Constraints() = default;
};

}  // namespace symshape
