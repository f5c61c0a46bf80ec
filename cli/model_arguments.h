#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "command_line.h"
#include "symshape/symshape.h"

namespace symshape::cli {

struct RuleArguments {
  explicit RuleArguments(CommandLine& line);

  std::vector<Rules> load_rules() const;
  /// Throws Error (Usage) if `output` is one of the rule files.
  void reject_overwrite(const std::string& output) const;

  std::vector<std::string> paths;
};

/// The model path, declarations and rules, which every command that reads a model takes.
struct ModelArguments {
  explicit ModelArguments(CommandLine& line);
  ModelArguments(const ModelArguments&) = delete;
  ModelArguments& operator=(const ModelArguments&) = delete;

  /// Whether any declaration, rule file or program name is given.
  bool has_analysis_options() const;
  Analysis run_analysis(const Model& model) const;
  Analysis run_analysis() const { return run_analysis(Model::open(path, program)); }

  /// The output may overwrite the source model, but no other input file.
  void save_output(const Rewritten& model, const std::string& output) const;
  /// The output may not overwrite any input file. `weights` are the model's external data files.
  void save_output(std::string_view text, const std::string& output, const std::vector<std::string>& weights) const;

  std::string path;
  std::string program;
  Declarations declarations;
  bool rank_only = false;
  RuleArguments rules;
};

}  // namespace symshape::cli
