#include "analysis/labels.h"

#include <array>

#include "base/format.h"
#include "base/text.h"

namespace symshape {

std::string_view get_guard_kind_name(GuardKind kind) {
  constexpr std::array<std::string_view, 3> kNames{"required", "declared", "assumed"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string format_node_label(const Node& node) {
  return format_text("{} {}", escape_for_terminal(get_qualified_name(*node.operation)),
                     quote_name(get_node_label(node)));
}

}  // namespace symshape
