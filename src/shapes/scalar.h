// The elementwise operators on single elements. Each returns nullopt where the result has no formula.
#pragma once

#include <optional>

#include "shapes/arithmetic.h"

namespace symshape {

inline bool returns_bool(BinaryOp op) { return op >= BinaryOp::Equal; }
/// Whether tensors of this dtype track their elements as stored Reals.
inline bool is_tracked_float(DType dtype) { return dtype == DType::Float32 || dtype == DType::Float64; }

std::optional<Expr> apply_to_element(Constraints& c, UnaryOp op, DType dtype, Expr x);
std::optional<Expr> apply_to_elements(Constraints& c, BinaryOp op, DType dtype, Expr a, Expr b);
std::optional<Expr> cast_element(Constraints& c, Expr x, DType from, DType to);
/// `value`, if the integer `dtype` represents it. For a 32-bit dtype, may add that as an assumed guard.
std::optional<Expr> try_narrow_to_dtype(Constraints& c, Expr value, DType dtype);

/// Replaces `x` in a comparison with `other`. A formula with a negative offset is below 2^63-1, and its difference
/// from that value would overflow.
inline Expr make_comparable(Expr x, Expr other) { return other.is(kInfinity) && x.offset() < 0 ? 0 : x; }

}  // namespace symshape
