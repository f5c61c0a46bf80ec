#include "report/export_guard_text.h"

#include <ranges>
#include <vector>

#include "analysis/labels.h"
#include "base/format.h"
#include "base/text.h"

namespace symshape {
namespace {

/// Each audit is a search, and the summary needs only one counterexample.
constexpr std::size_t kMaxAuditsInSummary = 8;
constexpr std::size_t kMaxSizesInSummary = 3;

std::string format_counterexample(const ExportGuardAudit& audit) {
  std::vector<std::string> sizes;
  sizes.reserve(audit.counterexample.size());
  for (const auto& [name, size] : audit.counterexample) sizes.push_back(format_text("{}={}", name, size));
  return join_text(sizes, ", ");
}

std::string format_source_row(const Program& program, const Node* node) {
  const std::string line = node == nullptr ? "" : find_source_line(program, *node);
  return line.empty() ? line : format_text("  at {}\n", escape_for_terminal(line));
}

std::string format_implying_guard(const Program& program, const Guard& guard) {
  const GuardSource& source = guard.sources.back();
  const std::string reason = escape_for_terminal(format_guard_reason(source));
  if (guard.kind == GuardKind::Declared) return format_text("  implied by {}\n", reason);
  if (guard.kind == GuardKind::Assumed || source.node == nullptr)
    return format_text("  excludes only edge cases that are not analysed: {}\n", reason);
  return format_text("  required by {}: {}\n{}", format_node_label(*source.node), reason,
                     format_source_row(program, source.node));
}

}  // namespace

std::string ExportGuardExplainer::explain_guard(const Guard& guard) {
  if (inference_.program.format != Program::Format::Pt2) return "";
  if (!ExportGuardAuditor::is_export_guard(guard))
    return format_source_row(inference_.program, guard.sources.back().node);
  if (!auditor_) auditor_.emplace(inference_);
  const ExportGuardAudit audit = auditor_->audit_guard(guard);
  if (audit.implied_by != nullptr) return format_implying_guard(auditor_->program(), *audit.implied_by);
  std::string text = audit.counterexample.empty() ? "  whether an operator requires it is undecided\n"
                                                  : format_text("  no operator requires it: their guards accept {}\n",
                                                                format_counterexample(audit));
  if (audit.specialized_node == nullptr) return text;
  return text + format_text("  tracing assumed that a dim of {} is not 0 or 1\n{}",
                            format_node_label(*audit.specialized_node),
                            format_source_row(auditor_->program(), audit.specialized_node));
}

std::string format_export_guard_summary(const Inference& inference) {
  std::optional<ExportGuardAuditor> auditor;
  for (const Guard& guard : inference.guards | std::views::filter(ExportGuardAuditor::is_export_guard) |
                                std::views::take(kMaxAuditsInSummary)) {
    if (!auditor) auditor.emplace(inference);
    const ExportGuardAudit audit = auditor->audit_guard(guard);
    if (audit.counterexample.empty() || audit.counterexample.size() > kMaxSizesInSummary) continue;
    return format_text("rejects {}, which the operators' guards accept (see explain --guard)",
                       format_counterexample(audit));
  }
  return "";
}

}  // namespace symshape
