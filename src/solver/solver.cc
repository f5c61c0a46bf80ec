#include "solver/solver.h"

#include "solver/constraint_store.h"
#include "solver/simplifier.h"

namespace symshape {

struct Solver::Impl {
  Impl(ExprPool& pool, StepBudget budget) : store(pool, budget) {}

  Simplifier& begin_query() {
    store.budget().begin_query();
    return simplifier;
  }

  ConstraintStore store;
  Simplifier simplifier{store};
};

Solver::Solver(ExprPool& pool, StepBudget budget) : impl_(std::make_unique<Impl>(pool, budget)) {}
Solver::~Solver() = default;

Expr Solver::simplify(Expr e) { return impl_->begin_query().simplify(e); }
Cond Solver::simplify(Cond condition) { return impl_->begin_query().simplify(condition); }
Cond Solver::simplify_by_cases(Cond condition) { return impl_->begin_query().simplify_by_cases(condition); }
Interval Solver::get_bounds(Expr e) {
  return intersect(impl_->store.get_bounds(e), impl_->store.get_bounds(simplify(e)));
}
const SizeSet& Solver::get_sizes(SymbolId symbol) { return impl_->store.get_sizes(symbol); }
std::optional<SizeSet> Solver::solve(Cond condition) { return impl_->begin_query().solve(condition); }
bool Solver::add_constraint(Cond constraint) { return impl_->begin_query().add_constraint(constraint); }
bool Solver::add_constraint(Expr symbol, const SizeSet& sizes) {
  return impl_->begin_query().add_constraint(symbol, sizes);
}

Solver::Scope::Scope(Solver& solver) : solver_(solver) { solver_.impl_->store.push_scope(); }
Solver::Scope::~Scope() { solver_.impl_->store.pop_scope(); }

std::uint32_t Solver::version() const { return impl_->store.version(); }

bool Solver::is_unchanged_since(std::uint32_t version, std::uint64_t symbol_bits) const {
  return impl_->store.is_unchanged_since(version, symbol_bits);
}

}  // namespace symshape
