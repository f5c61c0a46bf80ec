// Infers without the declared sizes, builds the contract of the result, and checks the declared sizes as a call.
#include "analysis/rejected_sizes.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "analysis/build_contract.h"
#include "analysis/solved_guards.h"
#include "base/format.h"

namespace symshape {
namespace {

using contract::RejectedSize;

constexpr std::size_t kMaxRejectedSizes = 4;
/// Includes the searches that only adjust a size which the user left open.
constexpr int kMaxNearestSearches = 16;

/// The symbols that `declarations` fix to one value. Empty if the declarations contradict each other.
SymbolSizes find_fixed_sizes(const Program& program, const DeclarationSet& declarations) {
  ExprPool pool;
  const Signature signature = bind_signature(program, declarations, pool);
  Solver solver(pool);
  const auto add_condition = [&](const DeclaredCondition& declared) {
    return solver.add_constraint(declared.condition);
  };
  if (!std::ranges::all_of(signature.conditions, add_condition)) return {};
  SymbolSizes sizes;
  for (SymbolId symbol = 0; symbol < signature.origins.size(); ++symbol) {
    if (const auto size = solver.simplify(pool.symbol(symbol)).constant()) sizes.emplace(symbol, *size);
  }
  return sizes;
}

/// Keeps the ranks, the names and the element counts, so that the result binds the same symbols in the same order.
DeclarationSet remove_sizes(const DeclarationSet& declarations, bool removes_values) {
  DeclarationSet relaxed{.inputs = declarations.inputs, .values = declarations.values};
  for (ShapeDeclaration& shape : relaxed.inputs) {
    for (SizeSpec& size : shape.sizes) {
      if (!std::holds_alternative<SizeName>(size)) size = AnySize{};
    }
  }
  for (ValueDeclaration& values : relaxed.values) values.keeps_integers_symbolic = removes_values;
  return relaxed;
}

contract::Method compile_inferred_method(Inference& inference) {
  return contract::Contract({{build_method_spec(inference, "forward")}}).method();
}

/// Corrects a call one size at a time.
class RejectedSizeSearch {
 public:
  RejectedSizeSearch(const Program& program, const Registry& registry, InferenceOptions relaxed,
                     const SymbolSizes& fixed)
      : registry_(registry),
        relaxed_(std::move(relaxed)),
        fixed_(fixed),
        inference_(run_inference(program, registry, relaxed_)),
        method_(compile_inferred_method(*inference_)),
        sizes_(choose_initial_sizes()) {}

  std::vector<RejectedSize> run_search() && {
    const contract::CompiledMethod& plan = method_.plan();
    std::vector<RejectedSize> rejected;
    std::set<SymbolId> corrected;
    contract::Suggestion valid_call{};
    for (int search = 0; search < kMaxNearestSearches && rejected.size() < kMaxRejectedSizes; ++search) {
      const std::vector<double> registers = evaluate_call();
      const contract::CompiledCheck* const failed = contract::find_first_failed_check(plan, registers);
      if (failed == nullptr || std::isnan(registers[failed->condition])) break;
      const contract::NearestShapeResult nearest = contract::find_nearest_shapes(plan, registers, *failed);
      if (!nearest.below && !nearest.above) break;
      const Expr size = get_input_size(*nearest.input_register);
      if (size.is_constant()) break;
      const SymbolId symbol = size.node()->single_symbol;
      if (fixed_.contains(symbol) && corrected.insert(symbol).second)
        rejected.push_back(contract::describe_rejected_size(plan, registers, *failed, nearest));
      // An empty tensor would hide the errors on other axes.
      valid_call = !nearest.below || (nearest.below->size == 0 && nearest.above) ? *nearest.above : *nearest.below;
      sizes_[symbol] = valid_call.size;
    }
    if (!rejected.empty() && !is_accepted_by_inference(valid_call)) rejected.clear();
    return rejected;
  }

 private:
  /// A call needs every size, so each open symbol gets a small value that is feasible with the fixed ones.
  SymbolSizes choose_initial_sizes() const {
    std::vector<std::pair<SymbolId, std::int64_t>> preferred(fixed_.begin(), fixed_.end());
    for (SymbolId symbol = 0; symbol < inference_->signature.origins.size(); ++symbol) {
      if (inference_->signature.origins[symbol].kind != SymbolOrigin::Kind::Data && !fixed_.contains(symbol))
        preferred.emplace_back(symbol, 1);
    }
    SymbolSizes sizes = fixed_;
    if (preferred.size() > fixed_.size()) sizes.merge(choose_feasible_sizes(*inference_, preferred));
    return sizes;
  }

