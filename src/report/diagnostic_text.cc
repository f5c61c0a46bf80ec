#include "report/diagnostic_text.h"

#include <cstddef>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "analysis/labels.h"
#include "base/format.h"
#include "base/text.h"
#include "base/text_layout.h"
#include "expr/print.h"
#include "report/float32_omission.h"

namespace symshape {
namespace {

constexpr std::size_t kPreferredReasonLength = 120;

constexpr std::string_view kRoundingReason = "needs a size that is computed from data in float32 to fit (see --all)";

/// The formulas of such a condition are too long to read in a list.
bool depends_on_float32_rounding(const NodeDiagnostic& diagnostic) {
  return diagnostic.condition && !Float32Omission().remove_rounding(*diagnostic.condition).is(*diagnostic.condition);
}

std::string format_diagnostic_reason(const NodeDiagnostic& diagnostic) {
  return escape_for_terminal(diagnostic.reason) +
         (diagnostic.condition ? "; needs " + to_string(*diagnostic.condition) : "");
}

}  // namespace

std::string format_diagnostic(const NodeDiagnostic& diagnostic) {
  return (diagnostic.node == nullptr ? "" : format_node_label(*diagnostic.node) + ": ") +
         format_diagnostic_reason(diagnostic);
}

std::vector<std::string> format_diagnostic_groups(std::span<const NodeDiagnostic> diagnostics) {
  struct Group {
    const NodeDiagnostic* first;
    /// The branches of an If may each contain a copy of one node.
    std::set<std::string> node_labels;
  };
  std::vector<Group> groups;
  std::map<std::pair<std::string, std::string_view>, std::size_t> index_by_key;
  for (const NodeDiagnostic& diagnostic : diagnostics) {
    const Node* node = diagnostic.node;
    const bool is_rounding = depends_on_float32_rounding(diagnostic);
    const auto [entry, is_new] =
        index_by_key.try_emplace({node == nullptr || is_rounding ? "" : get_qualified_name(*node->operation),
                                  is_rounding ? kRoundingReason : std::string_view(diagnostic.reason)},
                                 groups.size());
    if (is_new) groups.push_back({&diagnostic});
    if (node != nullptr) groups[entry->second].node_labels.insert(get_node_label(*node));
  }
  std::vector<std::string> lines;
  for (const auto& [first, node_labels] : groups) {
    std::string subject = first->node == nullptr ? "" : format_node_label(*first->node);
    if (node_labels.size() > 1) subject += format_text(" and {} more", node_labels.size() - 1);
    std::string reason = format_diagnostic_reason(*first);
    if (reason.size() > kPreferredReasonLength) reason = escape_for_terminal(first->reason);
    if (depends_on_float32_rounding(*first)) reason = kRoundingReason;
    lines.push_back(subject + (subject.empty() ? "" : ": ") + elide_call_arguments(reason, kPreferredReasonLength));
  }
  return lines;
}

}  // namespace symshape
