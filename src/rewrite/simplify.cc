#include "rewrite/simplify.h"

#include <array>
#include <memory>

#include "analysis/node_count.h"
#include "rewrite/annotate.h"
#include "rewrite/passes/passes.h"
#include "rewrite/verified_rewrite.h"

namespace symshape {
namespace {

constexpr auto kSimplifyPasses = std::to_array<Pass>({
    inline_decided_branches,
    keep_empty_targets_dynamic,
    fold_constants,
    remove_no_ops,
    merge_duplicates,
    make_operands_constant,
    remove_dead_code,
    emit_shape_values,
    merge_duplicates,
    remove_dead_code,
});

}  // namespace

void simplify(onnx::Edit& edit, Inference& inference) {
  const onnx::Model& source = edit.model();
  add_barriers_to_rewritten_model(edit, *apply_verified_passes(edit, inference, InputPolicy::Keep, kSimplifyPasses),
                                  !inference.signature.conditions.empty());
  if (!inference.options.declarations.empty()) return;
  // Barriers may outweigh what was removed, or add an input.
  const Program& result = edit.model().program;
  if (count_nodes(result) > count_nodes(source.program) ||
      result.graph.inputs.size() > source.program.graph.inputs.size())
    edit.replace_model(apply_structural_passes(source, inference, kSimplifyPasses));
}

void freeze(onnx::Edit& edit, Inference& inference) {
  annotate_rewritten_model(edit, *apply_verified_passes(edit, inference, InputPolicy::Specialize, kSimplifyPasses));
}

}  // namespace symshape