  /// A constant or a symbol.
  Expr get_input_size(const contract::InputRegister& slot) const {
    const Type& type = inference_->signature.inputs[slot.input].type;
    return slot.is_element ? (*type.elements)[slot.index] : (*type.shape)[slot.index];
  }

  std::vector<double> evaluate_call() const {
    const contract::CompiledMethod& plan = method_.plan();
    std::vector<double> registers = plan.program.initial_values();
    for (const contract::CompiledInput& input : plan.inputs) {
      if (!input.ranks.empty()) registers[input.rank] = static_cast<double>(input.axes.size());
    }
    for (const contract::InputRegister& slot : plan.input_registers) {
      const Expr size = get_input_size(slot);
      const std::int64_t value = size.is_constant() ? size.offset() : sizes_.at(size.node()->single_symbol);
      registers[slot.reg] = contract::check_exact(static_cast<double>(value));
    }
    contract::run_instructions(plan.instructions, registers);
    return registers;
  }

  /// Inference at fixed sizes can find errors that the guards for open sizes do not describe.
  bool is_accepted_by_inference(const contract::Suggestion& call) const {
    InferenceOptions options{relaxed_.declarations};
    for (const SymbolId symbol : std::views::keys(fixed_)) {
      const SymbolOrigin& origin = inference_->signature.origins[symbol];
      const std::int64_t size = origin.kind == SymbolOrigin::Kind::Axis
                                    ? call.shapes[inference_->program.values[origin.input].name][origin.index]
                                    : sizes_.at(symbol);
      const std::string& name = inference_->pool.name(symbol);
      options.declarations.dims.push_back({{format_text("--dim {}={}", name, size), name}, {size}});
    }
    return !run_inference(inference_->program, registry_, std::move(options))->error_under_assumptions;
  }

  const Registry& registry_;
  const InferenceOptions relaxed_;
  const SymbolSizes& fixed_;
  const std::unique_ptr<Inference> inference_;
  const contract::Method method_;
  /// The current call.
  SymbolSizes sizes_;
};

/// Returns an empty result if `compute` finds that the model is rejected for another reason than its sizes.
template <class Compute>
auto compute_or_default(Compute compute) -> decltype(compute()) {
  try {
    return compute();
  } catch (const Error&) {
    return {};
  } catch (const ArithmeticError&) {
    return {};
  }
}

/// Follows `Analysis::check`: if an assumed guard fails first, the guards without assumptions decide.
std::vector<RejectedSize> search_relaxed_model(const Program& program, const Registry& registry,
                                               const DeclarationSet& relaxed, const SymbolSizes& fixed) {
  const auto search = [&](bool may_assume) {
    return compute_or_default(
        [&] { return RejectedSizeSearch(program, registry, {relaxed, may_assume}, fixed).run_search(); });
  };
  std::vector<RejectedSize> rejected = search(true);
  if (rejected.empty() || rejected.front().verdict != contract::Verdict::NotAnalysed) return rejected;
  if (std::vector<RejectedSize> exact = search(false); !exact.empty()) return exact;
  // Inference fails at this size and succeeds at its replacement, although no required guard describes the error.
  if (rejected.size() == 1) rejected.front().verdict = contract::Verdict::Invalid;
  return rejected;
}

}  // namespace

std::vector<RejectedSize> find_rejected_sizes(const Program& program, const Registry& registry,
                                              const DeclarationSet& declarations) {
  if (declarations.empty()) return {};
  const SymbolSizes fixed = compute_or_default([&] { return find_fixed_sizes(program, declarations); });
  if (fixed.empty()) return {};
  std::vector<RejectedSize> rejected = search_relaxed_model(program, registry, remove_sizes(declarations, true), fixed);
  if (!rejected.empty() || declarations.values.empty()) return rejected;
  // Some shapes are known only for constant values, such as the axes of a reduction.
  return search_relaxed_model(program, registry, remove_sizes(declarations, false), fixed);
}

}  // namespace symshape
