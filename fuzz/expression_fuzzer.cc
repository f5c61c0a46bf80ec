// Each line is a formula, which is simplified, printed, and then added as a constraint.
#include <algorithm>
#include <optional>

#include "expr/formulas_test.h"
#include "harness.h"
#include "solver/solver.h"

namespace symshape::fuzz {
namespace {

void assert_parses(Printer& print, Expr formula) {
  try {
    parse_expression(print(formula));
  } catch (const SyntaxError& error) {
    throw std::logic_error(error.what());
  }
}

}  // namespace

void fuzz_input(std::string_view bytes) {
  FormulaFixture formulas;
  Solver solver(formulas.pool);
  Printer print;
  try {
    while (!bytes.empty()) {
      const std::string_view line = bytes.substr(0, bytes.find('\n'));
      bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
      const Number number = formulas.parse_number(std::string(line));
      const Cond condition = as_condition(number);
      if (const Expr* integer = std::get_if<Expr>(&number)) assert_parses(print, solver.simplify(*integer));
      assert_parses(print, solver.simplify_by_cases(condition).as_integer());
      if (const std::optional<SizeSet> sizes = solver.solve(condition)) format_size_set(*sizes);
      if (!solver.add_constraint(condition)) return;
    }
  } catch (const ArithmeticError&) {
    return;  // the API turns it into an Error
  }
}

}  // namespace symshape::fuzz
