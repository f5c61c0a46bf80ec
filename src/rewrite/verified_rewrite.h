#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "formats/onnx/edit.h"
#include "infer/inference.h"
#include "rewrite/passes/pass_context.h"

namespace symshape {

using Pass = void (*)(PassContext&);

enum class InputPolicy : std::uint8_t {
  /// Every input stays, and one with a default value can still be overridden. Only declared sizes become static.
  Keep,
  /// A size that the guards determine becomes static too. An input is removed if its contents were declared, or if it
  /// has a default value that is small or unused.
  Specialize,
};

/// Applies the declarations to the inputs, runs `passes`, and makes the result the model of `edit`.
///
/// The result checks each declaration that its input types do not express, and each guard whose node was removed. It is
/// inferred again. If it is not proved to accept the same sizes with the same output shapes, the passes run without any
/// inferred fact instead.
///
/// Returns the inference of the new model.
std::unique_ptr<Inference> apply_verified_passes(onnx::Edit& edit, Inference& inference, InputPolicy policy,
                                                 std::span<const Pass> passes);

/// Runs `passes` without any inferred fact, so that the runtime learns nothing new about the shapes.
std::shared_ptr<const onnx::Model> apply_structural_passes(const onnx::Model& source, Inference& inference,
                                                           std::span<const Pass> passes);

}  // namespace symshape
