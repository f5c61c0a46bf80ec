#pragma once

#include <vector>

#include "formats/onnx/layout.h"

namespace symshape::onnx {

/// A stable topological sort, for a graph whose nodes are out of order or define a name twice. Of several constants
/// with one name it keeps the last, as ONNX Runtime does. Throws ParseError for a cycle or any other redefinition.
std::vector<Node> sort_topologically(const Graph& graph, const GraphLayout& layout, std::vector<Value>& values);

}  // namespace symshape::onnx
