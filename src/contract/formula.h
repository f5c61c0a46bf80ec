#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "contract/bytecode.h"

namespace symshape::contract {

/// The result register of a formula, and its type. As in Python, each ValueType converts implicitly to the later ones.
struct CompiledFormula {
  enum class ValueType : std::uint8_t { Condition, Integer, Real };

  Register reg = BytecodeProgram::kUndefinedRegister;
  ValueType type = ValueType::Integer;
};

/// Returns the value of a name. Throws Error if it is unbound.
using NameResolver = std::function<CompiledFormula(const std::string&)>;

/// Throws Error, quoting `text`, if it is malformed or its type does not convert to `type`.
CompiledFormula compile_formula(std::string_view text, CompiledFormula::ValueType type,
                                const NameResolver& resolve_name, BytecodeProgram& program);

}  // namespace symshape::contract
