#pragma once

#include <span>
#include <string_view>
#include <unordered_map>

#include "infer/input_plan.h"
#include "infer/signature.h"

namespace symshape {

/// The source of a condition that the file declares is this text, followed by the condition.
inline constexpr std::string_view kFileConditionPrefix = "the model's condition ";

/// The size that each dim name denotes, in the file and after the user's renaming.
struct DimNameTable {
  std::unordered_map<std::string_view, Expr> by_file_name;
  std::unordered_map<std::string_view, Expr> by_user_name;
};

/// Converts the file's and the user's declarations to conditions on the symbols of `signature`, which must have one
/// input for each plan. Throws Error for a declaration that conflicts with the model.
void declare_conditions(const Program& program, const DeclarationSet& declarations, std::span<const InputSpec> plans,
                        DimNameTable sizes, const ExprPool& pool, Signature& signature);

}  // namespace symshape
