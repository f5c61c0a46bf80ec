// Each command parses its arguments, runs, and returns the exit status. main.cc has the table of commands.
#pragma once

#include "command_line.h"
#include "model_arguments.h"

namespace symshape::cli {

ExitStatus run_infer(CommandLine& line);
ExitStatus run_check(CommandLine& line);
ExitStatus run_contract(CommandLine& line);
ExitStatus run_lint(CommandLine& line);
ExitStatus run_ops(CommandLine& line);
ExitStatus run_guard(CommandLine& line);
ExitStatus run_simplify(CommandLine& line);
ExitStatus run_freeze(CommandLine& line);
ExitStatus run_unfreeze(CommandLine& line);
ExitStatus run_memory(CommandLine& line);
ExitStatus run_cost(CommandLine& line);
ExitStatus run_diff(CommandLine& line);
ExitStatus run_covers(CommandLine& line);
ExitStatus run_decoder(CommandLine& line);
ExitStatus run_explain(CommandLine& line);
ExitStatus run_report(CommandLine& line);

}  // namespace symshape::cli
