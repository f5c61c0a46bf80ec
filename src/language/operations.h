// Python's operators on objects.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "language/symbolic_executor.h"

namespace symshape::language {

// Each throws RuleError for an object of another type.
Number as_number(const Object& object);
Expr get_integer(const Object& object);
Cond evaluate_truth(SymbolicExecutor& executor, const Object& object);
Elements get_integers(SymbolicExecutor& executor, const Object& sequence);
/// Like `get_integers`, for a list of at most `kMaxRank` items.
Elements get_axis_values(SymbolicExecutor& executor, const Object& sequence);
/// Also requires that no dim is negative.
Shape get_checked_shape(SymbolicExecutor& executor, const Object& sequence);
/// The string must contain no formula.
std::string_view get_characters(SymbolicExecutor& executor, const Object& text);

Object make_list(SymbolicExecutor& executor, std::span<const Expr> integers);
Objects copy_items(SymbolicExecutor& executor, const Object& sequence);

Object apply_arithmetic(SymbolicExecutor& executor, const Object& a, Operator op, const Object& b);
Cond apply_comparison(SymbolicExecutor& executor, const Object& a, Operator op, const Object& b);

/// Converts a Python index, which may be negative, to a position among `count` items.
std::size_t resolve_index(SymbolicExecutor& executor, const Object& index, std::size_t count);
/// Like `resolve_index`, for a slice bound, which is clamped to `limits`.
std::int64_t resolve_slice_bound(SymbolicExecutor& executor, const Object& index, std::size_t count, Interval limits);
Object slice_sequence(SymbolicExecutor& executor, const Object& sequence, const Object& start, const Object& stop,
                      const Object& step);

/// Appends `str(object)`.
void append_string(SymbolicExecutor& executor, const Object& object, String& out);
/// Requires `condition`, with `str(message)` as the reason.
void require_with_message(SymbolicExecutor& executor, Cond condition, const Object& message);

}  // namespace symshape::language
