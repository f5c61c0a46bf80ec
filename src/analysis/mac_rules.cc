#include "analysis/mac_rules.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace symshape {
namespace {

/// The shapes and attributes of a node. Each accessor throws InsufficientInfoError if its result is unknown.
class MacOperands {
 public:
  MacOperands(const Node& node, const Operation& operation, const VisitTypes& types)
      : node_(node), operation_(operation), types_(types) {}

  std::string_view name() const { return operation_.name; }
  const Attribute* find_attribute(std::string_view name) const { return operation_.find_attribute(name); }
  std::int64_t get_int(std::string_view name, std::int64_t default_value = 0) const {
    const Attribute* const attribute = find_attribute(name);
    return attribute == nullptr || attribute->integers.empty() ? default_value : attribute->integers.front();
  }
  std::string_view get_string(std::string_view name, std::string_view default_value = {}) const {
    return find_attribute(name) == nullptr ? default_value : find_attribute(name)->text;
  }

  const Type* find_input(std::size_t index) const {
    return index < node_.inputs.size() ? types_[node_.inputs[index]] : nullptr;
  }
  const Shape& get_input(std::size_t index) const { return get_shape(find_input(index)); }
  const Shape& get_output() const { return get_shape(node_.outputs.empty() ? nullptr : types_[node_.outputs[0]]); }
  Dim count_input(std::size_t index) const { return get_input(index).count_elements(); }
  Dim count_output() const { return get_output().count_elements(); }

  /// The shapes of a PyTorch argument that is a tensor or a list of tensors.
  std::vector<Shape> get_arguments(std::string_view name) const {
    const Attribute* const argument = find_attribute(name);
    if (argument == nullptr || argument->inputs.empty()) throw InsufficientInfoError{};
    std::vector<Shape> shapes;
    for (const std::int64_t index : argument->inputs) shapes.push_back(get_input(static_cast<std::size_t>(index)));
    return shapes;
  }
  Shape get_argument(std::string_view name) const { return get_arguments(name).front(); }

 private:
  static const Shape& get_shape(const Type* type) {
    if (type == nullptr || !type->shape) throw InsufficientInfoError{};
    return *type->shape;
  }

  const Node& node_;
  const Operation& operation_;
  const VisitTypes& types_;
};

/// A negative `axis` counts from the end.
Dim get_axis_size(const Shape& shape, std::int64_t axis) {
  if (axis < 0) axis += std::ssize(shape);
  if (axis < 0 || axis >= std::ssize(shape)) throw InsufficientInfoError{};
  return shape[static_cast<std::size_t>(axis)];
}

// Convolutions. Each output element, or for a transposed convolution each input element, meets one filter.

template <std::size_t Weight>
Expr count_convolution(const MacOperands& in) {
  return in.count_output() * in.get_input(Weight).drop_front(1).count_elements();
}

template <std::size_t Weight>
Expr count_transposed_convolution(const MacOperands& in) {
  return in.count_input(0) * in.get_input(Weight).drop_front(1).count_elements();
}

Expr count_aten_convolution(const MacOperands& in) {
  return in.get_int("transposed") != 0 ? count_transposed_convolution<1>(in) : count_convolution<1>(in);
}

// Matrix products. Each output element is a dot product.

template <std::size_t Left>
Expr count_matrix_product(const MacOperands& in) {
  return in.count_output() * get_axis_size(in.get_input(Left), -1);
}

Expr count_transposable_product(const MacOperands& in) {
  const Shape& left = in.get_input(0);
  if (in.get_int("transA") == 0 || left.rank() < 2) return count_matrix_product<0>(in);
  return in.count_output() * get_axis_size(left, in.get_int("transBatchA") != 0 ? 0 : -2);
}

Expr count_batch_sum_product(const MacOperands& in) { return in.count_input(1) * get_axis_size(in.get_output(), -1); }

/// Each row meets the matrix of one group. The form with two matrices splits the inner axis instead.
Expr count_grouped_product(const MacOperands& in) {
  if (in.get_input(0).rank() == 2 && in.get_input(1).rank() == 2) return in.count_input(0) * in.get_input(1).back();
  return count_matrix_product<0>(in);
}

Expr count_inner_product(const MacOperands& in) {
  return in.get_input(0).empty() || in.get_input(1).empty() ? 0 : count_matrix_product<0>(in);
}

Expr count_tensordot(const MacOperands& in) {
  const Attribute* const axes = in.find_attribute("dims_self");
  if (axes == nullptr || !axes->inputs.empty()) throw InsufficientInfoError{};
  Expr macs = in.count_output();
  for (const std::int64_t axis : axes->integers) macs *= get_axis_size(in.get_input(0), axis);
  return macs;
}

/// By label. The axes of an ellipsis have the labels -1, -2, ..., from the last.
using LabelSizes = std::map<int, Dim>;

LabelSizes bind_term_labels(std::string_view term, const Shape& shape) {
  const std::size_t ellipsis = std::min(term.find("..."), term.size());
  const std::string_view suffix = term.substr(std::min(ellipsis + 3, term.size()));
  LabelSizes sizes;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    const std::size_t remaining = shape.rank() - axis;
    if (axis < ellipsis) {
      sizes[term[axis]] = shape[axis];
    } else if (remaining <= suffix.size()) {
      sizes[suffix[suffix.size() - remaining]] = shape[axis];
    } else {
      sizes[-static_cast<int>(remaining - suffix.size())] = shape[axis];
    }
  }
  return sizes;
}

