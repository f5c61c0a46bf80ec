// The names of nodes and guard kinds, which must be the same in reports and in rewritten models.
#pragma once

#include <string>
#include <string_view>

#include "infer/inference.h"

namespace symshape {

/// `required`, `declared` or `assumed`.
std::string_view get_guard_kind_name(GuardKind kind);

/// `Add "p2o.Add.248"`, with control characters escaped.
std::string format_node_label(const Node& node);

}  // namespace symshape
