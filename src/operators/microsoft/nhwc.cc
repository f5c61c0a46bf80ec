// com.ms.internal.nhwc: the standard operators with channels last, as the runtime rewrites them for other devices.
#include <array>
#include <vector>

#include "operators/microsoft/common.h"
#include "operators/onnx/kernels.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// Applies a channels-first rule. The first `ImageCount` inputs and the first output have their channels last.
template <ShapeRule ChannelsFirstRule, std::size_t ImageCount = 1>
Outputs infer_channels_last(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  std::vector<const Type*> inputs;
  inputs.reserve(in.size());
  for (std::size_t input = 0; input < in.size(); ++input) inputs.push_back(in.has(input) ? &in[input] : nullptr);
  std::array<Type, ImageCount> images;
  for (std::size_t input = 0; input < ImageCount; ++input) {
    images[input] = {in.get_dtype(input), move_channels_first(c, in.get_shape(input))};
    inputs[input] = &images[input];
  }
  const std::vector<ValueId> output_ids(in.output_count());
  const Node node{.operation = &in.operation(), .outputs = output_ids};
  Outputs outputs = ChannelsFirstRule(Operands(node, in.operation(), inputs, in.subgraphs()), c);
  // The schemas do not say which layout the indices of MaxPool have.
  if (in.operation().name == "MaxPool") outputs.resize(1);
  outputs[0] = move_channels_last(Operands::get_ranked_shape(outputs[0]));
  return outputs;
}

Outputs infer_namesake(const Operands& in, Constraints& c) { return infer_standard_operator(in, c); }

Outputs infer_quantized_average_pool(const Operands& in, Constraints& c) {
  return compute_onnx_pool_shape(in, c, in.get_shape(0));
}

Outputs infer_quantized_conv_transpose(const Operands& in, Constraints& c) {
  return compute_onnx_conv_transpose_shape(in, c, in.get_shape(0), in.get_shape(3));
}

/// Resize does not depend on the layout, since the runtime permutes its scales and sizes too.
Outputs infer_nhwc_resize(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return infer_standard_operator(in, c);
}

constexpr ShapeRule kChannelsLast = infer_channels_last<infer_namesake>;

constexpr BuiltinRule kNhwcRules[] = {
    {"AveragePool", kChannelsLast},
    {"BatchNormalization", kChannelsLast, per_output_dtype<same_dtype_as_input<0>, same_dtype_as_input<3>>},
    {"Conv", kChannelsLast},
    {"ConvTranspose", kChannelsLast},
    {"DepthToSpace", kChannelsLast},
    {"GlobalAveragePool", kChannelsLast},
    {"GlobalLpPool", kChannelsLast},
    {"GlobalMaxPool", kChannelsLast},
    {"GridSample", kChannelsLast},
    {"InstanceNormalization", kChannelsLast},
    {"LRN", kChannelsLast},
    {"LpPool", kChannelsLast},
    {"MaxPool", kChannelsLast, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Int64>>},
    {"MaxUnpool", infer_channels_last<infer_namesake, 2>},
    {"QLinearAveragePool", infer_channels_last<infer_quantized_average_pool>},
    {"QLinearConv", kChannelsLast, same_dtype_as_input<7>},
    {"QLinearConvTranspose", infer_channels_last<infer_quantized_conv_transpose>, same_dtype_as_input<7>},
    {"Resize", infer_nhwc_resize},
    {"SpaceToDepth", kChannelsLast},
};

}  // namespace

std::span<const BuiltinRule> get_nhwc_rules() { return kNhwcRules; }

}  // namespace symshape
