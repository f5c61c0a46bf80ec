// The higher-order operators and `vmap`. Their arguments are unnamed, so the reader names them "0", "1", ... by
// position.
#include <string>
#include <vector>

#include "base/format.h"
#include "expr/node.h"
#include "operators/aten/conventions.h"
#include "operators/aten/table.h"
#include "shapes/layout.h"
#include "shapes/loop.h"

namespace symshape::aten {
namespace {

std::vector<Type> concat_types(std::vector<Type> first, const std::vector<Type>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Outputs infer_subgraph(const Arguments& args, std::string_view name, const std::vector<Type>& inputs) {
  return args.operands().subgraphs().infer_subgraph(args.operands().get_graph(name), inputs);
}

/// cond(predicate, if_true, if_false, operands)
Outputs infer_cond(const Arguments& args, Constraints& c) {
  const Cond holds = require_scalar_value(c, convert_to_dtype(c, args.get_operand("0"), DType::Bool)) != 0;
  return infer_subgraph(args, c.branch(holds) ? "1" : "2", args.operands("3"));
}

/// The arguments are options and a graph, then its operands. There may be thousands, so they are not looked up by name.
Outputs infer_wrapped_graph(const Arguments& args, Constraints& /*c*/) {
  const Operands& in = args.operands();
  std::string_view graph;
  std::vector<Type> inputs;
  for (const Attribute& argument : in.operation().attributes) {
    if (argument.kind == Attribute::Kind::Graph) graph = argument.name;
    if (graph.empty() || argument.kind == Attribute::Kind::Graph || argument.kind == Attribute::Kind::Text) continue;
    if (argument.inputs.size() != 1) {
      inputs.push_back(args.get_operand(argument.name));
      continue;
    }
    const Type& operand = in[static_cast<std::size_t>(argument.inputs.front())];
    inputs.push_back(argument.is_overwritten ? Type(operand.dtype, operand.shape) : operand);
  }
  return infer_subgraph(args, graph, inputs);
}

/// The slices of tensors along dim 0: one iteration of a body runs for each.
struct LeadingAxisSlices {
  Dim count;
  std::vector<Type> slices;
};

LeadingAxisSlices slice_leading_axis(Constraints& c, const std::vector<Type>& tensors) {
  if (tensors.empty()) c.fail("xs must contain at least one tensor; got an empty list");
  LeadingAxisSlices iteration_inputs;
  for (const Type& tensor : tensors) {
    const Shape& shape = Operands::get_ranked_shape(tensor);
    require_argument_min_rank(c, "xs", shape, 1);
    iteration_inputs.count =
        iteration_inputs.slices.empty()
            ? shape[0]
            : c.unify_dims(iteration_inputs.count, shape[0], "the tensors in xs must agree in dim 0; got {} and {}");
    iteration_inputs.slices.emplace_back(tensor.dtype, shape.drop_front(1));
  }
  c.require(iteration_inputs.count >= 1, {"xs must have size >= 1 in dim 0; got {}", iteration_inputs.count});
  return iteration_inputs;
}

Type stack_iteration_outputs(Constraints& c, Dim count, const Type& slice) {
  if (!slice.shape) return {slice.dtype, std::nullopt};
  if (depends_on_data(slice.shape->count_elements()))
    c.report_unchecked("the output shape of the body may differ between iterations");
  return {slice.dtype, join_shapes({{count}, *slice.shape})};
}

/// map_impl(body, mapped, others)
Outputs infer_map(const Arguments& args, Constraints& c) {
  const LeadingAxisSlices iteration_inputs = slice_leading_axis(c, args.operands("1"));
  args.operands().subgraphs().set_repetition({iteration_inputs.count});
  Outputs outputs = infer_subgraph(args, "0", concat_types(iteration_inputs.slices, args.operands("2")));
  for (Type& output : outputs) output = stack_iteration_outputs(c, iteration_inputs.count, output);
  return outputs;
}

/// Splits a body's outputs into the loop-carried values and the scan outputs.
IterationResult split_body_outputs(const Outputs& outputs, std::size_t carried) {
  if (outputs.size() < carried) {
    throw MalformedNodeError{format_text("the body returns {} values; expected at least {}, one for each carried input",
                                         outputs.size(), carried)};
  }
  const auto split = outputs.begin() + static_cast<std::ptrdiff_t>(carried);
  return {true, {outputs.begin(), split}, {split, outputs.end()}};
}

Outputs infer_aten_loop_outputs(const Arguments& args, Constraints& c, const LoopSpec& loop) {
  const LoopResult result = infer_loop_outputs(c, args.operands().subgraphs(), loop);
  const std::vector<Type> outputs = concat_types(result.carried, result.scan_outputs);
  return {outputs.begin(), outputs.end()};
}

/// while_loop(condition, body, carried, others)
Outputs infer_while_loop(const Arguments& args, Constraints& c) {
  const Graph& condition = args.operands().get_graph("0");
  if (condition.outputs.size() != 1) {
    throw MalformedNodeError{format_text("cond_fn returns {} values; expected 1", condition.outputs.size())};
  }
  const std::vector<Type> extra_inputs = args.operands("3");
  LoopSpec loop{.carried = args.operands("2"), .body = &args.operands().get_graph("1")};
  // Iteration 0 only evaluates the condition, which may depend on data and so cannot be the loop's entry condition.
  loop.infer_iteration = [&](const LoopSpec::InferGraph& infer, Expr iteration,
                             std::span<const Type> state) -> std::optional<IterationResult> {
    IterationResult result{.carried = {state.begin(), state.end()}};
    if (!iteration.is(0)) {
      const std::optional<Outputs> outputs = infer(*loop.body, concat_types(result.carried, extra_inputs));
      if (!outputs) return std::nullopt;
      result.carried = split_body_outputs(*outputs, state.size()).carried;
    }
    const std::optional<Outputs> condition_outputs = infer(condition, concat_types(result.carried, extra_inputs));
    if (!condition_outputs) return std::nullopt;
    const Type& flag = condition_outputs->front();
    result.continue_condition =
        (flag.elements && flag.elements->size() == 1 ? flag.elements->front() : c.create_data_dependent_dim(0, 1)) != 0;
    return result;
  };
  return infer_aten_loop_outputs(args, c, loop);
}

/// scan(body, carried, scanned, others)
Outputs infer_scan(const Arguments& args, Constraints& c) {
  const LeadingAxisSlices iteration_inputs = slice_leading_axis(c, args.operands("2"));
  const std::vector<Type> extra_inputs = concat_types(iteration_inputs.slices, args.operands("3"));
  LoopSpec loop{
      .max_trip_count = iteration_inputs.count, .carried = args.operands("1"), .body = &args.operands().get_graph("0")};
  loop.infer_iteration = [&](const LoopSpec::InferGraph& infer, Expr /*iteration*/,
                             std::span<const Type> state) -> std::optional<IterationResult> {
    const std::optional<Outputs> outputs = infer(*loop.body, concat_types({state.begin(), state.end()}, extra_inputs));
    return outputs ? std::optional(split_body_outputs(*outputs, state.size())) : std::nullopt;
  };
  return infer_aten_loop_outputs(args, c, loop);
}

/// associative_scan(combine, scanned, others). The body combines two slices into one of the same shape.
Outputs infer_associative_scan(const Arguments& args, Constraints& c) {
  const std::vector<Type> scanned = args.operands("1");
  for (const Type& tensor : scanned) assume_nonempty_or_throw(c, Operands::get_ranked_shape(tensor).take_front(1));
  const auto [count, slices] = slice_leading_axis(c, scanned);
  // The body does not run for a single slice.
  args.operands().subgraphs().set_repetition({count - 1});
  const std::optional<Outputs> combined = args.operands().subgraphs().infer_subgraph_if(
      count >= 2, args.operands().get_graph("0"), concat_types(concat_types(slices, slices), args.operands("2")));
  Outputs outputs;
  for (std::size_t index = 0; index < slices.size(); ++index) {
    if (combined && index < combined->size()) {
      branch_or_throw(c, are_shapes_equal(Operands::get_ranked_shape((*combined)[index]), *slices[index].shape),
                      "combine_fn may change the shape of a slice");
    }
    outputs.emplace_back(scanned[index].dtype, scanned[index].shape);
  }
  return outputs;
}

// Inside `vmap`, a batched tensor has the shape of one slice.

/// _add_batch_dim(tensor, dim, level)
Outputs infer_add_batch_dim(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("0");
  const std::size_t axis = resolve_dim(c, args.get_int("1"), x.rank());
  branch_or_throw(c, x[axis] == args.get_int("batch size", x[axis]), "the mapped dims may differ in size");
  report_unchecked_unless(c, x[axis] >= 1, "some operators fail under vmap if the batch is empty");
  return x.remove_axis(axis);
}

/// _remove_batch_dim(tensor, level, batch size, dim)
Outputs infer_remove_batch_dim(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("0");
  const std::size_t axis = resolve_dim(c, args.get_int("3"), x.rank() + 1);
  return join_shapes({x.take_front(axis), make_checked_shape(c, Elements{args.get_int("2")}), x.drop_front(axis)});
}

Outputs infer_vmap_marker(const Arguments& /*args*/, Constraints& /*c*/) { return {}; }

constexpr std::array kFunctorchRows{
    make_rule_row<infer_add_batch_dim>("_add_batch_dim"),
    make_rule_row<infer_remove_batch_dim>("_remove_batch_dim"),
    make_rule_row<infer_vmap_marker>("lazy_load_decompositions _vmap_increment_nesting _vmap_decrement_nesting"),
};

constexpr DTypeRule kDTypeFromBody = fixed_dtype<DType::Unknown>;

constexpr std::array kControlFlowRows{
    make_rule_row<infer_cond, kDTypeFromBody>("cond"),
    make_rule_row<infer_wrapped_graph, kDTypeFromBody>("wrap_with_set_grad_enabled wrap_with_autocast invoke_subgraph"),
    make_rule_row<infer_while_loop, kDTypeFromBody>("while_loop"),
    make_rule_row<infer_scan, kDTypeFromBody>("scan"),
    make_rule_row<infer_associative_scan, kDTypeFromBody>("associative_scan"),
    make_rule_row<infer_map, kDTypeFromBody>("map_impl"),
};

}  // namespace

std::span<const BuiltinRule> get_control_flow_rules() { return build_rule_table<kControlFlowRows>(); }
std::span<const BuiltinRule> get_functorch_rules() { return build_rule_table<kFunctorchRows>(); }

}  // namespace symshape::aten
