// Padding, resizing and resampling.
#include "operators/aten/conventions.h"
#include "operators/aten/table.h"
#include "shapes/layout.h"
#include "shapes/pad.h"
#include "shapes/resize.h"

namespace symshape::aten {
namespace {

std::string_view get_padding_name(const Arguments& args) { return args.is_given("pad") ? "pad" : "padding"; }

/// The padding is a list of (before, after) pairs, starting at the last axis.
Paddings read_padding(const Arguments& args, Constraints& c) {
  const std::string_view name = get_padding_name(args);
  const Elements amounts = args.get_ints(name);
  const std::size_t rank = args.get_shape("self").rank();
  require_argument(c, name, amounts.size() % 2 == 0 && amounts.size() <= 2 * rank,
                   {"must have an even number of values, at most {}; got {}", 2 * rank, amounts.size()});
  Paddings padding(rank);
  for (std::size_t pair = 0; 2 * pair < amounts.size(); ++pair) {
    padding[rank - 1 - pair] = {amounts[2 * pair], amounts[2 * pair + 1]};
  }
  return padding;
}

Outputs infer_constant_pad(const Arguments& args, Constraints& c) {
  const Type& x = args.get_tensor("self");
  const Paddings padding = read_padding(args, c);
  for (std::size_t axis = 0; axis < padding.size(); ++axis) {
    const Dim size = args.get_shape("self")[axis];
    const Expr removed = -min(padding[axis].before, 0) - min(padding[axis].after, 0);
    c.require(removed <= size, {"negative pad removes {} elements from dim {} of size {}", removed, axis, size});
  }
  return pad_tensor(
      c, x, padding,
      convert_to_dtype(c, args.has("value") ? args.get_operand("value") : make_integer_scalar(0), x.dtype));
}

enum class PaddingMode : std::uint8_t { Reflect, Replicate, Wrap };

template <PaddingMode Mode>
Outputs infer_edge_pad(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  const Paddings padding = read_padding(args, c);
  const std::string_view name = get_padding_name(args);
  const std::size_t spatial = args.get_ints(name).size() / 2;
  require_argument_min_rank(c, "self", x, spatial + 1);
  const std::size_t first = x.rank() - spatial;
  if (Mode != PaddingMode::Wrap) require_nonempty(c, "self", x.drop_front(first - 1));
  for (std::size_t axis = first; axis < x.rank() && Mode != PaddingMode::Replicate; ++axis) {
    const Expr amount = max(padding[axis].before, padding[axis].after);
    const char* message = Mode == PaddingMode::Reflect ? "({}) must be less than the size of dim {} ({})"
                                                       : "({}) must not exceed the size of dim {} ({})";
    require_argument(c, name, Mode == PaddingMode::Reflect ? amount < x[axis] : amount <= x[axis],
                     {message, amount, axis, x[axis]});
  }
  const Shape y = compute_padded_shape(c, x, padding);
  report_unchecked_unless(c, !y.drop_front(first).is_empty(), "negative padding may produce an empty dim");
  return y;
}

Outputs infer_pad(const Arguments& args, Constraints& c) {
  const std::string_view mode = args.get_string("mode", "constant");
  if (mode == "reflect") return infer_edge_pad<PaddingMode::Reflect>(args, c);
  if (mode == "replicate") return infer_edge_pad<PaddingMode::Replicate>(args, c);
  return mode == "circular" ? infer_edge_pad<PaddingMode::Wrap>(args, c) : infer_constant_pad(args, c);
}

Outputs infer_upsample(const Arguments& args, Constraints& c) {
  const std::size_t spatial = get_spatial_rank(args);
  const std::string_view input_name = args.has("self") ? "self" : "input";
  const Shape x = read_shape_of_rank(args, c, input_name, spatial + 2);
  Shape sizes;
  if (args.has("output_size")) {
    sizes = make_checked_shape(c, read_per_axis_values(args, c, "output_size", spatial, 0));
  } else {
    const std::vector<Real> scales = args.get_floats("scale_factors");
    if (scales.size() != spatial) c.fail({"scale_factors must have {} values; got {}", spatial, scales.size()});
    for (std::size_t axis = 0; axis < spatial; ++axis)
      sizes.push_back(scale_dim_in_float64(c, x[axis + 2], scales[axis]));
  }
  require_nonempty(c, input_name, x.drop_front(1));
  require_nonempty(c, args.has("output_size") ? "output_size" : "the input scaled by scale_factors", sizes);
  return join_shapes({x.take_front(2), sizes});
}

Outputs infer_grid_sample(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "input", 4);
  const Shape grid = read_shape_of_rank(args, c, "grid", x.rank());
  const Dim batch = c.unify_dims(x[0], grid[0], "input and grid must have the same batch size; got {} and {}");
  c.unify_dims(grid.back(), x.rank() - 2, "the last dim of grid ({}) must equal the spatial rank of input ({})");
  require_nonempty(c, "input", x.drop_front(2));
  return join_shapes({{batch, x[1]}, grid.take_front(grid.rank() - 1).drop_front(1)});
}

Outputs infer_affine_grid(const Arguments& args, Constraints& c) {
  const Elements sizes = args.get_ints("size");
  if (sizes.size() < 4) c.fail({"size must have at least 4 values; got {}", sizes.size()});
  const Shape image =
      make_checked_shape(c, Shape(sizes.begin(), sizes.end()).replace_dim(1, 1));  // the channel count is ignored
  assume_nonempty_or_throw(c, image);
  const std::size_t spatial = image.rank() - 2;
  require_shape(args, c, "theta", {image[0], spatial, spatial + 1});
  return join_shapes({{image[0]}, image.drop_front(2), {spatial}});
}

Dim divide_size_exactly(Constraints& c, Dim size, Expr factor, std::string_view name) {
  require_argument(c, name, factor >= 1, {"must be >= 1; got {}", factor});
  require_argument(c, name, size % factor == 0, {"({}) must divide the size {} of self", factor, size});
  return floor_div(size, factor);
}

Outputs infer_pixel_shuffle(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 3);
  const Shape image = x.drop_front(x.rank() - 3);
  const Expr factor = args.get_int("upscale_factor");
  c.require(factor >= 1, {"upscale_factor must be >= 1; got {}", factor});
  return join_shapes({x.take_front(x.rank() - 3),
                      {divide_size_exactly(c, image[0], factor * factor, "upscale_factor squared"), image[1] * factor,
                       image[2] * factor}});
}

