// torchao's blockwise quantization, and the access to the inner tensors of its tensor subclasses.
#include <array>

#include "operators/aten/conventions.h"
#include "operators/aten/table.h"
#include "shapes/layout.h"

namespace symshape::aten {
namespace {

/// Requires that `block_size` tiles the tensor `name`, and returns the number of blocks along each axis.
Shape count_blocks(const Arguments& args, Constraints& c, std::string_view name) {
  const Elements block_size = args.get_ints("block_size");
  Shape counts = read_shape_of_rank(args, c, name, block_size.size());
  for (std::size_t axis = 0; axis < counts.rank(); ++axis) {
    const Dim size = counts[axis];
    const Expr block = block_size[axis];
    if (block.is(1)) continue;
    assume_nonempty_or_throw(c, {size});
    branch_or_throw(c, block >= 1, "block_size may contain a size below 1");
    counts[axis] = 1;
    if (block.is(size)) continue;
    require_argument(c, name, size % block == 0,
                     {"has size {} in dim {}, which block_size ({}) must divide", size, axis, block});
    counts[axis] = floor_div(size, block);
  }
  return counts;
}

Outputs infer_affine_quantization(const Arguments& args, Constraints& c) {
  const Dim block_count = count_blocks(args, c, "input").count_elements();
  for (const std::string_view name : {"scale", "zero_point"}) {
    if (!args.has(name)) continue;
    const Dim count = args.get_shape(name).count_elements();
    require_argument(c, name, count == block_count, {"has {} elements, but input has {} blocks", count, block_count});
  }
  // `quantize_affine` treats an empty `zero_point` as None, and then fails.
  if (get_operator_name(args) == "quantize_affine") require_nonempty(c, "zero_point", {block_count});
  return args.get_shape("input");
}

Outputs infer_affine_qparams(const Arguments& args, Constraints& c) {
  const bool is_float8 = args.has("tensor");
  const std::string_view name = is_float8 ? "tensor" : "input";
  const Shape counts = count_blocks(args, c, name);
  const Elements block_size = args.get_ints("block_size");
  // Without a reduced axis, `amax` reduces all of them.
  Cond has_reduced_axis = false;
  for (const Expr block : block_size) has_reduced_axis = has_reduced_axis || block != 1;
  if (is_float8 || args.get_bool("keepdim")) {
    const Dim count = counts.count_elements();
    c.require(has_reduced_axis || count == 1, {"block_size is all ones, which requires 1 element; got {}", count});
    return Outputs(2, counts);
  }
  Shape shape;
  if (!c.branch(has_reduced_axis)) {
    require_nonempty(c, name, counts);
    return Outputs(2, shape);
  }
  for (std::size_t axis = 0; axis < counts.rank(); ++axis) {
    // An axis that is a single block is removed.
    if (c.branch(block_size[axis] == 1 || block_size[axis] != args.get_shape(name)[axis]))
      shape.push_back(counts[axis]);
  }
  return Outputs(2, shape);
}

DType infer_affine_qparams_dtype(const Operands& in, std::size_t output) {
  const Arguments args(in);
  if (const auto dtype = args.get_dtype(output == 0 ? "scale_dtype" : "zero_point_dtype")) return *dtype;
  return output == 1 && args.get_string("mapping_type") == "ASYMMETRIC" ? DType::Int32 : in.get_dtype(0);
}

DType infer_affine_output_dtype(const Operands& in, std::size_t /*output*/) {
  return Arguments(in).get_dtype("output_dtype").value_or(DType::Float32);
}

Outputs infer_float8_quantization(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("tensor");
  const Shape& scale = args.get_shape("scale");
  Cond tiles = scale.empty() || scale.rank() == x.rank();
  for (std::size_t axis = 0; axis < scale.rank() && !tiles.is_false(); ++axis) {
    const Dim count = scale[axis];
    tiles =
        tiles && (count.is_constant() && !count.is(0) ? x[axis] % count == 0 && (Cond(count.is(1)) || x[axis] >= count)
                                                      : x[axis] == count);
  }
  branch_or_throw(c, tiles, "scale may not have one element per block of tensor");
  return x;
}

DType infer_float8_dtype(const Operands& in, std::size_t /*output*/) {
  return Arguments(in).get_dtype("float8_dtype").value_or(DType::Float8E4M3FN);
}

/// The reader adds the recorded `dtype` and `size`, or else what `dequantize_affine` expects of the tensor.
Outputs infer_inner_tensor(const Arguments& args, Constraints& c) {
  if (args.has("size")) return make_checked_shape(c, args.get_ints("size"));
  if (!args.has("block_size")) throw InsufficientInfoError{"the file records no fixed shape for the inner tensor"};
  c.report_trusted("the file records no type for the inner tensor; it is taken to have torchao's default layout");
  return count_blocks(args, c, "src_subclass_tensor");
}

DType infer_inner_tensor_dtype(const Operands& in, std::size_t /*output*/) {
  return Arguments(in).get_dtype().value_or(in.has("block_size") ? in.get_dtype(0) : DType::Unknown);
}

constexpr std::array kTorchaoRows{
    make_rule_row<infer_affine_quantization, infer_affine_output_dtype>("quantize_affine dequantize_affine"),
    make_rule_row<infer_affine_qparams, infer_affine_qparams_dtype>("choose_qparams_affine"),
    make_rule_row<infer_affine_qparams, fixed_dtype<DType::Float32>>("choose_scale_float8"),
    make_rule_row<infer_float8_quantization, infer_float8_dtype>("quantize_affine_float8_non_decomposed"),
    make_rule_row<infer_float8_quantization, infer_affine_output_dtype>("dequantize_affine_float8_non_decomposed"),
};

constexpr std::array kSubclassRows{
    make_rule_row<infer_inner_tensor, infer_inner_tensor_dtype>("access_subclass_inner_tensor"),
};

}  // namespace

std::span<const BuiltinRule> get_torchao_rules() { return build_rule_table<kTorchaoRows>(); }
std::span<const BuiltinRule> get_subclass_rules() { return build_rule_table<kSubclassRows>(); }

}  // namespace symshape::aten
