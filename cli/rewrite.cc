// The commands `guard`, `simplify` and `freeze`.
#include "base/format.h"
#include "base/text.h"
#include "commands.h"

namespace symshape::cli {
namespace {

ExitStatus run_rewrite(CommandLine& line, Rewritten (Analysis::*rewrite)() const, bool prints_counts = false) {
  ModelArguments model(line);
  std::string output;
  line.add_output_option(output, "Where to write the model", CommandLine::Presence::Required);
  line.parse();
  const Rewritten result = (model.run_analysis().*rewrite)();
  model.save_output(result, output);
  if (prints_counts && output != kStandardOutput) {
    const auto [before, after] = result.node_counts();
    print_output(format_text("nodes   {} before, {} after\n", before, after));
    for (const std::string& condition : result.checks())
      print_output(format_text("checks  {}\n", escape_for_terminal(condition)));
  }
  return kSuccess;
}

}  // namespace

ExitStatus run_guard(CommandLine& line) { return run_rewrite(line, &Analysis::guard); }
ExitStatus run_simplify(CommandLine& line) { return run_rewrite(line, &Analysis::simplify, /*prints_counts=*/true); }
ExitStatus run_freeze(CommandLine& line) { return run_rewrite(line, &Analysis::freeze); }

}  // namespace symshape::cli
