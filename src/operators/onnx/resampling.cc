// Resizing and grid sampling.
#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "expr/node.h"
#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"
#include "shapes/resize.h"
#include "shapes/rounding.h"

namespace symshape {
namespace {

/// The output size and scale of one axis.
struct AxisResize {
  Dim size;
  /// The scale is exactly 1.
  Cond is_unscaled = true;
  Cond is_not_downscaled = true;
};

using AxisResizes = SmallVector<AxisResize, 5>;

/// ONNX Runtime interpolates along two or three axes only. Elsewhere the scale must be 1.
void require_interpolable(const Operands& in, Constraints& c, const AxisResizes& axes, bool scales_are_fixed) {
  const std::string_view mode = in.get_string("mode", "nearest");
  if (mode == "nearest") return;
  const bool cubic = mode == "cubic";
  const bool has_integer_kernel = in.get_bool("antialias") || (axes.size() == 4 && axes[1].is_unscaled.is_false());
  if (cubic && is_integer(in.get_dtype(0)) && !has_integer_kernel)
    report_unsupported(c, format_text("mode=cubic for {}", dtype_name(in.get_dtype(0))));
  Cond supported = axes.size() == 2 || (axes.size() == 3 && !cubic);
  if (axes.size() == 4) {
    Cond channels_last = axes[3].is_unscaled;
    if (cubic && !in.get_bool("antialias"))
      channels_last = channels_last && axes[1].is_not_downscaled && axes[2].is_not_downscaled;
    supported = axes[0].is_unscaled && (axes[1].is_unscaled || channels_last);
  } else if (axes.size() == 5 && !cubic) {
    supported = axes[0].is_unscaled && axes[1].is_unscaled;
  } else {
    scales_are_fixed = true;
  }
  if (scales_are_fixed && supported.is_false()) {
    report_unsupported(c, format_text("mode={} with these scales for rank {}", mode, axes.size()));
  } else {
    c.require(supported, {"linear and cubic modes cannot resize the batch and channel axes to {} and {}", axes[0].size,
                          axes[1].size});
  }
}

/// Compares a scale with a constant, and makes the node unchecked if that has no integer formula.
std::optional<Expr> compare_scale(Constraints& c, Real scale, double threshold) {
  const std::optional<Expr> sign = compare_reals(c, scale, Real(threshold));
  if (!sign) c.report_unchecked("a scale is computed in floating point");
  return sign;
}

AxisResize make_axis_resize(Constraints& c, Real scale, Dim size) {
  const std::optional<Expr> sign = compare_scale(c, scale, 1);
  return sign ? AxisResize{size, *sign == 0, *sign >= 0} : AxisResize{size};
}

/// Whether `roi` selects only a part of the axis that it lists at `index`, or may do so.
bool is_cropped(const Operands& in, std::size_t index) {
  if (in.get_string("coordinate_transformation_mode") != "tf_crop_and_resize" || !in.has(1)) return false;
  if (!in[1].elements || !is_float(in.get_dtype(1)) || 2 * index + 2 > in[1].elements->size()) return true;
  const Elements& roi = *in[1].elements;
  return (Real::from_stored(roi[roi.size() / 2 + index]) - Real::from_stored(roi[index])).constant() != 1.0;
}

/// The operands of `value` if it is the operation `op` rounded to float32, and otherwise none.
std::span<const Expr> match_float32_operation(Expr value, ExprOp op) {
  if (!has_op(value, ExprOp::F32) || !has_op(value.node()->operands[0], op)) return {};
  return value.node()->operands[0].node()->operands;
}

/// Whether `scale` is `(n + fraction) / size` for an integer `n`. Vision transformers add such a fraction so that the
/// product rounds down to `n` in any precision.
bool has_rounding_margin(Dim size, Real scale) {
  const std::span<const Expr> quotient = match_float32_operation(scale.stored(), ExprOp::RealDiv);
  if (quotient.empty() || !quotient[1].is(f32(to_real(size)).stored())) return false;
  const std::span<const Expr> terms = match_float32_operation(quotient[0], ExprOp::RealAdd);
  const auto is_integer_term = [](Expr term) { return !match_float32_operation(term, ExprOp::ToReal).empty(); };
  const auto is_fraction = [](Expr term) {
    const double value = Real::from_stored(term).constant().value_or(0.0);
    return value >= 0.05 && value <= 0.95;
  };
  return std::ranges::any_of(terms, is_integer_term) && std::ranges::any_of(terms, is_fraction);
}

/// ONNX Runtime multiplies in float32, and ONNX's inference in float64.
Dim report_float32_product(Constraints& c, Dim size, Real scale, Dim product) {
  // With so few fraction bits in the scale, the products differ only at sizes that float32 cannot represent.
  const std::optional<double> constant = scale.constant();
  if (constant && !size.is_constant() && *constant * 4096 == std::floor(*constant * 4096)) return product;
  if (has_rounding_margin(size, scale)) return product;
  const Dim inferred = scale_dim_in_float64(c, size, scale);
  return c.report_nonportable_size(
      product, product == inferred,
      {"the scaled size is {} in ONNX Runtime (float32) and {} in ONNX's inference (float64)", product, inferred});
}

AxisResizes resize_by_scales(const Operands& in, Constraints& c, const AxisList& axes, const Elements& listed) {
  const Shape& x = in.get_shape(0);
  Elements scales(x.rank(), Real(1).stored());
  for (std::size_t i = 0; i < axes.size(); ++i) scales[axes[i]] = listed[i];
  AxisResizes result;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const Real scale = Real::from_stored(scales[axis]);
    if (const std::optional<Expr> sign = compare_scale(c, scale, 0))
      c.require(*sign > 0, {"the scale of axis {} must be positive", axis});
    const Dim product = scale_dim_in_float32(c, x[axis], scale);
    result.push_back(make_axis_resize(
        c, scale, scale.constant() == 1.0 ? product : report_float32_product(c, x[axis], scale, product)));
    if (in.operation().name == "Upsample")
      c.require(result.back().is_not_downscaled, {"the scale of axis {} must be at least 1", axis});
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (!is_cropped(in, i)) continue;
    Dim& size = result[axes[i]].size;
    size = c.report_nonportable_size(
        size, false, {"the specification scales axis {} by the extent of roi, and ONNX Runtime does not", axes[i]});
  }
  return result;
}

void require_resizable(Constraints& c, Dim from, Dim to) {
  if (from.is(to)) return;
  const Cond scalable = (from >= 1 && to >= 1) || (from == 0 && to == 0);
  if (c.can_prove(scalable)) return;
  if (!to.is_constant()) c.assume_nonzero(from);
  c.require(scalable, {"cannot resize {} to {}", from, to});
}

/// Scales all axes by the minimum or maximum ratio of `sizes` to the input dims. ONNX Runtime computes in float32, and
/// does not resize an axis that the `axes` attribute gives as negative.
void keep_aspect_ratio(const Operands& in, Constraints& c, const AxisList& axes, const Elements& sizes, bool not_larger,
                       AxisResizes& result) {
  const auto combine = [&](std::optional<Real> a, Real b) { return !a ? b : not_larger ? min(*a, b) : max(*a, b); };
  std::optional<Real> scale;
  std::optional<Real> float64_scale;
  Cond is_positive = not_larger;
  AxisList scaled_axes;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim from = result[axes[i]].size;
    c.require(from >= 1 || sizes[i] == 0, {"cannot resize {} to {}", from, sizes[i]});
    if (i < in.get_ints("axes").size() && in.get_ints("axes")[i] < 0) continue;
    scaled_axes.push_back(axes[i]);
    const bool is_empty = c.branch(from == 0);
    scale = combine(scale, is_empty ? Real(1) : f32(f32(to_real(sizes[i])) / f32(to_real(from))));
    float64_scale = combine(float64_scale, is_empty ? Real(1) : to_real(sizes[i]) / to_real(from));
    is_positive = not_larger ? is_positive && (is_empty || sizes[i] >= 1) : is_positive || is_empty || sizes[i] >= 1;
  }
  c.report_nonportable_shape(scaled_axes.size() == axes.size(),
                             "with keep_aspect_ratio_policy, ONNX Runtime ignores negative values in axes");
  if (!scale) return;
  c.require(is_positive, {"the scale that sizes gives must be positive; the first size is {}", sizes.front()});
  for (const std::size_t axis : scaled_axes) {
    Dim& size = result[axis].size;
    const Dim inferred = round_to_integer(*float64_scale * to_real(size) + Real(0.5), Rounding::Floor);
    size = to_integer(c, f32(*scale * f32(to_real(size))) + Real(0.5), Rounding::Floor);
    if (scaled_axes.size() == 1) continue;
    size = c.report_nonportable_size(size, size == inferred,
                                     {"with keep_aspect_ratio_policy, ONNX Runtime (float32) and ONNX's inference "
                                      "(float64) can round axis {} differently",
                                      axis});
  }
}

