// The solver against brute force. "Unknown" always passes; only a wrong answer fails.
#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <random>
#include <utility>

#include "base/format.h"
#include "expr/formulas_test.h"
#include "solver/solver.h"

namespace symshape {
namespace {

/// A solver with random constraints, and the sample points that satisfy them all.
class Trial {
 public:
  Trial(int seed, FormulaGenerator::Options options, StepBudget budget = {})
      : random_(seed, options),
        extreme_(options.has_extreme_values),
        solver_(formulas_.pool, budget),
        history_(format_text("seed {}:", seed)) {
    for (const char* name : {"a", "b", "s"}) formulas_.get_symbol(name);
    for (int i = 0; i < 80; ++i) points_.push_back(random_.generate_point());
  }

  void run_queries(int scopes) {
    for (int step = 0; step < 4 && !points_.empty() && !testing::Test::HasFatalFailure(); ++step) {
      try {
        if (random_.draw_below(3) != 0 && !add_random_constraint()) return;
        check_query(random_.generate_integer(1 + random_.draw_below(3)), false);
        check_query(random_.generate_condition(1 + random_.draw_below(3)), true);
        if (!previous_query_.empty())
          check_query(previous_query_, true);  // results cached under other constraints must not leak
        if (scopes > 0 && random_.draw_below(3) == 0) run_in_scope(scopes - 1);
      } catch (const SyntaxError&) {
        continue;  // a constant divisor of 0, or an overflow
      } catch (const ArithmeticError& error) {
        ASSERT_TRUE(extreme_) << history_ << " throws " << error.what();
        return;
      }
    }
  }

  /// `check_solution_set` and `get_sizes` on the symbol `a`.
  void check_solution_set() {
    const std::string text = random_.generate_condition(1 + random_.draw_below(4));
    points_.clear();
    for (std::int64_t a = 0; a < 150; ++a) points_.push_back({{"a", a < 100 ? a : a * a * 7}});
    try {
      if (random_.draw_below(2) == 0 && !add_random_constraint()) return;
      const Cond condition = formulas_.parse_condition(text);
      const std::optional<SizeSet> solved = condition.node() != nullptr ? solver_.solve(condition) : std::nullopt;
      const AstNode tree = parse_expression(text);
      for (const Point& point : points_) {
        ASSERT_TRUE(solver_.get_sizes(0).contains(point.at("a"))) << history_ << " loses " << point.at("a");
        const NaiveEvaluator::Value holds = NaiveEvaluator(point)(tree);
        if (!solved || !holds.is_defined()) continue;
        ASSERT_EQ(solved->contains(point.at("a")), holds.integer != 0)
            << history_ << " solve " << text << " at " << point.at("a");
        ASSERT_EQ(evaluate_at(make_membership_condition(formulas_.get_symbol("a"), *solved).as_integer(), point),
                  holds.integer)
            << history_ << text;
      }
    } catch (const SyntaxError&) {
      return;
    }
  }

 private:
  void run_in_scope(int scopes) {
    const std::vector<Point> outer = points_;
    {
      const Solver::Scope scope(solver_);
      history_ += " {";
      run_queries(scopes);
      history_ += " }";
    }
    points_ = outer;
  }

  bool add_random_constraint() {
    std::string text = random_.generate_condition(1 + random_.draw_below(3));
    if (NaiveEvaluator(points_[0])(parse_expression(text)).integer == 0) text = "not " + text;
    const Cond constraint = formulas_.parse_condition(text);
    const AstNode tree = parse_expression(text);
    std::erase_if(points_, [&](const Point& point) { return NaiveEvaluator(point)(tree).integer == 0; });
    history_ += " learn " + text + ";";
    const bool consistent = solver_.add_constraint(constraint);
    EXPECT_TRUE(consistent || points_.empty())
        << history_ << " is no contradiction at " << format_text("{}", points_[0]);
    return consistent;
  }

  void check_query(const std::string& text, bool is_condition) {
    const Expr formula = formulas_.parse_integer(text);
    const Cond condition = Cond::from_integer(formula);
    const Expr simple = is_condition ? solver_.simplify(condition).as_integer() : solver_.simplify(formula);
    const Expr by_cases = is_condition ? solver_.simplify_by_cases(condition).as_integer() : simple;
    const Interval bounds = solver_.get_bounds(formula);
    const AstNode tree = parse_expression(text);
    for (const Point& point : points_) {
      const NaiveEvaluator::Value expected = NaiveEvaluator(point)(tree);
      if (!expected.is_defined()) continue;
      const auto describe_case = [&](Expr e) {
        return format_text("{} {} became {} at {}", history_, text, to_string(e), point);
      };
      ASSERT_TRUE(bounds.contains(expected.integer))
          << describe_case(formula) << " within " << bounds.low << ".." << bounds.high;
      for (const Expr answer : {simple, by_cases}) {
        const std::optional<std::int64_t> value = evaluate_at(answer, point);
        if (!value && extreme_) continue;
        ASSERT_EQ(value, expected.integer) << describe_case(answer);
      }
    }
    if (is_condition && (previous_query_.empty() || random_.draw_below(4) == 0)) previous_query_ = text;
  }

