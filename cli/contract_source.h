#pragma once

#include <optional>
#include <string>

#include "model_arguments.h"
#include "symshape/export.h"

namespace symshape::cli {

/// The arguments of a command that takes a model or a stored contract.
struct ContractSource {
  explicit ContractSource(CommandLine& line);

  /// Sets `stored` or `model`. Throws Error if declarations or rules are given with a stored contract.
  void load_source();

  ModelArguments arguments;
  std::string method;
  bool use_embedded = false;

  std::optional<contract::Contract> stored;
  std::optional<Model> model;
};

}  // namespace symshape::cli
