#include "shapes/sequence.h"

#include <algorithm>
#include <bit>

#include "expr/node.h"
#include "shapes/axes.h"
#include "shapes/indexing.h"
#include "shapes/operands.h"
#include "shapes/split.h"

namespace symshape {
namespace {

/// A symbolic position branches over at most this many listed items.
constexpr std::size_t kMaxChoices = 8;

std::uint64_t make_axis_mask(std::size_t axis) { return std::uint64_t{1} << axis; }

/// A sequence of chunks has two more members: the type of every item except the last, and that of the last.
bool is_chunked(const Composite& parts) { return !parts.has_explicit_items && parts.members.size() == 3; }

/// A common supertype of several items.
struct ItemSummary {
  Type item;
  std::uint64_t ragged_axes = 0;

  void merge_item(Constraints& c, const Type& other) {
    std::optional<Shape>& shape = item.shape;
    if (!other.is_tensor() || !item.is_tensor()) {
      item = Type();
    } else if (!shape || !other.shape || shape->rank() != other.shape->rank()) {
      shape.reset();
    }
    if (!shape) ragged_axes = 0;
    for (std::size_t axis = 0; shape && axis < shape->rank(); ++axis) {
      if (!c.can_prove((*shape)[axis] == (*other.shape)[axis])) ragged_axes |= make_axis_mask(axis);
      if ((ragged_axes & make_axis_mask(axis)) != 0) (*shape)[axis] = 0;
    }
  }
};

Type drop_element_values(const Type& item) { return item.is_tensor() ? Type(item.dtype, item.shape) : item; }

ItemSummary summarize_items(Constraints& c, const Type& sequence) {
  const Composite& parts = *sequence.parts;
  if (parts.members.empty()) return {Type(sequence.dtype, std::nullopt)};
  ItemSummary summary{drop_element_values(parts.members.front()), parts.ragged_axes};
  if (parts.has_explicit_items) {
    for (const Type& item : parts.members) summary.merge_item(c, item);
  }
  return summary;
}

Type get_generic_item(Constraints& c, const Type& sequence) {
  auto [item, ragged_axes] = summarize_items(c, sequence);
  for (std::size_t axis = 0; item.shape && axis < item.shape->rank(); ++axis) {
    if ((ragged_axes & make_axis_mask(axis)) != 0) (*item.shape)[axis] = c.create_unknown_dim();
  }
  return item;
}

void require_position(Constraints& c, Expr position, Expr length, Expr last) {
  c.require(-length <= position && position <= last, {"position {} is outside a sequence of {}", position, length});
}

/// The index in a listed sequence of a position that is within it, or nullopt if that needs too many branches.
std::optional<std::int64_t> find_listed_index(Constraints& c, const Composite& parts, Expr position,
                                              std::int64_t last) {
  if (!parts.has_explicit_items) return std::nullopt;
  if (!position.is_constant() && (depends_on_data(position) || parts.members.size() > kMaxChoices)) return std::nullopt;
  const auto length = std::ssize(parts.members);
  const std::int64_t index =
      c.branch_on_value(position, {-length, last}, {"position {} is outside a sequence of {}", position, length});
  return index < 0 ? index + length : index;
}

}  // namespace

Type make_sequence(Constraints& c, std::vector<Type> items, DType dtype) {
  const std::size_t length = items.size();
  Type sequence =
      make_composite(Type::Kind::Sequence, {.members = std::move(items), .length = length, .has_explicit_items = true},
                     length == 0 ? dtype : DType::Unknown);
  return length <= kMaxListedItems ? sequence : summarize_sequence(c, sequence);
}

Type make_uniform_sequence(Type item, Expr length, std::uint64_t ragged_axes) {
  return make_composite(Type::Kind::Sequence,
                        {.members = {std::move(item)}, .length = length, .ragged_axes = ragged_axes});
}

Type make_chunk_sequence(Constraints& c, const Type& tensor, std::size_t axis, Dim chunk) {
  const Shape& shape = Operands::get_ranked_shape(tensor);
  const Dim length = c.simplify(ceil_div(shape[axis], chunk));
  if (length.is(0)) return make_sequence(c, {}, tensor.dtype);
  if (const std::optional<std::size_t> count = Shape{length}.count_elements_up_to(kMaxListedItems)) {
    const Outputs items = split_into_chunks(c, tensor, axis, chunk, *count);
    return make_sequence(c, {items.begin(), items.end()});
  }
  return make_chunk_sequence(c, propagate_value_range(tensor, shape.replace_dim(axis, chunk)), length, axis,
                             shape[axis] - (length - 1) * chunk);
}

Type make_chunk_sequence(Constraints& c, const Type& item, Expr length, std::size_t axis, Dim last_size) {
  if (c.can_prove(last_size == (*item.shape)[axis])) return make_uniform_sequence(item, length);
  const auto resize = [&](Dim size) { return Type(item.dtype, item.shape->replace_dim(axis, size)); };
  return make_composite(Type::Kind::Sequence, {.members = {resize(0), Type(item.dtype, item.shape), resize(last_size)},
                                               .length = length,
                                               .ragged_axes = make_axis_mask(axis)});
}

Type summarize_sequence(Constraints& c, const Type& sequence) {
  const Expr length = require_sequence(c, sequence).length;
  ItemSummary summary = summarize_items(c, sequence);
  return make_uniform_sequence(std::move(summary.item), length, summary.ragged_axes);
}

const Composite& require_sequence(Constraints& c, const Type& sequence) {
  if (sequence.kind == Type::Kind::Sequence) return *sequence.parts;
  if (sequence.is_tensor() && !sequence.shape)
    throw InsufficientInfoError{"the type of the input sequence is not known"};
  c.fail("the input must be a sequence, but is a tensor, map or optional");
}

DType get_item_dtype(const Type& sequence) {
  if (sequence.kind != Type::Kind::Sequence) return DType::Unknown;
  return sequence.parts->members.empty() ? sequence.dtype : sequence.parts->members.front().dtype;
}

Type get_sequence_item(Constraints& c, const Type& sequence, Expr position) {
  const Composite& parts = require_sequence(c, sequence);
  require_position(c, position, parts.length, parts.length - 1);
  if (const auto index = find_listed_index(c, parts, position, std::ssize(parts.members) - 1)) {
    return parts.members[static_cast<std::size_t>(*index)];
  }
  if (!parts.has_explicit_items && parts.ragged_axes == 0 && parts.members.size() == 1) return parts.members.front();
  if (!is_chunked(parts)) return get_generic_item(c, sequence);
  return parts.members[c.branch(position == -1 || position == parts.length - 1) ? 2 : 1];
}

Type insert_item(Constraints& c, const Type& sequence, const Type& item, Expr position) {
  const Composite& parts = require_sequence(c, sequence);
  require_position(c, position, parts.length, parts.length);
  if (parts.length.is(0)) return make_sequence(c, {item});
  if (const auto index = find_listed_index(c, parts, position, std::ssize(parts.members))) {
    std::vector<Type> items = parts.members;
    items.insert(items.begin() + *index, item);
    return make_sequence(c, std::move(items));
  }
  ItemSummary summary = summarize_items(c, sequence);
  const ItemSummary previous = summary;
  summary.merge_item(c, item);
  if (previous.ragged_axes == 0 && std::has_single_bit(summary.ragged_axes) && c.can_prove(position == parts.length)) {
    const auto axis = static_cast<std::size_t>(std::countr_zero(summary.ragged_axes));
    return make_chunk_sequence(c, previous.item, parts.length + 1, axis, (*item.shape)[axis]);
  }
  return make_uniform_sequence(std::move(summary.item), parts.length + 1, summary.ragged_axes);
}

Type erase_item(Constraints& c, const Type& sequence, Expr position) {
  const Composite& parts = require_sequence(c, sequence);
  require_position(c, position, parts.length, parts.length - 1);
  if (const auto index = find_listed_index(c, parts, position, std::ssize(parts.members) - 1)) {
    std::vector<Type> items = parts.members;
    items.erase(items.begin() + *index);
    return make_sequence(c, std::move(items), get_item_dtype(sequence));
  }
  ItemSummary summary = summarize_items(c, sequence);
  return make_uniform_sequence(std::move(summary.item), parts.length - 1, summary.ragged_axes);
}

Type concatenate_uniform_sequence(Constraints& c, const Type& sequence, Expr axis, bool new_axis) {
  const Composite& parts = require_sequence(c, sequence);
  c.require(parts.length >= 1, {"the input sequence must not be empty; got length {}", parts.length});
  const Type& item = parts.members.front();
  Shape shape = Operands::get_ranked_shape(item);
  const std::size_t resolved_axis = resolve_axis(c, axis, shape.rank() + (new_axis ? 1 : 0));
  const bool is_ragged_axis = !new_axis && (parts.ragged_axes & make_axis_mask(resolved_axis)) != 0;
  if (parts.ragged_axes != (is_ragged_axis ? make_axis_mask(resolved_axis) : 0))
    c.report_unchecked("the items of the input sequence may have different shapes");

  if (is_ragged_axis && is_chunked(parts)) {
    shape[resolved_axis] =
        (*parts.members[1].shape)[resolved_axis] * (parts.length - 1) + (*parts.members[2].shape)[resolved_axis];
    return {item.dtype, shape};
  }
  shape = *get_generic_item(c, sequence).shape;
  if (new_axis) {
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(resolved_axis), parts.length);
  } else if (!is_ragged_axis) {
    shape[resolved_axis] *= parts.length;
  }
  return {item.dtype, shape};
}

Type make_optional_type(Type element, Cond present) {
  return make_composite(Type::Kind::Optional, {.members = {std::move(element)}, .length = present.as_integer()});
}

}  // namespace symshape