/// Contracts the operands from left to right, as ONNX Runtime does. A label that only one side of a contraction has,
/// and that nothing later needs, is summed first, and a step that contracts no label is an elementwise product.
Expr count_einsum(const MacOperands& in) {
  std::string equation(in.get_string("equation"));
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::string_view inputs = std::string_view(equation).substr(0, arrow);
  std::vector<LabelSizes> terms;
  for (const auto term : std::views::split(inputs, ','))
    terms.push_back(bind_term_labels(std::string_view(term), in.get_input(terms.size())));
  const auto is_in_output = [&](int label) {
    if (arrow == std::string::npos) return label < 0 || std::ranges::count(inputs, label) == 1;
    return equation.find(label < 0 ? '.' : static_cast<char>(label), arrow) != std::string::npos;
  };

  Expr macs = 0;
  for (std::size_t step = 1; step < terms.size(); ++step) {
    const auto is_needed = [&](int label) {
      return is_in_output(label) || std::ranges::any_of(terms | std::views::drop(step + 1),
                                                        [&](const LabelSizes& term) { return term.contains(label); });
    };
    LabelSizes& result = terms[step];
    Expr contracted_size = 1;
    bool contracts = false;
    for (const auto& [label, size] : terms[step - 1]) {
      const auto [entry, is_new] = result.try_emplace(label, size);
      if (is_new) continue;
      entry->second = broadcast(entry->second, size);
      if (is_needed(label)) continue;
      contracts = true;
      contracted_size *= entry->second;
    }
    std::erase_if(result, [&](const auto& entry) { return !is_needed(entry.first); });
    for (const Dim size : std::views::values(result)) contracted_size *= size;
    if (contracts) macs += contracted_size;
  }
  return macs;
}

// Attention. Each element of the queries and of the output meets every key, whatever the mask.

Dim get_past_length(const MacOperands& in, std::size_t input) {
  return in.find_input(input) == nullptr ? 0 : get_axis_size(in.get_input(input), -2);
}

template <std::size_t PastKey>
Expr count_attention(const MacOperands& in) {
  const Shape& key = in.get_input(1);
  const Dim key_count = get_axis_size(key, key.rank() == 4 ? 2 : 1) + get_past_length(in, PastKey);
  return (in.count_input(0) + in.count_output()) * key_count;
}

/// The single element of an integer input.
Expr get_scalar_input(const MacOperands& in, std::size_t input) {
  const Type* const type = in.find_input(input);
  if (type == nullptr || !type->elements || type->elements->size() != 1) throw InsufficientInfoError{};
  return type->elements->front();
}

/// With the input `past_sequence_length`, the cache is a preallocated buffer.
template <std::size_t PastKey, std::size_t PastLength>
Expr count_multi_head_attention(const MacOperands& in) {
  if (in.find_input(1) == nullptr) return 2 * in.count_output() * get_axis_size(in.get_output(), 1);
  if (in.find_input(PastLength) == nullptr) return count_attention<PastKey>(in);
  return (in.count_input(0) + in.count_output()) *
         (get_scalar_input(in, PastLength) + get_axis_size(in.get_input(1), 1));
}

