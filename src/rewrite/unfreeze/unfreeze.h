// Makes fixed input axes dynamic. docs/unfreeze.md states what the result means.
#pragma once

#include <string>
#include <vector>

#include "infer/declaration.h"
#include "rewrite/unfreeze/rewritten_model.h"

namespace symshape {

struct UnfreezeResult {
  InferredModel unfrozen;
  std::vector<std::string> changes;
  /// The constants that may hold a traced size, but were not changed.
  std::vector<std::string> kept;
};

/// The result refers to `model` and `registry`. Throws Error: Rejected if an axis cannot be opened, Usage for bad
/// `shapes`.
UnfreezeResult unfreeze_model(const onnx::Model& model, const Registry& registry,
                              const std::vector<ShapeDeclaration>& shapes);

}  // namespace symshape
