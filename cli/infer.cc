#include "base/format.h"
#include "base/text.h"
#include "commands.h"

namespace symshape::cli {
namespace {

void require_all_known(const Analysis& analysis) {
  const std::size_t unknown = analysis.tally().unknown;
  if (unknown == 0) return;
  std::string message = format_text("--strict: {} {} unknown", unknown, unknown == 1 ? "shape is" : "shapes are");
  if (const std::vector<Note> losses = analysis.losses(); !losses.empty()) {
    const Note& first = losses.front();
    message += format_text("; {}{}", first.node.empty() ? "" : "first at " + quote_name(first.node) + ": ",
                           escape_for_terminal(first.reason));
  }
  throw Error(Error::Kind::Rejected, message);
}

}  // namespace

ExitStatus run_infer(CommandLine& line) {
  ModelArguments model(line);
  bool json = false;
  bool all = false;
  bool strict = false;
  std::string output;
  line.add_flag("--json", json, "Print everything as JSON");
  line.add_flag("--all", all, "List every tensor, guard and note");
  line.add_flag("--rank-only", model.rank_only, "Infer only dtypes and ranks, without assumed guards");
  line.add_flag("--strict", strict, "Exit with 1, and write no model, if a shape is unknown");
  line.add_output_option(output, "Write the model with its shapes filled in");
  line.parse();
  if (output.ends_with(".json") || output.ends_with(".txt")) {
    throw Error(Error::Kind::Usage,
                format_text("-o writes the model; to keep the text, use > {}", escape_for_terminal(output)));
  }

  const Analysis analysis = model.run_analysis();
  if (output != kStandardOutput) print_output(json ? analysis.json() + '\n' : analysis.summary(all));
  if (strict) require_all_known(analysis);
  if (!output.empty()) model.save_output(analysis.annotate(), output);
  return kSuccess;
}

}  // namespace symshape::cli
