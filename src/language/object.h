#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/small_vector.h"
#include "expr/number.h"

namespace symshape::language {

/// A Python value whose numbers may be formulas.
struct Object {
  enum class Kind : std::uint8_t {
    Unbound,
    None,
    Bool,
    Int,
    Float,
    String,
    List,
    Tuple,
    /// A variable whose values on two paths cannot merge: the first of two items if `number` holds, else the second.
    Phi,
    /// An unknown value other than None, such as the dims of an unranked tensor. It can be copied but not read.
    Opaque,
  };

  Object() = default;
  Object(Kind kind, std::size_t index = 0) : kind(kind), index(static_cast<std::uint32_t>(index)) {}
  Object(Expr value) : kind(Kind::Int), number(value) {}
  Object(Cond value) : kind(Kind::Bool), number(value.as_integer()) {}
  Object(Real value) : kind(Kind::Float), number(value.stored()) {}
  Object(const Number& value) : Object(std::visit([](auto alternative) { return Object(alternative); }, value)) {}

  bool is_integer() const { return kind == Kind::Int || kind == Kind::Bool; }
  bool is_number() const { return is_integer() || kind == Kind::Float; }
  bool is_sequence() const { return kind == Kind::List || kind == Kind::Tuple; }
  bool is(const Object& other) const { return kind == other.kind && index == other.index && number.is(other.number); }

  Kind kind = Kind::Unbound;
  /// The index of the string or of the heap cell in the executor.
  std::uint32_t index = 0;
  Expr number;
};

using Objects = SmallVector<Object, 6>;

/// A string with embedded formulas, so that a validator's message can show their concrete values.
struct String {
  std::string characters;
  /// Each formula is inserted before the character at its offset.
  std::vector<std::pair<std::size_t, Expr>> sizes;
};

}  // namespace symshape::language
