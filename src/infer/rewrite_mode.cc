#include "infer/rewrite_mode.h"

#include <algorithm>
#include <cstddef>

#include "base/format.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

constexpr std::int64_t kMinSizeLimit = std::int64_t{1} << 22;
/// A broadcast absorbs its operands, so repeated layers keep one formula, where each opaque symbol would be new.
constexpr std::size_t kMaxBroadcastOperands = 12;
constexpr int kMaxFormulaNodes = 48;

bool has_case_distinction(const ExprNode& node, int& remaining_nodes) {
  if (--remaining_nodes < 0 || node.op == ExprOp::Select || node.op == ExprOp::Round || is_condition(node.op) ||
      (node.op == ExprOp::Broadcast && node.operands.size() > kMaxBroadcastOperands))
    return true;
  return std::ranges::any_of(node.operands, [&](Expr operand) {
    return !operand.is_constant() && has_case_distinction(*operand.node(), remaining_nodes);
  });
}

}  // namespace

bool is_too_complex_for_rewrite(Dim dim) {
  int remaining_nodes = kMaxFormulaNodes;
  return !dim.is_constant() && (dim.node()->has_variable_divisor || has_case_distinction(*dim.node(), remaining_nodes));
}

bool is_size_limit(Cond condition, ExprPool& pool, Solver& solver) {
  const Solver::Scope scope(solver);
  const auto add_limit = [&](SymbolId symbol) { return solver.add_constraint(pool.symbol(symbol) <= kMinSizeLimit); };
  return std::ranges::all_of(collect_symbols(condition.as_integer()), add_limit) && solver.can_prove(condition);
}

void prepare_signature(const RewriteMode& mode, const Program& program, Signature& signature, ExprPool& pool) {
  for (const auto& [symbol, size] : mode.fixed_sizes)
    signature.conditions.push_back({pool.symbol(symbol) == size, "a size that the model requires"});
  std::vector<bool> is_declared(pool.symbol_count());
  for (const DeclaredCondition& declared : signature.conditions) {
    for (const SymbolId symbol : collect_symbols(declared.condition.as_integer())) is_declared[symbol] = true;
  }
  for (Input& input : signature.inputs) {
    if (!input.type.shape) continue;
    for (std::size_t axis = 0; axis < input.type.shape->rank(); ++axis) {
      Dim& dim = (*input.type.shape)[axis];
      if (dim.is_constant()) continue;
      const SymbolId symbol = dim.node()->single_symbol;
      const SymbolOrigin& origin = signature.origins[symbol];
      const bool is_first_axis = origin.input == input.value && origin.index == axis;
      if (is_first_axis || is_declared[symbol] || origin.is_named_by_user) continue;
      dim = pool.add_symbol(format_text("{}_dim{}", program.values[input.value].name, axis));
      signature.origins.push_back({SymbolOrigin::Kind::Axis, input.value, axis});
    }
  }
}

}  // namespace symshape
