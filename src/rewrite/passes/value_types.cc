#include "rewrite/passes/value_types.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <utility>

#include "base/format.h"
#include "infer/type_table.h"

namespace symshape {
namespace {

/// Joins the types of one visit with those of all earlier visits of its graph.
class VisitJoiner {
 public:
  VisitJoiner(Inference& inference, TypeTable& table) : inference_(inference), table_(table) {}

  const Type* join_types(const Type* a, const Type* b) {
    if (a == b) return a;
    if (a == nullptr || b == nullptr || a->dtype != b->dtype || !a->shape || !b->shape ||
        a->shape->rank() != b->shape->rank())
      return nullptr;
    Type joined(a->dtype, Shape());
    for (std::size_t axis = 0; axis < a->shape->rank(); ++axis)
      joined.shape->push_back(join_formulas((*a->shape)[axis], (*b->shape)[axis]));
    if (a->elements && b->elements && a->shape->is(*b->shape) && is_integer_or_bool(a->dtype)) {
      joined.elements.emplace();
      for (std::size_t index = 0; index < a->elements->size(); ++index)
        joined.elements->push_back(join_formulas((*a->elements)[index], (*b->elements)[index]));
    }
    return table_.intern(std::move(joined));
  }

 private:
  Expr join_formulas(Expr a, Expr b) {
    if (a.is(b)) return a;
    const auto [entry, is_new] = symbols_.try_emplace({a.node(), a.offset(), b.node(), b.offset()});
    if (is_new) {
      const Interval range = compute_interval_hull(get_range(a), get_range(b));
      entry->second = inference_.pool.add_symbol(format_text("v{}", inference_.pool.symbol_count()), range, true);
      inference_.signature.origins.emplace_back();
    }
    return entry->second;
  }

  Inference& inference_;
  TypeTable& table_;
  boost::unordered_flat_map<std::tuple<const ExprNode*, std::int64_t, const ExprNode*, std::int64_t>, Expr> symbols_;
};

}  // namespace

std::vector<const Type*> generalize_value_types(Inference& inference, TypeTable& table) {
  std::vector<const Type*> types = inference.types;
  boost::unordered_flat_set<const Graph*> visited_graphs;
  for (const GraphVisit& visit : inference.rewrite_records.graph_visits) {
    const bool is_first_visit = visited_graphs.insert(visit.graph).second;
    VisitJoiner joiner(inference, table);
    for (const auto& [value, type] : visit.types)
      types[value] = is_first_visit ? type : joiner.join_types(types[value], type);
  }
  return types;
}

}  // namespace symshape
