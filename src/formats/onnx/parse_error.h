#pragma once

#include <string>

#include "base/text.h"
#include "graph/program.h"

namespace symshape::onnx {

/// Thrown inside the reader. `read_model` converts it to an Error that names the file.
struct ParseError {
  std::string message;
  std::string node;
};

/// `message` is the predicate of a sentence whose subject is `node`.
inline ParseError make_node_parse_error(const Node& node, const std::string& message) {
  return {escape_for_terminal(node.operation->name) + " " + quote_name(get_node_label(node)) + " " + message,
          get_node_label(node)};
}

}  // namespace symshape::onnx
