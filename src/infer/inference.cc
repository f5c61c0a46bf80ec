#include "infer/inference.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <span>
#include <utility>

#include "base/format.h"
#include "base/placeholders.h"
#include "base/text.h"
#include "base/text_layout.h"
#include "expr/print.h"
#include "infer/declared_types.h"
#include "infer/graph_inferencer.h"
#include "infer/implied_guards.h"
#include "infer/index_bounds.h"
#include "infer/merge_guards.h"
#include "infer/size_inputs.h"
#include "infer/unknown_sizes.h"
#include "infer/value_ranges.h"
#include "symshape/error.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxInputsInMessage = 6;
// For each query of `infer_dim_equalities`, where most long proofs would fail.
constexpr std::int64_t kMaxEqualitySteps = 100;

bool has_guard_kind(const std::vector<PendingGuard>& pending, GuardKind kind) {
  return std::ranges::any_of(pending, [kind](const PendingGuard& entry) { return entry.guard.kind == kind; });
}

std::string format_operands(const Inference& inference, const Node& node) {
  std::string operands;
  for (const ValueId input : node.inputs.first(std::min(node.inputs.size(), kMaxInputsInMessage))) {
    if (input != kNoValue && inference.types[input] != nullptr)
      operands += (operands.empty() ? "" : ", ") + to_string(*inference.types[input]);
  }
  return operands.empty() ? operands : format_text(" (inputs: {})", abbreviate_text(operands, kMaxLineLength));
}

Error make_rejection_error(const Inference& inference, const std::vector<PendingGuard>& pending) {
  const GuardSource& source = pending.back().guard.sources.back();
  if (source.node == nullptr)
    return Error(Error::Kind::Rejected,
                 format_text("no input meets all the declarations: {} conflicts with the others", source.reason));
  const char* prefix =
      has_guard_kind(pending, GuardKind::Declared) ? "the model cannot run as declared" : "no input can run the model";
  const Node& node = *source.node;
  return Error(
      Error::Kind::Rejected,
      format_text("{}: {} {}: {}{}", prefix, escape_for_terminal(get_qualified_name(*node.operation)),
                  quote_name(get_node_label(node)), abbreviate_text(format_guard_reason(source), kMaxLineLength),
                  format_operands(inference, node)),
      get_node_label(node));
}

// The type of whatever the caller feeds in place of the default.
Type make_override_type(InferenceContext& context, const Value& input) {
  Type type(input.constant->dtype, std::nullopt);
  if (input.declared == nullptr || !input.declared->is_ranked) return type;
  type.shape.emplace();
  for (const DeclaredDim& dim : input.declared->dims)
    type.shape->push_back(dim.size >= 0 ? Dim(dim.size) : context.add_data_symbol(nullptr, 0, {}));
  return type;
}

// The caller of a model may override an initializer that is also an input.
void bind_defaults(InferenceContext& context, GraphInferencer& inferencer) {
  Inference& inference = context.inference;
  for (const ValueId id : inference.program.graph.inputs) {
    const Value& value = inference.program.values[id];
    if (value.constant == nullptr || inference.types[id] != nullptr) continue;
    const auto is_fixed = [](const DeclaredDim& dim) { return dim.size >= 0; };
    const bool has_fixed_shape =
        value.declared != nullptr && value.declared->is_ranked && std::ranges::all_of(value.declared->dims, is_fixed);
    if (!value.constant->is_decoded && has_fixed_shape) continue;
    if (!inference.options.trusts_defaults) {
      inferencer.set_type(id, make_override_type(context, value));
      continue;
    }
    inference.trusted_defaults.push_back(id);
    inference.trusted.push_back({nullptr, format_text("input {} is taken to have its default value", value.name)});
  }
}

// Returns false if the model is infeasible under the guards so far.
bool infer_program(InferenceContext& context, const Registry& registry) {
  Inference& inference = context.inference;
  for (const auto& [condition, source] : inference.signature.conditions) {
    if (!context.guard_collector.add_guard({condition, GuardKind::Declared, {GuardSource{condition, nullptr, source}}}))
      return false;
  }
  GraphInferencer inferencer(context, registry);
  for (const Input& input : inference.signature.inputs)
    inferencer.set_type(input.value, bind_input_type(context, input));
  bind_defaults(context, inferencer);
  try {
    inferencer.infer_graph(inference.program.graph);
    return true;
  } catch (const InfeasiblePathError&) {
    return false;
  }
}