Expr count_group_query_attention(const MacOperands& in) {
  constexpr std::size_t kTotalSequenceLength = 6;
  return 2 * in.count_output() * get_scalar_input(in, kTotalSequenceLength);
}

/// Includes the projection to queries, keys and values.
template <std::size_t Past>
Expr count_projected_attention(const MacOperands& in) {
  const Shape& x = in.get_input(0);
  const Dim token_count = x.take_front(2).count_elements();
  const Dim value_width = get_axis_size(in.get_output(), -1);
  const Dim query_width = floor_div(get_axis_size(in.get_input(1), 1) - value_width, 2);
  const Dim key_count = get_axis_size(x, 1) + get_past_length(in, Past);
  return token_count * (in.count_input(1) + (query_width + value_width) * key_count);
}

Expr count_scaled_dot_product_attention(const MacOperands& in) {
  const Shape& y = in.get_output();
  const Dim width = get_axis_size(in.get_input(0), -1) + get_axis_size(y, -1);
  return y.take_front(y.rank() - 1).count_elements() * width * get_axis_size(in.get_input(1), -2);
}

/// Each token updates the state and reads it. The delta rule reads it once more.
Expr count_linear_attention(const MacOperands& in) {
  const Dim head_size = floor_div(get_axis_size(in.get_input(0), -1), in.get_int("q_num_heads", 1));
  const int state_passes = in.get_string("update_rule", "gated_delta").ends_with("delta") ? 2 : 1;
  return head_size * (state_passes * in.count_input(2) + in.count_output());
}

/// Each token passes through the matrices of `k` experts, which are the inputs 2, 2 + Stride and 2 + 2*Stride.
template <std::size_t Stride>
Expr count_mixture_of_experts(const MacOperands& in) {
  Expr weight_count = 0;
  for (const std::size_t input : {std::size_t{2}, 2 + Stride, 2 + (2 * Stride)}) {
    if (in.find_input(input) != nullptr) weight_count += in.get_input(input).drop_front(1).count_elements();
  }
  if (in.name() == "QMoE") weight_count = floor_div(8 * weight_count, in.get_int("expert_weight_bits", 4));
  const Shape& x = in.get_input(0);
  return x.take_front(x.rank() - 1).count_elements() * in.get_int("k", 1) * weight_count;
}

// Recurrent layers. Each step of each sequence meets every weight.

Expr count_recurrent_layer(const MacOperands& in) {
  return in.get_input(0).take_front(2).count_elements() * (in.count_input(1) + in.count_input(2));
}

Expr count_aten_recurrent_layer(const MacOperands& in) {
  Expr weight_count = 0;
  for (const Shape& weight : in.get_arguments("params")) {
    if (weight.rank() == 2) weight_count += weight.count_elements();
  }
  const Shape& x = in.get_input(0);
  return x.take_front(x.rank() - 1).count_elements() * weight_count;
}

Expr count_recurrent_cell(const MacOperands& in) {
  return get_axis_size(in.get_input(0), 0) *
         (in.get_argument("w_ih").count_elements() + in.get_argument("w_hh").count_elements());
}

using MacRule = Expr (*)(const MacOperands& in);

struct MacRuleRow {
  /// Separated by spaces.
  std::string_view names;
  MacRule rule;
};

/// For the default domain and those of ONNX Runtime, which agree on each name except `Attention`.
constexpr auto kOnnxMacRules = std::to_array<MacRuleRow>({
    {"Conv ConvInteger DeformConv FusedConv NhwcConv NhwcFusedConv CausalConvWithState VarlenCausalConvWithState",
     count_convolution<1>},
    {"QLinearConv", count_convolution<3>},
    {"ConvTranspose ConvTransposeWithDynamicPads", count_transposed_convolution<1>},
    {"QLinearConvTranspose", count_transposed_convolution<3>},
    {"MatMul MatMulInteger QLinearMatMul DynamicQuantizeMatMul MatMulInteger16 MatMulIntegerToFloat MatMulNBits "
     "MatMulBnb4 MatMulFpQ4 MatMulPacked MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight QOrderedMatMul",
     count_matrix_product<0>},
    {"Gemm FusedGemm QGemm GemmFloat8 GemmFastGelu FusedMatMul FusedMatMulActivation TransposeMatMul",
     count_transposable_product},
    {"Einsum", count_einsum},
    {"Attention", count_attention<4>},
    {"QAttention", count_projected_attention<8>},
    {"MultiHeadAttention", count_multi_head_attention<6, 8>},
    {"DecoderMaskedMultiHeadAttention", count_multi_head_attention<5, 7>},
    {"GroupQueryAttention", count_group_query_attention},
    {"LinearAttention", count_linear_attention},
    {"MoE", count_mixture_of_experts<2>},
    {"QMoE", count_mixture_of_experts<3>},
    {"LSTM GRU RNN DynamicQuantizeLSTM", count_recurrent_layer},
});

