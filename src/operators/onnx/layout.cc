// Operators that rearrange, concatenate, split or repeat a tensor.
#include <algorithm>

#include "base/format.h"
#include "operators/onnx/common.h"
#include "shapes/arithmetic.h"
#include "shapes/axes.h"
#include "shapes/broadcast.h"
#include "shapes/indexing.h"
#include "shapes/layout.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"
#include "shapes/reshape.h"
#include "shapes/split.h"

namespace symshape {
namespace {

Outputs infer_reshape(const Operands& in, Constraints& c) {
  require_vector(in, c, 1);
  const Elements target = in.get_int_list(1, "shape");
  if (is_attribute_one(in, "allowzero")) return reshape(c, in[0], target, ZeroDimMode::EmptyExcludedFromCount);
  if (in.get_bool("allowzero")) {
    c.report_nonportable_shape(
        !Shape(target.begin(), target.end()).is_empty(),
        {"ONNX Runtime treats allowzero={} as 0, and ONNX's inference as 1", in.get_int("allowzero")});
  }
  return reshape(c, in[0], target, ZeroDimMode::CopyInput);
}

Outputs infer_flatten(const Operands& in, Constraints& c) {
  if (!in.is_ranked(0)) {
    c.report_unchecked("the rank of the input is not known");
    return c.create_unknown_shape(2);
  }
  const Shape& x = in.get_shape(0);
  c.report_nonportable_input(in.version() >= 11 || in.get_int("axis", 1) >= 0,
                             {"before opset 11, ONNX's inference rejects axis={}", in.get_int("axis", 1)});
  const bool at_end = in.get_int("axis", 1) == std::ssize(x);
  const std::size_t axis = at_end ? x.rank() : resolve_axis_attribute(in, c, x.rank(), 1);
  return reshape_unchecked(in[0], {x.take_front(axis).count_elements(), x.drop_front(axis).count_elements()});
}

void report_legacy_negative_axes(const Operands& in, Constraints& c) {
  if (in.version() >= 11) return;
  for (const std::int64_t axis : in.get_ints("axes"))
    c.report_nonportable_shape(axis >= 0, {"before opset 11, ONNX's inference ignores {} in axes", axis});
}

/// ONNX Runtime treats empty `axes` as omitted.
Outputs infer_squeeze(const Operands& in, Constraints& c) {
  require_vector(in, c, 1);
  if (has_empty_input_name(in, 1)) report_unsupported(c, "an empty name for input axes");
  const Shape& x = in.get_shape(0);
  report_legacy_negative_axes(in, c);
  const std::optional<Elements> axes = in.find_int_list(1, "axes");
  if (axes && !axes->empty()) return squeeze(c, in[0], resolve_axes(c, *axes, x.rank()));
  Type result = squeeze_all(c, in[0]);
  if (axes && result.shape->rank() < x.rank()) {
    if (x.count_elements().is_constant()) report_static_shape_mismatch(c);
    c.report_nonportable_shape(false,
                               "with empty axes, ONNX Runtime removes every dim of 1, and the specification none");
  }
  return result;
}

Outputs infer_unsqueeze(const Operands& in, Constraints& c) {
  if (in.has(1))
    c.require(in.get_shape(1).rank() <= 1, {"axes must be a scalar or a vector; got rank {}", in.get_shape(1).rank()});
  report_legacy_negative_axes(in, c);
  return unsqueeze(c, in[0], in.get_int_list(1, "axes"));
}

Outputs infer_transpose(const Operands& in, Constraints& c) {
  const std::span<const std::int64_t> listed = in.get_ints("perm");
  if (listed.empty()) {
    AxisList reversed = make_all_axes(in.get_shape(0).rank());
    std::ranges::reverse(reversed);
    return transpose(c, in[0], reversed);
  }
  c.require(std::ranges::min(listed) >= 0, {"perm must not be negative; got {}", std::ranges::min(listed)});
  if (!in.is_ranked(0)) return require_rank(c, in[0], listed.size());
  return transpose(c, in[0], AxisList(listed.begin(), listed.end()));
}

Outputs infer_expand(const Operands& in, Constraints& c) {
  return expand_to_shape(in[0], broadcast(c, in.get_shape(0), make_checked_shape(c, in.get_int_list(1))));
}

/// Opset 1 repeats along one axis.
Outputs infer_legacy_tile(const Operands& in, Constraints& c) {
  const auto integer = [&](std::size_t input) {
    const Type number = cast_tensor(c, in[input], DType::Int64);
    if (!number.elements || number.elements->size() != 1)
      throw InsufficientInfoError{format_text("the value of input {} is not known", input)};
    return number.elements->front();
  };
  Elements repeats(in.get_shape(0).rank(), Expr(1));
  repeats[resolve_axis(c, integer(2), repeats.size())] = integer(1);
  return tile(c, in[0], repeats);
}

Outputs infer_tile(const Operands& in, Constraints& c) {
  if (in.has(2)) return infer_legacy_tile(in, c);
  require_vector(in, c, 1);
  if (!in.is_ranked(0)) return require_rank(c, in[0], in.get_int_list(1).size());
  const std::size_t rank = in.get_shape(0).rank();
  const std::optional<Elements> repeats = require_integer_elements(in, c, 1, rank);
  return repeats ? tile(c, in[0], *repeats) : propagate_value_range(in[0], c.create_unknown_shape(rank));
}

Outputs infer_concat(const Operands& in, Constraints& c) {
  SmallVector<const Type*, 8> parts{&in[0]};
  for (std::size_t i = 1; i < in.size(); ++i) parts.push_back(&in[i]);
  return concatenate_skipping_empty(c, parts, in.version() < 4 ? in.get_int("axis", 1) : in.get_int("axis"));
}

Outputs infer_equal_split(const Operands& in, Constraints& c, std::size_t axis) {
  const Dim size = in.get_shape(0)[axis];
  const std::size_t count = in.output_count();
  if (!in.has("num_outputs")) {
    c.require(size % count == 0, {"cannot split a size of {} into {} equal parts", size, count});
    return split_tensor(c, in[0], axis, Elements(count, floor_div(size, count)));
  }
  c.unify_dims(in.get_int("num_outputs"), count, "num_outputs ({}) must equal the number of outputs ({})");
  const Dim chunk = ceil_div(size, count);
  c.require(size >= chunk * (count - 1),
            {"cannot split a size of {} into num_outputs={} parts of {}", size, count, chunk});
  return split_into_chunks(c, in[0], axis, chunk, count);
}

Outputs infer_split(const Operands& in, Constraints& c) {
  if (in.output_count() == 0) throw MalformedNodeError{"the output count must be positive; got 0"};
  report_unnamed_outputs(in, c);
  const Shape& x = in.get_shape(0);
  const std::size_t axis = resolve_axis_attribute(in, c, x.rank(), 0);
  require_vector(in, c, 1);
  if (in.has(1) && (!in[1].elements || !is_integer(in.get_dtype(1)))) {
    // A `split_tensor` too long to track usually repeats one size. An empty one means equal parts.
    const std::optional<ElementRange> range = is_integer(in.get_dtype(1)) ? get_element_range(in[1]) : std::nullopt;
    if (range && range->low.is(range->high) && in.is_ranked(1) && c.assume_nonzero(in.get_shape(1).count_elements())) {
      require_shape(in, c, 1, {in.output_count()});
      return split_tensor(c, in[0], axis, Elements(in.output_count(), range->low));
    }
    c.report_unchecked("the values of input split depend on data");
    Outputs parts;
    while (parts.size() < in.output_count())
      parts.push_back(propagate_value_range(in[0], x.replace_dim(axis, c.create_data_dependent_dim(0, x[axis]))));
    return parts;
  }
  const std::optional<Elements> sizes = in.find_int_list(1, "split");
  if (sizes && sizes->empty())
    c.report_nonportable_input(false, "only ONNX Runtime treats an empty split input as omitted");
  if (!sizes || sizes->empty()) return infer_equal_split(in, c, axis);
  c.require(sizes->size() == in.output_count(),
            {"split has {} elements for {} outputs", sizes->size(), in.output_count()});
  return split_tensor(c, in[0], axis, *sizes);
}

Outputs infer_depth_to_space(const Operands& in, Constraints& c) {
  const Shape x = require_rank(c, in[0], 4);
  const Expr block = get_positive_attribute(in, "blocksize");
  c.require(x[1] % (block * block) == 0,
            {"the channel count ({}) must be a multiple of the square of blocksize ({})", x[1], block});
  return Shape{x[0], floor_div(x[1], block * block), x[2] * block, x[3] * block};
}

Outputs infer_space_to_depth(const Operands& in, Constraints& c) {
  const Shape x = require_rank(c, in[0], 4);
  const Expr block = get_positive_attribute(in, "blocksize");
  for (const Dim size : x.drop_front(2))
    c.require(size % block == 0, {"cannot cut a size of {} into blocks of {}", size, block});
  return Shape{x[0], x[1] * block * block, floor_div(x[2], block), floor_div(x[3], block)};
}

Outputs infer_reverse_sequence(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_min_rank(c, x, 2);
  // ONNX Runtime reads only `time_axis`.
  const std::size_t time = in.get_bool("time_axis") ? 1 : 0;
  const std::size_t batch = 1 - time;
  require_shape(in, c, 1, {x[batch]});
  require_indices(c, in[1], 0, x[time] + 1);
  return propagate_value_range(in[0], x);
}

constexpr BuiltinRule kLayoutRules[] = {
    {"Concat", infer_concat},
    {"DepthToSpace", infer_depth_to_space},
    {"Expand", infer_expand},
    {"Flatten", infer_flatten},
    {"Reshape", infer_reshape},
    {"ReverseSequence", infer_reverse_sequence},
    {"SpaceToDepth", infer_space_to_depth},
    {"Split", infer_split},
    {"Squeeze", infer_squeeze},
    {"Tile", infer_tile},
    {"Transpose", infer_transpose},
    {"Unsqueeze", infer_unsqueeze},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_layout_rules() { return kLayoutRules; }

}  // namespace symshape
