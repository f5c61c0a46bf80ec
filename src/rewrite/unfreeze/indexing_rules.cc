// Batching rules for gathers and scatters. Indices keep their values: they never index an axis that holds the batch.
#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>

#include "base/format.h"
#include "rewrite/unfreeze/batched_node.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {
namespace {

/// GatherND has `batch_dims` from this opset on.
constexpr int kBatchDimsOpset = 12;

ValueId cast_indices_to_int64(BatchedNode& node, ValueId indices) {
  if (node.get_type(1).dtype == DType::Int64) return indices;
  return node.get_emitter().add_node("Cast", {indices}, {{"to", static_cast<std::int64_t>(DType::Int64)}});
}

/// Prepends the row's index to each index tuple in `indices`, which has the shape `view` and a new batch axis.
ValueId prepend_row_indices(BatchedNode& node, ValueId indices, const Shape& view) {
  NodeEmitter& emitter = node.get_emitter();
  const Dim batch = node.get_batch().symbol;
  if (emitter.get_opset() < 11)
    throw RewriteRefusal{format_text("indices that differ between rows need opset 11; got {}", emitter.get_opset())};
  const ValueId range = emitter.add_node("Range", {emitter.add_constant({DType::Int64, {}, {0}}),
                                                   emitter.add_reshape(emitter.emit_sizes(Shape{batch}), {}),
                                                   emitter.add_constant({DType::Int64, {}, {1}})});
  const ValueId column = emitter.add_reshape(range, join_shapes({Shape{batch}, Shape(view.rank(), Dim(1))}));
  const ValueId rows = emitter.add_node("Expand", {column, emitter.emit_sizes(view.replace_dim(view.rank() - 1, 1))});
  return emitter.add_node("Concat", {rows, indices}, {{"axis", std::int64_t{-1}}});
}

/// Turns the node into a GatherND of each row of `data` at that row of `indices`. Both have a new batch axis.
void gather_each_row(BatchedNode& node, ValueId data, ValueId indices, const Shape& indices_view,
                     std::int64_t batch_dims) {
  if (node.get_emitter().get_opset() >= kBatchDimsOpset)
    return node.replace_operator("GatherND", {data, indices}, {{"batch_dims", batch_dims + 1}});
  node.replace_operator("GatherND", {data, prepend_row_indices(node, indices, indices_view)});
}

void batch_gather_of_batched_operands(BatchedNode& node, std::int64_t axis) {
  const Shape& data = node.get_shape(0);
  const Shape& indices = node.get_shape(1);
  const Dim outer_count = data.take_front(axis).count_elements();
  const Shape slice = data.drop_front(axis + 1);
  if (outer_count.is(1)) {
    const Shape indices_view = join_shapes({indices, Shape{1}});
    const ValueId rows = node.convert_input(0, {}, data.drop_front(axis));
    gather_each_row(node, rows, cast_indices_to_int64(node, node.convert_input(1, {}, indices_view)), indices_view, 0);
    return node.set_output(0, {}, join_shapes({indices, slice}));
  }
  // GatherElements keeps the axes before `axis`, given indices of the output's shape.
  const Dim index_count = indices.count_elements();
  const Dim inner_count = slice.count_elements();
  const Shape view{outer_count, index_count, inner_count};
  if (node.get_emitter().get_opset() < 11)
    throw RewriteRefusal{
        format_text("indices that differ between rows need opset 11; got {}", node.get_emitter().get_opset())};
  const ValueId rows = node.convert_input(0, {}, Shape{outer_count, data[axis], inner_count});
  const ValueId row_indices = node.convert_input(1, {}, Shape{1, index_count, 1});
  const ValueId expanded = node.get_emitter().add_node("Expand", {row_indices, node.get_emitter().emit_sizes(view)});
  node.replace_operator("GatherElements", {rows, expanded}, {{"axis", std::int64_t{2}}});
  node.set_output(0, {}, view);
}

void batch_gather(BatchedNode& node) {
  const std::int64_t axis = node.get_axis(0, node.get_rank(0));
  if (!node.is_batched(1)) {
    const BatchLayout layout = node.convert_first_input({axis});
    node.remap_axis(layout, axis);
    return node.set_output(0, layout.shift_axis(layout.axis > axis ? node.get_rank(1) - 1 : 0));
  }
  if (node.is_batched(0)) return batch_gather_of_batched_operands(node, axis);
  const BatchLayout& layout = node.get_layout(1);
  node.convert_input(1, layout);
  if (!layout.is_new_axis() || axis == 0) return node.set_output(0, layout.shift_axis(axis));
  const Shape& shape = node.get_output_shape();
  node.set_output(0, {axis}, join_shapes({shape.take_front(axis), Shape{1}, shape.drop_front(axis)}));
}

// The table of a block-quantized embedding is shared.
void batch_quantized_gather(BatchedNode& node) {
  node.require_shared(0);
  if (node.get_int("gather_axis", 0) != 0)
    throw RewriteRefusal{"there is no batching rule for a gather_axis other than 0"};
  node.convert_input(1, node.get_layout(1));
  node.set_output(0, node.get_layout(1));
}

// Also for ScatterElements: all operands have one rank, and correspond along every other axis.
void batch_gather_elements(BatchedNode& node) {
  const std::int64_t rank = node.get_rank(0);
  const std::int64_t axis = node.get_axis(0, rank);
  AxisSet excluded_axes{axis};
  SmallVector<std::size_t, 3> inputs;
  for (std::size_t input = 0; input < node.count_inputs(); ++input) {
    inputs.push_back(input);
    for (std::int64_t i = 0; i < rank; ++i) {
      if (!pad_to_rank(node.get_shape(input), rank)[i].is(node.get_shape(0)[i])) excluded_axes.add(i);
    }
  }
  const BatchLayout layout = node.choose_layout(inputs, excluded_axes);
  for (const std::size_t input : inputs) node.convert_input(input, layout);
  node.remap_axis(layout, axis);
  node.set_output(0, layout);
}

/// The number of axes of the data that each tuple in input 1 indexes.
std::int64_t get_index_depth(const BatchedNode& node) {
  const Shape& indices = node.get_shape(1);
  if (indices.empty() || !indices.back().is_constant())
    throw RewriteRefusal{
        format_text("the indices have the shape {}, whose last size is not constant", to_string(indices))};
  return indices.back().offset();
}

void batch_gather_nd(BatchedNode& node) {
  const std::int64_t batch_dims = node.get_int("batch_dims", 0);
  const std::int64_t indexed_rank = batch_dims + get_index_depth(node);
  const std::int64_t tuple_rank = node.get_rank(1) - 1;
  if (!node.is_batched(1) && node.get_layout(0).axis >= indexed_rank) {
    node.convert_input(0, node.get_layout(0));
    return node.set_output(0, node.get_layout(0).shift_axis(tuple_rank - indexed_rank));
  }
  if (!node.is_batched(0) && batch_dims == 0) {
    const BatchLayout layout = node.choose_layout(std::array<std::size_t, 1>{1}, {tuple_rank});
    node.convert_input(1, layout);
    return node.set_output(0, layout);
  }
  const ValueId data = node.convert_input(0, {});
  gather_each_row(node, data, node.convert_input(1, {}), node.get_shape(1), batch_dims);
  node.set_output(0, {});
}

void batch_scatter_nd(BatchedNode& node) {
  const std::int64_t depth = get_index_depth(node);
  const std::int64_t updates_shift = node.get_rank(1) - 1 - depth;
  // With shared indices, the batch can be in an axis of the updated slices.
  std::optional<BatchLayout> layout;
  if (node.is_batched(2) && node.get_layout(2).axis >= depth + updates_shift)
    layout = node.get_layout(2).shift_axis(-updates_shift);
  if (node.is_batched(0) && node.get_layout(0).axis >= depth) layout = node.get_layout(0);
  if (layout && !node.is_batched(1)) {
    node.convert_input(0, *layout);
    node.convert_input(2, layout->shift_axis(updates_shift));
    return node.set_output(0, *layout);
  }
  node.convert_input(0, {});
  node.convert_input(2, {});
  node.set_input(1, prepend_row_indices(node, node.convert_input(1, {}), node.get_shape(1)));
  node.set_output(0, {});
}

void reject_data_dependent_size(BatchedNode& /*node*/) {
  throw RewriteRefusal{"the size of its output depends on the data, so it differs between rows"};
}

constexpr std::array kIndexingBatchingRules{
    BatchingRuleEntry{"Gather", batch_gather},
    BatchingRuleEntry{"ms.GatherBlockQuantized", batch_quantized_gather},
    BatchingRuleEntry{"GatherElements Scatter ScatterElements", batch_gather_elements},
    BatchingRuleEntry{"GatherND", batch_gather_nd},
    BatchingRuleEntry{"ScatterND", batch_scatter_nd},
    BatchingRuleEntry{"Compress ConstantOfShape NonMaxSuppression NonZero Range Unique", reject_data_dependent_size},
};

}  // namespace

std::span<const BatchingRuleEntry> get_indexing_batching_rules() { return kIndexingBatchingRules; }

}  // namespace symshape
