// ONNX Runtime runs ONNX's own shape inference on the stored shapes when it loads a model. Where that inference is
// wrong or too strict, even a correct stored shape makes the runtime reject the model or change a result.
#pragma once

#include <cstdint>
#include <vector>

#include "formats/onnx/edit.h"
#include "infer/inference.h"
#include "rewrite/subgraph_state.h"

namespace symshape {

/// What must not be stored for a value, in ascending order.
enum class ShapeHiding : std::uint8_t { None, StaticSizes, WholeShape };

/// By ValueId, or empty if nothing is hidden. Hiding covers everything upstream of an affected node.
std::vector<ShapeHiding> compute_shape_hiding(const onnx::Edit& edit, Inference& inference);

/// After 0 iterations, a Loop's scan output gets the rank and static sizes that the runtime has inferred in the body.
/// By ValueId, whether knowing more about a value could change those. Empty if that holds for no value.
std::vector<bool> find_empty_loop_dependencies(Inference& inference);

/// Whether `node` is an `If` whose branches may differ in shape, in an opset where ONNX's inference merges their
/// shapes.
bool has_mismatched_branches(Inference& inference, const Node& node, GraphState state);

}  // namespace symshape