AxisResizes resize_by_sizes(const Operands& in, Constraints& c, const AxisList& axes, const Elements& sizes) {
  AxisResizes result;
  for (const Dim size : in.get_shape(0)) result.push_back({size});
  if (const std::string_view policy = in.get_string("keep_aspect_ratio_policy", "stretch"); policy != "stretch") {
    keep_aspect_ratio(in, c, axes, sizes, policy == "not_larger", result);
    if (in.get_string("mode", "nearest") != "nearest" &&
        std::ranges::any_of(axes, [&](std::size_t axis) { return axis + 2 < result.size(); })) {
      c.report_unchecked("linear and cubic modes may be unable to resize the batch and channel axes");
    }
    return result;
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim from = in.get_shape(0)[axes[i]];
    require_resizable(c, from, sizes[i]);
    result[axes[i]] = {sizes[i], sizes[i] == from, sizes[i] >= from};
  }
  return result;
}

AxisList get_resized_axes(const Operands& in, Constraints& c) {
  const std::span<const std::int64_t> listed = in.get_ints("axes");
  if (listed.empty()) return make_all_axes(in.get_shape(0).rank());

  const AxisList axes = resolve_axes(c, Elements(listed.begin(), listed.end()), in.get_shape(0).rank());
  c.require(!has_duplicates(axes), {"axes must be distinct for rank {}", in.get_shape(0).rank()});
  return axes;
}

