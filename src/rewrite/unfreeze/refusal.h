#pragma once

#include <string>
#include <string_view>

#include "analysis/labels.h"
#include "base/format.h"
#include "graph/program.h"
#include "symshape/error.h"

namespace symshape {

/// Thrown while a node is rewritten, if that is not possible. The pass adds the node's name and throws Error.
struct RewriteRefusal {
  std::string reason;
};

inline Error make_refusal_error(std::string_view dim_name, const Node& node, std::string_view reason) {
  return {Error::Kind::Rejected, format_text("cannot open {} at {}: {}", dim_name, format_node_label(node), reason),
          get_node_label(node)};
}

}  // namespace symshape
