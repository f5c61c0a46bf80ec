// The pretty-printer for formulas. Output in the Python dialect can be parsed again.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "expr/expr.h"
#include "expr/real.h"

namespace symshape {

/// A Python expression, for messages. It is truncated with "..." after 400 characters.
std::string to_string(Expr e);
std::string to_string(Cond c);
std::string to_string(Real r);

class FormulaWriter;

enum class Dialect : std::uint8_t {
  Python,
  /// Reads symbols and definitions as `v.name`, and calls `floordiv` and `mod` for `//` and `%`. The page that
  /// evaluates it supplies those and the formula functions (`min`, `broadcast`, `f32`, ...), with Python's semantics.
  JavaScript,
};

/// A named subexpression, which may refer to earlier definitions. Evaluate it lazily, because it may divide by 0 at
/// sizes where it is unused.
struct Definition {
  std::string name;
  std::string text;
};

/// Prints many formulas of one pool. Long subexpressions get names (`d0`, `d1`, ..., skipping symbol names), so the
/// output size is linear in the pool size. Names and text depend only on the formulas and the order of the calls.
class Printer {
 public:
  explicit Printer(Dialect dialect = Dialect::Python);
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;
  ~Printer();

  std::string operator()(Expr e);
  std::string operator()(Cond c);
  std::string operator()(Real r);
  /// Appends to `out`, which saves an allocation.
  void append(std::string& out, Expr e);

  /// The definitions that the formulas printed so far refer to.
  std::span<const Definition> definitions() const;

 private:
  std::unique_ptr<FormulaWriter> writer_;
};

}  // namespace symshape