/// An empty tensor counts as an omitted input. Returns nullopt for an unranked one, which may be either.
std::optional<bool> is_nonempty_input(const Operands& in, Constraints& c, std::size_t input) {
  if (!in.has(input)) return false;
  const Shape* shape = get_optional_shape(in, c, input);
  return shape != nullptr ? std::optional(!c.branch(shape->is_empty())) : std::nullopt;
}

Shape get_resized_shape(const AxisResizes& axes) {
  Shape shape;
  for (const AxisResize& axis : axes) shape.push_back(axis.size);
  return shape;
}

Outputs infer_resize(const Operands& in, Constraints& c) {
  const std::size_t scales = in.version() < 11 || in.operation().name == "Upsample" ? 1 : 2;
  const std::optional<bool> has_sizes = is_nonempty_input(in, c, 3);
  const std::optional<bool> has_scales = is_nonempty_input(in, c, scales);
  c.require(!has_sizes || has_sizes != has_scales,
            {"exactly 1 of scales and sizes must be given; got {}", has_sizes == true ? 2 : 0});
  c.require(!in.has(3) || has_scales != true, "sizes must be omitted, not empty, when scales is given");
  const bool sized = has_sizes.value_or(!has_scales.value_or(false));
  const std::size_t target = sized ? 3 : scales;
  if (!in.is_ranked(0) && !in.has("axes") && in[target].elements)
    return require_rank(c, in[0], in[target].elements->size());
  const AxisList axes = get_resized_axes(in, c);
  if (in.get_string("coordinate_transformation_mode") == "tf_crop_and_resize")
    assume_shape(in, c, 1, {2 * axes.size()});

  const Elements* contents = require_elements(in, c, target, axes.size());
  if (contents == nullptr) {
    Shape shape = in.get_shape(0);
    for (const std::size_t axis : axes) shape[axis] = c.create_unknown_dim();
    return shape;
  }
  if (!sized && !is_float(in.get_dtype(target)))
    throw MalformedNodeError{format_text("scales must have a float dtype; got {}", dtype_name(in.get_dtype(target)))};
  const AxisResizes result =
      sized ? resize_by_sizes(in, c, axes, in.get_int_list(target)) : resize_by_scales(in, c, axes, *contents);
  require_interpolable(in, c, result, !sized && std::ranges::all_of(*contents, &Expr::is_constant));
  return get_resized_shape(result);
}