// A rule may run several times for one node.
void remove_duplicates(std::vector<NodeDiagnostic>& diagnostics) {
  if (diagnostics.size() < 2) return;
  boost::unordered_flat_set<std::pair<const Node*, std::string>> seen;
  std::erase_if(diagnostics, [&](const NodeDiagnostic& diagnostic) {
    return !seen.emplace(diagnostic.node, diagnostic.reason).second;
  });
}

// A later guard may exclude the sizes at which a node deviates.
void list_nonportable_nodes(Inference& inference, const std::vector<Deviation>& deviations) {
  for (const auto& [source, changes_shape, is_certain, call_node] : deviations) {
    const Cond agrees = inference.solver.simplify_by_cases(source.condition);
    if (agrees.is_true() || inference.solver.can_prove(agrees)) continue;
    if (is_certain || agrees.is_false())
      inference.certain_deviations.push_back({call_node != nullptr ? call_node : source.node, changes_shape});
    inference.nonportable.push_back({source.node, format_guard_reason(source)});
    inference.has_nonportable_sizes |= changes_shape;
  }
}

void simplify_all_types(Inference& inference) {
  const std::uint32_t version = inference.solver.version();
  for (const Type*& type : inference.types) {
    if (type != nullptr) type = inference.table->resimplify(type, version);
  }
}

void finalize_inference(Inference& inference, std::vector<PendingGuard> pending) {
  for (std::vector<NodeDiagnostic>* diagnostics :
       {&inference.unchecked, &inference.trusted, &inference.shape_losses, &inference.nonportable})
    remove_duplicates(*diagnostics);
  mark_unknown_sizes(inference);
  std::erase_if(pending, [&](const PendingGuard& entry) {
    if (!depends_on_data(entry.guard.condition)) return false;
    const GuardSource& source = entry.guard.sources.back();
    const bool is_data = depends_on_contents(inference, entry.guard.condition.as_integer());
    inference.unchecked.push_back(
        {source.node, (is_data ? "depends on data: " : "depends on an unknown size: ") + format_guard_reason(source),
         entry.guard.condition});
    return true;
  });
  inference.guards = merge_guards(inference.pool, std::move(pending));
  drop_implied_guards(inference.pool, inference.guards);
  add_whole_number_guards(inference);

  simplify_all_types(inference);
  for (SymbolOrigin& origin : inference.signature.origins) {
    if (origin.lower_bound) origin.lower_bound = inference.solver.simplify(*origin.lower_bound);
    if (origin.upper_bound) origin.upper_bound = inference.solver.simplify(*origin.upper_bound);
  }
  prove_indices_in_bounds(inference);
  verify_declared_types(inference);
}

// Required guards stay apart, so that each one belongs to the nodes that enforce it.
void finalize_for_rewrite(Inference& inference, GuardCollector& collector) {
  RewriteRecords& records = inference.rewrite_records;
  records.guard_nodes = collector.take_guard_nodes();
  std::vector<PendingGuard> premises;
  std::vector<Guard> required;
  for (PendingGuard& entry : collector.entries()) {
    if (entry.guard.kind != GuardKind::Required) {
      premises.push_back(std::move(entry));
    } else if (!depends_on_data(entry.guard.condition)) {
      required.push_back(std::move(entry.guard));
    } else {
      for (const GuardSource& source : entry.guard.sources) records.data_guard_nodes.push_back(source.node);
    }
  }
  inference.guards = merge_guards(inference.pool, std::move(premises));
  inference.guards.append_range(required);
}

}  // namespace

Inference::Inference(const Program& program, const Registry& registry, InferenceOptions options)
    : program(program),
      registry(registry),
      options(std::move(options)),
      solver(pool, this->options.finds_only_equalities ? StepBudget(kMaxEqualitySteps) : StepBudget()),
      table(std::make_unique<TypeTable>(solver)),
      types(program.values.size()),
      subgraphs(program.values.size()) {}

Inference::~Inference() = default;

