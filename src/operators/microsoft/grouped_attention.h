// The operand layout that GroupQueryAttention shares with the sparse and paged attention operators.
#pragma once

#include <cstddef>

#include "shapes/attention.h"

namespace symshape {

struct GroupedHeads {
  HeadLayout queries;
  HeadLayout keys;
};

/// If `key` is absent, the last axis of `query` packs the query, key and value heads.
Dim compute_grouped_head_size(const Operands& in, Constraints& c);
/// Reads the inputs `query, key, value`, and requires that their shapes are consistent.
GroupedHeads read_grouped_heads(const Operands& in, Constraints& c);
/// The dtype of `past_key`, or of `query` if there is no past.
DType get_cache_dtype(const Operands& in, std::size_t output);

}  // namespace symshape
