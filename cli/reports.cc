// The commands `memory`, `cost`, `explain` and `report`.
#include <filesystem>
#include <memory>

#include "analysis/data_bounds.h"
#include "api/declaration_parser.h"
#include "base/file.h"
#include "commands.h"
#include "symshape/planned_memory.h"

namespace symshape::cli {
namespace {

/// Removes and returns the `--dim` flags that name a data-dependent size.
std::vector<std::string> extract_data_dims(Declarations& declarations) {
  std::vector<std::string> data_dims;
  std::erase_if(declarations.dims, [&](const std::string& text) {
    if (!is_data_symbol_name(parse_dim_declaration(text).name)) return false;
    data_dims.push_back(text);
    return true;
  });
  return data_dims;
}

}  // namespace

ExitStatus run_memory(CommandLine& line) {
  ModelArguments model(line);
  bool json = false;
  bool all = false;
  std::string budget;
  line.add_flag("--json", json, "Print everything as JSON");
  line.add_flag("--all", all, "List every tensor");
  line.add_option("--budget", "BYTES", budget,
                  "Find the largest value of the one open dim whose total fits, as in 512MiB");
  line.parse();

  const auto file = std::make_shared<const MappedFile>(model.path);
  if (const std::optional<PlannedMemory> planned = read_planned_memory(file->bytes())) {
    if (model.has_analysis_options() || !budget.empty())
      throw Error(Error::Kind::Usage,
                  "the memory plan of an ExecuTorch program is fixed; memory takes only --json for it");
    print_output(json ? planned->json() + '\n' : planned->summary());
    return kSuccess;
  }
  const std::optional<std::int64_t> bytes = budget.empty() ? std::nullopt : std::optional(parse_bytes(budget));
  const std::vector<std::string> data_dims = extract_data_dims(model.declarations);
  const MemoryUse use =
      model.run_analysis(Model::from_view(file->bytes(), file, model.path, model.program)).memory(bytes, data_dims);
  print_output(json ? use.json() + '\n' : use.summary(all));
  return kSuccess;
}

ExitStatus run_cost(CommandLine& line) {
  ModelArguments model(line);
  bool json = false;
  line.add_flag("--json", json, "Print everything as JSON");
  line.parse();

  const std::vector<std::string> data_dims = extract_data_dims(model.declarations);
  const Cost cost = model.run_analysis().cost(data_dims);
  print_output(json ? cost.json() + '\n' : cost.summary());
  return kSuccess;
}

ExitStatus run_explain(CommandLine& line) {
  ModelArguments model(line);
  std::string tensor;
  bool guards = false;
  line.add_option("TENSOR", "NAME", tensor, "The tensor whose dims to explain, or the node that produces it");
  line.add_flag("--guard,--guards", guards, "Explain each guard instead");
  line.parse();
  if (tensor.empty() != guards) throw Error(Error::Kind::Usage, "give either the name of a tensor or --guard");

  const Analysis analysis = model.run_analysis();
  print_output(guards ? analysis.explain_guards() : analysis.explain(tensor));
  return kSuccess;
}

ExitStatus run_report(CommandLine& line) {
  ModelArguments arguments(line);
  std::string output;
  line.add_output_option(output, "Where to write the page", CommandLine::Presence::Required);
  line.parse();

  const Model model = Model::open(arguments.path, arguments.program);
  const std::string title = std::filesystem::path(arguments.path).filename();
  arguments.save_output(arguments.run_analysis(model).report(title), output, model.data_files());
  return kSuccess;
}

}  // namespace symshape::cli