constexpr auto kAtenMacRules = std::to_array<MacRuleRow>({
    {"convolution _convolution _convolution_mode conv1d conv2d conv3d", count_aten_convolution},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", count_transposed_convolution<1>},
    {"mm bmm mv dot vdot matmul linalg_matmul linear _int_mm _scaled_mm _weight_int8pack_mm _weight_int4pack_mm "
     "_weight_int4pack_mm_for_cpu",
     count_matrix_product<0>},
    {"addmm addmm_ addmv addmv_ baddbmm baddbmm_", count_matrix_product<1>},
    {"_grouped_mm grouped_mm_fallback", count_grouped_product},
    {"addbmm", count_batch_sum_product},
    {"bilinear", count_convolution<2>},
    {"inner", count_inner_product},
    {"tensordot", count_tensordot},
    {"einsum", count_einsum},
    {"scaled_dot_product_attention _scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu "
     "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention",
     count_scaled_dot_product_attention},
    {"lstm gru rnn_tanh rnn_relu", count_aten_recurrent_layer},
    {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", count_recurrent_cell},
});

std::map<std::string_view, MacRule> index_mac_rules(std::span<const MacRuleRow> rows) {
  std::map<std::string_view, MacRule> rules;
  for (const auto& [names, rule] : rows) {
    for (const auto name : std::views::split(names, ' ')) rules.emplace(std::string_view(name), rule);
  }
  return rules;
}

MacRule find_mac_rule(const Operation& operation) {
  static const auto onnx_rules = index_mac_rules(kOnnxMacRules);
  static const auto aten_rules = index_mac_rules(kAtenMacRules);
  const std::string_view domain = operation.domain;
  if (domain == "com.microsoft" && operation.name == "Attention") return count_projected_attention<4>;
  const bool is_onnx = domain.empty() || domain.starts_with("com.microsoft") || domain == "com.ms.internal.nhwc";
  if (!is_onnx && domain != "aten" && domain != "transformers") return nullptr;
  const auto& rules = is_onnx ? onnx_rules : aten_rules;
  const auto found = rules.find(operation.name);
  return found == rules.end() ? nullptr : found->second;
}

/// Whether the name of an operator without a MacRule suggests that it has multiply-accumulates.
bool may_have_macs(std::string_view name) {
  constexpr auto kKeywords = std::to_array<std::string_view>({"Conv",
                                                              "MatMul",
                                                              "GemmF",
                                                              "Attention",
                                                              "LSTM",
                                                              "GRU",
                                                              "MoE",
                                                              "DeltaNet",
                                                              "Mamba",
                                                              "Proj",
                                                              "LinearClassifier",
                                                              "LinearRegressor",
                                                              "conv1d",
                                                              "conv2d",
                                                              "conv3d",
                                                              "convolution",
                                                              "matmul",
                                                              "_mm",
                                                              "attention",
                                                              "sdpa",
                                                              "lstm",
                                                              "rnn",
                                                              "transformer",
                                                              "multi_dot"});
  const bool is_linear_layer = name.starts_with("linear") || name.ends_with("_linear") || name == "_trilinear";
  return is_linear_layer ||
         (name != "LinearAttentionGate" &&
          std::ranges::any_of(kKeywords, [&](std::string_view word) { return name.contains(word); }));
}

}  // namespace

std::optional<Expr> count_node_macs(const Node& node, const Operation& operation, const VisitTypes& types) {
  const MacRule rule = find_mac_rule(operation);
  if (rule == nullptr) return may_have_macs(operation.name) ? std::nullopt : std::optional<Expr>(0);
  try {
    return rule(MacOperands(node, operation, types));
  } catch (const InsufficientInfoError&) {
    return std::nullopt;
  }
}

}  // namespace symshape
