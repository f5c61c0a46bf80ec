// The sizes that an archive records, which are written as sympy's `srepr` prints them.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "expr/expr.h"

namespace symshape::pt2 {

using SymbolLookup = std::function<Expr(std::string_view name)>;

/// Reads `Add(Symbol('s0', integer=True), Integer(1))`, or `s0 + 1`. Returns nullopt if it is not an integer formula
/// that symshape can represent.
std::optional<Expr> read_sympy(std::string_view text, const SymbolLookup& symbol);

}  // namespace symshape::pt2
