#include "base/format.h"
#include "base/text.h"
#include "commands.h"

namespace symshape::cli {
namespace {

std::string format_operator(const OperatorInfo& op) {
  std::string line = escape_for_terminal(op.name);
  if (!op.origin.empty()) line += "  " + op.origin;
  if (op.since) line += format_text("  since {}", *op.since);
  if (op.until) line += format_text("  until {}", *op.until);
  return line + '\n';
}

}  // namespace

ExitStatus run_ops(CommandLine& line) {
  std::string pattern;
  line.add_option("PATTERN", "TEXT", pattern, "Part of a name, or a whole one with * and ?");
  RuleArguments rules(line);
  line.parse();

  std::string listing;
  for (const OperatorInfo& op : list_operators(pattern, rules.load_rules())) listing += format_operator(op);
  if (listing.empty()) throw Error(Error::Kind::Rejected, format_text("no operator matches {}", quote_name(pattern)));
  print_output(listing);
  return kSuccess;
}

}  // namespace symshape::cli
