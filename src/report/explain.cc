#include "report/explain.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "analysis/dim_provenance.h"
#include "analysis/labels.h"
#include "analysis/pinned_sizes.h"
#include "analysis/values.h"
#include "base/format.h"
#include "base/text.h"
#include "expr/real.h"
#include "report/export_guard_text.h"
#include "report/type_text.h"

namespace symshape {
namespace {

/// A longer chain is elided in the middle.
constexpr std::size_t kFirstRows = 4;
constexpr std::size_t kLastRows = 8;
constexpr std::size_t kMaxSourceWidth = 60;
/// Each root cause takes another inference.
constexpr std::size_t kMaxRootCauses = 16;

struct ExplanationRow {
  std::string source;
  std::string result;
};

/// Formats only the rows that are shown.
template <class Steps, class MakeRow>
std::vector<ExplanationRow> build_elided_rows(const Steps& steps, MakeRow make_row) {
  const std::size_t hidden = steps.size() > kFirstRows + kLastRows + 1 ? steps.size() - kFirstRows - kLastRows : 0;
  std::vector<ExplanationRow> rows;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (hidden > 0 && i == kFirstRows) {
      rows.push_back({format_text("... {} more steps", hidden)});
      i += hidden;
    }
    rows.push_back(make_row(steps[i]));
  }
  return rows;
}

std::string format_rows(const std::vector<ExplanationRow>& rows) {
  std::size_t width = 0;
  for (const ExplanationRow& row : rows) width = std::max(width, std::min(row.source.size(), kMaxSourceWidth));
  std::string text;
  for (const ExplanationRow& row : rows) {
    text += row.result.empty() ? format_text("  {}\n", row.source)
                               : format_text("  {:{}}  {}\n", row.source, width, row.result);
  }
  return text;
}

class ExplanationWriter {
 public:
  ExplanationWriter(const Inference& inference, std::vector<PinnedSize> pinned_sizes)
      : inference_(inference), provenance_(inference), pinned_sizes_(std::move(pinned_sizes)) {}

  std::string explain_value(ValueId value) {
    const Type& type = *inference_.types[value];
    std::string text =
        format_text("{}  {}\n", escape_for_terminal(get_value_name(value)), format_type(type, DetailLevel::Dims));
    if (!type.shape || type.dtype == DType::Unknown) return text + format_rows(build_unknown_type_rows(value));
    if (type.shape->empty()) return text + format_rows({{format_producer(value), "a scalar"}});
    for (std::size_t axis = 0; axis < type.shape->rank(); ++axis) {
      const Dim dim = (*type.shape)[axis];
      std::vector<ExplanationRow> rows;
      if (const PinnedSize* pinned = find_pinned_source({{value, axis}, dim}))
        rows = build_root_cause_rows(*pinned->source);
      if (rows.empty()) rows = build_provenance_rows({{{value, axis}, dim}});
      text += format_text("axis {}: {}\n{}", axis, to_string(dim), format_rows(rows));
    }
    return text;
  }

  std::string explain_guard(const Guard& guard) {
    const GuardSource& cause = guard.sources.back();
    std::string text = format_text("{} ({})\n", to_string(guard.condition), get_guard_kind_name(guard.kind));
    if (cause.node == nullptr) return text + format_rows({{escape_for_terminal(format_guard_reason(cause))}});
    const auto pinning_source = std::ranges::find_if(guard.sources, [&](const GuardSource& source) {
      return guard.kind == GuardKind::Required &&
             (std::ranges::contains(pinned_sizes_, &source, &PinnedSize::source) || equates_with_constant(source));
    });
    std::vector<ExplanationRow> rows;
    if (pinning_source != guard.sources.end()) rows = build_root_cause_rows(*pinning_source);
    if (rows.empty()) {
      rows = build_provenance_rows(provenance_.find_guard_operands(cause));
      rows.push_back({format_node_label(*cause.node), escape_for_terminal(format_guard_reason(cause))});
    }
    if (guard.sources.size() > 1)
      rows.push_back({format_text("merged with {} weaker or earlier conditions", guard.sources.size() - 1)});
    return text + format_rows(rows);
  }

 private:
  std::string_view get_value_name(ValueId value) const { return inference_.program.values[value].name; }

  std::string format_producer(ValueId value) const {
    if (const Node* node = provenance_.get_producer(value)) return format_node_label(*node);
    const bool is_constant = inference_.program.values[value].constant != nullptr;
    return format_text("{} {}", is_constant ? "constant" : "input", quote_name(get_value_name(value)));
  }

  std::string format_node_diagnostic(const Node* node) const {
    for (const auto* diagnostics : {&inference_.shape_losses, &inference_.trusted}) {
      const auto found = std::ranges::find(*diagnostics, node, &NodeDiagnostic::node);
      if (node != nullptr && found != diagnostics->end()) return ": " + escape_for_terminal(found->reason);
    }
    return {};
  }

