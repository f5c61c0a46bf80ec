#include "rewrite/unfreeze/batched_values.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "rewrite/unfreeze/refusal.h"
#include "rewrite/unfreeze/repeated_values.h"

namespace symshape {
namespace {

/// The permutation that moves axis `from` to index `to`.
std::vector<std::int64_t> make_move_permutation(std::size_t rank, std::int64_t from, std::int64_t to) {
  std::vector<std::int64_t> permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return permutation;
}

/// The number of leading axes of `shape` whose sizes multiply to `count`.
std::optional<std::int64_t> find_axis_boundary(const Shape& shape, Dim count) {
  Dim product = 1;
  for (std::int64_t axis = 0; axis < std::ssize(shape); product *= shape[axis++]) {
    if (product.is(count)) return axis;
  }
  return product.is(count) ? std::optional(std::ssize(shape)) : std::nullopt;
}

Dim divide_sizes(Dim size, Dim factor) {
  if (const std::optional<Dim> quotient = exact_div(size, factor)) return *quotient;
  throw RewriteRefusal{"the batch cannot be separated from an axis of an empty or irregular tensor"};
}

}  // namespace

const Type& BatchedValues::get_type(ValueId value) const {
  static const Type unknown;
  return value < inference_.types.size() && inference_.types[value] != nullptr ? *inference_.types[value] : unknown;
}

const Shape& BatchedValues::get_shape(ValueId value) const {
  if (const Type& type = get_type(value); type.shape) return *type.shape;
  throw RewriteRefusal{format_text("{} is not a tensor of known rank: its type is {}",
                                   quote_name(inference_.program.values[value].name), to_string(get_type(value)))};
}

void BatchedValues::define_value(ValueId value, ValueId tensor, const Shape& view, const BatchLayout& layout) {
  const Shape& shape = get_shape(value);
  if (shape.is(view)) {
    entries_[value] = Entry{tensor, layout};
    return;
  }
  Tensor result{tensor, compute_batched_shape(view, layout, batch_), count_outer_elements(view, layout)};
  std::optional<BatchLayout> reshaped = find_layout(shape, result.outer_count, batch_, layout.axis);
  if (!reshaped) {
    reshaped = BatchLayout();
    result = move_batch(result, shape.count_elements(), 1);
  }
  entries_[value] = Entry{reshape_tensor(result, compute_batched_shape(shape, *reshaped, batch_)), *reshaped};
}

ValueId BatchedValues::convert_value(ValueId value, const Shape& view, const BatchLayout& layout) {
  const Shape& shape = get_shape(value);
  if (is_batched(value) && shape.is(view) && get_layout(value).is(layout)) return entries_[value]->tensor;
  // With several rows in the source, an operator that needs another layout acts on the batch axis.
  if (layout.is_new_axis() && batch_.source_size > 1)
    throw RewriteRefusal{format_text("it mixes the source's {} rows", batch_.source_size)};
  const Shape target = compute_batched_shape(view, layout, batch_);
  const Dim outer_count = count_outer_elements(view, layout);
  for (const Tensor& converted : conversions_[value]) {
    if (converted.shape.is(target) && converted.outer_count.is(outer_count)) return converted.id;
  }
  Tensor tensor = is_batched(value)
                      ? Tensor{entries_[value]->tensor, compute_batched_shape(shape, get_layout(value), batch_),
                               count_outer_elements(shape, get_layout(value))}
                      : repeat_shared_value(value, view, layout);
  tensor = move_batch(tensor, view.count_elements(), outer_count);
  return conversions_[value].emplace_back(reshape_tensor(tensor, target), target, outer_count).id;
}

ValueId BatchedValues::reshape_shared_value(ValueId value, const Shape& view) {
  return reshape_tensor({value, get_shape(value)}, view);
}

BatchedValues::Tensor BatchedValues::repeat_shared_value(ValueId value, const Shape& view, const BatchLayout& layout) {
  ValueId tensor = reshape_shared_value(value, view);
  if (batch_.source_size > 1) {
    const bool is_whole_axis = view[layout.axis].is(batch_.source_size) && view.is(get_shape(value));
    if (!is_filled(emitter_.get_model(), value) &&
        !(is_whole_axis && is_repeated_along(emitter_.get_model(), inference_, value, layout.axis))) {
      throw RewriteRefusal{format_text("{} has separate contents for each of the source's {} rows",
                                       quote_name(inference_.program.values[value].name), batch_.source_size)};
    }
    const Shape shape = compute_batched_shape(view, layout, batch_);
    tensor = emitter_.add_node("Gather", {tensor, emitter_.emit_sizes(Shape{0})}, {{"axis", layout.axis}});
    Shape repeats(view.rank(), Dim(1));
    repeats[layout.axis] = shape[layout.axis];
    return {emitter_.add_node("Tile", {tensor, emitter_.emit_sizes(repeats)}), shape,
            count_outer_elements(view, layout)};
  }
  const BatchLayout repeated = layout.outer.is(1) ? layout : BatchLayout();
  const bool is_broadcast = repeated.is_new_axis() || view[repeated.axis].is(1);
  Shape repeats(repeated.map_axis(std::ssize(view)), Dim(1));
  repeats[std::max<std::int64_t>(repeated.axis, 0)] = batch_.symbol;
  // Expand exists from opset 8 on.
  const bool uses_expand = is_broadcast && emitter_.get_opset() >= 8;
  if (!uses_expand && repeated.is_new_axis()) tensor = emitter_.add_reshape(tensor, join_shapes({Shape{1}, view}));
  return {emitter_.add_node(uses_expand ? "Expand" : "Tile", {tensor, emitter_.emit_sizes(repeats)}),
          compute_batched_shape(view, repeated, batch_), count_outer_elements(view, repeated)};
}

BatchedValues::Tensor BatchedValues::move_batch(Tensor tensor, Dim row_element_count, Dim outer_count) {
  if (tensor.outer_count.is(outer_count) || row_element_count.is(0)) return tensor;
  if (batch_.source_size > 1) throw RewriteRefusal{format_text("it mixes the source's {} rows", batch_.source_size)};
  std::int64_t from =
      std::ranges::find_if(tensor.shape, [&](Dim dim) { return dim.is(batch_.symbol); }) - tensor.shape.begin();
  std::optional<std::int64_t> to;
  if (from < std::ssize(tensor.shape)) to = find_axis_boundary(tensor.shape.remove_axis(from), outer_count);
  if (!to) {
    // The batch becomes an axis of its own, and so does the factor that it passes.
    const std::optional<Dim> passed_inner = exact_div(outer_count, tensor.outer_count);
    const std::optional<Dim> passed_outer = exact_div(tensor.outer_count, outer_count);
    if (!passed_inner && !passed_outer)
      return move_batch(move_batch(tensor, row_element_count, 1), row_element_count, outer_count);
    const Shape split =
        passed_inner
            ? Shape{tensor.outer_count, batch_.symbol, *passed_inner, divide_sizes(row_element_count, outer_count)}
            : Shape{outer_count, *passed_outer, batch_.symbol, divide_sizes(row_element_count, tensor.outer_count)};
    tensor = {reshape_tensor(tensor, split), split};
    from = passed_inner ? 1 : 2;
    to = passed_inner ? 2 : 1;
  }
  const std::vector<std::int64_t> permutation = make_move_permutation(tensor.shape.rank(), from, *to);
  Shape shape;
  for (const std::int64_t axis : permutation) shape.push_back(tensor.shape[axis]);
  return {emitter_.add_node("Transpose", {tensor.id}, {{"perm", permutation}}), std::move(shape), outer_count};
}

ValueId BatchedValues::reshape_tensor(const Tensor& tensor, const Shape& shape) {
  return tensor.shape.is(shape) ? tensor.id : emitter_.add_reshape(tensor.id, shape);
}

}  // namespace symshape