  FormulaGenerator random_;
  bool extreme_;
  FormulaFixture formulas_;
  Solver solver_;
  std::vector<Point> points_;
  std::string history_;
  std::string previous_query_;
};

void run_trials(int seed_count, FormulaGenerator::Options options) {
  for (int seed = 0; seed < FormulaGenerator::get_seed_count(seed_count) && !testing::Test::HasFatalFailure(); ++seed)
    Trial(seed, options).run_queries(2);
}

TEST(SolverProperties, IsSoundForOneSymbol) { run_trials(60, {.symbol_count = 1}); }
TEST(SolverProperties, IsSoundForTwoSizes) { run_trials(60, {.symbol_count = 2}); }
TEST(SolverProperties, IsSoundForSignedSymbols) { run_trials(60, {.symbol_count = 3}); }
TEST(SolverProperties, IsSoundForExtremeValues) { run_trials(60, {.has_extreme_values = true}); }

TEST(SolverProperties, IsSoundForAnyStepBudget) {
  for (int seed = 0; seed < FormulaGenerator::get_seed_count(120) && !HasFatalFailure(); ++seed)
    Trial(seed, {.symbol_count = 1 + seed % 3}, StepBudget(seed % 40)).run_queries(2);
}

TEST(Solver, KeepsAConditionWhenTheBudgetIsExhausted) {
  FormulaFixture formulas;
  const Cond tautology = formulas.parse_condition("7*((a + 6) // 7) >= a");
  EXPECT_TRUE(Solver(formulas.pool).can_prove(tautology));
  EXPECT_TRUE(Solver(formulas.pool, StepBudget(0)).simplify_by_cases(tautology).is(tautology));
}

// Under the sanitizers, this shows that the residue and the constant are added with a check.
TEST(Solver, KeepsAQuotientWhoseConstantWouldOverflow) {
  FormulaFixture formulas;
  Solver solver(formulas.pool);
  const Expr a = std::get<Expr>(formulas.parse_number("a"));
  solver.add_constraint(a % 7 == 2);
  const Expr quotient = floor_div(a + (kInfinity - 1), kInfinity);
  EXPECT_TRUE(solver.simplify(quotient).is(quotient));
}

TEST(SolverProperties, SolvedSetsAreExact) {
  for (int seed = 0; seed < FormulaGenerator::get_seed_count(200); ++seed)
    Trial(seed, {.symbol_count = 1}).check_solution_set();
}

TEST(SolverProperties, SolvesConditionsWithVariableDivisors) {
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  int unsolved_count = 0;
  for (int trial = 0; trial < 150; ++trial) {
    FormulaFixture formulas;
    // A braced list fixes the order of the draws, which function arguments would leave to the compiler.
    const std::array n{draw(0, 3), draw(-9, 9), draw(1, 5), draw(-4, 4), draw(-30, 30), draw(-1, 3)};
    const std::string divisor = format_text("(({}*a + {}) // {})", n[0] == 0 ? -2 : 1, n[1], n[2]);
    const std::string text = format_text("{} != 0 and ({}*a + {}) {} {} == {}", divisor, n[3], n[4],
                                         trial % 2 == 0 ? "%" : "//", divisor, n[5]);
    const Cond condition = formulas.parse_condition(text);
    if (condition.node() == nullptr) continue;
    const std::optional<SizeSet> solved = Solver(formulas.pool).solve(condition);
    unsolved_count += solved ? 0 : 1;
    for (std::int64_t i = 0; solved && i < 200; ++i) {
      const std::int64_t a = i < 150 ? i : i * i * i;
      ASSERT_EQ(solved->contains(a), evaluate_at(condition.as_integer(), {{"a", a}}) == 1) << text << " at " << a;
    }
  }
  EXPECT_LE(unsolved_count, 3);
}

TEST(SolverProperties, BoundsASizeThatCancelsInFloat32) {
  for (const auto& [text, expected] : std::initializer_list<std::pair<const char*, Interval>>{
           {"floor(f32(f32(a)*max(f32(256.0 / f32(a)), f32(256.0 / f32(b)))))", {255, kInfinity}},
           {"round(f32(f32(a)*f32(640.0 / f32(max(a, b)))))", {0, 640}},
           {"ceil(f32(f32(3*a) / f32(min(a, b))))", {3, kInfinity}}}) {
    FormulaFixture formulas;
    const Expr size = formulas.parse_integer(text);
    Solver solver(formulas.pool);
    solver.add_constraint(formulas.parse_condition("a >= 1 and b >= 1"));
    EXPECT_EQ(solver.get_bounds(size), expected) << text;
    for (std::int64_t i = 0; i < 900; ++i)
      ASSERT_TRUE(expected.contains(*evaluate_at(size, {{"a", 1 + i / 3}, {"b", 1 + i * 37 % 401}}))) << text;
  }
}

}  // namespace
}  // namespace symshape
