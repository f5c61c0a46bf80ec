// Argument parsing and output for all commands. Only command_line.cc includes CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace symshape::cli {

enum ExitStatus : std::uint8_t { kSuccess = 0, kRejected = 1, kUsageError = 2, kNotAnalysed = 3 };

inline constexpr std::string_view kStandardOutput = "/dev/stdout";

/// Thrown once help has been printed.
struct HelpShown {};

/// The arguments of one command. The command registers its flags and calls `parse`, which sets the bound variables.
class CommandLine {
 public:
  enum class Presence : bool { Optional, Required };

  CommandLine(std::string_view command, std::string_view purpose, std::vector<std::string> arguments);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  void add_flag(const std::string& name, bool& given, const std::string& help);
  /// A `name` without dashes is a positional argument. `placeholder` represents the value in the help text.
  void add_option(const std::string& name, const std::string& placeholder, std::string& value, const std::string& help,
                  Presence presence = Presence::Optional);
  /// Register `MODEL` and `-o`. A path of `-` means standard input and standard output, respectively.
  void add_model_argument(std::string& path);
  void add_output_option(std::string& path, const std::string& help, Presence presence = Presence::Optional);
  void add_repeated_option(const std::string& name, const std::string& placeholder, std::vector<std::string>& values,
                           const std::string& help);

  /// Throws Error (Usage), or HelpShown.
  void parse();

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

/// Writes to standard output. Throws Error if the write fails.
void print_output(std::string_view text);
/// Writes `symshape: ` and `message` to standard error, with control characters escaped.
void print_error(std::string_view message);

}  // namespace symshape::cli