/// The scales are an input from opset 9 on, a list in opset 7, and two numbers before.
Outputs infer_upsample(const Operands& in, Constraints& c) {
  if (in.has(1)) return infer_resize(in, c);
  SmallVector<double, 5> listed(in.get_floats("scales").begin(), in.get_floats("scales").end());
  if (listed.empty()) listed = {1, 1, in.get_float("height_scale", 1), in.get_float("width_scale", 1)};
  if (!in.is_ranked(0)) return require_rank(c, in[0], listed.size());
  c.require(listed.size() == in.get_shape(0).rank(),
            {"scales has {} elements for {} axes", listed.size(), in.get_shape(0).rank()});
  Elements scales;
  for (const double scale : listed) scales.push_back(Real(scale).stored());
  const AxisResizes result = resize_by_scales(in, c, make_all_axes(scales.size()), scales);
  require_interpolable(in, c, result, true);
  return get_resized_shape(result);
}

Outputs infer_grid_sample(const Operands& in, Constraints& c) {
  const std::size_t rank = in.get_shape(in.is_ranked(0) ? 0 : 1).rank();
  const Shape x = require_rank(c, in[0], rank);
  const Shape grid = require_rank(c, in[1], rank);
  require_min_rank(c, x, 3);
  if (rank != 4 && rank != 5) report_unsupported(c, format_text("rank {} for input X", rank));
  if (rank == 5 && in.get_string("mode").ends_with("cubic")) report_unsupported(c, "mode=cubic for rank 5");
  const Dim batch = c.unify_dims(x[0], grid[0], "X has batch size {}, but grid has {}");
  c.unify_dims(grid.back(), rank - 2, "the last dim of grid is {}; expected {}");
  for (const Dim size : x.drop_front(2)) c.require(size >= 1, {"the spatial dims of X must be positive; got {}", size});
  return join_shapes({{batch, x[1]}, grid.drop_front(1).take_front(rank - 2)});
}

Outputs infer_affine_grid(const Operands& in, Constraints& c) {
  const Shape theta = require_rank(c, in[0], 3);
  require_vector(in, c, 1);
  const Elements size = in.get_int_list(1);
  c.require(size.size() == 4 || size.size() == 5, {"size has {} elements; expected 4 or 5", size.size()});
  const Shape image(size.begin() + 2, size.end());
  require_shape(in, c, 0, {size[0], image.rank(), image.rank() + 1});
  for (const Dim extent : image)
    c.require(extent >= 1, {"the spatial values of size must be positive; got {}", extent});
  return join_shapes({{theta[0]}, image, {image.rank()}});
}

constexpr BuiltinRule kResamplingRules[] = {
    {"AffineGrid", infer_affine_grid},
    {"GridSample", infer_grid_sample},
    {"Resize", infer_resize},
    {"Upsample", infer_upsample},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_resampling_rules() { return kResamplingRules; }

}  // namespace symshape
