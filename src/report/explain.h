#pragma once

#include <span>
#include <string>

#include "infer/inference.h"

namespace symshape {

/// For each dim of each value, lists the nodes that changed it since the inputs. For an unknown shape, lists the nodes
/// from the first one whose shape is unknown.
std::string explain_values(Inference& inference, std::span<const ValueId> values);

/// For each guard, lists the node that requires it and the provenance of the sizes that it constrains.
std::string explain_guards(Inference& inference);

}  // namespace symshape
