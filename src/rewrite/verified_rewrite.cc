#include "rewrite/verified_rewrite.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "analysis/node_count.h"
#include "rewrite/declared_inputs.h"
#include "rewrite/passes/kernel_support.h"
#include "rewrite/restored_checks.h"
#include "rewrite/shape_hiding.h"
#include "rewrite/verification.h"

namespace symshape {
namespace {

/// A size limit refuses inputs that the source runs, so it must save at least this many nodes.
constexpr std::size_t kMinNodesSavedBySizeLimit = 32;

struct Candidate {
  std::shared_ptr<const onnx::Model> model;
  std::size_t node_count = 0;
  /// How many of those nodes compute small tensors with known formulas.
  std::size_t shape_node_count = 0;
  bool checks_removed_node = false;
};

/// Whether there are declarations, and they leave no input dim open.
bool fixes_all_sizes(const Inference& inference, Solver& declared) {
  const auto is_fixed = [&](Dim dim) { return declared.simplify(dim).is_constant(); };
  const auto has_fixed_shape = [&](const Input& input) {
    return input.type.shape && std::ranges::all_of(*input.type.shape, is_fixed);
  };
  return !inference.options.declarations.empty() && std::ranges::all_of(inference.signature.inputs, has_fixed_shape);
}

/// Folding these values would change the shape that a Loop's scan output has after 0 iterations.
void forget_empty_loop_dependencies(Inference& inference, ModelFacts& facts) {
  const std::vector<bool> is_dependency = find_empty_loop_dependencies(inference);
  if (is_dependency.empty()) return;
  for (ValueId value = 0; value < is_dependency.size(); ++value) {
    if (is_dependency[value] && inference.program.values[value].constant == nullptr) facts.types[value] = nullptr;
  }
  boost::unordered::erase_if(facts.decided_branches, [&](const auto& entry) {
    return std::ranges::any_of(entry.first->outputs,
                               [&](ValueId value) { return value != kNoValue && is_dependency[value]; });
  });
}

class VerifiedRewriter {
 public:
  VerifiedRewriter(const onnx::Model& source, Inference& inference, InputPolicy policy, std::span<const Pass> passes)
      : source_(source), inference_(inference), policy_(policy), passes_(passes) {
    if (policy == InputPolicy::Specialize) mode_.fixed_sizes = find_implied_sizes(inference);
  }

  std::unique_ptr<Inference> rewrite(onnx::Edit& edit) {
    const std::unique_ptr<Inference> exact = infer_source();
    Candidate best = find_smallest_candidate(*exact);
    if (exact->rewrite_records.has_declined_size_limit && can_add_checks() &&
        best.shape_node_count > kMinNodesSavedBySizeLimit) {
      mode_.assumes_size_limits = true;
      const std::unique_ptr<Inference> limited = infer_source();
      Candidate other = find_smallest_candidate(*limited);
      if (other.node_count + kMinNodesSavedBySizeLimit <= best.node_count) best = std::move(other);
    }
    std::unique_ptr<Inference> result = infer_and_verify(best);
    if (!result) {
      best = run_passes(*exact, ModelFacts::make_empty(*exact));
      result = infer_result(best);
    }
    edit.replace_model(std::move(best.model));
    return result;
  }

  std::shared_ptr<const onnx::Model> rewrite_without_facts() const {
    const std::unique_ptr<Inference> exact = infer_source();
    return run_passes(*exact, ModelFacts::make_empty(*exact)).model;
  }

 private:
  bool can_add_checks() const { return source_.get_opset_version() >= kMinCheckedOpset; }

  std::unique_ptr<Inference> infer_source() const {
    return run_inference(source_.program, inference_.registry,
                         {.declarations = inference_.options.declarations,
                          .may_assume = false,
                          .hides_nonportable_sizes = true,
                          .trusts_defaults = policy_ == InputPolicy::Specialize,
                          .rewrite_mode = mode_});
  }

  std::unique_ptr<Inference> infer_result(const Candidate& candidate) const {
    return run_inference(candidate.model->program, inference_.registry, {.may_assume = inference_.options.may_assume});
  }

  /// Null if the verification fails.
  std::unique_ptr<Inference> infer_and_verify(const Candidate& candidate) const {
    try {
      std::unique_ptr<Inference> result = infer_result(candidate);
      return is_verified_rewrite(inference_, *result) ? std::move(result) : nullptr;
    } catch (const Error&) {
      return nullptr;
    }
  }

  Candidate find_smallest_candidate(Inference& inference) const {
    const auto run_with = [&](GuardPolicy policy) {
      ModelFacts facts = ModelFacts::collect(inference, policy);
      if (!fixes_all_sizes(inference, *facts.declared)) forget_empty_loop_dependencies(inference, facts);
      return run_passes(inference, facts);
    };
    Candidate checked = run_with(can_add_checks() ? GuardPolicy::ReplaceByCheck : GuardPolicy::KeepNode);
    if (!checked.checks_removed_node || policy_ == InputPolicy::Specialize) return checked;
    Candidate kept = run_with(GuardPolicy::KeepNode);
    return kept.node_count < checked.node_count ? kept : checked;
  }

  Candidate run_passes(Inference& inference, const ModelFacts& facts) const {
    onnx::MutableModel model(source_);
    PassContext context(model, inference, facts);
    apply_declarations(context, policy_);
    for (const Pass pass : passes_) pass(context);
    if (policy_ == InputPolicy::Specialize) remove_unused_defaults(model);
    Candidate candidate;
    context.visit_nodes([&](const onnx::MutableNode& node) {
      if (!node.outputs.empty() && context.get_elements(node.outputs[0]) != nullptr) ++candidate.shape_node_count;
    });
    const std::vector<Guard> guards = find_unenforced_guards(context);
    candidate.checks_removed_node = std::ranges::contains(guards, GuardKind::Required, &Guard::kind);
    candidate.model = add_input_checks(model.build(), inference, guards);
    candidate.node_count = count_nodes(candidate.model->program);
    return candidate;
  }

  const onnx::Model& source_;
  Inference& inference_;
  const InputPolicy policy_;
  const std::span<const Pass> passes_;
  RewriteMode mode_;
};

}  // namespace

std::shared_ptr<const onnx::Model> apply_structural_passes(const onnx::Model& source, Inference& inference,
                                                           std::span<const Pass> passes) {
  return VerifiedRewriter(source, inference, InputPolicy::Keep, passes).rewrite_without_facts();
}

std::unique_ptr<Inference> apply_verified_passes(onnx::Edit& edit, Inference& inference, InputPolicy policy,
                                                 std::span<const Pass> passes) {
  return VerifiedRewriter(edit.model(), inference, policy, passes).rewrite(edit);
}

}  // namespace symshape
