#include "rewrite/declared_inputs.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "rewrite/shape_hiding.h"

namespace symshape {

InputDims compute_input_dims(const Inference& inference, const Input& input, Solver& sizes) {
  const DeclaredType& type = *inference.program.values[input.value].declared;
  InputDims result{.dims = {type.dims.begin(), type.dims.end()}, .is_changed = !type.is_ranked};
  result.dims.resize(input.type.shape->rank());
  for (std::size_t axis = 0; axis < result.dims.size(); ++axis) {
    const Dim dim = (*input.type.shape)[axis];
    if (dim.is_constant()) continue;
    const SymbolId symbol = dim.node()->single_symbol;
    const std::optional<std::int64_t> size = sizes.simplify(dim).constant();
    if (!size && !inference.signature.origins[symbol].is_named_by_user) continue;
    result.dims[axis] = size ? DeclaredDim{.size = *size} : DeclaredDim{.name = inference.pool.name(symbol)};
    result.is_changed = true;
  }
  return result;
}

std::vector<std::pair<SymbolId, std::int64_t>> find_implied_sizes(Inference& inference) {
  // The scan output of a Loop with 0 iterations would change with a size that the user did not ask to fix.
  const std::vector<bool> affects_empty_loop = find_empty_loop_dependencies(inference);
  const auto collect_sizes = [&](Inference& source) {
    Solver declared(source.pool);
    add_declared_constraints(declared, source.signature);
    std::vector<std::pair<SymbolId, std::int64_t>> sizes;
    for (SymbolId symbol = 0; symbol < source.signature.origins.size(); ++symbol) {
      const SymbolOrigin& origin = source.signature.origins[symbol];
      if (origin.kind != SymbolOrigin::Kind::Axis) continue;
      if (!affects_empty_loop.empty() && affects_empty_loop[origin.input]) continue;
      const std::optional<std::int64_t> size = source.solver.simplify(source.pool.symbol(symbol)).constant();
      if (size && !declared.simplify(source.pool.symbol(symbol)).is_constant()) sizes.emplace_back(symbol, *size);
    }
    return sizes;
  };
  // Assumed guards only narrow the sizes, so the slower inference without them is needed only to confirm.
  if (collect_sizes(inference).empty()) return {};
  const std::unique_ptr<Inference> exact = rerun_with_restrictions(inference, {.excludes_assumptions = true});
  return collect_sizes(exact ? *exact : inference);
}

void apply_declarations(PassContext& context, InputPolicy policy) {
  onnx::MutableModel& model = context.model();
  Inference& inference = context.inference();
  Solver& declared = context.get_declared_solver();
  for (const Input& input : inference.signature.inputs) {
    const Type* const type = inference.types[input.value];
    if (const DeclaredType* const stored = model.value(input.value).declared; stored != nullptr && input.type.shape) {
      const auto [dims, is_changed] = compute_input_dims(inference, input, declared);
      const DeclaredType new_type{DeclaredType::Kind::Tensor, stored->dtype, true, dims};
      if (is_changed) model.set_declared_type(input.value, &new_type);
    }
    if (!is_storable_constant(type) || !input.type.elements) continue;
    const ValueId constant = context.get_constant(model.top_graph(), type);
    model.replace_uses(input.value, constant);
    if (policy == InputPolicy::Keep) continue;
    if (model.is_graph_output(input.value)) model.replace_output(input.value, constant);
    model.remove_input(input.value);
    model.transfer_name(input.value, constant);
  }
  for (const ValueId input : inference.trusted_defaults) model.remove_input(input);
}

void remove_unused_defaults(onnx::MutableModel& model) {
  for (const ValueId input : model.top_graph().initializers) {
    if (!model.value(input).is_input || model.is_used(input)) continue;
    model.remove_input(input);
    model.remove_initializer(input);
  }
}

}  // namespace symshape
