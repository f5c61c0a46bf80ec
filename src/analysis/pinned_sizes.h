// Finds the sizes that a model fixes although it declares them dynamic, and the constants that fix them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/dim_provenance.h"
#include "infer/inference.h"

namespace symshape {

/// One value for each symbol, by SymbolId. A symbol without a value stays symbolic.
using SymbolAssignment = std::vector<std::optional<std::int64_t>>;

/// Nullopt if `size` depends on a symbol without a value, or is undefined at `values`.
std::optional<std::int64_t> evaluate_at(Expr size, const SymbolAssignment& values);

/// Whether `condition` holds at `values`, but at no substantially different size of `symbol`. `(height // 8) == 4` pins
/// `height`; `height % 8 == 0`, `height == width` and `height <= 512` do not.
bool is_pinned_by(Cond condition, SymbolId symbol, const SymbolAssignment& values);

/// An input dim that has a name but one accepted size, apart from an empty or broadcast axis.
struct PinnedSize {
  SymbolId symbol;
  std::int64_t size;
  /// The first condition that requires it.
  const GuardSource* source;
};

std::vector<PinnedSize> find_pinned_sizes(Inference& inference);

/// Whether the condition of `source` equates a symbolic size with a constant.
bool equates_with_constant(const GuardSource& source);

/// The path of a constant size from `start` back to the constant or the input that it comes from.
std::vector<DimProvenance::SizeOccurrence> trace_constant_size(DimProvenance& provenance,
                                                               DimProvenance::SizeOccurrence start);

/// `constant "target", element 1` or `input "x", axis 0`.
std::string format_constant_location(const Inference& inference, const DimProvenance& provenance,
                                     SizeLocation location);

/// The root cause of a guard that pins a size. The final types are simplified under that guard and no longer show it,
/// so this infers the nodes before the guard's node again.
class PinCause {
 public:
  /// Null if the node is not in the top graph. `values` has a value for each pinned symbol, if they are known.
  static std::unique_ptr<PinCause> find_cause(const Inference& inference, const GuardSource& source,
                                              const SymbolAssignment& values);

  /// The expressions below belong to this inference, whose input symbols have the same ids as the original's.
  const Inference& get_inference() const { return *inference_; }
  DimProvenance& get_provenance() { return *provenance_; }

  /// The operand sizes that the guard constrains.
  std::vector<DimProvenance::SizeOccurrence> symbolic_sizes;
  /// From the node's operand back to the constant. Empty if none was found.
  std::vector<DimProvenance::SizeOccurrence> constant_path;
  /// Whether that constant equals the only one of `symbolic_sizes`. Otherwise it is a guess.
  bool is_equal_size = false;

 private:
  Program prefix_;
  std::unique_ptr<Inference> inference_;
  std::optional<DimProvenance> provenance_;
};

/// An output dim that does not vary with the inputs, because `node` resizes or slices a dynamic axis to a constant.
struct FixedOutputDim {
  ValueId output;
  std::size_t axis;
  const Node* node;
  /// As `format_constant_location` gives it.
  std::string constant;
};

std::vector<FixedOutputDim> find_fixed_output_dims(const Inference& inference);

}  // namespace symshape
