#pragma once

#include "formats/onnx/operation_reader.h"

namespace symshape::onnx {

/// Fills `graph` and `layout` from the GraphProto at `layout.message`, subgraphs included.
void read_graph(ReaderContext& context, OperationReader& operations, Graph& graph, GraphLayout& layout);
/// Fills `body` from the FunctionProto at `body.layout.message`.
void read_function_body(ReaderContext& context, OperationReader& operations, InnerGraph& body);

}  // namespace symshape::onnx
