#include "rewrite/verification.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstddef>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "expr/substitute.h"

namespace symshape {
namespace {

/// Rebuilds formulas in the pool of another inference.
class FormulaTranslator {
 public:
  explicit FormulaTranslator(std::span<const std::optional<Expr>> symbols)
      : symbols_(symbols), substitute_([symbols](SymbolId symbol) { return symbols[symbol]; }) {}

  std::optional<Expr> translate(Expr e) {
    if (!std::ranges::all_of(collect_symbols(e), [&](SymbolId symbol) { return symbols_[symbol].has_value(); }))
      return std::nullopt;
    try {
      return substitute_(e);
    } catch (const ArithmeticError&) {
      return std::nullopt;
    }
  }

  std::optional<Cond> translate(Cond condition) {
    return translate(condition.as_integer()).transform(Cond::from_integer);
  }

 private:
  std::span<const std::optional<Expr>> symbols_;
  Substitution substitute_;
};

bool can_prove_by_cases(Solver& solver, Cond condition) {
  return solver.can_prove(condition) || solver.simplify_by_cases(condition).is_true();
}

void map_symbols(std::span<const Expr> from, std::span<const Expr> to, std::vector<std::optional<Expr>>& mapping) {
  for (const auto& [symbol, size] : std::views::zip(from, to)) {
    if (is_symbol(symbol) && !mapping[symbol.node()->single_symbol]) mapping[symbol.node()->single_symbol] = size;
  }
}

/// By SymbolId of one inference, the same size in the other.
struct SymbolMapping {
  SymbolMapping(const Inference& source, const Inference& result)
      : to_source(result.pool.symbol_count()), to_result(source.pool.symbol_count()) {
    // An input that is absent from the result has become a constant.
    boost::unordered_flat_map<ValueId, const Type*> result_inputs;
    for (const ValueId input : result.program.graph.inputs) result_inputs[input] = result.types[input];
    for (const Input& input : result.signature.inputs) result_inputs[input.value] = &input.type;
    for (const Input& input : source.signature.inputs) {
      const auto found = result_inputs.find(input.value);
      const Type& before = input.type;
      const Type& after = found == result_inputs.end() ? *source.types[input.value] : *found->second;
      if (!before.shape || !after.shape) continue;
      map_both_ways(*before.shape, *after.shape, found != result_inputs.end());
      if (before.elements && after.elements && (is_integer_or_bool(before.dtype) || input.has_float_symbols()))
        map_both_ways(*before.elements, *after.elements, found != result_inputs.end());
    }
  }

  void map_both_ways(std::span<const Expr> before, std::span<const Expr> after, bool is_input) {
    map_symbols(before, after, to_result);
    if (is_input) map_symbols(after, before, to_source);
  }

  std::vector<std::optional<Expr>> to_source;
  std::vector<std::optional<Expr>> to_result;
};

/// Whether the required guards of `from` hold in `to`, given the other guards of `from`, which it adds as constraints.
bool are_guards_implied(const Inference& from, FormulaTranslator& translator, Inference& to) {
  boost::unordered_flat_set<const ExprNode*> stated_guards;
  for (const Guard& guard : to.guards) stated_guards.insert(guard.condition.node());
  std::vector<Cond> goals;
  for (const Guard& guard : from.guards) {
    const std::optional<Cond> condition = translator.translate(guard.condition);
    if (!condition && guard.kind == GuardKind::Required) return false;
    if (!condition || condition->is_true() ||
        (condition->node() != nullptr && stated_guards.contains(condition->node())))
      continue;
    if (guard.kind == GuardKind::Required) {
      goals.push_back(*condition);
    } else {
      to.solver.add_constraint(*condition);
    }
  }
  if (goals.empty()) return true;
  // Merging the guards may have found consequences that the solver lacks.
  for (const Guard& guard : to.guards) to.solver.add_constraint(guard.condition);
  return std::ranges::all_of(goals, [&](Cond goal) { return can_prove_by_cases(to.solver, goal); });
}

}  // namespace

bool is_verified_rewrite(Inference& source, Inference& result) {
  const SymbolMapping mapping(source, result);
  FormulaTranslator to_source(mapping.to_source);
  FormulaTranslator to_result(mapping.to_result);
  const Solver::Scope source_scope(source.solver);
  const Solver::Scope result_scope(result.solver);
  const auto are_dims_equal = [&](Dim expected, Dim actual) {
    // Sizes from data have no counterpart to compare with.
    if (depends_on_data(expected) || depends_on_data(actual)) return true;
    const std::optional<Expr> size = to_source.translate(actual);
    return size && (size->is(expected) || can_prove_by_cases(source.solver, *size == expected));
  };
  const auto has_same_type = [&](ValueId source_output, ValueId result_output) {
    const Type& expected = *source.types[source_output];
    const Type& actual = *result.types[result_output];
    if (expected.dtype != DType::Unknown && actual.dtype != expected.dtype) return false;
    return !expected.shape || (actual.shape && std::ranges::equal(*expected.shape, *actual.shape, are_dims_equal));
  };
  try {
    return are_guards_implied(result, to_source, source) && are_guards_implied(source, to_result, result) &&
           std::ranges::equal(source.program.graph.outputs, result.program.graph.outputs, has_same_type);
  } catch (const ArithmeticError&) {
    return false;
  }
}

}  // namespace symshape
