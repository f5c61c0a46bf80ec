// The contract of a text detector, whose height and width are 1..4 or 32k-3..32k, and contracts with increasing numbers
// of inputs, symbols and guards. Run it from the project's root.
#include <benchmark/benchmark.h>

#include <array>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/format.h"
#include "symshape/export.h"

namespace {

using namespace symshape::contract;
using symshape::format_text;
using symshape::join_text;

std::string read_detector_contract() {
  return std::string(symshape::MappedFile("examples/detector.contract.json").bytes());
}

void parse(benchmark::State& state) {
  const std::string text = read_detector_contract();
  while (state.KeepRunning()) benchmark::DoNotOptimize(Contract::parse(text));
}

void check(benchmark::State& state, std::int64_t height) {
  Validator validator(Contract::parse(read_detector_contract()).method());
  std::array<std::int64_t, 4> shape = {1, 3, height, 1280};
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(shape);
    benchmark::DoNotOptimize(&validator.check({{"x", shape}}));
  }
}

void covers(benchmark::State& state) {
  const Method method = Contract::parse(read_detector_contract()).method();
  while (state.KeepRunning())
    benchmark::DoNotOptimize(method.covers({{"x", {1, 3, range(32, 4096, 32), range(32, 4096, 32)}}}));
}

/// Each cache has a length of its own, a guard on it, and an output. All share a width, which is a multiple of 8.
std::string build_cache_contract(std::int64_t count) {
  std::string inputs = R"({"name": "x", "dtype": "int64", "shape": [{"symbol": "seq", "min": 1, "max": 4096}]})";
  std::string guards = R"({"symbol": "width", "sizes": {"min": 8, "max": 1024, "step": 8}})";
  std::vector<std::string> outputs;
  for (std::int64_t i = 0; i < count; ++i) {
    inputs += format_text(
        R"(, {{"name": "k{0}", "dtype": "int64", "shape": [{{"symbol": "p{0}", "min": 1, "max": 4096}}, "width"]}})",
        i);
    guards += format_text(R"(, "p{} + seq <= 4096")", i);
    outputs.push_back(format_text(R"({{"name": "y{0}", "dtype": "int64", "shape": ["p{0} + seq", "width"]}})", i));
  }
  return format_text(R"({{"symshape": 1, "methods": {{"m": {{"inputs": [{}], "guards": [{}], "outputs": [{}]}}}}}})",
                     inputs, guards, join_text(outputs, ", "));
}

void many_parse(benchmark::State& state) {
  const std::string text = build_cache_contract(state.range());
  while (state.KeepRunning()) benchmark::DoNotOptimize(Contract::parse(text));
}

void many_check(benchmark::State& state, std::int64_t width) {
  Validator validator(Contract::parse(build_cache_contract(state.range())).method());
  const std::array<std::int64_t, 2> shape = {5, width};
  std::vector<Tensor> call(state.range() + 1, {.shape = shape});
  call[0].shape = std::span(shape).first(1);
  while (state.KeepRunning()) benchmark::DoNotOptimize(&validator.check(call));
}

void many_covers(benchmark::State& state) {
  const Method method = Contract::parse(build_cache_contract(state.range())).method();
  std::vector<Expected> inputs = {{"x", {range(1, 96)}}};
  for (std::int64_t i = 0; i < state.range(); ++i) inputs.push_back({format_text("k{}", i), {range(1, 4000), 64}});
  while (state.KeepRunning()) {
    if (!method.covers(inputs)) state.SkipWithError("the coverage was not proved");
  }
}

void many_export(benchmark::State& state, std::string (*write)(const Contract&)) {
  const Contract contract = Contract::parse(build_cache_contract(state.range()));
  while (state.KeepRunning()) benchmark::DoNotOptimize(write(contract));
}

std::string json(const Contract& contract) { return contract.json(); }
std::string executorch(const Contract& contract) { return symshape::to_executorch(contract).text; }
std::string tensorrt(const Contract& contract) { return symshape::to_tensorrt(contract.method()).text; }
std::string torch(const Contract& contract) { return symshape::to_torch(contract.method()).text; }

void add_input_counts(benchmark::internal::Benchmark* all) {
  all->Arg(100)->Arg(1000)->Arg(10000)->Unit(benchmark::kMicrosecond);
}

BENCHMARK(parse);
BENCHMARK_CAPTURE(check, valid, 736);
BENCHMARK_CAPTURE(check, with_nearest_sizes, 720);
BENCHMARK(covers);
BENCHMARK(many_parse)->Apply(add_input_counts);
BENCHMARK_CAPTURE(many_check, valid, 64)->Apply(add_input_counts);
BENCHMARK_CAPTURE(many_check, with_nearest_sizes, 65)->Apply(add_input_counts);
BENCHMARK(many_covers)->Apply(add_input_counts);
BENCHMARK_CAPTURE(many_export, json, json)->Apply(add_input_counts);
BENCHMARK_CAPTURE(many_export, executorch, executorch)->Apply(add_input_counts);
BENCHMARK_CAPTURE(many_export, tensorrt, tensorrt)->Apply(add_input_counts);
BENCHMARK_CAPTURE(many_export, torch, torch)->Apply(add_input_counts);

}  // namespace

BENCHMARK_MAIN();
