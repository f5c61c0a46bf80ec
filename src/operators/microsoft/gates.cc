// Gated activations, and the operators that compute gates.
#include "operators/microsoft/common.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

Outputs infer_engram_gate(const Operands& in, Constraints& c) {
  const Shape key = require_rank(c, in[0], 4);
  require_shape(in, c, 1, key);
  require_shape(in, c, 2, key.remove_axis(2));
  for (const std::size_t scale : {3, 4, 5}) require_shape(in, c, scale, key.drop_front(2));
  c.require(in.has(5) || !in.has_output(1), "conv_norm_scale is absent, but the output gated_value_normed needs it");
  return {key, key};
}

Outputs infer_gated_add(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const Dim hidden_size = get_last_dim(c, x);
  c.require(hidden_size > 0, {"the last dim of X is {}, but must be positive", hidden_size});
  require_shape(in, c, 1, x);
  if (in.has(3)) report_unsupported(c, "gate_weight");
  require_shape(in, c, 2, replace_last_dim(c, x, in.has(3) ? require_rank(c, in[3], 2)[0] : 1));
  return x;
}

Outputs infer_gated_rms_norm(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const Dim hidden_size = get_last_dim(c, x);
  const Dim group_size = in.get_shape(1).count_elements();
  c.require(group_size > 0, {"scale has {} elements, but needs at least 1", group_size});
  c.require(hidden_size % group_size == 0,
            {"the last dim of X is {}, which is not a multiple of the scale length {}", hidden_size, group_size});
  require_shape(in, c, 2, x);
  return x;
}

Outputs infer_linear_attention_gate(const Operands& in, Constraints& c) {
  const Shape& a = in.get_shape(0);
  const Dim head_count = get_last_dim(c, a);
  c.require(head_count > 0, {"the last dim of a is {}, but must be positive", head_count});
  require_element_count(in, c, 1, head_count);
  require_element_count(in, c, 2, head_count);
  if (in.has_output(1)) {
    c.require(in.has(3), "b is absent, but the output beta needs it");
    require_shape(in, c, 3, a);
  }
  return {a, a};
}

Outputs infer_scaled_silu(const Operands& in, Constraints& c) {
  require_shape(in, c, 1, {});
  return copy_shape_of_input(in);
}

/// If `up` is absent, the last axis of `gate` holds both halves.
Outputs infer_fused_swiglu(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape& gate = in.get_shape(0);
  require_shape(in, c, 1, gate);
  if (in.has(1)) return gate;
  const Dim width = get_last_dim(c, gate);
  c.require(width % 2 == 0, {"the last dim of gate is {}, but must be even if up is absent", width});
  return replace_last_dim(c, gate, floor_div(width, 2));
}

constexpr BuiltinRule kGateRules[] = {
    {"EngramGate", infer_engram_gate},      {"GatedAdd", infer_gated_add},
    {"GatedRMSNorm", infer_gated_rms_norm}, {"LinearAttentionGate", infer_linear_attention_gate},
    {"ScaledSiLU", infer_scaled_silu},      {"SwiGLU", infer_fused_swiglu},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_gate_rules() { return kGateRules; }

}  // namespace symshape
