#include "infer/type_table.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "expr/node.h"
#include "expr/real.h"

namespace symshape {
namespace {

// A type's hash, and the symbols in it.
struct TypeDigest {
  void add(Expr e) {
    hash = combine_hash(hash + static_cast<std::uint64_t>(e.offset()), e.node());
    if (!e.is_constant()) symbol_bits |= e.node()->symbol_bits;
  }

  void add(const Type& type) {
    hash = combine_hash(hash, static_cast<std::uint64_t>(type.dtype) + (type.shape ? 256U : 0U) +
                                  (std::uint64_t{type.source_input} << 16));
    if (type.shape) {
      for (const Dim dim : *type.shape) add(dim);
    }
    if (type.elements) {
      for (const Expr element : *type.elements) add(element);
    }
    for (const ElementRange& range : type.ranges) {
      add(range.low);
      add(range.high);
      if (range.repeated) {
        add(range.repeated->value);
        add(range.repeated->last);
      }
    }
    if (type.parts == nullptr) return;
    add(type.parts->length);
    for (const Type& member : type.parts->members) add(member);
    for (const Cond condition : type.parts->conditions) add(condition.as_integer());
  }

  std::uint64_t hash = 0;
  std::uint64_t symbol_bits = 0;
};

template <class List>
bool are_lists_identical(const std::optional<List>& a, const std::optional<List>& b) {
  return a && b ? std::ranges::equal(*a, *b, [](Expr x, Expr y) { return x.is(y); }) : a.has_value() == b.has_value();
}

bool are_ranges_identical(const ElementRange& a, const ElementRange& b) {
  const bool repeat_equally = a.repeated && b.repeated
                                  ? a.repeated->value.is(b.repeated->value) && a.repeated->last.is(b.repeated->last)
                                  : a.repeated.has_value() == b.repeated.has_value();
  return a.low.is(b.low) && a.high.is(b.high) && a.is_tight == b.is_tight && a.is_consecutive == b.is_consecutive &&
         a.is_row == b.is_row && repeat_equally;
}

bool are_types_identical(const Type& a, const Type& b) {
  if (a.kind != b.kind || a.dtype != b.dtype || a.source_input != b.source_input || a.source_offset != b.source_offset)
    return false;
  if (a.is_tensor())
    return are_lists_identical(a.shape, b.shape) && are_lists_identical(a.elements, b.elements) &&
           std::ranges::equal(a.ranges, b.ranges, are_ranges_identical);
  const Composite& x = *a.parts;
  const Composite& y = *b.parts;
  return x.length.is(y.length) && x.has_explicit_items == y.has_explicit_items && x.ragged_axes == y.ragged_axes &&
         std::ranges::equal(x.members, y.members, are_types_identical) &&
         std::ranges::equal(x.conditions, y.conditions, [](Cond p, Cond q) { return p.is(q); });
}

// A range that is a single value, or consecutive or repeated values, determines the elements of a small tensor.
void expand_range_to_elements(Type& tensor) {
  if (tensor.ranges.size() != 1 || !tensor.shape) return;
  const ElementRange range = tensor.ranges.front();
  const std::optional<std::size_t> count = tensor.shape->count_elements_up_to(kMaxElements);
  if (!count || !(range.is_consecutive || range.repeated || range.low.is(range.high))) return;
  tensor.elements.emplace();
  for (std::size_t i = 0; i < *count; ++i) {
    Expr integer = range.is_consecutive ? range.low + i : range.low;
    if (range.repeated) integer = i + 1 < *count ? range.repeated->value : range.repeated->last;
    if (tensor.dtype == DType::Float32) {
      tensor.elements->push_back(f32(to_real(integer)).stored());
    } else {
      tensor.elements->push_back(tensor.dtype == DType::Float64 ? to_real(integer).stored() : integer);
    }
  }
  tensor.ranges.clear();
}

}  // namespace

TypeTable::~TypeTable() {
  for (Entry* entry : entries_) std::destroy_at(entry);
}

bool TypeTable::KeyEqual::operator()(const Key& a, const Key& b) const {
  return a.hash == b.hash && are_types_identical(a.type, b.type);
}

const Type* TypeTable::intern(Type&& type) {
  simplify(type);
  TypeDigest digest;
  digest.add(type);
  const auto found = entries_.find(Key(type, digest.hash));
  if (found != entries_.end()) return *found;
  auto* entry =
      std::pmr::polymorphic_allocator<>(&arena_).new_object<Entry>(std::move(type), digest.hash, digest.symbol_bits);
  entry->version = solver_.version();
  entries_.insert(entry);
  return entry;
}

const Type* TypeTable::resimplify(const Entry& entry) {
  if (!solver_.is_unchanged_since(entry.version, entry.symbol_bits | entry.simplified->symbol_bits)) {
    entry.simplified = static_cast<const Entry*>(intern(Type(entry)));
  }
  entry.version = solver_.version();
  return entry.simplified;
}

void TypeTable::simplify(Type& type) {
  const auto update = [this](Expr& e) {
    if (!e.is_constant()) e = solver_.simplify(e);
  };
  if (type.kind == Type::Kind::Cases) return simplify_cases(type);
  if (!type.is_tensor()) {
    Composite parts = *type.parts;
    update(parts.length);
    for (Type& member : parts.members) simplify(member);
    type.parts = std::make_shared<const Composite>(std::move(parts));
    return;
  }
  if (type.shape) std::ranges::for_each(*type.shape, update);
  for (ElementRange& range : type.ranges) {
    update(range.low);
    update(range.high);
    if (range.repeated) {
      update(range.repeated->value);
      update(range.repeated->last);
    }
  }
  if (!type.elements) return expand_range_to_elements(type);
  std::ranges::for_each(*type.elements, update);
  // Shape functions index the elements by the shape without further checks.
  if (!type.shape || type.shape->count_elements_up_to(kMaxElements) != type.elements->size()) type.elements.reset();
}

void TypeTable::simplify_cases(Type& type) {
  Composite kept;
  for (std::size_t i = 0; i < type.parts->members.size(); ++i) {
    const Cond when = solver_.simplify(type.parts->conditions[i]);
    if (when.is_false()) continue;
    if (when.is_true()) kept = {};
    kept.conditions.push_back(when);
    simplify(kept.members.emplace_back(type.parts->members[i]));
    if (when.is_true()) break;
  }
  if (kept.members.size() > 1) {
    type.parts = std::make_shared<const Composite>(std::move(kept));
  } else {
    type = kept.members.empty() ? Type(type.dtype, std::nullopt) : std::move(kept.members.front());
  }
}

}  // namespace symshape
