// Converts a syntax tree to a formula, with Python's semantics.
#pragma once

#include <functional>
#include <optional>

#include "expr/number.h"
#include "syntax/syntax.h"

namespace symshape {

/// Resolves a Name, an Attribute, a Subscript, or a Call of anything but a formula function (which may have the prefix
/// `math.`). It may read the operands itself. Returns nullopt for an unknown name.
using NameResolver = std::function<std::optional<Number>(const AstNode&)>;

/// Throws SyntaxError for an unknown name, an unsupported operation, an overflow or a division by the constant 0.
Number read_number(const AstNode& syntax, const NameResolver& resolve);
/// A bool counts as 0 or 1, and a float is an error.
Expr read_integer(const AstNode& syntax, const NameResolver& resolve);
/// A number counts as true unless it is 0.
Cond read_condition(const AstNode& syntax, const NameResolver& resolve);

}  // namespace symshape
