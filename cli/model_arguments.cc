#include "model_arguments.h"

#include <filesystem>
#include <ranges>
#include <span>

#include "base/format.h"
#include "base/output_file.h"
#include "base/text.h"

namespace symshape::cli {
namespace {

void reject_overwrite(std::span<const std::string> files, std::string_view role, const std::string& output) {
  for (const std::string& file : files) {
    if (std::error_code ignored_error; std::filesystem::equivalent(file, output, ignored_error)) {
      throw Error(Error::Kind::Usage, format_text("cannot write {}: it holds {}; give another path to -o",
                                                  escape_for_terminal(output), role));
    }
  }
}

}  // namespace

RuleArguments::RuleArguments(CommandLine& line) {
  line.add_repeated_option("--rules", "FILE", paths, "Read rules for custom operators from a Python file");
}

std::vector<Rules> RuleArguments::load_rules() const {
  return paths | std::views::transform(Rules::open) | std::ranges::to<std::vector>();
}

void RuleArguments::reject_overwrite(const std::string& output) const { cli::reject_overwrite(paths, "rules", output); }

ModelArguments::ModelArguments(CommandLine& line) : rules(line) {
  line.add_model_argument(path);
  line.add_option("--program", "NAME", program, "The program to read from a .pt2 package of several");
  line.add_repeated_option("--input", "NAME=SHAPE", declarations.inputs,
                           "Name or fix an input's dims: x=batch,3,height,width or x=1x3x720x1280");
  line.add_repeated_option("--dim", "NAME=SIZES", declarations.dims,
                           "Limit a dim: batch=1, seq=1..512, height=32..960:32, size=64,128");
  line.add_repeated_option("--value", "NAME=VALUES", declarations.values,
                           "Give the contents of a small input: sr=16000");
  line.add_repeated_option("--assume", "CONDITION", declarations.assumptions,
                           "Declare any other condition: 'past + seq <= 4096'");
}

bool ModelArguments::has_analysis_options() const {
  return !(declarations.inputs.empty() && declarations.dims.empty() && declarations.values.empty() &&
           declarations.assumptions.empty() && rules.paths.empty() && program.empty());
}

Analysis ModelArguments::run_analysis(const Model& model) const {
  Analysis analysis = infer(model, {.declarations = declarations, .rank_only = rank_only, .rules = rules.load_rules()});
  for (const std::string& warning : analysis.warnings()) print_error("note: " + warning);
  return analysis;
}

void ModelArguments::save_output(const Rewritten& model, const std::string& output) const {
  rules.reject_overwrite(output);
  model.save(output);
}

void ModelArguments::save_output(std::string_view text, const std::string& output,
                                 const std::vector<std::string>& weights) const {
  if (output == kStandardOutput) return print_output(text);
  rules.reject_overwrite(output);
  reject_overwrite({&path, 1}, "the model", output);
  reject_overwrite(weights, "the model's weights", output);
  write_file(output, text);
}

}  // namespace symshape::cli
