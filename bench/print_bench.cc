// What it costs to print a dim for the first time.
#include <benchmark/benchmark.h>

#include <string>
#include <vector>

#include "expr/pool.h"
#include "expr/print.h"

namespace symshape {
namespace {

constexpr int kDims = 200;

void print_distinct(benchmark::State& state, Expr (*formula)(Expr a, Expr b)) {
  ExprPool pool;
  const Expr b = pool.add_symbol("seq");
  std::vector<Expr> dims(kDims);
  for (Expr& dim : dims) dim = formula(pool.add_symbol("height" + std::to_string(pool.symbol_count())), b);
  std::string text;
  while (state.KeepRunningBatch(kDims)) {
    Printer printer;
    text.clear();
    for (const Expr dim : dims) printer.append(text, dim);
    benchmark::DoNotOptimize(text);
  }
}

BENCHMARK_CAPTURE(print_distinct, sum, [](Expr a, Expr b) { return a + b; });
BENCHMARK_CAPTURE(print_distinct, product, [](Expr a, Expr b) { return 12 * a * b; });
BENCHMARK_CAPTURE(print_distinct, quotient, [](Expr a, Expr /*b*/) { return 32 * floor_div(a + 31, 32); });
BENCHMARK_CAPTURE(print_distinct, regrouped, [](Expr a, Expr /*b*/) { return floor_div(a - 1, 3); });
BENCHMARK_CAPTURE(print_distinct, factored, [](Expr a, Expr b) { return floor_div(a - 1, 2) * floor_div(b - 1, 2); });

}  // namespace
}  // namespace symshape

BENCHMARK_MAIN();
