#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "language/compiler.h"

namespace symshape::language {

/// The parts of a type annotation that binding and checking a rule need.
struct Annotation {
  /// Number is a union of int and float. Any other union is Any.
  enum class Element : std::uint8_t { Any, Int, Float, Number, Bool, Text };

  Element element = Element::Any;
  /// The list nesting depth of the element.
  int depth = 0;
  bool is_optional = false;
  /// `ProgramStorage[...]`: a tensor's elements, not its dims.
  bool is_contents = false;
  /// For `tuple[a, b]`, the number of items.
  std::optional<std::size_t> tuple_size;
};

Annotation read_annotation(Compiler& compiler, const std::optional<AstNode>& syntax);

}  // namespace symshape::language
