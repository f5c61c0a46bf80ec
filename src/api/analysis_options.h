// The entry point for front ends that already hold typed declarations.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "infer/declaration.h"
#include "symshape/symshape.h"

namespace symshape {

/// `Options` with its declarations parsed.
struct AnalysisOptions {
  DeclarationSet declarations;
  bool rank_only = false;
  std::vector<Rules> rules;
};

struct AnalysisAccess {
  static const std::shared_ptr<const ModelState>& get_model_state(const Model& model) { return model.state_; }
  /// The contents of the float inputs that `--value` gives, by name.
  static std::map<std::string, std::vector<double>> get_declared_floats(const Analysis& analysis);
  static Analysis create_analysis(const Model& model, AnalysisOptions options);
  static Unfrozen unfreeze(const Model& model, const AnalysisOptions& options);
};

}  // namespace symshape
