#include "analysis/overview.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "analysis/guard_solver.h"
#include "analysis/mode_cases.h"
#include "expr/substitute.h"
#include "infer/type_table.h"

namespace symshape {
namespace {

void collect_type_formulas(const Type& type, std::vector<Expr>& formulas) {
  if (type.shape) formulas.append_range(*type.shape);
  if (type.is_tensor()) return;
  formulas.push_back(type.parts->length);
  for (const Cond condition : type.parts->conditions) formulas.push_back(condition.as_integer());
  for (const Type& member : type.parts->members) collect_type_formulas(member, formulas);
}

std::vector<Type> list_output_types(const Inference& inference) {
  std::vector<Type> types;
  for (const ValueId output : inference.program.graph.outputs)
    types.push_back(output == kNoValue ? Type() : *inference.types[output]);
  return types;
}

std::vector<Cond> list_conditions(std::span<const Guard> guards, GuardKind kind) {
  std::vector<Cond> conditions;
  for (const Guard& guard : guards) {
    if (guard.kind == kind) conditions.push_back(guard.condition);
  }
  return conditions;
}

std::vector<Guard> substitute_guards(std::span<const Guard> guards, Substitution& substitute) {
  std::vector<Guard> result;
  for (const Guard& guard : guards) {
    const Cond condition = substitute(guard.condition);
    if (condition.is_true()) continue;
    for (GuardSource& source : result.emplace_back(Guard{condition, guard.kind, guard.sources}).sources) {
      source.condition = substitute(source.condition);
      for (Expr& size : source.sizes) size = substitute(size);
    }
  }
  return result;
}

class ModeOverviewBuilder {
 public:
  ModeOverviewBuilder(ExprPool& pool, Cond when, std::span<const Guard> guards) : pool_(pool), when_(when) {
    if (!when.is_true()) guards_.push_back({when, GuardKind::Declared});
    guards_.append_range(guards);
  }

  /// Empty if no input runs in this mode.
  std::optional<ModeOverview> build_overview(std::vector<Type> outputs, std::span<const Expr> dims) && {
    const std::vector<RegularCondition> regular = find_regular_conditions(pool_, guards_, dims);
    std::optional<SolvedGuards> accepted = solve_on_regular_domain(regular);
    if (!accepted) return std::nullopt;
    ModeOverview mode{when_, std::move(outputs), std::move(*accepted), list_assumptions()};
    if (!regular.empty()) describe_irregular_sizes(mode, regular);
    if (!regular.empty() || !when_.is_true()) simplify_outputs(mode);
    drop_shown_assumptions(mode);
    // The heading of the mode states these.
    for (const SymbolId symbol : collect_symbols(when_.as_integer())) {
      const auto found = mode.accepted.required.find(symbol);
      if (found != mode.accepted.required.end() && Solver(pool_).solve(when_) == found->second)
        mode.accepted.required.erase(found);
    }
    return mode;
  }

 private:
  std::vector<Cond> list_assumptions() {
    std::vector<Cond> assumed;
    std::set<const ExprNode*> listed;
    Solver solver(pool_);
    solver.add_constraint(when_);
    for (const Cond condition : list_conditions(guards_, GuardKind::Assumed)) {
      const Cond simplified = when_.is_true() ? condition : solver.simplify(condition);
      if (simplified.node() == nullptr) continue;
      for (const Cond part : split_conjunction(simplified)) {
        if (listed.insert(part.node()).second) assumed.push_back(part);
      }
    }
    std::ranges::stable_sort(assumed, {}, [](Cond condition) { return condition.node()->single_symbol; });
    return assumed;
  }

  /// The sets of accepted sizes already include the assumed bounds.
  void drop_shown_assumptions(ModeOverview& mode) const {
    Solver solver(pool_);
    for (const auto& [symbol, sizes] : mode.accepted.required) solver.add_constraint(pool_.symbol(symbol), sizes);
    std::erase_if(mode.assumed, [&](Cond condition) { return solver.can_prove(condition); });
  }

  void add_solved_guards(Solver& solver, const SolvedGuards& solved) const {
    for (const auto* sets : {&solved.required, &solved.non_required}) {
      for (const auto& [symbol, sizes] : *sets) solver.add_constraint(pool_.symbol(symbol), sizes);
    }
    for (const Cond relation : solved.relations) solver.add_constraint(relation);
  }

