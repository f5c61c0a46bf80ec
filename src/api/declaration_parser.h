// Parses the text of `--input`, `--dim`, `--value` and `--assume`. Every function throws Error (Usage) for bad syntax.
#pragma once

#include <string_view>
#include <vector>

#include "infer/declaration.h"
#include "symshape/declarations.h"

namespace symshape {

DeclarationSet parse_declarations(const Declarations& declarations);

/// `flag` is the name under which messages quote `text`.
/// Only trtexec's syntax, `a:1x3,b:1x4`, gives more than one.
std::vector<ShapeDeclaration> parse_shape_declarations(std::string_view text, std::string_view flag = "--input");
DimDeclaration parse_dim_declaration(std::string_view text);
ValueDeclaration parse_value_declaration(std::string_view text);
ConditionDeclaration parse_condition_declaration(std::string_view text);

// Each parses one item of a list. Messages quote `parent.source`.
SizeSpec parse_shape_item(std::string_view item, const Declaration& parent);
SizeSpec parse_dim_item(std::string_view item, const Declaration& parent);
ElementValue parse_value_item(std::string_view item, const Declaration& parent);

}  // namespace symshape
