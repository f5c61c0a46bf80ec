// If, Loop, Scan and SequenceMap.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/format.h"
#include "expr/node.h"
#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/empty.h"
#include "shapes/indexing.h"
#include "shapes/loop.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"
#include "shapes/sequence.h"

namespace symshape {
namespace {

void require_output_count(const Graph& graph, std::size_t count) {
  if (graph.outputs.size() != count)
    throw MalformedNodeError{format_text("the subgraph has {} outputs; expected {}", graph.outputs.size(), count)};
}

// For outputs that inference of the subgraph did not reach. ONNX Runtime rejects a subgraph that declares another
// dtype.
DType infer_declared_dtype(const Operands& in, std::size_t output) {
  for (const Attribute& attribute : in.operation().attributes) {
    if (attribute.graph == nullptr || attribute.graph->outputs.size() < in.output_count()) continue;
    const std::span<const ValueId> outputs = attribute.graph->outputs;
    const DeclaredType* declared =
        in.subgraphs().get_declared_type(outputs[outputs.size() - in.output_count() + output]);
    if (declared != nullptr && declared->kind == DeclaredType::Kind::Tensor) return declared->dtype;
  }
  return DType::Unknown;
}

Outputs infer_if(const Operands& in, Constraints& c) {
  const Graph& branch = in.get_graph(c.branch(require_scalar_value(c, in[0]) != 0) ? "then_branch" : "else_branch");
  require_output_count(branch, in.output_count());
  return in.subgraphs().infer_subgraph(branch, {});
}

// After 0 iterations, ONNX Runtime uses the declared dims of a scan output, with 0 for symbolic ones.
Type make_empty_scan_output(Constraints& c, const DeclaredType* declared) {
  if (declared == nullptr || !declared->is_ranked) return {};
  Shape shape{0};
  for (const DeclaredDim& dim : declared->dims) {
    shape.push_back(dim.size >= 0
                        ? dim.size
                        : c.report_nonportable_size(
                              c.create_unknown_dim(), false,
                              "after 0 iterations, ONNX Runtime may return 0 for the symbolic dims of a scan output"));
  }
  return {declared->dtype, std::move(shape)};
}

// ONNX Runtime passes shape [1] to the loop body unless the body declares a scalar.
Type make_loop_scalar(const Operands& in, std::size_t input, DType dtype, Expr value) {
  const std::span<const ValueId> inputs = in.get_graph("body").inputs;
  const DeclaredType* declared = input < inputs.size() ? in.subgraphs().get_declared_type(inputs[input]) : nullptr;
  return {dtype, declared != nullptr && !declared->dims.empty() ? Shape{1} : Shape(), Elements{value}};
}

// Splits the body's outputs, of which the first `carried` are loop-carried, starting with the condition.
IterationResult make_iteration_result(Constraints& c, const Graph& body, const Outputs& outputs, std::size_t carried) {
  const auto split = outputs.begin() + static_cast<std::ptrdiff_t>(carried);
  IterationResult result{true, {outputs.begin(), split}, {split, outputs.end()}};
  Type& flag = result.carried.front();
  if (flag.shape) assume_nonempty_shape(c, *flag.shape);
  result.continue_condition =
      (flag.elements && flag.elements->size() == 1 ? flag.elements->front() : c.create_data_dependent_dim(0, 1)) != 0;
  flag = Type(DType::Bool, flag.shape);
  if (flag.shape && flag.shape->count_elements().is(1)) flag.elements = Elements{1};
  // ONNX Runtime increments the iteration number in place, which also changes an output that aliases it.
  for (std::size_t i = 1; i < carried; ++i) {
    if (body.outputs[i] == body.inputs.front()) result.carried[i] = Type(DType::Int64, outputs[i].shape);
  }
  return result;
}

Outputs infer_loop(const Operands& in, Constraints& c) {
  const Graph& body = in.get_graph("body");
  report_unnamed_outputs(in, c);
  LoopSpec loop{.body = &body};
  if (in.has(0)) loop.max_trip_count = require_scalar_value(c, in[0]);
  if (in.has(1)) loop.entry_condition = require_scalar_value(c, in[1]) != 0;
  loop.carried.push_back(make_loop_scalar(in, 1, DType::Bool, 1));
  for (std::size_t i = 2; i < in.size(); ++i) loop.carried.push_back(in[i]);
  const std::size_t carried = loop.carried.size();
  require_output_count(body, std::max(in.output_count() + 1, carried));

  loop.infer_iteration = [&](const LoopSpec::InferGraph& infer, Expr iteration,
                             std::span<const Type> state) -> std::optional<IterationResult> {
    std::vector<Type> inputs{make_loop_scalar(in, 0, DType::Int64, iteration)};
    inputs.insert(inputs.end(), state.begin(), state.end());
    const std::optional<Outputs> outputs = infer(body, inputs);
    return outputs ? std::optional(make_iteration_result(c, body, *outputs, carried)) : std::nullopt;
  };

  const auto is_fixed = [&](ValueId output) {
    const DeclaredType* declared = in.subgraphs().get_declared_type(output);
    return declared != nullptr && declared->is_ranked &&
           std::ranges::all_of(declared->dims, [](const DeclaredDim& dim) { return dim.size >= 0; });
  };
  const std::span<const ValueId> stacked = body.outputs.subspan(carried);
  if (!std::ranges::all_of(stacked, is_fixed))
    c.assume(get_entry_condition(loop),
             "after 0 iterations, ONNX Runtime and ONNX's inference disagree on the scan output shape");

  const LoopResult result = infer_loop_outputs(c, in.subgraphs(), loop);
  Outputs outputs(result.carried.begin() + 1, result.carried.end());
  for (std::size_t i = 0; i < stacked.size(); ++i)
    outputs.push_back(result.scan_outputs.empty()
                          ? make_empty_scan_output(c, in.subgraphs().get_declared_type(stacked[i]))
                          : result.scan_outputs[i]);
  return outputs;
}

std::int64_t get_entry_or_zero(std::span<const std::int64_t> list, std::size_t i) {
  return i < list.size() ? list[i] : 0;
}

Outputs infer_scan(const Operands& in, Constraints& c) {
  // Opset 8 has the sequence lengths first, and a batch axis on all other inputs and outputs.
  const bool has_batch = in.version() < 9;
  const std::size_t first = has_batch ? 1 : 0;
  const std::int64_t scanned = in.get_int("num_scan_inputs");
  if (scanned < 1 || std::cmp_greater(scanned + first, in.size()))
    throw MalformedNodeError{format_text("num_scan_inputs ({}) is out of range for {} inputs", scanned, in.size())};
  const std::size_t states = in.size() - first - static_cast<std::size_t>(scanned);
  const Graph& body = in.get_graph("body");
  require_output_count(body, std::max(in.output_count(), states));
  if (has_batch && in.has(0))
    c.report_unchecked("the values of sequence_lens must not exceed the size of the scan axis");

  Shape batch;
  std::optional<Dim> length;
  std::vector<Type> inputs;
  for (std::size_t i = 0; i + first < in.size(); ++i) {
    Shape shape = in.get_shape(i + first);
    require_min_rank(c, shape, first);
    batch = i == 0 ? shape.take_front(first) : unify_shapes(c, batch, shape.take_front(first));
    shape = shape.drop_front(first);
    if (i < states) {
      inputs.emplace_back(in.get_dtype(i + first), std::move(shape));
      continue;
    }
    const std::size_t axis =
        resolve_axis(c, get_entry_or_zero(in.get_ints("scan_input_axes"), i - states), shape.rank());
    length =
        c.unify_dims(length.value_or(shape[axis]), shape[axis], "the scan inputs have different lengths: {} and {}");
    inputs.push_back(propagate_value_range(in[i + first], shape.remove_axis(axis)));
  }
  if (has_batch && c.branch(get_empty_condition(c, {batch[0], *length}))) {
    throw InsufficientInfoError{"the outputs of Scan-8 are undefined for a batch size or length of 0"};
  }
  c.require(*length > 0, {"the length of the scan inputs must be positive; got {}", *length});

  in.subgraphs().set_repetition({batch.count_elements() * *length});
  Outputs outputs = in.subgraphs().infer_subgraph(body, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Shape shape = Operands::get_ranked_shape(outputs[i]);
    if (i < states) {
      shape = unify_shapes(c, *inputs[i].shape, shape);
    } else {
      if (!std::ranges::all_of(shape, [&](Dim dim) { return c.assume_nonzero(dim); }))
        c.report_unchecked("an empty scan output can crash ONNX Runtime");
      if (std::ranges::any_of(shape, [](Dim dim) { return depends_on_data(dim); }))
        c.report_unchecked("a scan output may have different sizes in different iterations");
      const std::size_t axis =
          resolve_axis(c, get_entry_or_zero(in.get_ints("scan_output_axes"), i - states), shape.rank() + 1);
      shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), *length);
    }
    outputs[i] = Type(outputs[i].dtype, join_shapes({batch, shape}));
  }
  return outputs;
}

