#include "shapes/recurrent.h"

#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// Removed from ONNX in opset 10. Returns the next hidden state.
Outputs infer_gru_unit(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return in.get_shape(0);
}

template <std::int64_t Gates>
Outputs infer_recurrent_layer(const Operands& in, Constraints& c) {
  const RecurrentLayer layer = read_recurrent_layer(in, c, Gates);
  require_shape(in, c, 1, layer.get_input_weight_shape());
  require_shape(in, c, 2, layer.get_hidden_weight_shape());
  return compute_recurrent_outputs(in, c, layer);
}

constexpr BuiltinRule kRecurrentRules[] = {
    {"GRU", infer_recurrent_layer<3>},
    {"GRUUnit", infer_gru_unit},
    {"LSTM", infer_recurrent_layer<4>},
    {"RNN", infer_recurrent_layer<1>},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_recurrent_rules() { return kRecurrentRules; }

}  // namespace symshape
