// Batching rules for the operators that read a shape, or take a shape, axes or pads as an operand.
#include <algorithm>
#include <array>
#include <iterator>
#include <limits>
#include <numeric>

#include "base/format.h"
#include "expr/real.h"
#include "rewrite/unfreeze/batched_node.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {
namespace {

std::vector<std::int64_t> list_first_axes(std::size_t count) {
  std::vector<std::int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// Each row sees the source's shape.
void batch_shape(BatchedNode& node) {
  const std::optional<Elements>& elements = node.get_output_type().elements;
  if (!elements) throw RewriteRefusal{"the shape of its input is not known"};
  const ValueId sizes = node.get_emitter().emit_sizes(Shape(elements->begin(), elements->end()));
  if (node.get_operation().name == "Size") {
    node.replace_by_reshape(sizes, {});
  } else {
    node.replace_operator("Identity", {sizes});
  }
  node.set_output_shared();
}

void batch_reshape(BatchedNode& node) {
  const Shape& shape = node.get_output_shape();
  const BatchLayout& input_layout = node.get_layout(0);
  const std::int64_t preferred_axis = shape.rank() == node.get_shape(0).rank() ? input_layout.axis : 0;
  std::optional<BatchLayout> layout =
      find_layout(shape, count_outer_elements(node.get_shape(0), input_layout), node.get_batch(), preferred_axis);
  const ValueId tensor = node.convert_input(0, layout ? input_layout : BatchLayout());
  if (!layout) layout = find_layout(shape, 1, node.get_batch(), 0);
  node.replace_by_reshape(tensor, compute_batched_shape(shape, *layout, node.get_batch()));
  node.set_output(0, *layout);
}

void batch_flatten(BatchedNode& node) {
  const std::int64_t axis = node.get_int("axis", 1);
  const BatchLayout& layout = node.get_layout(0);
  if (layout.is_new_axis() || layout.axis >= (axis < 0 ? axis + node.get_rank(0) : axis)) return batch_reshape(node);
  node.convert_input(0, layout);
  node.set_output(0, {0, count_outer_elements(node.get_shape(0), layout)});
}

void batch_squeeze(BatchedNode& node) {
  const std::vector<std::int64_t> axes =
      node.find_axes(1, "axes", node.get_rank(0)).value_or(std::vector<std::int64_t>());
  const BatchLayout& layout = node.get_layout(0);
  // Without axes, Squeeze would also remove a batch of 1.
  if (axes.empty() || std::ranges::contains(axes, layout.axis)) return batch_reshape(node);
  node.convert_input(0, layout);
  if (layout.is_new_axis()) node.set_sizes(1, "axes", 13, map_axes(layout, axes));
  const AxisSet squeezed_axes(axes);
  const std::vector<std::int64_t> earlier_axes = list_first_axes(std::max<std::int64_t>(layout.axis, 0));
  node.set_output(0, layout.shift_axis(-std::ranges::count_if(
                         earlier_axes, [&](std::int64_t axis) { return squeezed_axes.contains(axis); })));
}

void batch_unsqueeze(BatchedNode& node) {
  std::vector<std::int64_t> axes =
      node.find_axes(1, "axes", std::ssize(node.get_output_shape())).value_or(std::vector<std::int64_t>());
  BatchLayout layout = node.get_layout(0);
  if (layout.is_new_axis()) return batch_reshape(node);
  node.convert_input(0, layout);
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) layout.axis += axis <= layout.axis ? 1 : 0;
  node.set_output(0, layout);
}

void batch_transpose(BatchedNode& node) {
  const std::int64_t rank = node.get_rank(0);
  std::vector<std::int64_t> permutation = node.find_axes(1, "perm", rank).value_or(std::vector<std::int64_t>());
  for (std::int64_t axis = permutation.empty() ? rank : 0; axis > 0; --axis) permutation.push_back(axis - 1);
  BatchLayout layout = node.convert_first_input({});
  if (layout.is_new_axis()) {
    for (std::int64_t& axis : permutation) ++axis;
    permutation.insert(permutation.begin(), 0);
    node.set_attribute({"perm", permutation});
  } else {
    layout.axis = std::ranges::find(permutation, layout.axis) - permutation.begin();
  }
  node.set_output(0, layout);
}

void batch_expand(BatchedNode& node) {
  const Shape& shape = node.get_output_shape();
  const Shape view = pad_to_rank(node.get_shape(0), shape.rank());
  const std::optional<Elements>& elements = node.get_type(1).elements;
  const BatchLayout layout = node.get_layout(0).shift_axis(std::ssize(shape) - node.get_rank(0));
  if (layout.is_new_axis() || !view[layout.axis].is(shape[layout.axis])) {
    node.convert_input(0, {}, view);
    return node.set_output(0, {});
  }
  node.convert_input(0, node.get_layout(0));
  // A target size of 1 keeps the size of the input.
  Shape target = elements ? pad_to_rank(Shape(elements->begin(), elements->end()), shape.rank()) : shape;
  if (!elements || !target[layout.axis].is(1))
    node.set_input(1, node.get_emitter().emit_sizes(target.replace_dim(layout.axis, 1)));
  node.set_output(0, layout);
}

void batch_tile(BatchedNode& node) {
  const Shape repeats = node.find_sizes(1).value_or(Shape());
  AxisSet repeated_axes;
  for (std::int64_t axis = 0; axis < std::ssize(repeats); ++axis) {
    if (!repeats[axis].is(1)) repeated_axes.add(axis);
  }
  const BatchLayout layout = node.convert_first_input(repeated_axes);
  if (layout.is_new_axis()) node.set_input(1, node.get_emitter().emit_sizes(join_shapes({Shape{1}, repeats})));
  node.set_output(0, layout);
}

void batch_pad(BatchedNode& node) {
  const Shape pads = node.find_sizes(1, "pads").value_or(Shape());
  const std::size_t count = pads.rank() / 2;
  const std::vector<std::int64_t> axes = node.find_axes(3, {}, node.get_rank(0)).value_or(list_first_axes(count));
  if (axes.size() != count) throw RewriteRefusal{format_text("it has {} pads for {} axes", pads.rank(), axes.size())};
  AxisSet padded_axes;
  for (std::size_t i = 0; i < count; ++i) {
    if (!pads[i].is(0) || !pads[count + i].is(0)) padded_axes.add(axes[i]);
  }
  const BatchLayout layout = node.convert_first_input(padded_axes);
  if (layout.is_new_axis() && node.has_input(3)) {
    node.set_input(3, node.get_emitter().emit_sizes(map_axes(layout, axes)));
  } else if (layout.is_new_axis()) {
    node.set_sizes(1, "pads", 11, join_shapes({Shape{0}, pads.take_front(count), Shape{0}, pads.drop_front(count)}));
  }
  node.set_output(0, layout);
}

void batch_slice(BatchedNode& node) {
  const std::int64_t rank = node.get_rank(0);
  const auto count_starts = [&] { return node.find_sizes(1, "starts").value_or(Shape()).rank(); };
  std::optional<std::vector<std::int64_t>> axes = node.find_axes(3, "axes", rank);
  if (!axes) axes = list_first_axes(count_starts());
  // Starts, ends, axes and steps must have one dtype.
  const DType dtype = node.has_input(1) ? node.get_type(1).dtype : DType::Int64;
  const auto set_list = [&](std::size_t input, std::string_view attribute, const Shape& list) {
    if (dtype == DType::Int64) return node.set_sizes(input, attribute, 10, list);
    const ValueId sizes = node.get_emitter().emit_sizes(list);
    node.set_input(input, node.get_emitter().add_node("Cast", {sizes}, {{"to", static_cast<std::int64_t>(dtype)}}));
  };

  const BatchLayout& input_layout = node.get_layout(0);
  const std::size_t index = std::ranges::find(*axes, input_layout.axis) - axes->begin();
  const bool keeps_whole_axis = index < axes->size() &&
                                node.get_shape(0)[input_layout.axis].is(node.get_output_shape()[input_layout.axis]) &&
                                node.find_sizes(1, "starts").value_or(Shape(axes->size(), Dim(1)))[index].is(0) &&
                                node.find_sizes(4).value_or(Shape(axes->size(), Dim(1)))[index].is(1);
  const BatchLayout layout = node.convert_first_input(keeps_whole_axis ? AxisSet() : AxisSet(*axes));
  if (keeps_whole_axis) {
    const Dim end =
        dtype == DType::Int64 ? std::numeric_limits<std::int64_t>::max() : std::numeric_limits<std::int32_t>::max();
    set_list(2, "ends", node.find_sizes(2, "ends").value_or(Shape(axes->size(), Dim(0))).replace_dim(index, end));
  }
  if (layout.is_new_axis()) set_list(3, "axes", map_axes(layout, *axes));
  node.set_output(0, layout);
}

/// The axes that a Resize or an Upsample interpolates or crops.
AxisSet find_resized_axes(const BatchedNode& node, std::span<const std::int64_t> axes, bool has_sizes) {
  const std::string_view policy = node.get_string("keep_aspect_ratio_policy");
  if (node.get_string("coordinate_transformation_mode") == "tf_crop_and_resize" ||
      (has_sizes && !policy.empty() && policy != "stretch"))
    return AxisSet(axes);
  // A scale such as 1.2 leaves the size of a short axis unchanged, but still interpolates along it.
  Shape scales;
  if (const Attribute* attribute = node.get_operation().find_attribute("scales")) {
    for (const double scale : attribute->reals) scales.push_back(Real(scale).stored());
  } else if (!has_sizes) {
    scales = node.find_sizes(node.get_operation().version < 11 ? 1 : 2).value_or(Shape());
  }
  AxisSet resized_axes;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const bool is_unchanged = has_sizes ? node.get_shape(0)[axes[i]].is(node.get_output_shape()[axes[i]])
                                        : i < scales.rank() && scales[i].is(Real(1.0).stored());
    if (!is_unchanged) resized_axes.add(axes[i]);
  }
  return resized_axes;
}

