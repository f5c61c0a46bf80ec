#include "solver/constraint_store.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "expr/range.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxRecentEntries = 12;

Congruence compute_set_congruence(const SizeSet& sizes) {
  const Interval span = sizes.hull();
  if (!span.has_low() || span.low < -kInfinity / 4 || (span.has_high() && span.high > kInfinity / 4)) return {};
  std::int64_t modulus = 0;
  for (const SizeSet::Piece& piece : sizes.pieces()) {
    modulus = std::gcd(modulus, piece.span.low - span.low);
    if (piece.span.is_point()) continue;
    modulus = std::gcd(modulus, piece.period);
    for (const std::int64_t residue : piece.residues) modulus = std::gcd(modulus, residue - piece.residues.front());
  }
  return {modulus, modulus == 0 ? span.low : floor_remainder(span.low, modulus)};
}

}  // namespace

void ConstraintStore::advance_version(std::uint64_t symbol_bits) {
  version_ = static_cast<std::uint32_t>(is_live_.size());
  is_live_.push_back(1);
  versions_.push_back(version_);
  for (; symbol_bits != 0; symbol_bits &= symbol_bits - 1) last_change_[std::countr_zero(symbol_bits)] = version_;
}

std::uint32_t ConstraintStore::get_last_change(std::uint64_t symbol_bits) const {
  std::uint32_t last = 0;
  for (; symbol_bits != 0; symbol_bits &= symbol_bits - 1)
    last = std::max(last, last_change_[std::countr_zero(symbol_bits)]);
  return last;
}

void ConstraintStore::push_scope() {
  scope_marks_.push_back({trail_.size(), links_.size(), domains_.size(), versions_.size(), gapped_bits_, last_change_});
}

void ConstraintStore::pop_scope() {
  const ScopeMark& mark = scope_marks_.back();
  for (; trail_.size() > mark.trail; trail_.pop_back()) node_facts_[trail_.back().first] = trail_.back().second;
  for (; versions_.size() > mark.versions; versions_.pop_back()) is_live_[versions_.back()] = 0;
  links_.resize(mark.links);
  domains_.resize(mark.sizes);
  version_ = versions_.back();
  gapped_bits_ = mark.gapped_bits;
  last_change_ = mark.last_change;
  scope_marks_.pop_back();
}

ConstraintStore::NodeFacts& ConstraintStore::edit_node_facts(const ExprNode& node) {
  if (node.id >= node_facts_.size()) node_facts_.resize(pool_.node_count());
  if (!scope_marks_.empty()) trail_.emplace_back(node.id, node_facts_[node.id]);
  return node_facts_[node.id];
}

Interval ConstraintStore::get_bounds(const ExprNode& node) {
  if (node.op == ExprOp::Symbol || is_condition(node.op)) return intersect(node.range, get_node_facts(node).bounds);
  if (node.id >= cache_.size()) cache_.resize(std::size_t{2} * pool_.node_count());
  if (!is_unchanged_since(cache_[node.id].version, node.symbol_bits)) {
    const Interval derived = exceeds_symbol_limit(node)
                                 ? node.range
                                 : compute_range_from_operands(node, [this](Expr e) { return get_bounds(e); });
    cache_[node.id] = {intersect(derived, get_node_facts(node).bounds), version_};
  }
  return cache_[node.id].bounds;
}

void ConstraintStore::restrict_bounds(const ExprNode& node, Interval bounds) {
  advance_version(node.symbol_bits);
  NodeFacts& entry = edit_node_facts(node);
  entry.bounds = intersect(entry.bounds, bounds);
}

const SizeSet& ConstraintStore::get_sizes(SymbolId symbol) {
  const ExprNode& node = *pool_.symbol(symbol).node();
  if (get_node_facts(node).sizes == kNoIndex) {
    edit_node_facts(node).sizes = static_cast<std::int32_t>(domains_.size());
    domains_.push_back({SizeSet(node.range), {}});
  }
  return domains_[get_node_facts(node).sizes].set;
}

void ConstraintStore::set_sizes(SymbolId symbol, SizeSet sizes) {
  const ExprNode& node = *pool_.symbol(symbol).node();
  restrict_bounds(node, sizes.hull());
  if (sizes.pieces().size() > 1 || sizes.pieces().front().period > 1) gapped_bits_ |= node.symbol_bits;
  edit_node_facts(node).sizes = static_cast<std::int32_t>(domains_.size());
  const Congruence congruence = compute_set_congruence(sizes);
  domains_.push_back({std::move(sizes), congruence});
}

Congruence ConstraintStore::compute_congruence(Expr e) {
  Congruence sum{0, e.offset()};
  for (const Expr term : Terms(e)) {
    const std::int32_t sizes = get_node_facts(*term.node()).sizes;
    const Congruence part = sizes == kNoIndex ? Congruence{} : domains_[sizes].congruence;
    sum.modulus = std::gcd(sum.modulus, checked_abs(checked_mul(part.modulus, term.offset())));
    sum.residue = checked_add(sum.residue, checked_mul(part.residue, term.offset()));
  }
  return sum;
}

void ConstraintStore::set_replacement(const ExprNode& atom, Expr value) {
  advance_version(atom.symbol_bits);
  edit_node_facts(atom).replacement = value;
}

void ConstraintStore::add_inequality(Expr nonnegative) {
  advance_version(nonnegative.node()->symbol_bits);
  for (const Expr term : Terms(nonnegative)) prepend_entry(edit_node_facts(*term.node()).inequalities, nonnegative);
}

void ConstraintStore::watch_constraint(Cond constraint) {
  if (exceeds_symbol_limit(*constraint.node())) return;
  for (const SymbolId symbol : collect_symbols(constraint.as_integer()))
    prepend_entry(edit_node_facts(*pool_.symbol(symbol).node()).watchers, constraint.as_integer());
}

void ConstraintStore::prepend_entry(std::int32_t& list, Expr entry) {
  links_.push_back({entry, list});
  list = static_cast<std::int32_t>(links_.size() - 1);
}

ConstraintStore::RecentEntries ConstraintStore::get_recent_entries(std::int32_t link) const {
  RecentEntries entries;
  for (; link != kNoIndex && entries.size() < kMaxRecentEntries; link = links_[link].next)
    entries.push_back(links_[link].entry);
  return entries;
}

}  // namespace symshape
