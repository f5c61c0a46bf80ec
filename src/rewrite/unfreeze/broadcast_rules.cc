// Batching rules for elementwise operators and matrix products, whose operands broadcast.
#include <algorithm>
#include <array>
#include <iterator>
#include <ranges>
#include <string>

#include "base/format.h"
#include "rewrite/unfreeze/batched_node.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {
namespace {

struct BroadcastOperand {
  std::size_t input;
  /// The input's shape, without the trailing axes that do not broadcast.
  Shape leading;
  Shape trailing;
};

/// Whether each operand can hold the batch as `layout` of `result` says, or else is shared and broadcasts along it.
bool is_common_layout(const BatchedNode& node, std::span<const BroadcastOperand> operands, const Shape& result,
                      const BatchLayout& layout) {
  return layout.is_new_axis() || std::ranges::all_of(operands, [&](const BroadcastOperand& operand) {
           const Dim size = pad_to_rank(operand.leading, result.rank())[layout.axis];
           if (node.is_batched(operand.input)) return size.is(result[layout.axis]);
           return size.is(1) || node.get_batch().source_size > 1;
         });
}

/// Converts the operands to one layout of `result`, their broadcast shape, and returns that layout.
BatchLayout convert_broadcast_operands(BatchedNode& node, std::span<const BroadcastOperand> operands,
                                       const Shape& result) {
  const auto count_missing_axes = [&](const BroadcastOperand& operand) {
    return std::ssize(result) - std::ssize(operand.leading);
  };
  const auto choose_layout = [&] {
    for (const BroadcastOperand& operand : operands) {
      if (!node.is_batched(operand.input) || node.get_layout(operand.input).axis >= std::ssize(operand.leading) ||
          node.get_shape(operand.input).rank() != operand.leading.rank() + operand.trailing.rank())
        continue;
      const BatchLayout layout = node.get_layout(operand.input).shift_axis(count_missing_axes(operand));
      if (layout.is_new_axis() && count_missing_axes(operand) > 0) continue;
      if (is_common_layout(node, operands, result, layout)) return layout;
    }
    return !result.empty() && result[0].is(1) && node.get_batch().source_size == 1 ? BatchLayout{0} : BatchLayout();
  };
  const BatchLayout layout = choose_layout();
  for (const BroadcastOperand& operand : operands) {
    const Shape view = join_shapes({operand.leading, operand.trailing});
    const std::int64_t missing_count = count_missing_axes(operand);
    const bool has_axis = layout.axis >= missing_count;
    if (!node.is_batched(operand.input) && (!has_axis || view[layout.axis - missing_count].is(1))) {
      node.reshape_shared_input(operand.input, view);
    } else if (has_axis) {
      node.convert_input(operand.input, layout.shift_axis(-missing_count), view);
    } else {
      node.convert_input(operand.input, layout, pad_to_rank(view, view.rank() + missing_count));
    }
  }
  return layout;
}

void batch_unary(BatchedNode& node) { node.set_all_outputs(node.convert_first_input({})); }

void batch_broadcast_inputs(BatchedNode& node, std::span<const std::size_t> inputs) {
  SmallVector<BroadcastOperand, 3> operands;
  for (const std::size_t input : inputs) operands.push_back({input, node.get_shape(input)});
  node.set_output(0, convert_broadcast_operands(node, operands, node.get_output_shape()));
}

void batch_elementwise(BatchedNode& node) {
  SmallVector<std::size_t, 3> inputs;
  for (std::size_t input = 0; input < node.count_inputs(); ++input) inputs.push_back(input);
  batch_broadcast_inputs(node, inputs);
}

void batch_quantized_elementwise(BatchedNode& node) { batch_broadcast_inputs(node, std::array<std::size_t, 2>{0, 3}); }

// Unlike other operators, PRelu does not broadcast its input to the slope.
void batch_prelu(BatchedNode& node) {
  if (!node.is_batched(0)) node.require_shared(1);
  batch_elementwise(node);
}

// Only the dtype of input 1 matters.
void batch_cast_like(BatchedNode& node) {
  if (node.is_batched(1)) node.convert_input(1, node.get_layout(1));
  if (!node.is_batched(0)) return node.set_output_shared();
  batch_unary(node);
}

// Clip takes scalar bounds, so bounds for each row need Max and Min.
void batch_clip(BatchedNode& node) {
  if (!node.is_batched(1) && !node.is_batched(2)) return batch_unary(node);
  const Shape& shape = node.get_shape(0);
  const Shape bound_view(shape.rank(), Dim(1));
  ValueId result = node.convert_input(0, {});
  const auto convert_bound = [&](std::size_t input) {
    return node.is_batched(input) ? node.convert_input(input, {}, bound_view)
                                  : node.reshape_shared_input(input, node.get_shape(input));
  };
  if (node.has_input(1) && node.has_input(2)) result = node.get_emitter().add_node("Max", {result, convert_bound(1)});
  node.replace_operator(node.has_input(2) ? "Min" : "Max", {result, convert_bound(node.has_input(2) ? 2 : 1)});
  node.set_output(0, {});
}

/// A product of input 0 and a shared matrix, in which every axis but the last is independent.
void batch_product_with_weights(BatchedNode& node) {
  node.set_all_outputs(node.convert_first_input({node.get_rank(0) - 1}));
}

void batch_matrix_product(BatchedNode& node, std::size_t right_input) {
  const Shape& left = node.get_shape(0);
  const Shape& right = node.get_shape(right_input);
  if (left.empty() || right.empty()) throw RewriteRefusal{"an operand is a scalar"};
  if (!node.is_batched(right_input) && right.rank() <= 2 && node.get_int("transA", 0) == 0)
    return batch_product_with_weights(node);

  // A vector is a matrix of one row on the left, and of one column on the right.
  const Shape left_view = pad_to_rank(left, 2);
  const Shape right_view = right.rank() == 1 ? Shape{right[0], 1} : right;
  const std::size_t leading_rank = std::max(left_view.rank(), right_view.rank()) - 2;
  Shape result = node.get_output_shape();
  if (left.rank() == 1) result.insert(result.begin() + static_cast<std::ptrdiff_t>(leading_rank), Dim(1));
  if (right.rank() == 1) result.push_back(1);
  const auto make_operand = [](std::size_t input, const Shape& view) {
    return BroadcastOperand{input, view.take_front(view.rank() - 2), view.drop_front(view.rank() - 2)};
  };
  const std::array operands{make_operand(0, left_view), make_operand(right_input, right_view)};
  node.set_output(0, convert_broadcast_operands(node, operands, result.take_front(leading_rank)), result);
}

void batch_matmul(BatchedNode& node) { batch_matrix_product(node, 1); }

void batch_fused_matmul(BatchedNode& node) {
  const bool is_transposed = node.get_int("transA", 0) != 0 || node.get_int("transB", 0) != 0;
  if (node.get_int("transBatchA", 0) != 0 || node.get_int("transBatchB", 0) != 0 ||
      (is_transposed && std::min(node.get_rank(0), node.get_rank(1)) < 2))
    throw RewriteRefusal{"there is no batching rule for transBatchA, transBatchB or a transposed vector"};
  batch_matrix_product(node, 1);
}

/// `Parameters` are the scales and zero points that could have one element for each row of the left matrix.
template <std::size_t RightInput, std::size_t... Parameters>
void batch_quantized_matmul(BatchedNode& node) {
  for (const std::size_t input : {Parameters...}) {
    if (node.has_input(input) && !node.get_shape(input).count_elements().is(1))
      throw RewriteRefusal{
          format_text("input {} has the shape {}, but must have one element", input, to_string(node.get_shape(input)))};
  }
  batch_matrix_product(node, RightInput);
}

double get_float_attribute(const BatchedNode& node, std::string_view name) {
  const Attribute* attribute = node.get_operation().find_attribute(name);
  return attribute == nullptr || attribute->reals.empty() ? 1 : attribute->reals.front();
}

/// Gemm takes only matrices, so a right operand for each row needs MatMul.
void replace_gemm_by_matmul(BatchedNode& node) {
  NodeEmitter& emitter = node.get_emitter();
  const DType dtype = node.get_output_type().dtype;
  const auto convert_matrix = [&](std::size_t input, bool is_transposed) {
    const Shape view = pad_to_rank(node.get_shape(input), 2);
    if (!node.is_batched(input)) {
      const ValueId matrix = node.reshape_shared_input(input, node.get_shape(input));
      return is_transposed ? emitter.add_node("Transpose", {matrix}) : matrix;
    }
    const ValueId matrices = node.convert_input(input, {}, view);
    if (!is_transposed) return matrices;
    return emitter.add_node("Transpose", {matrices}, {{"perm", std::vector<std::int64_t>{0, 2, 1}}});
  };
  const auto scale_by = [&](ValueId tensor, std::string_view attribute) {
    const double factor = get_float_attribute(node, attribute);
    if (factor == 1) return tensor;
    const ValueId constant = emitter.add_constant({DType::Float32, {}, {}, {factor}});
    return emitter.add_node("Mul",
                            {tensor, emitter.add_node("Cast", {constant}, {{"to", static_cast<std::int64_t>(dtype)}})});
  };
  const ValueId left = convert_matrix(0, node.get_int("transA", 0) != 0);
  const ValueId right = convert_matrix(1, node.get_int("transB", 0) != 0);
  const ValueId product = scale_by(emitter.add_node("MatMul", {left, right}), "alpha");
  const ValueId bias = node.has_input(2) ? convert_matrix(2, false) : kNoValue;
  if (bias == kNoValue || get_float_attribute(node, "beta") == 0) {
    node.replace_operator("Identity", {product});
  } else {
    node.replace_operator("Add", {product, scale_by(bias, "beta")});
  }
  node.set_output(0, {});
}

template <std::size_t BiasInput>
void batch_gemm(BatchedNode& node) {
  const bool has_bias = node.has_input(BiasInput);
  const Shape bias = has_bias ? pad_to_rank(node.get_shape(BiasInput), 2) : Shape{1, 1};
  const bool is_bias_broadcast = !bias[0].is(node.get_output_shape()[0]);
  if (node.get_operation().name == "Gemm" &&
      (!node.is_batched(0) || node.is_batched(1) || (node.is_batched(BiasInput) && is_bias_broadcast)))
    return replace_gemm_by_matmul(node);
  const std::int64_t row_axis = node.get_int("transA", 0) != 0 ? 1 : 0;
  const Dim outer = node.is_batched(0) && node.get_layout(0).axis == row_axis ? node.get_layout(0).outer : Dim(1);
  node.convert_input(0, {row_axis, outer});
  if (has_bias && !is_bias_broadcast && (node.is_batched(BiasInput) || !bias[0].is(1)))
    node.convert_input(BiasInput, {0, outer}, bias);
  node.set_output(0, {0, outer});
}

struct EinsumEquation {
  std::vector<std::string> inputs;
  std::string output;
};

EinsumEquation parse_einsum_equation(std::string text) {
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  EinsumEquation equation{.inputs = {""}};
  for (const char label : left) {
    if (label == ',') {
      equation.inputs.emplace_back();
    } else {
      equation.inputs.back() += label;
    }
  }
  if (arrow != std::string::npos) {
    equation.output = text.substr(arrow + 2);
    return equation;
  }
  for (const char label : left) {
    if (label != ',' && label != '.' && std::ranges::count(left, label) == 1) equation.output += label;
  }
  std::ranges::sort(equation.output);
  if (left.contains('.')) equation.output.insert(0, "...");
  return equation;
}

/// The output's layout, if the batch has one label in all batched operands, which the shared ones lack.
std::optional<BatchLayout> find_einsum_layout(const BatchedNode& node, const EinsumEquation& equation) {
  std::optional<BatchLayout> layout;
  for (std::size_t input = 0; input < equation.inputs.size(); ++input) {
    const std::string& labels = equation.inputs[input];
    if (labels.contains('.')) return std::nullopt;
    if (!node.is_batched(input)) continue;
    const auto& [axis, outer] = node.get_layout(input);
    const std::size_t output_axis = axis < 0 ? std::string::npos : equation.output.find(labels[axis]);
    if (output_axis == std::string::npos || std::ranges::count(labels, labels[axis]) > 1 ||
        !node.get_shape(input)[axis].is(node.get_output_shape()[output_axis]))
      return std::nullopt;
    const BatchLayout candidate{static_cast<std::int64_t>(output_axis), outer};
    if (layout && !layout->is(candidate)) return std::nullopt;
    layout = candidate;
  }
  for (std::size_t input = 0; layout && input < equation.inputs.size(); ++input) {
    if (!node.is_batched(input) && equation.inputs[input].contains(equation.output[layout->axis])) return std::nullopt;
  }
  return layout;
}

void batch_einsum(BatchedNode& node) {
  const std::string_view text = node.get_string("equation");
  EinsumEquation equation = parse_einsum_equation(std::string(text));
  node.get_output_shape();  // Inference has checked the equation if the shape is known.
  const std::optional<BatchLayout> layout = find_einsum_layout(node, equation);
  char label = 'a';
  while (label <= 'z' && text.contains(label)) ++label;
  if (!layout && label > 'z') throw RewriteRefusal{"the equation leaves no letter for the batch"};
  for (std::size_t input = 0; input < equation.inputs.size(); ++input) {
    if (!node.is_batched(input)) continue;
    node.convert_input(input, layout ? node.get_layout(input) : BatchLayout());
    equation.inputs[input].insert(0, 1, label);
  }
  if (!layout)
    node.set_attribute({"equation", format_text("{}->{}{}", join_text(equation.inputs, ","), label, equation.output)});
  node.set_output(0, layout.value_or(BatchLayout()));
}

void reject_dynamic_quantization(BatchedNode& /*node*/) {
  throw RewriteRefusal{"it computes one scale from all rows; unfreeze the float model, and then quantize it"};
}

constexpr std::array kBroadcastBatchingRules{
    BatchingRuleEntry{
        "Abs Acos Acosh Asin Asinh Atan Atanh BitCast BitwiseNot Cast Ceil Celu Cos Cosh Dropout Elu Erf Exp "
        "Expm1 Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Log1p Mish Neg Not "
        "Reciprocal RegexFullMatch Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish "
        "Tan Tanh ThresholdedRelu ms.Gelu ms.QLinearLeakyRelu ms.QLinearSigmoid ms.QuickGelu ml.Binarizer "
        "ml.CategoryMapper ml.LabelEncoder Bernoulli RandomNormalLike RandomUniformLike",
        batch_unary},
    BatchingRuleEntry{
        "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual "
        "Max Mean Min Mod Mul Or Pow StringConcat Sub Sum Where Xor",
        batch_elementwise},
    BatchingRuleEntry{"ms.QLinearAdd ms.QLinearMul", batch_quantized_elementwise},
    BatchingRuleEntry{"PRelu", batch_prelu},
    BatchingRuleEntry{"CastLike", batch_cast_like},
    BatchingRuleEntry{"Clip", batch_clip},
    BatchingRuleEntry{"MatMul", batch_matmul},
    BatchingRuleEntry{"ms.FusedMatMul ms.TransposeMatMul", batch_fused_matmul},
    BatchingRuleEntry{"MatMulInteger", batch_quantized_matmul<1, 2>},
    BatchingRuleEntry{"QLinearMatMul", batch_quantized_matmul<3, 1, 2, 6, 7>},
    BatchingRuleEntry{"ms.MatMulIntegerToFloat", batch_quantized_matmul<1, 2, 4>},
    BatchingRuleEntry{"ms.BiasGelu ms.FastGelu ms.GemmFastGelu ms.MatMulBnb4 ms.MatMulNBits",
                      batch_product_with_weights},
    BatchingRuleEntry{"Gemm ms.FusedGemm", batch_gemm<2>},
    BatchingRuleEntry{"ms.QGemm", batch_gemm<6>},
    BatchingRuleEntry{"Einsum", batch_einsum},
    BatchingRuleEntry{"DynamicQuantizeLinear ms.DynamicQuantizeLSTM ms.DynamicQuantizeMatMul",
                      reject_dynamic_quantization},
};

}  // namespace

std::span<const BatchingRuleEntry> get_broadcast_batching_rules() { return kBroadcastBatchingRules; }

}  // namespace symshape
