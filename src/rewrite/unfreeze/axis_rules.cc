// Batching rules for the operators that act along some axes, and treat the others as independent.
#include <algorithm>
#include <array>
#include <numeric>

#include "base/format.h"
#include "rewrite/unfreeze/batched_node.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {
namespace {

template <std::int64_t DefaultAxis>
void batch_single_axis(BatchedNode& node) {
  const std::int64_t axis = node.get_axis(DefaultAxis, node.get_rank(0));
  const BatchLayout layout = node.convert_first_input({axis});
  node.remap_axis(layout, axis);
  node.set_all_outputs(layout);
}

/// The operator acts on all axes from `axis` on, and its other inputs may broadcast to earlier ones.
template <std::int64_t DefaultAxis>
void batch_trailing_axes(BatchedNode& node) {
  const std::int64_t rank = node.get_rank(0);
  const std::int64_t axis = node.get_axis(DefaultAxis, rank);
  AxisSet excluded_axes = AxisSet::make_suffix(axis);
  for (std::size_t input = 1; input < node.count_inputs(); ++input) {
    const Shape parameter = pad_to_rank(node.has_input(input) ? node.get_shape(input) : Shape(), rank);
    for (std::int64_t i = 0; i < axis; ++i) {
      if (!parameter[i].is(1)) excluded_axes.add(i);
    }
  }
  const BatchLayout layout = node.convert_first_input(excluded_axes);
  node.remap_axis(layout, axis);
  node.set_all_outputs(layout);
}

// Before opset 13, the input is flattened to a matrix at `axis`.
void batch_softmax(BatchedNode& node) {
  if (node.get_operation().version < 13) return batch_trailing_axes<1>(node);
  batch_single_axis<-1>(node);
}

void batch_matrices(BatchedNode& node) {
  node.set_all_outputs(node.convert_first_input(AxisSet::make_suffix(node.get_rank(0) - 2)));
}

void batch_cumulative(BatchedNode& node) {
  const std::vector<std::int64_t> axes = node.find_axes(1, {}, node.get_rank(0)).value_or(std::vector<std::int64_t>());
  if (axes.size() != 1) throw RewriteRefusal{format_text("it needs one axis; got {}", axes.size())};
  const BatchLayout layout = node.convert_first_input({axes[0]});
  if (layout.is_new_axis()) node.set_input(1, node.get_emitter().add_constant({DType::Int64, {}, {axes[0] + 1}}));
  node.set_output(0, layout);
}

void batch_dft(BatchedNode& node) {
  const std::int64_t rank = node.get_rank(0);
  const bool has_attribute = node.get_operation().version < 20;
  const std::vector<std::int64_t> axes =
      node.find_axes(2, "axis", rank).value_or(std::vector{has_attribute ? 1 : rank - 2});
  if (axes.size() != 1) throw RewriteRefusal{format_text("it needs one axis; got {}", axes.size())};
  const BatchLayout layout = node.convert_first_input({axes[0], rank - 1});
  if (has_attribute) {
    node.remap_axis(layout, axes[0]);
  } else if (layout.is_new_axis()) {
    node.set_input(2, node.get_emitter().add_constant({DType::Int64, {}, {axes[0] + 1}}));
  }
  node.set_output(0, layout);
}

void batch_quantization(BatchedNode& node) {
  node.require_shared(1);
  if (node.get_shape(1).count_elements().is(1) && node.get_int("block_size", 0) == 0)
    return node.set_output(0, node.convert_first_input({}));
  if (node.get_int("block_size", 0) != 0) throw RewriteRefusal{"there is no batching rule for blocked quantization"};
  batch_single_axis<1>(node);
}

/// The layout of the output of a reduction whose input is in `layout`.
BatchLayout compute_reduced_layout(const BatchedNode& node, const BatchLayout& layout,
                                   std::span<const std::int64_t> axes) {
  if (node.get_int("keepdims", 1) != 0) return layout;
  const AxisSet reduced_axes(axes);
  std::int64_t removed_count = 0;
  for (std::int64_t axis = 0; axis < layout.axis; ++axis) removed_count += reduced_axes.contains(axis) ? 1 : 0;
  return layout.shift_axis(-removed_count);
}

void batch_argmax(BatchedNode& node) {
  const std::int64_t axis = node.get_axis(0, node.get_rank(0));
  const BatchLayout layout = node.convert_first_input({axis});
  node.remap_axis(layout, axis);
  node.set_output(0, compute_reduced_layout(node, layout, std::array{axis}));
}

/// From `InputVersion` on, the axes are an input.
template <int InputVersion>
void batch_reduction(BatchedNode& node) {
  const std::int64_t rank = node.get_rank(0);
  std::vector<std::int64_t> axes = node.find_axes(1, "axes", rank).value_or(std::vector<std::int64_t>());
  if (axes.empty() && node.get_int("noop_with_empty_axes", 0) != 0)
    return node.set_output(0, node.convert_first_input({}));
  if (rank == 0) {
    // An empty list would mean all axes, so each row becomes a vector of one element.
    node.convert_input(0, {}, Shape{1});
    node.set_sizes(1, "axes", InputVersion, Shape{1});
    node.set_attribute({"keepdims", std::int64_t{0}});
    return node.set_output(0, {});
  }
  if (axes.empty()) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  const BatchLayout layout = node.convert_first_input(AxisSet(axes));
  if (layout.is_new_axis()) node.set_sizes(1, "axes", InputVersion, map_axes(layout, axes));
  node.set_output(0, compute_reduced_layout(node, layout, axes));
}

/// The parts are the inputs from `First` on, in steps of `Step`.
template <std::size_t First, std::size_t Step>
void batch_concat(BatchedNode& node) {
  const std::int64_t rank = static_cast<std::int64_t>(node.get_output_shape().rank());
  const std::int64_t axis = node.get_axis(0, rank);
  SmallVector<std::size_t, 4> parts;
  for (std::size_t input = First; input < node.count_inputs(); input += Step) parts.push_back(input);
  const BatchLayout layout = node.choose_layout(parts, {axis});
  for (const std::size_t input : parts) {
    // ONNX Runtime ignores the other sizes of an empty part.
    const Shape& shape = node.get_shape(input);
    const bool is_empty = shape.count_elements().is(0) && !node.get_output_shape().count_elements().is(0);
    node.convert_input(input, layout, is_empty ? node.get_output_shape().replace_dim(axis, 0) : shape);
  }
  node.remap_axis(layout, axis);
  node.set_output(0, layout);
}

void batch_one_hot(BatchedNode& node) {
  const std::int64_t axis = node.get_axis(-1, node.get_rank(0) + 1);
  const BatchLayout layout = node.convert_first_input({});
  node.remap_axis(layout, axis);
  node.set_output(0, layout.shift_axis(layout.axis >= axis ? 1 : 0));
}

// Exporters write `unbind` and `split` as a SplitToSequence and a SequenceAt for each part.
void batch_split_to_sequence(BatchedNode& node) {
  const std::int64_t axis = node.get_axis(0, node.get_rank(0));
  const BatchLayout layout = node.convert_first_input({axis});
  node.remap_axis(layout, axis);
  node.set_output(0, node.has_input(1) ? layout : compute_reduced_layout(node, layout, std::array{axis}));
}

void batch_sequence_at(BatchedNode& node) {
  node.require_shared(1);
  node.set_output(0, node.keep_sequence_input(0));
}

constexpr std::array kAxisBatchingRules{
    BatchingRuleEntry{"LpNormalization TopK", batch_single_axis<-1>},
    BatchingRuleEntry{"Split", batch_single_axis<0>},
    BatchingRuleEntry{"LayerNormalization RMSNormalization SimplifiedLayerNormalization ms.QLinearSoftmax",
                      batch_trailing_axes<-1>},
    BatchingRuleEntry{"Hardmax LogSoftmax Softmax", batch_softmax},
    BatchingRuleEntry{"Det Trilu ms.Inverse ms.Trilu", batch_matrices},
    BatchingRuleEntry{"CumProd CumSum", batch_cumulative},
    BatchingRuleEntry{"DFT", batch_dft},
    BatchingRuleEntry{"DequantizeLinear QuantizeLinear ms.DequantizeLinear ms.QuantizeLinear", batch_quantization},
    BatchingRuleEntry{"ArgMax ArgMin", batch_argmax},
    BatchingRuleEntry{"ReduceSum", batch_reduction<13>},
    BatchingRuleEntry{
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare",
        batch_reduction<18>},
    BatchingRuleEntry{"Concat", batch_concat<0, 1>},
    BatchingRuleEntry{"ms.QLinearConcat", batch_concat<2, 3>},
    BatchingRuleEntry{"SplitToSequence", batch_split_to_sequence},
    BatchingRuleEntry{"SequenceAt", batch_sequence_at},
    BatchingRuleEntry{"OneHot", batch_one_hot},
};

}  // namespace

std::span<const BatchingRuleEntry> get_axis_batching_rules() { return kAxisBatchingRules; }

}  // namespace symshape
