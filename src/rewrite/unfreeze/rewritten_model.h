// The steps that both passes of `unfreeze` end with.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/onnx/mutable_model.h"
#include "infer/inference.h"

namespace symshape {

/// A model with its inference.
struct InferredModel {
  std::shared_ptr<const onnx::Model> model;
  std::unique_ptr<Inference> inference;
};

/// Builds `model` and infers it without declarations.
InferredModel build_and_infer(onnx::MutableModel& model, const Registry& registry);

/// The intended type of an input or an output of the result, in the symbols of the inference that the pass used.
struct ExpectedType {
  ValueId value;
  Type type;
};

/// Removes the stored shapes of intermediate values, which hold only for the source's sizes.
void remove_stored_shapes(onnx::MutableModel& model);

/// Removes the nodes and initializers of the top graph that no output depends on.
void remove_unused_values(onnx::MutableModel& model);

/// Stores the types of the outputs and infers the result. Throws Error (Rejected) unless that proves that the outputs
/// have these shapes, and that the result accepts every size that `plan` does.
InferredModel finish_and_verify(onnx::MutableModel& model, Inference& plan, const Registry& registry,
                                std::span<const ExpectedType> inputs, std::span<const ExpectedType> outputs);

}  // namespace symshape
