#include <algorithm>

#include "rewrite/passes/passes.h"
#include "rewrite/passes/reshape_nodes.h"

namespace symshape {
namespace {

/// ONNX Runtime's optimizer takes a constant 0 in Expand's target for a 1, and ONNX's inference rejects a constant
/// target with both 0 and -1.
bool is_misread_as_constant(const onnx::MutableNode& node, const Elements& target) {
  const auto has_entry = [&](int size) { return std::ranges::any_of(target, [&](Expr e) { return e.is(size); }); };
  return has_entry(0) && (node.is("Expand") || (has_entry(-1) && may_allow_zero(node)));
}

}  // namespace

void keep_empty_targets_dynamic(PassContext& context) {
  context.visit_nodes([&](const onnx::MutableNode& node) {
    if (!node.is("Expand") && !node.is("Reshape")) return;
    const Elements* const target = context.get_elements(node.get_input(1));
    if (target == nullptr || !is_misread_as_constant(node, *target)) return;
    for (onnx::ValueList pending{node.inputs[1]}; !pending.empty();) {
      const ValueId value = pending.back();
      pending.pop_back();
      if (context.get_elements(value) == nullptr) continue;
      const onnx::MutableNode* const producer = context.model().value(value).producer;
      if (producer == nullptr || producer->is("Constant")) continue;
      context.forget_type(value);
      pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
    }
  });
}

}  // namespace symshape
