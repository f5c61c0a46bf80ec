// Sequences of tensors, and optionals.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shapes/constraints.h"

namespace symshape {

/// Only sequences up to this length list their items.
inline constexpr std::size_t kMaxListedItems = 256;

/// A sequence of exactly these items. `dtype` is the item dtype of an empty sequence.
Type make_sequence(Constraints& c, std::vector<Type> items, DType dtype = DType::Unknown);
/// A sequence of `length` items of type `item`, whose dims on `ragged_axes` are ignored.
Type make_uniform_sequence(Type item, Expr length, std::uint64_t ragged_axes = 0);
/// A ranked tensor split along `axis` into items of the positive size `chunk`. The last item may be smaller.
Type make_chunk_sequence(Constraints& c, const Type& tensor, std::size_t axis, Dim chunk);
/// A sequence of `length` tensors of type `item`, except that the last has the size `last_size` on `axis`.
Type make_chunk_sequence(Constraints& c, const Type& item, Expr length, std::size_t axis, Dim last_size);
/// The same sequence, described by a common supertype of its items.
Type summarize_sequence(Constraints& c, const Type& sequence);

/// Throws InsufficientInfoError for a value of unknown kind, and fails for any other non-sequence.
const Composite& require_sequence(Constraints& c, const Type& sequence);
/// The dtype of a sequence's items.
DType get_item_dtype(const Type& sequence);

// Positions may be negative. Each requires that its position is within the sequence.
Type get_sequence_item(Constraints& c, const Type& sequence, Expr position);
Type insert_item(Constraints& c, const Type& sequence, const Type& item, Expr position);
Type erase_item(Constraints& c, const Type& sequence, Expr position);

/// The items of a sequence that does not list them, concatenated along `axis`, or stacked if `new_axis`.
/// Requires at least one.
Type concatenate_uniform_sequence(Constraints& c, const Type& sequence, Expr axis, bool new_axis);

Type make_optional_type(Type element, Cond present);

}  // namespace symshape
