// Nodes that make a model fail early, with a clear message, when a condition on sizes is violated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "infer/inference.h"
#include "rewrite/passes/formula_emitter.h"
#include "rewrite/passes/kernel_support.h"

namespace symshape {

/// The condition of each check in `program`, as its error message states it.
std::vector<std::string> list_check_conditions(const Program& program);

/// An input axis whose symbol also occurs earlier. Runtimes do not check that both have one size.
struct RepeatedSymbol {
  SymbolId symbol;
  SizeLocation location;
  SizeLocation first_location;
};

/// Each check is a Reshape to the wrong number of elements when its condition is false, which fails in every runtime.
/// Its name states the condition. It reads the result of the previous check, and `add_control_dependency` makes the
/// model's own nodes depend on the last one, so that no optimizer can fold or reorder the chain.
class RuntimeCheckBuilder {
 public:
  /// Throws Error (Usage) at the first check if the model's opset is too old.
  RuntimeCheckBuilder(onnx::MutableModel& model, const Inference& inference);

  /// Checks go to the start of the top graph, until this moves them to a later point.
  void move_to(onnx::InsertionPoint point) { nodes_.move_to(point); }

  /// Checks a rank that only the user declared. The runtime checks the others.
  void require_declared_rank(const Input& input);
  std::vector<RepeatedSymbol> find_repeated_symbols(const Input& input) const;
  void require_equal_size(const RepeatedSymbol& axis);
  /// One check for all `axes`, whose inputs must have a rank in the model.
  void require_equal_sizes(std::span<const RepeatedSymbol> axes);
  /// Checks the float contents that `--value` declares.
  void require_declared_floats();
  /// `reason` completes the message. Each data-dependent size must have a location. A condition on a dim that only a
  /// sparse input has is left to its operator, since no standard operator can read that dim.
  void require(Cond condition, std::string_view reason);
  /// One check for all `guards`. Throws Error (Usage) if a declared guard cannot be checked.
  void require_all(std::span<const Guard> guards);

  bool has_checks() const { return last_check_ != kNoValue; }

  /// Makes later checks pass when `condition` is false.
  void assume(Cond condition);
  /// Makes later checks pass when the caller overrides this input's default value.
  void assume_default(ValueId input);

  /// Makes the consumers of `value` depend on the checks so far, without copying the tensor. `type`, if not null, is
  /// stored for the dependent value. Returns false if there is no check, or if Reshape does not support the value.
  bool add_control_dependency(ValueId value, const DeclaredType* type);
  /// Calls `add_control_dependency` with the dims of `type` that are constant, or that `sizes` simplifies to a
  /// constant.
  bool add_control_dependency_with_static_dims(ValueId value, const Type& type, Solver* sizes);

 private:
  bool has_checked_rank(ValueId value) const;
  ValueId emit_shape(ValueId value);
  ValueId emit_flattened(ValueId value, DType dtype);
  ValueId emit_padded_gather(ValueId vector, const std::vector<std::int64_t>& indices, DType dtype);
  SizeLocation get_symbol_location(SymbolId symbol) const;
  bool is_readable(Cond condition) const;
  ValueId emit_size(SizeLocation location);
  ValueId emit_starts_with(ValueId vector, const std::vector<double>& expected);
  ValueId emit_none_of(ValueId flags);
  std::string format_condition(Cond condition, std::string_view reason) const;
  std::string format_location(SizeLocation location) const;
  void require_tensor(ValueId holds, std::string_view message);

  onnx::MutableModel& model_;
  const Inference& inference_;
  const int opset_;
  FormulaEmitter nodes_;
  /// By ValueId.
  std::vector<bool> is_sparse_;
  /// Each emits the nodes of one assumption, which are needed only if a check follows.
  std::vector<std::function<ValueId()>> pending_assumptions_;
  /// kNoValue until the first assumption and the first check respectively.
  ValueId premise_ = kNoValue;
  ValueId last_check_ = kNoValue;
};

}  // namespace symshape