namespace {

std::unique_ptr<Inference> run_inference_passes(const Program& program, const Registry& registry,
                                                InferenceOptions options, std::span<const SizeInput> size_inputs) {
  std::vector<SymbolId> cache_symbols;
  std::optional<Error> error_under_assumptions;
  while (true) {
    auto inference = std::make_unique<Inference>(program, registry, options);
    inference->signature = bind_signature(program, options.declarations, inference->pool);
    add_size_input_symbols(*inference, size_inputs);
    if (options.rewrite_mode) prepare_signature(*options.rewrite_mode, program, inference->signature, inference->pool);
    const auto data_symbol_count =
        std::ranges::count(inference->signature.origins, SymbolOrigin::Kind::Data, &SymbolOrigin::kind);
    InferenceContext context{*inference,
                             {inference->pool, inference->solver, options.rewrite_mode.has_value()},
                             {*inference, cache_symbols},
                             static_cast<std::size_t>(data_symbol_count)};
    const bool is_feasible = infer_program(context, registry);
    std::vector<PendingGuard>& pending = context.guard_collector.entries();

    if (context.nonzero_assumptions.needs_restart()) {
      cache_symbols = context.nonzero_assumptions.cache_symbols();
    } else if (is_feasible && options.rewrite_mode) {
      list_nonportable_nodes(*inference, context.deviations);
      finalize_for_rewrite(*inference, context.guard_collector);
      return inference;
    } else if (is_feasible && options.finds_only_equalities) {
      simplify_all_types(*inference);
      return inference;
    } else if (is_feasible) {
      list_nonportable_nodes(*inference, context.deviations);
      merge_value_ranges(*inference, context.value_ranges);
      finalize_inference(*inference, std::move(pending));
      inference->error_under_assumptions = std::move(error_under_assumptions);
      return inference;
    } else if (options.may_assume && has_guard_kind(pending, GuardKind::Assumed)) {
      error_under_assumptions = make_rejection_error(*inference, pending);
      options.may_assume = false;  // an assumption cannot prove that no input runs
    } else {
      throw make_rejection_error(*inference, pending);
    }
  }
}

}  // namespace

std::unique_ptr<Inference> run_inference(const Program& program, const Registry& registry, InferenceOptions options) {
  std::unique_ptr<Inference> inference = run_inference_passes(program, registry, std::move(options), {});
  for (std::vector<SizeInput> inputs = find_size_input_candidates(*inference); !inputs.empty();) {
    std::unique_ptr<Inference> refined = run_inference_passes(program, registry, inference->options, inputs);
    if (remove_unused_size_inputs(*refined, inputs)) continue;
    if (!refined->error_under_assumptions) refined->error_under_assumptions = inference->error_under_assumptions;
    return refined;
  }
  return inference;
}

std::unique_ptr<Inference> rerun_with_restrictions(const Inference& inference,
                                                   const InferenceRestrictions& restrictions) {
  const bool has_assumptions = std::ranges::contains(inference.guards, GuardKind::Assumed, &Guard::kind);
  const bool has_float_symbols = std::ranges::any_of(inference.signature.inputs, &Input::has_float_symbols);
  if (!inference.has_nonportable_sizes && !has_float_symbols &&
      !(restrictions.excludes_assumptions && has_assumptions) &&
      !(restrictions.excludes_defaults && !inference.trusted_defaults.empty()))
    return nullptr;
  InferenceOptions options = inference.options;
  options.may_assume &= !restrictions.excludes_assumptions;
  options.trusts_defaults &= !restrictions.excludes_defaults;
  options.hides_nonportable_sizes = true;
  options.tracks_float_inputs = false;
  return run_inference(inference.program, inference.registry, std::move(options));
}

std::unique_ptr<Inference> infer_dim_equalities(const Inference& inference) {
  InferenceOptions options = inference.options;
  options.may_assume = false;
  options.hides_nonportable_sizes = true;
  options.finds_only_equalities = true;
  return run_inference(inference.program, inference.registry, std::move(options));
}

void add_declared_constraints(Solver& solver, const Signature& signature) {
  for (const DeclaredCondition& declared : signature.conditions) solver.add_constraint(declared.condition);
}

std::string format_guard_reason(const GuardSource& source) {
  if (source.node == nullptr) return source.reason;
  return substitute_placeholders(source.reason, source.sizes, [](Expr size) { return to_string(size); });
}

}  // namespace symshape