  std::string format_size(Expr size) const {
    if (size.node() != nullptr && is_real(size.node()->op)) return to_string(Real::from_stored(size));
    std::string text = to_string(size);
    if (!is_symbol(size) || !depends_on_data(size)) return text;
    const SymbolOrigin& origin = inference_.signature.origins[size.node()->single_symbol];
    if (!origin.upper_bound) return text + ", which has no known bound" + format_node_diagnostic(origin.node);
    return format_text("{}, which {}: {}..{}", text, origin.is_unknown ? "is unknown" : "depends on data",
                       origin.lower_bound ? to_string(*origin.lower_bound) : "", to_string(*origin.upper_bound));
  }

  std::vector<ExplanationRow> build_provenance_rows(std::vector<DimProvenance::SizeOccurrence> ends) {
    std::vector<ExplanationRow> rows = build_elided_rows(
        provenance_.trace_sizes(std::move(ends)), [&](const DimProvenance::SizeOccurrence& occurrence) {
          const SizeLocation& location = occurrence.location;
          ExplanationRow row{format_producer(location.value), format_size(occurrence.size)};
          if (provenance_.get_producer(location.value) == nullptr)
            row.source += format_text(", {} {}", location.is_element ? "element" : "axis", location.index);
          return row;
        });
    if (provenance_.is_budget_exhausted()) rows.insert(rows.begin(), {"... trace truncated at the step limit"});
    return rows;
  }

  /// The pinned input dim that the constant size `end` is a copy of, if any.
  const PinnedSize* find_pinned_source(DimProvenance::SizeOccurrence end) {
    if (pinned_sizes_.empty() || !end.size.is_constant()) return nullptr;
    const DimProvenance::SizeOccurrence root = trace_constant_size(provenance_, end).back();
    const auto pinned = std::ranges::find_if(pinned_sizes_, [&](const PinnedSize& candidate) {
      const SymbolOrigin& origin = inference_.signature.origins[candidate.symbol];
      return origin.input == root.location.value && origin.index == root.location.index && end.size.is(candidate.size);
    });
    return pinned == pinned_sizes_.end() || root.location.is_element ? nullptr : &*pinned;
  }

  /// The dynamic size, the constant, and the node that requires them to be equal. Empty if they are not found.
  std::vector<ExplanationRow> build_root_cause_rows(const GuardSource& source) {
    if (++root_cause_count_ > kMaxRootCauses) return {};
    SymbolAssignment values(inference_.signature.origins.size());
    for (const PinnedSize& pinned : pinned_sizes_) values[pinned.symbol] = pinned.size;
    const std::unique_ptr<PinCause> cause = PinCause::find_cause(inference_, source, values);
    if (cause == nullptr || cause->constant_path.empty()) return {};
    const Inference& prefix = cause->get_inference();
    std::vector<ExplanationRow> rows = ExplanationWriter(prefix, {}).build_provenance_rows(cause->symbolic_sizes);
    const auto& [location, size] = cause->constant_path.back();
    rows.push_back({format_constant_location(prefix, cause->get_provenance(), location), to_string(size)});
    rows.push_back({format_node_label(*source.node), escape_for_terminal(format_guard_reason(source))});
    return rows;
  }

  std::vector<ExplanationRow> build_unknown_type_rows(ValueId last) const {
    return build_elided_rows(provenance_.trace_unknown_type(last), [&](ValueId value) {
      const Type& type = *inference_.types[value];
      ExplanationRow row{format_producer(value), format_type(type, DetailLevel::Dims) +
                                                     format_node_diagnostic(provenance_.get_producer(value))};
      if (provenance_.get_producer(value) == nullptr && type.is_tensor())
        row.result += ": the file declares no complete type; give its shape with --input";
      return row;
    });
  }

  const Inference& inference_;
  DimProvenance provenance_;
  const std::vector<PinnedSize> pinned_sizes_;
  std::size_t root_cause_count_ = 0;
};

}  // namespace

std::string explain_values(Inference& inference, std::span<const ValueId> values) {
  ExplanationWriter writer(inference, find_pinned_sizes(inference));
  std::string text;
  for (const ValueId value : values) {
    if (value != kNoValue) text += writer.explain_value(value);
  }
  return text;
}

std::string explain_guards(Inference& inference) {
  if (inference.guards.empty()) return "the model has no guards\n";
  ExplanationWriter writer(inference, find_pinned_sizes(inference));
  std::string text;
  ExportGuardExplainer export_guards(inference);
  for (const Guard& guard : inference.guards) text += writer.explain_guard(guard) + export_guards.explain_guard(guard);
  return text;
}

}  // namespace symshape
