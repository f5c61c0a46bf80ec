// Hyper-connections: a residual stream with several branches.
#include "operators/microsoft/common.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// The first input, of shape `[..., branch_count, hidden_size]`, or with those two axes flattened.
struct ResidualStreams {
  Shape prefix;
  Dim branch_count;
  Dim hidden_size;
  bool is_flattened;

  Shape with_suffix(const Shape& suffix) const { return join_shapes({prefix, suffix}); }
};

ResidualStreams read_residual_streams(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const Dim width = get_last_dim(c, x);
  c.require(width > 0, {"the last dim of input 0 is {}, but must be positive", width});
  if (const std::int64_t branch_count = get_count_attribute(in, "num_branches")) {
    c.require(width % branch_count == 0,
              {"the last dim of input 0 is {}, which is not a multiple of num_branches {}", width, branch_count});
    return {x.take_front(x.rank() - 1), branch_count, floor_div(width, branch_count), true};
  }
  require_min_rank(c, x, 2);
  const Dim branch_count = x[x.rank() - 2];
  c.require(branch_count > 0, {"input 0 has {} branches, but needs at least 1", branch_count});
  return {x.take_front(x.rank() - 2), branch_count, width, false};
}

/// A gate has one weight for each branch, or one for each feature of each branch.
void require_branch_gate(const Operands& in, Constraints& c, std::size_t input, const ResidualStreams& streams,
                         bool may_be_flattened) {
  const Shape* gate = get_optional_shape(in, c, input);
  if (gate == nullptr) return;
  const Dim last = get_last_dim(c, *gate);
  const Dim branch_count = streams.branch_count;
  if (gate->rank() > streams.prefix.rank() + 1) {
    require_shape(in, c, input, streams.with_suffix({branch_count, last}));
    c.require(
        last == 1 || last == streams.hidden_size,
        {"the last dim of input {} is {}, but must be 1 or the hidden size {}", input, last, streams.hidden_size});
  } else {
    require_shape(in, c, input, streams.with_suffix({last}));
    c.require(last == branch_count || (Cond(may_be_flattened) && last == branch_count * streams.hidden_size),
              {"the last dim of input {} is {}, which does not match {} branches", input, last, branch_count});
  }
}

Outputs infer_branchwise_rms_norm(const Operands& in, Constraints& c) {
  const auto [prefix, branch_count, hidden_size, is_flattened] = read_residual_streams(in, c);
  if (const Shape* scale = get_optional_shape(in, c, 1)) {
    c.require(make_shape_equality(*scale, {hidden_size}) || make_shape_equality(*scale, {branch_count * hidden_size}) ||
                  make_shape_equality(*scale, {branch_count, hidden_size}),
              {"scale has {} elements in a shape that does not match {} branches of hidden size {}",
               scale->count_elements(), branch_count, hidden_size});
  }
  return in.get_shape(0);
}

Outputs infer_hyper_connection_pre_mix(const Operands& in, Constraints& c) {
  const ResidualStreams streams = read_residual_streams(in, c);
  require_branch_gate(in, c, 1, streams, streams.is_flattened);
  return streams.with_suffix({streams.hidden_size});
}

Outputs infer_hyper_connection_post_mix(const Operands& in, Constraints& c) {
  const ResidualStreams streams = read_residual_streams(in, c);
  require_shape(in, c, 1, streams.with_suffix({streams.hidden_size}));
  require_branch_gate(in, c, 2, streams, false);
  require_shape(in, c, 3, streams.with_suffix({streams.branch_count, streams.branch_count}));
  return in.get_shape(0);
}

Outputs infer_hyper_connection_low_rank_mix(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const ResidualStreams streams = read_residual_streams(in, c);
  return {streams.with_suffix({streams.hidden_size}), streams.with_suffix({streams.branch_count}), in.get_shape(0)};
}

constexpr BuiltinRule kHyperConnectionRules[] = {
    {"BranchwiseRMSNorm", infer_branchwise_rms_norm},
    {"HyperConnectionLowRankMix", infer_hyper_connection_low_rank_mix},
    {"HyperConnectionPostMix", infer_hyper_connection_post_mix},
    {"HyperConnectionPreMix", infer_hyper_connection_pre_mix},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_hyper_connection_rules() { return kHyperConnectionRules; }

}  // namespace symshape
