#include "rewrite/annotate.h"

#include <algorithm>
#include <array>
#include <memory>

#include "rewrite/dead_branches.h"
#include "rewrite/passes/passes.h"
#include "rewrite/shape_barriers.h"
#include "rewrite/type_annotator.h"
#include "rewrite/verified_rewrite.h"

namespace symshape {
namespace {

bool fixes_input_dim(Inference& inference, Solver& declared_sizes) {
  if (inference.signature.conditions.empty()) return false;
  for (SymbolId symbol = 0; symbol < inference.signature.origins.size(); ++symbol) {
    if (inference.signature.origins[symbol].kind == SymbolOrigin::Kind::Axis &&
        declared_sizes.simplify(inference.pool.symbol(symbol)).is_constant())
      return true;
  }
  return false;
}

bool adds_input_rank(const Inference& inference) {
  return std::ranges::any_of(inference.signature.inputs, [&](const Input& input) {
    const DeclaredType* const declared = inference.program.values[input.value].declared;
    return input.type.shape && declared != nullptr && !declared->is_ranked;
  });
}

constexpr std::array<Pass, 1> kBranchPasses{inline_decided_branches};

/// The inferences that a written model may rely on.
class StorableInferences {
 public:
  explicit StorableInferences(Inference& inference)
      : restricted_(rerun_with_restrictions(inference, {.excludes_defaults = true})),
        assumed_(restricted_ ? *restricted_ : inference) {}

  /// Holds in every runtime and for any value of an input that has a default.
  Inference& get_assumed() { return assumed_; }
  /// Holds also where an assumed guard fails.
  Inference& get_unassumed() {
    if (!assumed_.excludes_edge_cases) return assumed_;
    if (unassumed_ == nullptr) unassumed_ = infer_dim_equalities(assumed_);
    return *unassumed_;
  }

 private:
  std::unique_ptr<Inference> restricted_;
  Inference& assumed_;
  std::unique_ptr<Inference> unassumed_;
};

/// `source` is null if the runtime may use the declared sizes everywhere.
void add_barriers_after_passes(onnx::Edit& edit, StorableInferences& inferences, const Program* source,
                               bool has_fixed_dims) {
  BarrierBuilder barriers(edit);
  if (has_fixed_dims) barriers.hide_shapes_from_dead_subgraphs(inferences.get_unassumed());
  barriers.hide_misinferred_shapes(inferences.get_assumed());
  Solver no_declarations(inferences.get_assumed().pool);
  if (source != nullptr) barriers.hide_input_sizes(inferences.get_assumed(), no_declarations, *source);
  barriers.block_optimizer_hazards(inferences.get_unassumed(), false);
  barriers.apply();
}

void annotate_after_passes(onnx::Edit& edit, Inference& inference, DetailLevel detail, const Program* source) {
  StorableInferences inferences(inference);
  add_barriers_after_passes(edit, inferences, source, true);
  Solver no_declarations(inferences.get_assumed().pool);
  store_types(edit, inferences.get_assumed(), inferences.get_unassumed(), detail, no_declarations);
}

}  // namespace

void annotate(onnx::Edit& edit, Inference& inference, DetailLevel detail) {
  StorableInferences inferences(inference);
  Inference& storable = inferences.get_assumed();

  Solver declared_sizes(storable.pool);
  add_declared_constraints(declared_sizes, storable.signature);
  const bool has_fixed_dims = fixes_input_dim(storable, declared_sizes);
  if (has_fixed_dims && edit.model().has_subgraphs() && has_dead_subgraph(storable, storable.program.graph)) {
    return annotate_after_passes(edit, *apply_verified_passes(edit, inference, InputPolicy::Keep, kBranchPasses),
                                 detail, &inference.program);
  }
  BarrierBuilder barriers(edit);
  if (has_fixed_dims || adds_input_rank(storable)) {
    barriers.hide_shapes_from_dead_subgraphs(inferences.get_unassumed());
    barriers.hide_misinferred_shapes(storable);
    barriers.hide_input_sizes(storable, declared_sizes, storable.program);
  }
  barriers.block_optimizer_hazards(inferences.get_unassumed(), true);
  barriers.apply();
  store_types(edit, storable, inferences.get_unassumed(), detail, declared_sizes);
}

void annotate_rewritten_model(onnx::Edit& edit, Inference& inference) {
  annotate_after_passes(edit, inference, DetailLevel::Dims, nullptr);
}

void add_barriers_to_rewritten_model(onnx::Edit& edit, Inference& inference, bool has_declarations) {
  StorableInferences inferences(inference);
  add_barriers_after_passes(edit, inferences, nullptr, has_declarations);
}

}  // namespace symshape