// The body's inputs for the items at `position`. Tensor inputs are passed unchanged.
std::vector<Type> get_items_at(const Operands& in, Constraints& c, Expr position) {
  std::vector<Type> items;
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (in[i].kind != Type::Kind::Sequence) {
      items.push_back(in[i]);
    } else if (position.is_constant()) {
      items.push_back(get_sequence_item(c, in[i], position));
    } else {
      const Composite parts = *summarize_sequence(c, in[i]).parts;
      items.push_back(get_sequence_item(c, make_uniform_sequence(parts.members.front(), 1, parts.ragged_axes), 0));
    }
  }
  return items;
}

Outputs infer_sequence_map(const Operands& in, Constraints& c) {
  const Graph& body = in.get_graph("body");
  require_output_count(body, in.output_count());
  const Composite& first = require_sequence(c, in[0]);
  for (std::size_t i = 1; i < in.size(); ++i) {
    if (in[i].kind == Type::Kind::Sequence)
      c.require(in[i].parts->length >= first.length, {"input {} has length {}, which is less than that of input 0 ({})",
                                                      i, in[i].parts->length, first.length});
  }
  Outputs outputs;
  if (first.has_explicit_items && !first.members.empty()) {
    std::vector<std::vector<Type>> items(in.output_count());
    for (std::size_t position = 0; position < first.members.size(); ++position) {
      Outputs results = in.subgraphs().infer_subgraph(body, get_items_at(in, c, position));
      for (std::size_t i = 0; i < items.size(); ++i) items[i].push_back(std::move(results[i]));
    }
    for (std::vector<Type>& list : items) outputs.push_back(make_sequence(c, std::move(list)));
    return outputs;
  }
  const Expr position = c.create_unknown_dim();
  in.subgraphs().set_repetition({first.length});
  for (const Type& item : in.subgraphs()
                              .infer_subgraph_if(first.length > 0, body, get_items_at(in, c, position))
                              .value_or(Outputs(in.output_count()))) {
    std::uint64_t ragged = 0;
    for (std::size_t axis = 0; item.shape && axis < item.shape->rank(); ++axis) {
      if (is_loop_variant((*item.shape)[axis], position)) ragged |= std::uint64_t{1} << axis;
    }
    outputs.push_back(make_uniform_sequence(Type(item.dtype, item.shape), first.length, ragged));
  }
  return outputs;
}

constexpr auto kControlFlowRules = std::to_array<BuiltinRule>({
    {"If", infer_if, infer_declared_dtype},
    {"Loop", infer_loop, infer_declared_dtype},
    {"Scan", infer_scan, infer_declared_dtype},
    {"SequenceMap", infer_sequence_map, fixed_dtype<DType::Unknown>},
});

}  // namespace

std::span<const BuiltinRule> get_onnx_control_flow_rules() { return kControlFlowRules; }

}  // namespace symshape
