#include "commands.h"

namespace symshape::cli {

ExitStatus run_lint(CommandLine& line) {
  std::string path;
  line.add_option("RULES", "FILE", path, "The rules file", CommandLine::Presence::Required);
  line.parse();

  const std::vector<std::string> findings = Rules::lint(path);
  for (const std::string& finding : findings) print_output(finding + '\n');
  return findings.empty() ? kSuccess : kRejected;
}

}  // namespace symshape::cli