Outputs infer_pixel_unshuffle(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 3);
  assume_nonempty_or_throw(c, x);
  const Shape image = x.drop_front(x.rank() - 3);
  const Expr factor = args.get_int("downscale_factor");
  return join_shapes({x.take_front(x.rank() - 3),
                      {image[0] * factor * factor, divide_size_exactly(c, image[1], factor, "downscale_factor"),
                       divide_size_exactly(c, image[2], factor, "downscale_factor")}});
}

Outputs infer_channel_shuffle(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 3);
  divide_size_exactly(c, x[1], args.get_int("groups"), "groups");
  return x;
}

constexpr std::array kImagesRows{
    make_rule_row<infer_pad>("pad"),
    make_rule_row<infer_constant_pad>("constant_pad_nd"),
    make_rule_row<infer_edge_pad<PaddingMode::Reflect>>("reflection_pad1d reflection_pad2d reflection_pad3d"),
    make_rule_row<infer_edge_pad<PaddingMode::Replicate>>("replication_pad1d replication_pad2d replication_pad3d"),
    make_rule_row<infer_edge_pad<PaddingMode::Wrap>>("_pad_circular"),
    make_rule_row<infer_upsample>(
        "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
        "_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d "
        "upsample_bicubic2d upsample_trilinear3d _upsample_bilinear2d_aa _upsample_bicubic2d_aa"),
    make_rule_row<infer_grid_sample>("grid_sampler grid_sampler_2d grid_sampler_3d"),
    make_rule_row<infer_affine_grid>("affine_grid_generator"),
    make_rule_row<infer_pixel_shuffle>("pixel_shuffle"),
    make_rule_row<infer_pixel_unshuffle>("pixel_unshuffle"),
    make_rule_row<infer_channel_shuffle>("channel_shuffle"),
};

}  // namespace

std::span<const BuiltinRule> get_image_rules() { return build_rule_table<kImagesRows>(); }

}  // namespace symshape::aten
