// A compiled method. Every dim and guard becomes a check on the registers that hold the sizes of a call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contract/bytecode.h"

namespace symshape::contract {

/// The register of one axis of an input, or of one of its element values.
struct InputRegister {
  Register reg;
  std::size_t input;
  std::size_t index;
  bool is_element;
  /// The value that its Dim requires, unless that Dim binds a symbol or has no formula.
  std::optional<Register> expected_size;
};

struct CompiledInput {
  Register rank;
  /// The allowed ranks, ascending. Empty if the rank is unconstrained.
  std::vector<std::size_t> ranks;
  /// One per axis of the largest allowed rank.
  std::vector<Register> axes;
  std::vector<Register> values;
};

struct CompiledCause {
  /// This cause applies if the register is 0.
  Register condition = BytecodeProgram::kFalse;
  std::string node;
  /// A message prefix such as `Add "name": `. May be empty.
  std::string subject;
  /// Each `{}` is replaced by the next of `sizes`.
  std::string text;
  std::vector<Register> sizes;
};

struct CompiledCheck {
  Register condition;
  Verdict failure_verdict;
  /// The last one always applies.
  std::vector<CompiledCause> causes;
};

struct CompiledValueRange {
  std::size_t input;
  std::optional<Register> min;
  std::optional<Register> max;
};

struct OutputCase {
  struct OutputDim {
    Register size;
    Register upper_bound;
  };

  Register when;
  std::vector<OutputDim> shape;
};

struct CompiledMethod {
  MethodSpec spec;
  BytecodeProgram program;
  std::vector<CompiledInput> inputs;
  std::map<std::string, std::size_t, std::less<>> input_index_by_name;
  std::vector<InputRegister> input_registers;
  /// The first failing check determines the verdict.
  std::vector<CompiledCheck> checks;
  /// One for each of `spec.value_ranges`.
  std::vector<CompiledValueRange> value_ranges;
  std::vector<std::vector<OutputCase>> outputs;
  /// The symbols that axes bind.
  Bindings<Register> symbols;
  /// Patterns only: the symbols that no axis binds.
  Bindings<Register> parameters;
  /// The instructions that compute the checks, outputs and symbols. Those for causes run only after a failure.
  Instructions instructions;
};

enum class UnboundNamePolicy : std::uint8_t { Reject, TreatAsParameters };

/// Throws Error (Usage) for a malformed formula, and for a duplicate or unbound name.
CompiledMethod compile_method(MethodSpec spec, UnboundNamePolicy unbound_name_policy);

/// Returns null if all checks hold. `compiled.instructions` must have been run on `registers`.
inline const CompiledCheck* find_first_failed_check(const CompiledMethod& compiled, std::span<const double> registers) {
  for (const CompiledCheck& check : compiled.checks) {
    if (registers[check.condition] != 1) return &check;
  }
  return nullptr;
}

/// The input shapes stored in `registers`, without the inputs whose shape is unconstrained.
Bindings<std::vector<std::int64_t>> read_input_shapes(const CompiledMethod& compiled,
                                                      std::span<const double> registers);

}  // namespace symshape::contract
