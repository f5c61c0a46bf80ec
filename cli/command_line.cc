#include "command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "base/format.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/text_layout.h"
#include "symshape/error.h"

namespace symshape::cli {
namespace {

/// An empty value, as from an unset shell variable, must not be treated as an omitted option.
std::string validate_nonempty(const std::string& value) { return value.empty() ? "the value is empty" : ""; }

void map_dash_to_device(CLI::Option& option, std::string_view device) {
  option.transform([device](const std::string& path) { return path == "-" ? std::string(device) : path; });
}

/// The error message for arguments that the parser did not consume. Empty if there are none.
std::string describe_unparsed_arguments(const CLI::App& app) {
  std::vector<std::string> unparsed = app.remaining();
  std::erase(unparsed, "--");
  if (unparsed.empty()) return {};
  const auto flag = std::ranges::find_if(unparsed, [](const std::string& word) { return word.starts_with('-'); });
  if (flag == unparsed.end()) {
    return format_text("{} belongs to no flag; repeat the flag for each value, and quote a value that contains spaces",
                       quote_name(unparsed.front()));
  }
  std::vector<std::string> known;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  const std::string flag_name = flag->substr(0, flag->find('='));
  return format_text("no flag is named {}; {}", quote_name(flag_name),
                     suggest_name(flag_name, std::vector<std::string_view>(known.begin(), known.end())));
}

}  // namespace

struct CommandLine::Parser {
  CLI::App app;
  /// In reverse order, as CLI11 expects.
  std::vector<std::string> arguments;
};

CommandLine::CommandLine(std::string_view command, std::string_view purpose, std::vector<std::string> arguments)
    : parser_(std::make_unique<Parser>()) {
  parser_->app.name(format_text("symshape {}", command))->description(std::string(purpose));
  parser_->app.allow_extras()->option_defaults()->ignore_case();
  parser_->arguments.assign(arguments.rbegin(), arguments.rend());
}

CommandLine::~CommandLine() = default;

void CommandLine::add_flag(const std::string& name, bool& given, const std::string& help) {
  parser_->app.add_flag(name, given, help);
}

void CommandLine::add_option(const std::string& name, const std::string& placeholder, std::string& value,
                             const std::string& help, Presence presence) {
  parser_->app.add_option(name, value, help)
      ->type_name(placeholder)
      ->required(presence == Presence::Required)
      ->check(validate_nonempty);
}

void CommandLine::add_model_argument(std::string& path) {
  add_option("MODEL", "FILE", path, "The model", Presence::Required);
  map_dash_to_device(*parser_->app.get_option("MODEL"), "/dev/stdin");
}

void CommandLine::add_output_option(std::string& path, const std::string& help, Presence presence) {
  add_option("-o,--output", "FILE", path, help, presence);
  map_dash_to_device(*parser_->app.get_option("-o"), kStandardOutput);
}

void CommandLine::add_repeated_option(const std::string& name, const std::string& placeholder,
                                      std::vector<std::string>& values, const std::string& help) {
  parser_->app.add_option(name, values, help)->type_name(placeholder)->allow_extra_args(false);
}

void CommandLine::parse() {
  std::string error_message;
  try {
    parser_->app.parse(parser_->arguments);
  } catch (const CLI::CallForHelp&) {
    print_output(parser_->app.help());
    throw HelpShown{};
  } catch (const CLI::ParseError& error) {
    error_message = error.what();
  }
  if (error_message.empty()) error_message = describe_unparsed_arguments(parser_->app);
  if (!error_message.empty())
    throw Error(Error::Kind::Usage, format_text("{} (see {} --help)", error_message, parser_->app.get_name()));
}

void print_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error(Error::Kind::BadFile, "cannot write the result: " + std::generic_category().message(errno));
  }
}

void print_error(std::string_view message) {
  constexpr std::size_t kMaxMessageLineLength = 5 * kMaxLineLength;
  std::string text = "symshape: ";
  while (!message.empty()) {
    const std::size_t end = std::min(message.find('\n'), message.size());
    text += abbreviate_text(escape_for_terminal(message.substr(0, end)), kMaxMessageLineLength) + '\n';
    message.remove_prefix(std::min(end + 1, message.size()));
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace symshape::cli
