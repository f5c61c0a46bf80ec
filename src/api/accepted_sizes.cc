#include "analysis/solved_guards.h"
#include "api/state.h"

namespace symshape {

bool AcceptedSizes::contains(std::int64_t size) const { return sizes_->contains(size); }
std::optional<std::int64_t> AcceptedSizes::below(std::int64_t size) const { return sizes_->find_predecessor(size); }
std::optional<std::int64_t> AcceptedSizes::above(std::int64_t size) const { return sizes_->find_successor(size); }
std::string AcceptedSizes::str() const { return format_size_set(*sizes_); }

std::map<std::string, AcceptedSizes> Analysis::accepted() const {
  return state_->run_locked([](Inference& inference) {
    SolvedGuards accepted = solve_guards(inference);
    accepted.required.merge(accepted.non_required);
    std::map<std::string, AcceptedSizes> by_name;
    for (SymbolId id = 0; id < inference.pool.symbol_count(); ++id) {
      if (inference.signature.origins[id].kind == SymbolOrigin::Kind::Data) continue;
      const SizeSet& sizes = accepted.required.try_emplace(id, get_range(inference.pool.symbol(id))).first->second;
      by_name.emplace(inference.pool.name(id), std::make_shared<const SizeSet>(sizes));
    }
    return by_name;
  });
}

}  // namespace symshape
