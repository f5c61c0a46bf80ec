#include "base/text_layout.h"
#include "commands.h"

namespace symshape::cli {

ExitStatus run_unfreeze(CommandLine& line) {
  constexpr std::size_t kContinuationIndent = 13;
  RuleArguments rules(line);
  std::string path;
  std::vector<std::string> inputs;
  std::string output;
  line.add_model_argument(path);
  line.add_repeated_option("--input", "NAME=SHAPE", inputs,
                           "Name the axes to open: x=batch,3,height,width. The default is axis 0 of every input");
  line.add_output_option(output, "Where to write the model", CommandLine::Presence::Required);
  line.parse();
  const Unfrozen unfrozen = unfreeze(Model::open(path), {.inputs = inputs, .rules = rules.load_rules()});
  rules.reject_overwrite(output);
  unfrozen.model.save(output);

  std::string text = unfrozen.summary;
  for (const std::string& change : unfrozen.changes) text += wrap_line("changed  " + change, kContinuationIndent);
  for (const std::string& constant : unfrozen.kept) text += wrap_line("kept     " + constant, kContinuationIndent);
  if (output != kStandardOutput) {
    print_output(text);
  } else if (text.size() > unfrozen.summary.size()) {
    print_error(text.substr(unfrozen.summary.size()));
  }
  return kSuccess;
}

}  // namespace symshape::cli
