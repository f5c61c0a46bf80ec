// The `quantized_decomposed` operators, which PyTorch's export quantization puts around float operators.
#include "operators/aten/conventions.h"
#include "operators/aten/table.h"
#include "shapes/broadcast.h"
#include "shapes/indexing.h"

namespace symshape::aten {
namespace {

Outputs infer_per_tensor_quantization(const Arguments& args, Constraints& /*c*/) {
  return copy_shape(args.get_tensor("input"));
}

Outputs infer_per_channel_quantization(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("input");
  const Dim channels = x[resolve_dim(c, args.get_int("axis"), x.rank(), "axis")];
  report_unchecked_unless(c, args.get_shape("scales").count_elements() == channels,
                          "scales may not have one element per channel");
  return x;
}

Outputs infer_choose_qparams(const Arguments& args, Constraints& c) {
  require_nonempty(c, "input", args.get_shape("input"));
  return Outputs(2, Shape{1});
}

Outputs infer_per_token_qparams(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("input");
  if (x.empty()) return Outputs(2, x);
  require_nonempty(c, "input", {x.back()});
  return Outputs(2, x.replace_dim(x.rank() - 1, 1));
}

DType infer_per_token_scale_dtype(const Operands& in, std::size_t /*output*/) {
  const DType dtype = in.get_dtype(0);
  return dtype == DType::Float16 || is_integer(dtype) ? DType::Float32 : dtype;
}

Outputs infer_per_token_quantization(const Arguments& args, Constraints& c) {
  Shape shape = args.get_shape("input");
  const Dim tokens = shape.take_front(shape.empty() ? 0 : shape.rank() - 1).count_elements();
  for (const std::string_view name : {"scales", "zero_points"}) {
    if (get_operator_name(args) == "quantize_per_token") {
      const Dim count = args.get_shape(name).count_elements();
      require_argument(c, name, count == tokens, {"has {} elements, but input has {} tokens", count, tokens});
    }
    shape = broadcast(c, shape, args.get_shape(name));
  }
  return shape;
}

Outputs infer_per_group_quantization(const Arguments& args, Constraints& c) {
  const Shape x = read_shape_of_rank(args, c, "input", 2);
  const Expr group_size = args.get_int("group_size");
  c.require(group_size >= 2, {"group_size must be >= 2; got {}", group_size});
  for (const std::string_view name : {"scales", "zero_points"}) {
    if (!args.has(name)) continue;
    const Dim count = args.get_shape(name).count_elements();
    report_unchecked_unless(c, x[1] % group_size == 0 && count * group_size == x.count_elements() && count >= 1,
                            "scales and zero_points may not have one element per group");
  }
  return x;
}

/// ExecuTorch's embedding of a table that packs `ValuesPerByte` values into each byte.
template <int ValuesPerByte>
Outputs infer_quantized_embedding(const Arguments& args, Constraints& c) {
  const Shape table = read_shape_of_rank(args, c, "weight", 2);
  report_unchecked_unless(
      c, table.count_elements().is_constant() && args.get_shape("weight_scales").count_elements().is_constant(),
      "the dynamic shapes of weight and weight_scales may be inconsistent");
  require_indices(c, args.get_tensor("indices"), 0, table[0]);
  return join_shapes({args.get_shape("indices"), {table[1] * ValuesPerByte}});
}

DType infer_quantized_embedding_dtype(const Operands& in, std::size_t /*output*/) {
  const Arguments args(in);
  return args.overload() == "dtype" ? args.get_dtype().value_or(DType::Unknown)
                                    : args.get_tensor("weight_scales").dtype;
}

DType infer_quantized_dtype(const Operands& in, std::size_t /*output*/) {
  return Arguments(in).get_dtype().value_or(DType::Unknown);
}

DType infer_dequantized_dtype(const Operands& in, std::size_t /*output*/) {
  const Arguments args(in);
  return args.get_dtype(args.has("out_dtype") ? "out_dtype" : "output_dtype").value_or(DType::Float32);
}

constexpr std::array kQuantizationRows{
    make_rule_row<infer_per_tensor_quantization, infer_quantized_dtype>("quantize_per_tensor"),
    make_rule_row<infer_per_channel_quantization, infer_quantized_dtype>("quantize_per_channel"),
    make_rule_row<infer_per_tensor_quantization, infer_dequantized_dtype>("dequantize_per_tensor"),
    make_rule_row<infer_per_channel_quantization, infer_dequantized_dtype>("dequantize_per_channel"),
    make_rule_row<infer_choose_qparams, per_output_dtype<fixed_dtype<DType::Float64>, fixed_dtype<DType::Int64>>>(
        "choose_qparams choose_qparams_symmetric"),
    make_rule_row<infer_per_token_qparams, infer_per_token_scale_dtype>("choose_qparams_per_token"),
    make_rule_row<infer_per_token_qparams, per_output_dtype<fixed_dtype<DType::Float64>, fixed_dtype<DType::Int64>>>(
        "choose_qparams_per_token_asymmetric"),
    make_rule_row<infer_per_token_quantization, infer_quantized_dtype>("quantize_per_token"),
    make_rule_row<infer_per_token_quantization, infer_dequantized_dtype>("dequantize_per_token"),
    make_rule_row<infer_per_group_quantization, infer_quantized_dtype>("quantize_per_channel_group"),
    make_rule_row<infer_per_group_quantization, infer_dequantized_dtype>("dequantize_per_channel_group"),
    make_rule_row<infer_quantized_embedding<1>, infer_quantized_embedding_dtype>("embedding_byte"),
    make_rule_row<infer_quantized_embedding<2>, infer_quantized_embedding_dtype>("embedding_4bit"),
    make_rule_row<infer_quantized_embedding<4>, infer_quantized_embedding_dtype>("embedding_2bit"),
};

}  // namespace

std::span<const BuiltinRule> get_quantization_rules() { return build_rule_table<kQuantizationRows>(); }

}  // namespace symshape::aten
