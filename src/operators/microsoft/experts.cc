// Mixture-of-experts layers and their routers.
#include "operators/microsoft/common.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

Outputs infer_mixture_of_experts(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  c.require(x.rank() == 2 || x.rank() == 3, {"input has rank {}, but must have rank 2 or 3", x.rank()});
  require_shape(in, c, 1, {x.take_front(x.rank() - 1).count_elements(), require_rank(c, in[2], 3)[0]});
  c.report_unchecked("the shapes of the expert weights must match the input in one of the supported layouts");
  return x;
}

/// With `projection_weight`, the first input holds activations rather than logits. Returns the number of experts.
Dim require_router_projection(const Operands& in, Constraints& c) {
  const Dim width = require_rank(c, in[0], 2)[1];
  c.require(width > 0 && width % 256 == 0, {"logits has width {}, but a projection needs a multiple of 256", width});
  const Dim expert_count = require_rank(c, in[1], 1)[0];
  require_shape(in, c, 2, {expert_count, width});
  return expert_count;
}

Outputs infer_group_router(const Operands& in, Constraints& c) {
  const Shape& logits = in.get_shape(0);
  require_min_rank(c, logits, 2);
  const Dim expert_count = in.has(2) ? require_router_projection(in, c) : logits.back();
  require_element_count(in, c, 1, expert_count);
  const std::int64_t top_k = get_positive_attribute(in, "top_k");
  const std::int64_t group_count = get_positive_attribute(in, "n_group", 1);
  const std::int64_t selected_group_count = get_positive_attribute(in, "topk_group", 1);
  c.require(top_k <= expert_count, {"top_k is {}, but there are {} experts", top_k, expert_count});
  c.require(expert_count % group_count == 0,
            {"n_group is {}, which does not divide {} experts", group_count, expert_count});
  c.require(selected_group_count <= group_count,
            {"topk_group is {}, more than n_group {}", selected_group_count, group_count});

  const bool has_full_scores = in.has_output(1);
  c.require(in.has_output(2) == has_full_scores && in.has_output(0) != has_full_scores,
            "the outputs must be either router_probs, or selection_scores and router_weights");
  c.require(has_full_scores || !in.has(2), "projection_weight is given, but the output selection_scores is absent");
  if (has_full_scores) {
    c.require(group_count == 1, {"n_group is {}, but selection_scores needs 1", group_count});
    c.require(expert_count <= 512, {"there are {} experts, but selection_scores allows at most 512", expert_count});
  }
  const Shape scores{logits.take_front(logits.rank() - 1).count_elements(), expert_count};
  return {scores, scores, scores};
}

/// The columns of `W` are the router logits, then the gate and up halves of a shared expert.
Outputs infer_router_gate_up_projection(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape& x = in.get_shape(0);
  const Shape weights = require_rank(c, in[1], 2);
  c.unify_dims(get_last_dim(c, x), weights[0], "the last dim of X is {}, but W has {} rows");
  const Dim router_size = get_positive_attribute(in, "router_size");
  const Dim expert_width = weights[1] - router_size;
  c.require(expert_width > 0 && expert_width % 2 == 0,
            {"W has {} columns, but needs router_size {} plus a positive even number", weights[1], router_size});
  return {replace_last_dim(c, x, router_size), replace_last_dim(c, x, floor_div(expert_width, 2))};
}

constexpr BuiltinRule kExpertRules[] = {
    {"MoE", infer_mixture_of_experts},
    {"MoEGroupRouter", infer_group_router, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Float32>>},
    {"MoEPacked", infer_same_shape_without_kernel},
    {"QMoE", infer_mixture_of_experts},
    {"RouterGateUpProj", infer_router_gate_up_projection},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_expert_rules() { return kExpertRules; }

}  // namespace symshape