// Runtimes interpolate only tensors of certain ranks, so the batch joins an axis that is not resized.
void batch_resize(BatchedNode& node) {
  const std::int64_t rank = node.get_rank(0);
  const std::vector<std::int64_t> axes = node.find_axes(4, "axes", rank).value_or(list_first_axes(rank));
  const bool has_sizes = node.has_input(3) && !node.get_shape(3).count_elements().is(0);
  const AxisSet resized_axes = find_resized_axes(node, axes, has_sizes);
  BatchLayout layout = node.choose_layout(std::array<std::size_t, 1>{0}, resized_axes);
  for (std::int64_t axis = 0; layout.is_new_axis() && axis < rank; ++axis) {
    if (!resized_axes.contains(axis)) layout = {axis};
  }
  if (layout.is_new_axis()) throw RewriteRefusal{"it may resize every axis, so none can hold the batch"};
  node.convert_input(0, layout);
  if (has_sizes && std::ranges::contains(axes, layout.axis)) {
    const Shape shape = compute_batched_shape(node.get_output_shape(), layout, node.get_batch());
    Shape sizes;
    for (const std::int64_t axis : axes) sizes.push_back(shape[axis]);
    node.set_input(3, node.get_emitter().emit_sizes(sizes));
  }
  node.set_output(0, layout);
}

