// Formulas compiled to straight-line SSA bytecode over registers of type double.
//
// No instruction branches or throws. Division by 0 or loss of integer exactness yields NaN, which propagates to every
// use except through the unselected operand of a Select. This implements Python's short-circuit `and`, `or` and `if`.
#pragma once

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "contract/document.h"

#ifdef __FAST_MATH__
#error "The contract validator needs IEEE arithmetic: build it without -ffast-math."
#endif

namespace symshape::contract {

using Register = std::uint32_t;

inline constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

enum class Opcode : std::uint8_t {
  Constant,
  Input,
  Select,  // a ? b : c
  LessEqual,
  Equal,
  Add,
  Subtract,
  Multiply,
  FloorDivide,
  Modulo,
  RealAdd,
  RealSubtract,
  RealMultiply,
  RealDivide,
  Floor,
  Round,
  Sqrt,
  F32,
};

/// Unused operands are set to `a`.
struct Instruction {
  Opcode op;
  Register target;
  Register a;
  Register b;
  Register c;
};

using Instructions = std::vector<Instruction>;

inline double check_exact(double x) { return std::abs(x) <= static_cast<double>(kMaxExactInteger) ? x : kUndefined; }
inline double check_finite(double x) { return std::isfinite(x) ? x : kUndefined; }

[[gnu::always_inline]] inline double apply_opcode(Opcode op, double a, double b, double c) {
  switch (op) {
    case Opcode::Select:
      return a == 0 ? c : (a == 1 ? b : kUndefined);
    case Opcode::LessEqual:
      return a <= b ? 1 : (a > b ? 0 : kUndefined);
    case Opcode::Equal:
      return a == b ? 1 : (std::isunordered(a, b) ? kUndefined : 0);
    case Opcode::Add:
      return check_exact(a + b);
    case Opcode::Subtract:
      return check_exact(a - b);
    case Opcode::Multiply:
      return check_exact(a * b);
    case Opcode::FloorDivide:  // Below 2^53 a quotient is never rounded up to the next integer.
      return check_exact(std::floor(a / b));
    case Opcode::Modulo:
      return a - check_exact(b * std::floor(a / b));
    case Opcode::RealAdd:
      return check_finite(a + b);
    case Opcode::RealSubtract:
      return check_finite(a - b);
    case Opcode::RealMultiply:
      return check_finite(a * b);
    case Opcode::RealDivide:
      return check_finite(a / b);
    case Opcode::Floor:
      return check_exact(std::floor(a));
    case Opcode::Round:
      return check_exact(std::nearbyint(a));
    case Opcode::Sqrt:
      return std::sqrt(a);
    case Opcode::F32:
      return check_finite(static_cast<float>(a));
    default:
      return kUndefined;
  }
}

inline void run_instructions(const Instructions& instructions, std::span<double> registers) {
  for (const Instruction& instruction : instructions) {
    registers[instruction.target] =
        apply_opcode(instruction.op, registers[instruction.a], registers[instruction.b], registers[instruction.c]);
  }
}

/// A set of registers and their transitive operands.
struct BackwardSlice {
  bool contains(Register reg) const { return std::ranges::binary_search(registers, reg); }

  /// In ascending order, which is a topological order.
  std::vector<Register> registers;
};

/// Builds a program with common-subexpression elimination and constant folding.
class BytecodeProgram {
 public:
  static constexpr Register kFalse = 0;
  static constexpr Register kTrue = 1;
  static constexpr Register kUndefinedRegister = 2;

  BytecodeProgram();

  Register add_input();
  Register add_constant(double value);
  /// Returns `kUndefinedRegister` if the magnitude of `value` exceeds `kMaxExactInteger`.
  Register add_integer(std::int64_t value) { return add_constant(check_exact(static_cast<double>(value))); }
  Register emit(Opcode op, Register a) { return emit(op, a, a, a); }
  Register emit(Opcode op, Register a, Register b) { return emit(op, a, b, a); }
  Register emit(Opcode op, Register a, Register b, Register c);

  Register emit_and(Register a, Register b) { return emit(Opcode::Select, a, b, kFalse); }
  Register emit_or(Register a, Register b) { return emit(Opcode::Select, a, kTrue, b); }
  Register emit_not(Register a) { return emit(Opcode::Select, a, kFalse, kTrue); }

  /// Indexed by target register.
  const Instructions& instructions() const { return instructions_; }
  /// The register values before execution: NaN for all but the constants.
  const std::vector<double>& initial_values() const { return initial_values_; }

  BackwardSlice compute_backward_slice(std::span<const Register> roots) const;
  /// The instructions that `roots` depend on, without constants and inputs.
  Instructions slice_instructions(std::span<const Register> roots) const;

 private:
  Register append_instruction(Instruction instruction, double value);

  Instructions instructions_;
  std::vector<double> initial_values_;
  boost::unordered_flat_map<double, Register> constants_;
  boost::unordered_flat_map<std::array<Register, 4>, Register> cse_table_;
};

}  // namespace symshape::contract
