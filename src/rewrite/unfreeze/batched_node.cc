#include "rewrite/unfreeze/batched_node.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {
namespace {

std::int64_t normalize_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw RewriteRefusal{format_text("axis {} is out of range for rank {}", axis, rank)};
  return axis < 0 ? axis + rank : axis;
}

}  // namespace

BatchedNode::BatchedNode(BatchedValues& values, onnx::MutableNode& node)
    : values_(values),
      node_(node),
      operation_(*node.operation),
      inputs_(node.inputs.begin(), node.inputs.end()),
      is_converted_(node.inputs.size(), false),
      outputs_(node.outputs.size()) {}

ValueId BatchedNode::get_source_input(std::size_t input) const {
  if (!has_input(input)) throw RewriteRefusal{format_text("input {} is missing", input)};
  return inputs_[input];
}

bool BatchedNode::has_output(std::size_t output) const {
  return output < node_.outputs.size() && get_emitter().get_model().is_used(node_.outputs[output]);
}

const Type& BatchedNode::get_output_type(std::size_t output) const {
  if (output >= node_.outputs.size() || node_.outputs[output] == kNoValue)
    throw RewriteRefusal{format_text("output {} is missing", output)};
  return values_.get_type(node_.outputs[output]);
}

const Shape& BatchedNode::get_output_shape(std::size_t output) const {
  const Type& type = get_output_type(output);
  return type.shape ? *type.shape : values_.get_shape(node_.outputs[output]);
}

std::int64_t BatchedNode::get_int(std::string_view attribute, std::int64_t default_value) const {
  const Attribute* found = operation_.find_attribute(attribute);
  return found == nullptr || found->integers.empty() ? default_value : found->integers.front();
}

std::string_view BatchedNode::get_string(std::string_view attribute) const {
  const Attribute* found = operation_.find_attribute(attribute);
  return found == nullptr ? std::string_view() : found->text;
}

std::int64_t BatchedNode::get_axis(std::int64_t default_axis, std::int64_t rank) const {
  return normalize_axis(get_int("axis", default_axis), rank);
}

std::optional<Shape> BatchedNode::find_sizes(std::size_t input, std::string_view attribute) const {
  if (const Attribute* found = attribute.empty() ? nullptr : operation_.find_attribute(attribute))
    return Shape(found->integers.begin(), found->integers.end());
  if (!has_input(input)) return std::nullopt;
  require_shared(input);
  const Type& type = get_type(input);
  if (!type.elements) throw RewriteRefusal{format_text("the contents of input {} are not known", input)};
  return Shape(type.elements->begin(), type.elements->end());
}

std::optional<std::vector<std::int64_t>> BatchedNode::find_axes(std::size_t input, std::string_view attribute,
                                                                std::int64_t rank) const {
  const std::optional<Shape> elements = find_sizes(input, attribute);
  if (!elements) return std::nullopt;
  std::vector<std::int64_t> axes;
  for (const Expr element : *elements) {
    if (!element.is_constant()) throw RewriteRefusal{format_text("the axes in input {} are not constant", input)};
    axes.push_back(normalize_axis(element.offset(), rank));
  }
  return axes;
}

void BatchedNode::require_shared(std::size_t input) const {
  if (!is_batched(input)) return;
  throw RewriteRefusal{format_text("input {} ({}) differs between rows, but the operator takes one for all rows", input,
                                   quote_name(get_emitter().get_model().value(inputs_[input]).name))};
}

BatchLayout BatchedNode::choose_layout(std::span<const std::size_t> inputs, AxisSet excluded_axes) const {
  for (const std::size_t input : inputs) {
    if (is_batched(input) && !excluded_axes.contains(get_layout(input).axis)) return get_layout(input);
  }
  return {};
}

BatchLayout BatchedNode::convert_first_input(AxisSet excluded_axes) {
  const BatchLayout layout = choose_layout(std::array<std::size_t, 1>{0}, excluded_axes);
  convert_input(0, layout);
  return layout;
}

ValueId BatchedNode::convert_input(std::size_t input, const BatchLayout& layout, const Shape& view) {
  const ValueId converted = values_.convert_value(get_source_input(input), view, layout);
  set_input(input, converted);
  is_converted_[input] = true;
  return converted;
}

const BatchLayout& BatchedNode::keep_sequence_input(std::size_t input) {
  is_converted_[input] = true;
  return get_layout(input);
}

ValueId BatchedNode::reshape_shared_input(std::size_t input, const Shape& view) {
  require_shared(input);
  const ValueId reshaped = values_.reshape_shared_value(get_source_input(input), view);
  set_input(input, reshaped);
  return reshaped;
}

void BatchedNode::set_input(std::size_t input, ValueId value) {
  if (node_.get_input(input) != value) get_emitter().get_model().set_input(node_, input, value);
}

void BatchedNode::set_attribute(const onnx::NewAttribute& attribute) {
  get_emitter().get_model().set_attribute(node_, attribute);
}

void BatchedNode::set_sizes(std::size_t input, std::string_view attribute, int input_version, const Shape& sizes) {
  if (operation_.version >= input_version) return set_input(input, get_emitter().emit_sizes(sizes));
  std::vector<std::int64_t> integers;
  for (const Expr size : sizes) integers.push_back(size.offset());
  set_attribute({std::string(attribute), std::move(integers)});
}

void BatchedNode::remap_axis(const BatchLayout& layout, std::int64_t axis) {
  if (layout.is_new_axis()) set_attribute({"axis", layout.map_axis(axis)});
}

void BatchedNode::replace_operator(std::string_view op_type, const onnx::ValueList& inputs,
                                   const std::vector<onnx::NewAttribute>& attributes) {
  get_emitter().get_model().replace_operator(node_, op_type, inputs, attributes);
}

void BatchedNode::replace_by_reshape(ValueId tensor, const Shape& shape) {
  get_emitter().replace_by_reshape(node_, tensor, shape);
}

void BatchedNode::set_output(std::size_t output, const BatchLayout& layout, std::optional<Shape> view) {
  if (output < outputs_.size()) outputs_[output] = Output{layout, std::move(view)};
}

void BatchedNode::set_all_outputs(const BatchLayout& layout) { std::ranges::fill(outputs_, Output{layout}); }

void BatchedNode::finish_rewrite() {
  if (is_output_shared_) return;
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    if (!is_converted_[input]) require_shared(input);
  }
  get_emitter().set_insertion_point(onnx::InsertionPoint::after(node_));
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (!has_output(i)) continue;
    if (!outputs_[i]) throw RewriteRefusal{format_text("output {} has no form for each row", i)};
    const ValueId value = node_.outputs[i];
    if (operation_.name == "SplitToSequence") {
      values_.define_sequence(value, outputs_[i]->layout);
      continue;
    }
    values_.define_value(value, value, outputs_[i]->view ? *outputs_[i]->view : values_.get_shape(value),
                         outputs_[i]->layout);
  }
}

Shape pad_to_rank(const Shape& shape, std::size_t rank) {
  return join_shapes({Shape(rank - std::min(rank, shape.rank()), Dim(1)), shape});
}

Shape map_axes(const BatchLayout& layout, std::span<const std::int64_t> axes) {
  Shape mapped;
  for (const std::int64_t axis : axes) mapped.push_back(layout.map_axis(axis));
  return mapped;
}

}  // namespace symshape
