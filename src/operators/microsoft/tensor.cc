// Operators that index, slice, concatenate, reduce or transform tensors, and those of the runtime's training build.
#include <algorithm>
#include <vector>

#include "base/format.h"
#include "expr/real.h"
#include "operators/microsoft/common.h"
#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/layout.h"
#include "shapes/operand_checks.h"
#include "shapes/reduce.h"
#include "shapes/registry.h"
#include "shapes/reshape.h"
#include "shapes/selection.h"
#include "shapes/window.h"

namespace symshape {
namespace {

Outputs infer_memcpy(const Operands& in, Constraints& /*c*/) { return in[0]; }

Outputs infer_all_reduce(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  Outputs outputs;
  for (std::size_t input = 0; input < in.size(); ++input) outputs.push_back(copy_shape_of_input(in, input));
  return outputs;
}

Outputs infer_expand_dims(const Operands& in, Constraints& c) {
  require_scalar_like(in, c, {1});
  return unsqueeze(c, in[0], Elements{require_single_element(in, c, 1)});
}

Outputs infer_range(const Operands& in, Constraints& c) {
  if (in.has(2)) return infer_standard_operator(in, c);
  require_scalar_like(in, c, {0, 1});
  const Expr one = is_float(in.get_dtype(0)) ? Real(1.0).stored() : 1;
  return make_range_tensor(c, in[0], in[1], Type(in.get_dtype(0), {}, {one}));
}

Outputs infer_unique(const Operands& in, Constraints& c) {
  const Shape x = require_rank(c, in[0], 1);
  const Shape distinct{count_distinct(c, x[0])};
  return {distinct, x, distinct};
}

Outputs infer_unfold(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const std::size_t axis = resolve_axis(c, in.get_int("dim", -1), x.rank());
  const DType dtype = in.get_dtype(0);
  if (dtype != DType::Float32 && dtype != DType::Float64 && dtype != DType::Int32 && dtype != DType::Int64) {
    report_unsupported(c, "UnfoldTensor for dtypes other than float32, float64, int32 and int64");
  }
  const Window window{.kernel = get_count_attribute(in, "size"), .stride = get_positive_attribute(in, "step", 1)};
  c.require(window.kernel <= x[axis],
            {"attribute size is {}, more than the length {} of the unfolded axis", window.kernel, x[axis]});
  return join_shapes({x.replace_dim(axis, compute_window_output_size(x[axis], window)), {window.kernel}});
}

Outputs infer_torch_embedding(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return join_shapes({in.get_shape(1), require_rank(c, in[0], 2).drop_front(1)});
}

/// The inputs are `Y_scale, Y_zero_point`, then a triple `tensor, scale, zero_point` for each part.
Outputs infer_qlinear_concat(const Operands& in, Constraints& c) {
  std::vector<const Type*> parts{&in[2]};
  for (std::size_t input = 5; input < in.size(); input += 3) parts.push_back(&in[input]);
  for (std::size_t input = 0; input < in.size(); ++input) {
    if (!in.has(input))
      throw MalformedNodeError{format_text("input {} is absent, but each part needs a scale and a zero point", input)};
    if (input % 3 != 2) assume_scalar_like(in, c, {input});
  }
  return Type(DType::Unknown, concatenate_skipping_empty(c, parts, in.get_int("axis")).shape);
}

Outputs infer_reduce_integers(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const std::span<const std::int64_t> axes = in.get_ints("axes");
  return compute_reduced_shape(in.get_shape(0),
                               resolve_axes(c, Elements(axes.begin(), axes.end()), in.get_shape(0).rank()),
                               in.get_bool("keepdims"));
}

DType get_integer_sum_dtype(const Operands& in, std::size_t /*output*/) {
  if (in.get_dtype(0) == DType::Unknown) return DType::Unknown;
  return in.get_dtype(0) == DType::UInt8 ? DType::UInt32 : DType::Int32;
}

Outputs infer_crop_and_resize(const Operands& in, Constraints& c) {
  const Shape x = require_rank(c, in[0], 4);
  const Dim region_count = require_rank(c, in[1], 2)[0];
  require_shape(in, c, 1, {region_count, 4});
  require_shape(in, c, 2, {region_count});
  c.report_unchecked("the values of batch_indices must be valid indices into the batch of X");
  require_shape(in, c, 3, {Dim(2)});
  const Elements size = in.get_int_list(3);
  c.require(size.size() == 2, {"crop_size has {} elements, but needs 2", size.size()});
  c.require(size[0] > 0 && size[1] > 0, {"crop_size is [{}, {}], but must be positive", size[0], size[1]});
  return Shape{region_count, x[1], size[0], size[1]};
}

Outputs infer_crop(const Operands& in, Constraints& c) {
  Shape x = require_rank(c, in[0], 4);
  const std::span<const std::int64_t> border = in.get_ints("border");  // left, top, right, bottom
  const std::span<const std::int64_t> size = in.get_ints("scale");
  const auto is_negative = [](std::int64_t value) { return value < 0; };
  if (border.size() != 4 || std::ranges::any_of(border, is_negative)) {
    throw MalformedNodeError{
        format_text("attribute border is [{}], but needs 4 non-negative sizes", join_text(border, ", "))};
  }
  if (in.has("scale") && (size.size() != 2 || std::ranges::any_of(size, is_negative))) {
    throw MalformedNodeError{
        format_text("attribute scale is [{}], but needs 2 non-negative sizes", join_text(size, ", "))};
  }
  for (const std::size_t axis : {0, 1}) {
    Dim& length = x[2 + axis];
    // With `scale`, the kernel ignores the right and bottom borders.
    const Dim min_length = Dim(border[1 - axis]) + (size.empty() ? border[3 - axis] : size[axis]);
    c.require(length >= min_length,
              {"input has size {} on axis {}, but border and scale need {}", length, axis + 2, min_length});
    length = size.empty() ? length - min_length : size[axis];
  }
  return x;
}

Outputs infer_dynamic_slice(const Operands& in, Constraints& c) { return infer_standard_operator("Slice", in, c); }

Outputs infer_real_fft(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return join_shapes({replace_last_dim(c, in.get_shape(0), floor_div(get_last_dim(c, in.get_shape(0)), 2) + 1), {2}});
}

Outputs infer_inverse_real_fft(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  require_min_rank(c, in.get_shape(0), 2);
  const Shape bins = in.get_shape(0).take_front(in.get_shape(0).rank() - 1);
  c.require(bins.back() > 0, {"X has {} frequency bins, but needs at least 1", bins.back()});
  return replace_last_dim(c, bins, 2 * (bins.back() - 1));
}

/// The losses of the training build take `ignore_index` as an input.
Outputs infer_internal_loss(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return {in.get_string("reduction", "mean") == "none" ? in.get_shape(1) : Shape{}, in.get_shape(0)};
}

/// The first output is the autograd context of the Python function.
Outputs infer_python_op(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const std::span<const std::int64_t> ranks = in.get_ints("output_tensor_ranks");
  const std::span<const std::int64_t> dtypes = in.get_ints("output_tensor_types");
  Outputs outputs = Type(DType::Int64, Shape{});
  for (std::size_t output = 0; output < ranks.size() && output < dtypes.size(); ++output) {
    const auto rank = static_cast<std::size_t>(ranks[output]);
    if (rank > kMaxRank)
      throw MalformedNodeError{format_text("attribute output_tensor_ranks has the invalid rank {}", ranks[output])};
    outputs.emplace_back(get_dtype_by_number(dtypes[output]), c.create_unknown_shape(rank));
  }
  return outputs;
}

constexpr BuiltinRule kTensorRules[] = {
    {"AllReduce", infer_all_reduce},
    {"CropAndResize", infer_crop_and_resize},
    {"ExpandDims", infer_expand_dims},
    {"GatherND", infer_standard_operator},
    {"GridSample", infer_standard_operator},
    {"Irfft", infer_inverse_real_fft},
    {"NegativeLogLikelihoodLossInternal", infer_internal_loss},
    {"Pad", infer_standard_operator},
    {"PythonOp", infer_python_op, fixed_dtype<DType::Unknown>},
    {"QLinearConcat", infer_qlinear_concat, same_dtype_as_input<1>},
    {"QLinearReduceMean", infer_reduce_integers},
    {"Range", infer_range},
    {"ReduceSumInteger", infer_reduce_integers, get_integer_sum_dtype},
    {"Rfft", infer_real_fft},
    {"SoftmaxCrossEntropyLossInternal", infer_internal_loss},
    {"TorchEmbedding", infer_torch_embedding},
    {"Trilu", infer_standard_operator},
    {"UnfoldTensor", infer_unfold},
    {"Unique", infer_unique, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Int64>>},
};

constexpr BuiltinRule kTensorDefaultDomainRules[] = {
    {"Crop", infer_crop},
    {"DynamicSlice", infer_dynamic_slice},
    {"MemcpyFromHost", infer_memcpy},
    {"MemcpyToHost", infer_memcpy},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_tensor_rules() { return kTensorRules; }
std::span<const BuiltinRule> get_runtime_tensor_rules() { return kTensorDefaultDomainRules; }

}  // namespace symshape
