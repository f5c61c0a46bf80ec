#include "api/portable_formula.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <random>

#include "api/state.h"
#include "base/format.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

/// The live analyses whose formulas were exported or imported.
class OwnerRegistry {
 public:
  std::string get_owner_id(const std::shared_ptr<AnalysisState>& owner) {
    const std::scoped_lock lock(mutex_);
    remove_expired_owners();
    for (const auto& [id, registered] : owners_) {
      if (registered.lock() == owner) return id;
    }
    std::random_device random;
    return owners_.emplace(format_text("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random()), owner)
        .first->first;
  }

  std::shared_ptr<AnalysisState> get_or_create_owner(const std::string& id) {
    const std::scoped_lock lock(mutex_);
    remove_expired_owners();
    std::shared_ptr<AnalysisState> owner = owners_[id].lock();
    if (!owner) {
      owner = std::make_shared<AnalysisState>(std::make_shared<const ModelState>(Program()), AnalysisOptions(), false);
      owners_[id] = owner;
    }
    return owner;
  }

 private:
  void remove_expired_owners() {
    std::erase_if(owners_, [](const auto& entry) { return entry.second.expired(); });
  }

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<AnalysisState>> owners_;
};

OwnerRegistry& get_owner_registry() {
  static OwnerRegistry registry;
  return registry;
}

Expr find_or_add_symbol(Inference& inference, const PortableFormula::Symbol& portable) {
  const auto& [name, range, accepted, is_data] = portable;
  for (SymbolId id = 0; id < inference.pool.symbol_count(); ++id) {
    if (inference.pool.name(id) == name) return inference.pool.symbol(id);
  }
  const Expr symbol = inference.pool.add_symbol(name, {range.first, range.second}, is_data);
  inference.signature.origins.emplace_back();
  if (accepted.first > range.first) inference.solver.add_constraint(symbol >= accepted.first);
  if (accepted.second < range.second) inference.solver.add_constraint(symbol <= accepted.second);
  return symbol;
}

/// Appends the nodes below `e` that are not in `indices`, operands first.
PortableFormula::Operand export_expr(Expr e, std::map<const ExprNode*, std::int64_t>& indices,
                                     PortableFormula& portable) {
  if (e.is_constant()) return {-1, e.offset()};
  const ExprNode& node = *e.node();
  if (!indices.contains(&node)) {
    std::vector<PortableFormula::Operand> operands;
    for (const Expr operand : node.operands) operands.push_back(export_expr(operand, indices, portable));
    indices[&node] = std::ssize(portable.symbols) + std::ssize(portable.nodes);
    portable.nodes.emplace_back(static_cast<int>(node.op), node.payload, std::move(operands));
  }
  return {indices[&node], e.offset()};
}

/// `values` starts with the symbols.
Expr import_expr(const PortableFormula& portable, std::vector<Expr> values) {
  const auto get_value = [&](PortableFormula::Operand operand) {
    return operand.first < 0 ? Expr(operand.second)
                             : values.at(static_cast<std::size_t>(operand.first)) + operand.second;
  };
  for (const auto& [op, payload, stored_operands] : portable.nodes) {
    ExprNode node{.payload = payload, .op = static_cast<ExprOp>(op)};
    // In a Sum, the constant of each operand is its coefficient.
    std::vector<Expr> coefficients;
    std::vector<Expr> operands;
    for (const auto& [index, constant] : stored_operands) {
      coefficients.emplace_back(constant);
      operands.push_back(get_value({index, node.op == ExprOp::Sum ? 0 : constant}));
    }
    node.operands = coefficients;
    values.push_back(rebuild_node(node, operands));
  }
  return get_value(portable.root);
}

Formula wrap_imported_expr(const std::shared_ptr<AnalysisState>& owner, Expr e, bool is_condition) {
  return is_condition ? FormulaAccess::make_formula(owner, Cond::from_integer(e))
                      : FormulaAccess::make_formula(owner, e);
}

}  // namespace

PortableFormula export_formula(const Formula& formula) {
  const Expr e = FormulaAccess::get_expr(formula);
  PortableFormula portable{.root = {-1, e.offset()}, .is_condition = formula.is_condition()};
  const std::shared_ptr<AnalysisState>& owner = FormulaAccess::get_owner(formula);
  if (!owner) return portable;
  portable.owner_id = get_owner_registry().get_owner_id(owner);
  owner->run_locked([&](Inference& inference) {
    // The order of the symbols determines that of the terms, so those of the inputs are always included.
    const std::vector<SymbolId> used = collect_symbols(e);
    std::map<const ExprNode*, std::int64_t> indices;
    for (SymbolId id = 0; id < inference.pool.symbol_count(); ++id) {
      const Expr symbol = inference.pool.symbol(id);
      if (depends_on_data(symbol) && !std::ranges::binary_search(used, id)) continue;
      const Interval range = get_range(symbol);
      const Interval accepted = inference.solver.get_bounds(symbol);
      indices[symbol.node()] = std::ssize(portable.symbols);
      portable.symbols.emplace_back(inference.pool.name(id), std::pair(range.low, range.high),
                                    std::pair(accepted.low, accepted.high), depends_on_data(symbol));
    }
    portable.root = export_expr(e, indices, portable);
  });
  return portable;
}

Formula import_formula(const PortableFormula& portable) {
  if (portable.owner_id.empty()) return wrap_imported_expr(nullptr, portable.root.second, portable.is_condition);
  const std::shared_ptr<AnalysisState> owner = get_owner_registry().get_or_create_owner(portable.owner_id);
  return owner->run_locked([&](Inference& inference) {
    std::vector<Expr> symbols;
    symbols.reserve(portable.symbols.size());
    for (const PortableFormula::Symbol& symbol : portable.symbols)
      symbols.push_back(find_or_add_symbol(inference, symbol));
    return wrap_imported_expr(owner, import_expr(portable, std::move(symbols)), portable.is_condition);
  });
}

}  // namespace symshape
