#include "operators/builtin.h"

#include <array>

namespace symshape {

using RuleTableGetter = std::span<const BuiltinRule>();

// Each family is a file that defines a table of rules. They are declared only here, so that adding one changes no
// header.

// ai.onnx
RuleTableGetter get_onnx_container_rules;
RuleTableGetter get_onnx_convolution_rules;
RuleTableGetter get_onnx_control_flow_rules;
RuleTableGetter get_onnx_elementwise_rules;
RuleTableGetter get_onnx_generator_rules;
RuleTableGetter get_onnx_indexing_rules;
RuleTableGetter get_onnx_layout_rules;
RuleTableGetter get_onnx_matrix_rules;
RuleTableGetter get_onnx_normalization_rules;
RuleTableGetter get_onnx_padding_rules;
RuleTableGetter get_onnx_pooling_rules;
RuleTableGetter get_onnx_reduction_rules;
RuleTableGetter get_onnx_resampling_rules;
RuleTableGetter get_onnx_selection_rules;
RuleTableGetter get_onnx_attention_rules;
RuleTableGetter get_onnx_loss_rules;
RuleTableGetter get_onnx_quantization_rules;
RuleTableGetter get_onnx_recurrent_rules;
RuleTableGetter get_onnx_signal_rules;
RuleTableGetter get_onnx_text_rules;

// ONNX Runtime's extensions of the default domain
RuleTableGetter get_runtime_elementwise_rules;
RuleTableGetter get_runtime_normalization_rules;
RuleTableGetter get_runtime_tensor_rules;

// ai.onnx.ml and the preview domains
RuleTableGetter get_ml_feature_rules;
RuleTableGetter get_ml_predictor_rules;
RuleTableGetter get_preview_attention_rules;
RuleTableGetter get_preview_training_rules;

// ONNX Runtime's own domains
RuleTableGetter get_microsoft_attention_rules;
RuleTableGetter get_microsoft_convolution_rules;
RuleTableGetter get_microsoft_elementwise_rules;
RuleTableGetter get_microsoft_generation_rules;
RuleTableGetter get_microsoft_grouped_attention_rules;
RuleTableGetter get_microsoft_matrix_rules;
RuleTableGetter get_microsoft_normalization_rules;
RuleTableGetter get_microsoft_position_rules;
RuleTableGetter get_microsoft_expert_rules;
RuleTableGetter get_microsoft_gate_rules;
RuleTableGetter get_microsoft_gated_delta_net_rules;
RuleTableGetter get_microsoft_hyper_connection_rules;
RuleTableGetter get_microsoft_ngram_hash_rules;
RuleTableGetter get_microsoft_quantized_gather_rules;
RuleTableGetter get_microsoft_sparse_attention_rules;
RuleTableGetter get_microsoft_recurrent_rules;
RuleTableGetter get_microsoft_tensor_rules;
RuleTableGetter get_nchwc_rules;
RuleTableGetter get_nhwc_rules;

// PyTorch
namespace aten {
RuleTableGetter get_control_flow_rules;
RuleTableGetter get_creation_rules;
RuleTableGetter get_dim_order_rules;
RuleTableGetter get_functorch_rules;
RuleTableGetter get_image_rules;
RuleTableGetter get_indexing_rules;
RuleTableGetter get_linalg_rules;
RuleTableGetter get_llama_rules;
RuleTableGetter get_normalization_rules;
RuleTableGetter get_part_rules;
RuleTableGetter get_pointwise_rules;
RuleTableGetter get_product_rules;
RuleTableGetter get_python_rules;
RuleTableGetter get_quantization_rules;
RuleTableGetter get_reduction_rules;
RuleTableGetter get_scalar_rules;
RuleTableGetter get_selection_rules;
RuleTableGetter get_sequence_rules;
RuleTableGetter get_subclass_rules;
RuleTableGetter get_torchao_rules;
RuleTableGetter get_torchvision_rules;
RuleTableGetter get_training_rules;
RuleTableGetter get_transformers_rules;
RuleTableGetter get_view_rules;
RuleTableGetter get_window_rules;
}  // namespace aten

namespace {

constexpr std::array kOnnx{
    &get_onnx_container_rules,      &get_onnx_convolution_rules,
    &get_onnx_control_flow_rules,   &get_onnx_elementwise_rules,
    &get_onnx_generator_rules,      &get_onnx_indexing_rules,
    &get_onnx_layout_rules,         &get_onnx_matrix_rules,
    &get_onnx_normalization_rules,  &get_onnx_padding_rules,
    &get_onnx_pooling_rules,        &get_onnx_reduction_rules,
    &get_onnx_resampling_rules,     &get_onnx_selection_rules,
    &get_onnx_attention_rules,      &get_onnx_loss_rules,
    &get_onnx_quantization_rules,   &get_onnx_recurrent_rules,
    &get_onnx_signal_rules,         &get_onnx_text_rules,
    &get_runtime_elementwise_rules, &get_runtime_normalization_rules,
    &get_runtime_tensor_rules,
};
constexpr std::array kMl{&get_ml_feature_rules, &get_ml_predictor_rules};
constexpr std::array kPreview{&get_preview_attention_rules};
constexpr std::array kTraining{&get_preview_training_rules};
constexpr std::array kMicrosoft{
    &get_microsoft_attention_rules,
    &get_microsoft_convolution_rules,
    &get_microsoft_elementwise_rules,
    &get_microsoft_generation_rules,
    &get_microsoft_grouped_attention_rules,
    &get_microsoft_matrix_rules,
    &get_microsoft_normalization_rules,
    &get_microsoft_position_rules,
    &get_microsoft_expert_rules,
    &get_microsoft_gate_rules,
    &get_microsoft_gated_delta_net_rules,
    &get_microsoft_hyper_connection_rules,
    &get_microsoft_ngram_hash_rules,
    &get_microsoft_quantized_gather_rules,
    &get_microsoft_sparse_attention_rules,
    &get_microsoft_recurrent_rules,
    &get_microsoft_tensor_rules,
};
constexpr std::array kNchwc{&get_nchwc_rules};
constexpr std::array kNhwc{&get_nhwc_rules};

constexpr std::array kAten{
    &aten::get_pointwise_rules,     &aten::get_view_rules,      &aten::get_product_rules, &aten::get_scalar_rules,
    &aten::get_normalization_rules, &aten::get_part_rules,      &aten::get_window_rules,  &aten::get_creation_rules,
    &aten::get_indexing_rules,      &aten::get_reduction_rules, &aten::get_image_rules,   &aten::get_selection_rules,
    &aten::get_sequence_rules,      &aten::get_training_rules,  &aten::get_linalg_rules,
};
constexpr std::array kHigherOrder{&aten::get_control_flow_rules};
constexpr std::array kPython{&aten::get_python_rules};
constexpr std::array kQuantized{&aten::get_quantization_rules};
constexpr std::array kDimOrder{&aten::get_dim_order_rules};
constexpr std::array kExport{&aten::get_subclass_rules};
constexpr std::array kFunctorch{&aten::get_functorch_rules};
constexpr std::array kLlama{&aten::get_llama_rules};
constexpr std::array kTorchao{&aten::get_torchao_rules};
constexpr std::array kTorchvision{&aten::get_torchvision_rules};
constexpr std::array kTransformers{&aten::get_transformers_rules};

constexpr std::array kDomains{
    OperatorDomain{"", 29, kOnnx},
    OperatorDomain{"ai.onnx.ml", 5, kMl},
    OperatorDomain{"ai.onnx.preview", 1, kPreview},
    OperatorDomain{"ai.onnx.preview.training", 1, kTraining},
    OperatorDomain{"com.microsoft", 1, kMicrosoft},
    OperatorDomain{"com.microsoft.nchwc", 1, kNchwc},
    OperatorDomain{"com.ms.internal.nhwc", 28, kNhwc},
    OperatorDomain{"aten", 0, kAten},
    OperatorDomain{"higher_order", 0, kHigherOrder},
    OperatorDomain{"python", 0, kPython},
    OperatorDomain{"quantized_decomposed", 0, kQuantized},
    OperatorDomain{"dim_order_ops", 0, kDimOrder},
    OperatorDomain{"export", 0, kExport},
    OperatorDomain{"functorch", 0, kFunctorch},
    OperatorDomain{"llama", 0, kLlama},
    OperatorDomain{"torchao", 0, kTorchao},
    OperatorDomain{"torchvision", 0, kTorchvision},
    OperatorDomain{"transformers", 0, kTransformers},
};

}  // namespace

std::span<const OperatorDomain> get_builtin_domains() { return kDomains; }

}  // namespace symshape
