// Times reading, and each call on an Analysis with the inference before it, summed over a directory of models.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "base/file.h"
#include "symshape/symshape.h"

namespace symshape {
namespace {

template <class Input, class Call>
void register_benchmark(const char* name, const std::vector<Input>& inputs, Call call) {
  const auto run = [&inputs, call](benchmark::State& state) {
    while (state.KeepRunning()) {
      for (const Input& input : inputs) benchmark::DoNotOptimize(call(input));
    }
  };
  benchmark::RegisterBenchmark(name, run)->Unit(benchmark::kMillisecond);
}

template <class Call>
void register_analysis_benchmark(const char* name, const std::vector<Model>& models, Call call) {
  register_benchmark(name, models, [call](const Model& model) { return call(infer(model)); });
}

Model read_model(const std::string& bytes) { return Model::from_view(bytes, nullptr); }

std::vector<ValueType> get_all_types(const Analysis& analysis) {
  std::vector<ValueType> types;
  for (const std::string& tensor : analysis.tensors()) types.push_back(analysis.type(tensor));
  return types;
}

void run_benchmarks(const std::filesystem::path& directory) {
  std::vector<std::string> files;
  std::vector<Model> models;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.path().extension() != ".onnx") continue;
    files.emplace_back(MappedFile(entry.path()).bytes());
    models.push_back(Model::open(entry.path()));
  }
  register_benchmark("bytes to annotated bytes", files,
                     [](const std::string& bytes) { return infer(read_model(bytes)).annotate().bytes(); });
  register_benchmark("read", files, read_model);
  register_analysis_benchmark("infer", models, [](const Analysis& a) { return a; });
  register_analysis_benchmark("annotate", models, [](const Analysis& a) { return a.annotate().bytes(); });
  register_analysis_benchmark("type of each tensor", models, get_all_types);
  register_analysis_benchmark("summary", models, [](const Analysis& a) { return a.summary(); });
  register_analysis_benchmark("summary of all", models, [](const Analysis& a) { return a.summary(true); });
  register_analysis_benchmark("json", models, [](const Analysis& a) { return a.json(); });
  register_analysis_benchmark("guard", models, [](const Analysis& a) { return a.guard().size(); });
  register_analysis_benchmark("simplify", models, [](const Analysis& a) { return a.simplify().size(); });
  register_analysis_benchmark("freeze", models, [](const Analysis& a) { return a.freeze().size(); });
  register_analysis_benchmark("memory", models, [](const Analysis& a) { return a.memory(); });
  register_analysis_benchmark("explain", models, [](const Analysis& a) { return a.explain(a.outputs().at(0)); });
  register_analysis_benchmark("explain_guards", models, [](const Analysis& a) { return a.explain_guards(); });
  register_analysis_benchmark("report", models, [](const Analysis& a) { return a.report(); });
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace symshape

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc != 2) {
    std::fputs("Usage: calls_bench DIRECTORY [--benchmark_filter=PATTERN]\n", stderr);
    return 2;
  }
  symshape::run_benchmarks(argv[1]);
  return 0;
}