/// For the rules that read the layout of input 0: every other input is a list of sizes or axes.
template <BatchingRule Rule>
void batch_with_shared_operands(BatchedNode& node) {
  for (std::size_t input = 1; input < node.count_inputs(); ++input) node.require_shared(input);
  Rule(node);
}

constexpr std::array kLayoutBatchingRules{
    BatchingRuleEntry{"Shape Size", batch_shape},
    BatchingRuleEntry{"Reshape", batch_with_shared_operands<batch_reshape>},
    BatchingRuleEntry{"Flatten", batch_with_shared_operands<batch_flatten>},
    BatchingRuleEntry{"Squeeze", batch_with_shared_operands<batch_squeeze>},
    BatchingRuleEntry{"Unsqueeze", batch_with_shared_operands<batch_unsqueeze>},
    BatchingRuleEntry{"Transpose", batch_transpose},
    BatchingRuleEntry{"Expand", batch_with_shared_operands<batch_expand>},
    BatchingRuleEntry{"Tile", batch_tile},
    BatchingRuleEntry{"Pad", batch_pad},
    BatchingRuleEntry{"Slice", batch_with_shared_operands<batch_slice>},
    BatchingRuleEntry{"Resize Upsample", batch_with_shared_operands<batch_resize>},
};

}  // namespace

std::span<const BatchingRuleEntry> get_layout_batching_rules() { return kLayoutBatchingRules; }

}  // namespace symshape
