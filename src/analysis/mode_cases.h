// A mode input is a value, such as `use_cache_branch`, that shapes and guards only compare with constants.
#pragma once

#include <span>
#include <vector>

#include "expr/pool.h"
#include "infer/signature.h"

namespace symshape {

/// Disjoint conditions on the mode inputs that cover all their values, and that decide the comparisons in `formulas`
/// as far as a few cases can. The single case `true` if there is no mode input.
std::vector<Cond> find_mode_cases(ExprPool& pool, const Signature& signature, std::span<const Expr> formulas);

}  // namespace symshape
