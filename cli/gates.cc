// The commands `diff`, `covers` and `decoder`.
#include <memory>
#include <optional>
#include <string>

#include "base/file.h"
#include "base/text.h"
#include "commands.h"
#include "contract_source.h"
#include "symshape/compatibility.h"

namespace symshape::cli {
namespace {

ModelOrContract load_gate_operand(const std::string& path, const std::string& method, const std::string& program) {
  const auto file = std::make_shared<const MappedFile>(path);
  try {
    if (const std::optional<contract::Contract> stored = contract_in(file->bytes())) return stored->method(method);
  } catch (const Error& error) {
    throw Error(error.kind(), escape_for_terminal(path) + ": " + error.what());
  }
  return Model::from_view(file->bytes(), file, path, program);
}

/// The arguments that both gates take.
struct GateArguments {
  explicit GateArguments(CommandLine& line) : model(line) {
    line.add_option("--method", "NAME", method, "The method of a contract that has several");
    line.add_flag("--json", json, "Print the answer as JSON");
  }

  Options get_options() const { return {.declarations = model.declarations, .rules = model.rules.load_rules()}; }

  ExitStatus print_answer(const Compatibility& result) const {
    print_output(json ? result.json() + '\n' : result.summary());
    if (result) return kSuccess;
    return result.answer() == Compatibility::Answer::No ? kRejected : kNotAnalysed;
  }

  ModelArguments model;
  std::string method;
  bool json = false;
};

}  // namespace

ExitStatus run_diff(CommandLine& line) {
  GateArguments arguments(line);
  std::string new_path;
  line.add_option("NEW", "FILE", new_path, "The model or contract that replaces MODEL",
                  CommandLine::Presence::Required);
  line.parse();
  const ModelOrContract old_version =
      load_gate_operand(arguments.model.path, arguments.method, arguments.model.program);
  return arguments.print_answer(diff(
      old_version, load_gate_operand(new_path, arguments.method, arguments.model.program), arguments.get_options()));
}

ExitStatus run_covers(CommandLine& line) {
  GateArguments arguments(line);
  line.parse();
  return arguments.print_answer(covers(
      load_gate_operand(arguments.model.path, arguments.method, arguments.model.program), arguments.get_options()));
}

ExitStatus run_decoder(CommandLine& line) {
  ContractSource source(line);
  bool json = false;
  line.add_flag("--json", json, "Print everything as JSON");
  line.parse();
  source.load_source();
  const std::optional<Decoder> decoder =
      find_decoder(source.stored ? source.stored->method(source.method)
                                 : source.arguments.run_analysis(*source.model).contract().method());
  if (!decoder)
    throw Error(Error::Kind::Rejected,
                "no output extends a cache input by the new tokens, so this is no decoder with a cache");
  print_output(json ? decoder->json() + '\n' : decoder->summary());
  return kSuccess;
}

}  // namespace symshape::cli
