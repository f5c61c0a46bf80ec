#include "rewrite/unfreeze/unfreeze.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "formats/onnx/wire.h"
#include "rewrite/passes/kernel_support.h"
#include "rewrite/unfreeze/open_batch.h"
#include "rewrite/unfreeze/open_dims.h"
#include "rewrite/unfreeze/request.h"

namespace symshape {
namespace {

/// The rewrite replaces sizes and axes by what it inferred, so it would ignore a value fed in place of their default.
void remove_overridable_sizes(onnx::MutableModel& model, std::vector<std::string>& changes) {
  if (model.source().ir_version < onnx::kIrWithDefaults) return;
  for (const ValueId id : model.source().program.graph.inputs) {
    const Constant* constant = model.value(id).constant;
    if (constant == nullptr || !constant->is_decoded) continue;
    bool may_hold_sizes = is_integer_or_bool(constant->dtype);
    for (const onnx::Use& use : model.uses(id))
      may_hold_sizes |= use.consumer->is("Resize") || use.consumer->is("Upsample");
    if (!may_hold_sizes) continue;
    changes.push_back(
        format_text("input {} becomes a constant with its default value", quote_name(model.value(id).name)));
    model.remove_input(id);
  }
}

bool is_declared_dynamic(const Program& program, const UnfreezeRequest& request, std::string_view name) {
  return std::ranges::all_of(request.inputs, [&](const RequestedInput& input) {
    const std::optional<std::size_t> axis = input.find_axis(name);
    const DeclaredType* declared = program.values[input.value].declared;
    return !axis || declared == nullptr || !declared->is_ranked || declared->dims[*axis].size < 0;
  });
}

}  // namespace

UnfreezeResult unfreeze_model(const onnx::Model& model, const Registry& registry,
                              const std::vector<ShapeDeclaration>& shapes) {
  if (const int opset = model.get_opset_version(); opset != 0 && opset < kMinCheckedOpset) {
    throw Error(Error::Kind::Rejected,
                format_text("unfreeze needs opset {} or later, but the model has opset {}", kMinCheckedOpset, opset));
  }
  const UnfreezeRequest request = build_unfreeze_request(model, registry, shapes);
  UnfreezeResult result;
  for (const auto& [name, size] : request.batch) {
    if (!is_declared_dynamic(model.program, request, name)) continue;
    result.changes.push_back(format_text(
        "{} was declared dynamic, but the graph limited it; each row is now computed as in a batch of {}", name, size));
  }
  SourceSizes source_sizes = request.other_dims;
  source_sizes.insert(request.batch.begin(), request.batch.end());
  onnx::MutableModel source(model);
  request.store_input_types(source, source_sizes);
  if (source_sizes.empty()) {
    result.kept.emplace_back("the whole graph, because it fixes none of the axes to open");
  } else {
    remove_stored_shapes(source);
    remove_overridable_sizes(source, result.changes);
  }
  // Each model owns what it refers to, so the earlier ones may be released.
  const auto replace_result = [&](InferredModel next) { std::swap(result.unfrozen, next); };
  replace_result(build_and_infer(source, registry));
  if (!request.other_dims.empty()) replace_result(open_dims(result.unfrozen, request, result.changes, result.kept));
  if (!request.batch.empty()) replace_result(open_batch(result.unfrozen, request, result.changes));
  return result;
}

}  // namespace symshape