  std::optional<SolvedGuards> solve_on_regular_domain(std::span<const RegularCondition> regular) const {
    // The regular conditions come first, so that the guards are simplified under them.
    std::vector<Guard> guards;
    for (const RegularCondition& entry : regular) guards.push_back({entry.condition, GuardKind::Required});
    for (const Guard& guard : guards_) guards.push_back({guard.condition, guard.kind});
    std::ranges::stable_partition(guards, [](const Guard& guard) { return guard.kind == GuardKind::Declared; });
    return solve_guard_conjunction(pool_, guards);
  }

  void describe_irregular_sizes(ModeOverview& mode, std::span<const RegularCondition> regular) const {
    // Guards on the result of a broadcast are slow to solve, and rarely rule the broadcast out.
    Solver solver(pool_);
    solver.add_constraint(when_);
    const auto is_slow = [&](const Guard& guard) {
      const Expr condition = guard.condition.as_integer();
      if (!has_broadcast(condition)) return false;
      // The first disjunct of a guard from another mode is the negated path condition.
      return !has_op(condition, ExprOp::Any) || !solver.can_prove(Cond::from_integer(condition.node()->operands[0]));
    };
    const std::optional<SolvedGuards> exact =
        std::ranges::any_of(guards_, is_slow) ? std::nullopt : solve_guard_conjunction(pool_, guards_);
    if (exact) add_solved_guards(solver, *exact);
    for (const RegularCondition& entry : regular) {
      if (!exact || !solver.simplify_by_cases(entry.condition).is_true())
        mode.irregularities.insert(entry.irregularity);
    }
    if (!exact || !exact->relations.empty() || !mode.accepted.relations.empty()) return;
    for (const auto& [symbol, sizes] : mode.accepted.required) {
      const Cond is_regular = make_membership_condition(pool_.symbol(symbol), sizes);
      if (std::optional<SizeSet> others = solver.solve(!is_regular); others && !others->empty())
        mode.irregular_sizes.emplace(symbol, std::move(*others));
    }
  }

  void simplify_outputs(ModeOverview& mode) const {
    Solver solver(pool_);
    add_solved_guards(solver, mode.accepted);
    TypeTable table(solver);
    for (Type& type : mode.outputs) type = *table.intern(std::move(type));
  }

  ExprPool& pool_;
  Cond when_;
  std::vector<Guard> guards_;
};

Overview build_overview_by_mode(Inference& inference) {
  // An input shows a dim that the guards fix or equate with another as such, which makes its own symbol redundant.
  Substitution substitute([&](SymbolId id) -> std::optional<Expr> {
    if (inference.signature.origins[id].kind != SymbolOrigin::Kind::Axis) return std::nullopt;
    const Expr size = inference.solver.simplify(inference.pool.symbol(id));
    const bool is_axis =
        is_symbol(size) && inference.signature.origins[size.node()->single_symbol].kind == SymbolOrigin::Kind::Axis;
    return size.is_constant() || is_axis ? std::optional(size) : std::nullopt;
  });
  Overview overview;
  for (const Input& input : inference.signature.inputs) {
    Type& type = overview.inputs.emplace_back(input.type);
    if (!type.shape) continue;
    for (Dim& dim : *type.shape) dim = substitute(dim);
  }
  const std::vector<Guard> guards = substitute_guards(inference.guards, substitute);
  overview.declared = list_conditions(guards, GuardKind::Declared);

  const std::vector<Type> outputs = list_output_types(inference);
  std::vector<Expr> dims;
  for (const Type& type : outputs) collect_type_formulas(type, dims);
  std::vector<Expr> formulas = dims;
  for (const Guard& guard : guards) {
    if (guard.condition.node() != nullptr && guard.condition.node()->single_symbol == kMultipleSymbols)
      formulas.push_back(guard.condition.as_integer());
  }
  for (const Cond when : find_mode_cases(inference.pool, inference.signature, formulas)) {
    if (auto mode = ModeOverviewBuilder(inference.pool, when, guards).build_overview(outputs, dims))
      overview.modes.push_back(std::move(*mode));
  }
  return overview;
}

}  // namespace

Overview build_exact_overview(Inference& inference) {
  Overview overview{.declared = list_conditions(inference.guards, GuardKind::Declared)};
  for (const Input& input : inference.signature.inputs) overview.inputs.push_back(input.type);
  overview.modes.push_back({true, list_output_types(inference), solve_guards(inference),
                            list_conditions(inference.guards, GuardKind::Assumed)});
  return overview;
}

Overview build_regular_overview(Inference& inference) {
  try {
    Overview overview = build_overview_by_mode(inference);
    return overview.modes.empty() ? build_exact_overview(inference) : overview;
  } catch (const ArithmeticError&) {
    return build_exact_overview(inference);
  }
}

}  // namespace symshape
