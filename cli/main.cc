#include <algorithm>
#include <array>
#include <exception>
#include <new>
#include <ranges>
#include <span>
#include <utility>

#include "base/format.h"
#include "base/suggest.h"
#include "base/text.h"
#include "commands.h"

namespace symshape::cli {
namespace {

struct Command {
  std::string_view name;
  std::string_view purpose;
  ExitStatus (*run)(CommandLine& line);
};

constexpr std::array kCommands{
    Command{"infer", "Show every shape as a formula, and the sizes that the model accepts", run_infer},
    Command{"check", "Check input sizes against a model or a contract, and show the output shapes", run_check},
    Command{"contract", "Write the accepted sizes for an app or another tool to check", run_contract},
    Command{"guard", "Write a model that checks its own inputs", run_guard},
    Command{"simplify", "Write a model without redundant shape arithmetic", run_simplify},
    Command{"freeze", "Write a model specialised to the declared sizes and values", run_freeze},
    Command{"unfreeze", "Write a model in which fixed input axes, such as the batch, are dynamic", run_unfreeze},
    Command{"memory", "Show the memory of the weights and the peak of live activations", run_memory},
    Command{"cost", "Count parameters and multiply-accumulates", run_cost},
    Command{"diff", "Decide whether a new model or contract accepts every call of an old one", run_diff},
    Command{"covers", "Decide whether every call within the declared ranges is valid", run_covers},
    Command{"decoder", "Show a decoder's cache inputs and outputs, and its context limit", run_decoder},
    Command{"explain", "Show where a tensor's dims, or the guards, come from", run_explain},
    Command{"report", "Write an interactive page about the model's shapes", run_report},
    Command{"lint", "Check a file of rules for custom operators", run_lint},
    Command{"ops", "List the operators that have a rule", run_ops},
};

std::string format_usage() {
  std::string text = "Usage: symshape COMMAND [ARGUMENTS]\n\n";
  for (const Command& command : kCommands) text += format_text("  {:10}{}\n", command.name, command.purpose);
  return text + "\nRun symshape COMMAND --help for its arguments.\n";
}

const Command& find_command(std::string_view name) {
  const auto names = kCommands | std::views::transform(&Command::name) | std::ranges::to<std::vector>();
  if (const auto found = find_name(name, names)) return kCommands[*found];
  if (name.find_first_of("./") != std::string_view::npos || name.starts_with('-')) {
    throw Error(Error::Kind::Usage, "a command comes first, as in symshape infer model.onnx\n" + format_usage());
  }
  throw Error(Error::Kind::Usage,
              format_text("no command is named {}; {}", quote_name(name), suggest_name(name, names)));
}

ExitStatus run_command(std::string_view name, std::vector<std::string> arguments) {
  const Command& command = find_command(name);
  CommandLine line(command.name, command.purpose, std::move(arguments));
  return command.run(line);
}

ExitStatus dispatch_command(std::span<char*> arguments) {
  if (arguments.empty()) throw Error(Error::Kind::Usage, "a command is needed\n" + format_usage());
  const std::string_view first = arguments[0];
  if (first == "--help" || first == "-h" || first == "help") {
    if (arguments.size() > 1) return run_command(arguments[1], {"--help"});
    print_output(format_usage());
    return kSuccess;
  }
  if (first == "--version" || first == "-V" || first == "version") {
    print_output(format_text("symshape {}\n", version()));
    return kSuccess;
  }
  return run_command(first, {arguments.begin() + 1, arguments.end()});
}

ExitStatus run_main(std::span<char*> arguments) {
  try {
    return dispatch_command(arguments);
  } catch (const HelpShown&) {
    return kSuccess;
  } catch (const Error& error) {
    print_error(error.what());
    return error.kind() == Error::Kind::Rejected ? kRejected : kUsageError;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(format_text("internal error: {}", error.what()));
  }
  return kUsageError;
}

}  // namespace
}  // namespace symshape::cli

int main(int argc, char** argv) { return symshape::cli::run_main({argv + std::min(argc, 1), argv + argc}); }
