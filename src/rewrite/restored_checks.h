// The checks that make a rewritten model reject what its source, or the user's declarations, reject.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "rewrite/passes/pass_context.h"

namespace symshape {

/// The declared and assumed guards, and those that have lost a node, without what the input types now enforce.
std::vector<Guard> find_unenforced_guards(const PassContext& context);

/// `model` with checks of `guards` and of the other declarations of `inference`. `model` itself if there are none.
std::shared_ptr<const onnx::Model> add_input_checks(std::shared_ptr<const onnx::Model> model,
                                                    const Inference& inference, std::span<const Guard> guards);

}  // namespace symshape
