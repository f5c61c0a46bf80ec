#include "report/summary.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "analysis/labels.h"
#include "analysis/overview.h"
#include "analysis/precision.h"
#include "analysis/upper_bound.h"
#include "base/format.h"
#include "base/text.h"
#include "base/text_layout.h"
#include "expr/real.h"
#include "expr/tree_size.h"
#include "report/diagnostic_text.h"
#include "report/display_names.h"
#include "report/export_guard_text.h"
#include "report/fixed_size_hints.h"
#include "report/float32_omission.h"
#include "report/type_text.h"
#include "report/value_range_text.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxValueRows = 10;
constexpr std::size_t kMaxConditionRows = 8;
constexpr std::size_t kMaxDiagnosticRows = 3;
constexpr std::size_t kMinHeadingWidth = 8;
constexpr std::size_t kModeMargin = 2;
/// A longer upper bound of a data-dependent size is replaced by a number.
constexpr int kMaxBoundTreeSize = 24;
/// A longer name does not widen the name column.
constexpr std::size_t kMaxNameWidth = 40;
/// The length of a row before it is wrapped.
constexpr std::size_t kMaxRowLength = 3 * kMaxLineLength;

using SummaryLines = std::vector<std::string>;

/// The sections that may differ between modes.
struct ModeSections {
  std::vector<NamedRow> outputs;
  SummaryLines accepted;
  SummaryLines assumed;
  SummaryLines irregular;
};

/// Removes from each mode the entries of `section` that all modes have, and returns those.
template <class Entry>
std::vector<Entry> extract_shared_entries(std::span<ModeSections> modes, std::vector<Entry> ModeSections::* section) {
  if (modes.size() == 1) return std::exchange(modes.front().*section, {});
  std::vector<Entry> shared = modes.front().*section;
  for (const ModeSections& mode : modes) {
    const std::set<Entry> entries(std::from_range, mode.*section);
    std::erase_if(shared, [&](const Entry& entry) { return !entries.contains(entry); });
  }
  const std::set<Entry> entries(std::from_range, shared);
  for (ModeSections& mode : modes)
    std::erase_if(mode.*section, [&](const Entry& entry) { return entries.contains(entry); });
  return shared;
}

std::string format_irregularities(const std::set<Irregularity>& irregularities) {
  constexpr std::array<std::string_view, 5> kDescriptions{"broadcasting a size of 1", "clamping a slice",
                                                          "a 0 that Reshape copies", "a negative value",
                                                          "float32 rounding"};
  const auto get_description = [&](Irregularity kind) { return kDescriptions[std::to_underlying(kind)]; };
  return join_text(irregularities | std::views::transform(get_description), " or ");
}

class SummaryWriter {
 public:
  SummaryWriter(Inference& inference, DetailLevel detail, bool all)
      : inference_(inference), detail_(detail), all_(all), names_(inference) {}

  std::string write_summary() && {
    write_overview(all_ ? build_exact_overview(inference_) : build_regular_overview(inference_));
    // The notes come last, but the symbols that they mention are defined with the others.
    const std::size_t notes_start = text_.size();
    write_notes();
    const std::string notes = text_.substr(notes_start);
    text_.resize(notes_start);
    write_symbol_definitions();
    return std::move(text_) + notes;
  }

 private:
  void write_overview(const Overview& overview) {
    std::vector<NamedRow> inputs;
    for (const auto& [input, type] : std::views::zip(inference_.signature.inputs, overview.inputs))
      inputs.push_back({get_value_name(input.value), format_shown_type(type, DetailLevel::Dims)});
    std::vector<ModeSections> modes;
    modes.reserve(overview.modes.size());
    for (const ModeOverview& mode : overview.modes) modes.push_back(build_mode_sections(mode));
    ModeSections shared{
        extract_shared_entries(modes, &ModeSections::outputs), extract_shared_entries(modes, &ModeSections::accepted),
        extract_shared_entries(modes, &ModeSections::assumed), extract_shared_entries(modes, &ModeSections::irregular)};
    std::vector<NamedRow> tensors = all_ ? build_tensor_rows() : std::vector<NamedRow>();
    for (std::vector<NamedRow>* rows : {&inputs, &shared.outputs, &tensors}) prepare_rows(*rows, 0);
    for (ModeSections& mode : modes) prepare_rows(mode.outputs, kModeMargin);

    write_rows("inputs", inputs);
    write_rows("outputs", shared.outputs);
    write_rows("tensors", tensors);
    write_section("declared", format_conditions(overview.declared), kMaxConditionRows);
    write_conditions(shared);
    write_section("values", format_value_ranges(inference_), kMaxConditionRows);
    for (std::size_t i = 0; modes.size() > 1 && i < modes.size(); ++i) {
      const ModeSections& mode = modes[i];
      if (mode.outputs.empty() && mode.accepted.empty() && mode.assumed.empty() && mode.irregular.empty()) continue;
      write_line(format_text("when {}:", print_(overview.modes[i].when)), kMinHeadingWidth);
      margin_ = kModeMargin;
      write_rows("outputs", mode.outputs);
      write_conditions(mode);
      margin_ = 0;
    }
  }

  std::string get_value_name(ValueId value) const { return escape_for_terminal(inference_.program.values[value].name); }

  std::string format_shown_type(const Type& type, DetailLevel detail) {
    return format_type(all_ ? type : float32_.remove_rounding(type), detail, &print_);
  }

  std::string format_condition(Cond condition) {
    return print_(all_ ? condition : float32_.remove_rounding(condition));
  }

  SummaryLines format_conditions(std::span<const Cond> conditions) {
    SummaryLines lines;
    for (const Cond condition : conditions) lines.push_back(format_condition(condition));
    return lines;
  }

  std::vector<NamedRow> build_tensor_rows() {
    std::vector<NamedRow> rows;
    std::unordered_map<const Type*, std::string> type_texts;
    for (const ValueId value : list_top_level_values(inference_.program)) {
      if (value == kNoValue) continue;
      const auto [entry, is_new] = type_texts.try_emplace(inference_.types[value]);
      if (is_new) entry->second = format_shown_type(*entry->first, detail_);
      rows.push_back({get_value_name(value), entry->second});
    }
    return rows;
  }

  ModeSections build_mode_sections(const ModeOverview& mode) {
    ModeSections sections;
    for (const auto& [output, type] : std::views::zip(inference_.program.graph.outputs, mode.outputs)) {
      if (output != kNoValue) sections.outputs.push_back({get_value_name(output), format_shown_type(type, detail_)});
    }
    for (const auto& [symbol, sizes] : mode.accepted.required) sections.accepted.push_back(format_sizes(symbol, sizes));
    for (const Cond relation : mode.accepted.relations) sections.accepted.push_back(format_relation(relation));

    std::vector<Cond> assumed = mode.assumed;
    const auto is_abbreviated = [&](Cond limit) { return !all_ && is_huge_size_limit({limit, GuardKind::Assumed}); };
    const bool limits_huge_sizes = std::erase_if(assumed, is_abbreviated) > 0;
    for (const Cond condition : assumed) sections.assumed.push_back(format_assumption(condition));
    if (limits_huge_sizes) sections.assumed.emplace_back("no size in the millions");
    if (!mode.irregularities.empty()) sections.irregular.push_back(format_irregular_sizes(mode));
    return sections;
  }

  std::string format_assumption(Cond condition) {
    if (!all_ && condition.node()->single_symbol != kMultipleSymbols) {
      const Expr symbol = inference_.pool.symbol(condition.node()->single_symbol);
      if (condition.is(symbol == round_to_integer(f32(to_real(symbol)), Rounding::Floor)))
        return print_(symbol) + " is a whole number";
    }
    return format_condition(condition);
  }

  std::string format_sizes(SymbolId symbol, const SizeSet& sizes) const {
    return format_text("{}: {}", inference_.pool.name(symbol), format_size_set(sizes));
  }

  std::string format_relation(Cond relation) {
    const std::optional<ConditionalSizes> conditional = match_conditional_sizes(inference_.pool, relation);
    if (!conditional) return format_condition(relation);
    return format_text("{}, when {}", format_sizes(conditional->symbol, conditional->sizes),
                       format_condition(conditional->when));
  }

  std::string format_irregular_sizes(const ModeOverview& mode) const {
    const std::string causes = format_irregularities(mode.irregularities);
    if (mode.irregular_sizes.empty()) return format_text("other sizes may run, through {} (see --all)", causes);
    SummaryLines sets;
    for (const auto& [symbol, sizes] : mode.irregular_sizes) sets.push_back(format_sizes(symbol, sizes));
    return format_text("runs at {}, through {} (see --all)", join_text(sets, " and "), causes);
  }

  void prepare_rows(std::vector<NamedRow>& rows, std::size_t margin) {
    if (!all_) rows = merge_numbered_rows(std::move(rows));
    for (const NamedRow& row : rows) width_ = std::max(width_, margin + std::min(row.name.size(), kMaxNameWidth));
  }

  void record_mentioned_names(std::string_view line) {
    for_each_identifier(line, [&](std::string_view name) {
      if (name.starts_with('u') || name.starts_with('d')) mentioned_names_.emplace(name);
    });
  }

  void write_line(std::string_view line, std::size_t continuation_indent) {
    record_mentioned_names(line);
    if (all_) {
      text_.append(line) += '\n';
      return;
    }
    text_ += wrap_line(abbreviate_text(names_.replace_symbols(line), kMaxRowLength), continuation_indent);
  }

  /// Writes a heading and the first lines.
  void write_section(std::string_view heading, const SummaryLines& lines, std::size_t max_rows) {
    const std::size_t shown = all_ || lines.size() <= max_rows + 1 ? lines.size() : max_rows;
    const std::size_t width = std::max(heading.size(), kMinHeadingWidth);
    const auto write_entry = [&](std::string_view start, std::string_view line) {
      write_line(std::string(margin_, ' ').append(start).append(width + 1 - start.size(), ' ').append(line),
                 margin_ + width + 5);
    };
    for (std::size_t i = 0; i < shown; ++i) write_entry(i == 0 ? heading : "", lines[i]);
    if (shown < lines.size()) write_entry("", format_text("... and {} more (see --all)", lines.size() - shown));
  }

  void write_rows(std::string_view heading, const std::vector<NamedRow>& rows) {
    SummaryLines lines;
    lines.reserve(rows.size());
    for (const auto& [name, text] : rows) {
      const std::size_t padding = width_ - std::min(width_, margin_ + name.size());
      lines.push_back(std::string(name).append(padding + 2, ' ').append(text));
    }
    write_section(heading, lines, kMaxValueRows);
  }

  void write_conditions(const ModeSections& sections) {
    write_section("accepts", sections.accepted, kMaxConditionRows);
    write_section("also", sections.irregular, kMaxConditionRows);
    write_section("assumes", sections.assumed, kMaxConditionRows);
  }

  void write_notes() {
    if (inference_.error_under_assumptions) {
      write_section("warning",
                    {"at best an empty or extreme input runs; otherwise " +
                     escape_for_terminal(inference_.error_under_assumptions->what())},
                    1);
    }
    if (const std::string line = format_export_guard_summary(inference_); !line.empty())
      write_section("export", {line}, 1);
    write_precision_counts();
    write_diagnostics("lost at", inference_.shape_losses);
    write_diagnostics("unchecked", inference_.unchecked);
    write_diagnostics("trusted", inference_.trusted);
    write_diagnostics("nonportable", inference_.nonportable);
    write_contradictions();
    write_section("hint", list_fixed_size_hints(inference_), kMaxDiagnosticRows);
  }

  void write_precision_counts() {
    const Tally tally = count_by_precision(inference_, detail_);
    text_ += format_text("{} of {} tensors {}", tally.exact, tally.exact + tally.data_dependent + tally.unknown,
                         detail_ == DetailLevel::Dims ? "exact" : "ranked");
    if (tally.data_dependent > 0) text_ += format_text(", {} sized by data", tally.data_dependent);
    if (tally.unknown > 0) text_ += format_text(", {} unknown", tally.unknown);
    text_ += '\n';
    if (tally.data_dependent + tally.unknown == 0 || !inference_.shape_losses.empty()) return;
    if (const Node* node = find_first_inexact_node(inference_, detail_))
      write_line("the first inexact tensor comes from " + format_node_label(*node), kMinHeadingWidth);
  }

  void write_diagnostics(std::string_view heading, const std::vector<NodeDiagnostic>& diagnostics) {
    write_section(heading,
                  all_ ? SummaryLines(std::from_range, diagnostics | std::views::transform(format_diagnostic))
                       : format_diagnostic_groups(diagnostics),
                  kMaxDiagnosticRows);
  }

  /// Each entry spells out two types, and one mistake of an exporter usually spreads to many tensors.
  void write_contradictions() {
    constexpr std::string_view kHeading = "wrong in the file";
    const std::vector<NodeDiagnostic>& all = inference_.contradictions;
    const auto fits_one_line = [&](const NodeDiagnostic& entry) {
      return kHeading.size() + format_diagnostic(entry).size() < kMaxLineLength;
    };
    if (all_ || (all.size() <= kMaxDiagnosticRows && std::ranges::all_of(all, fits_one_line)))
      return write_diagnostics(kHeading, all);
    const bool can_write = inference_.program.format == Program::Format::Onnx;
    SummaryLines lines{format_text("{} stored {} not hold for every accepted input (see --all){}", all.size(),
                                   all.size() == 1 ? "type does" : "types do",
                                   can_write ? "; `symshape infer -o` writes correct ones" : "")};
    if (const auto example = std::ranges::find_if(all, fits_one_line); example != all.end())
      lines.push_back(format_diagnostic(*example));
    write_section(kHeading, lines, kMaxDiagnosticRows);
  }

  /// Bounds that contain other data-dependent sizes are replaced by bounds in the inputs, except with `all_`.
  std::string describe_data_size(SymbolId id) {
    const SymbolOrigin& origin = inference_.signature.origins[id];
    const Expr symbol = inference_.pool.symbol(id);
    std::optional<Expr> low = origin.lower_bound;
    std::optional<Expr> high = origin.upper_bound;
    if (!all_ && low && depends_on_data(*low))
      low = std::max<std::int64_t>(inference_.solver.get_bounds(symbol).low, 0);
    if (!all_ && high && depends_on_data(*high)) high = compute_symbolic_upper_bound(inference_, symbol);
    if (!all_ && high && compute_tree_size(*high) > kMaxBoundTreeSize) high = inference_.solver.get_bounds(symbol).high;
    if (!all_ && high && high->is_constant() && high->offset() > kInfinity / 2) high.reset();
    const auto format_bound = [&](Expr bound) { return print_(all_ ? bound : float32_.remove_rounding(bound)); };
    std::string line =
        inference_.pool.name(id) + (high ? format_text(" is {}..{}", low ? format_bound(*low) : "", format_bound(*high))
                                    : origin.is_unknown ? " has no known formula"
                                                        : " is known only at run time");
    if (origin.node != nullptr) return format_text("{}, from {}", line, format_node_label(*origin.node));
    if (origin.input == kNoValue) return line;
    return format_text("{}, within {}", line, quote_name(inference_.program.values[origin.input].name));
  }

  /// Defines the data-dependent sizes and the abbreviations that the text mentions, directly or through each other.
  void write_symbol_definitions() {
    std::map<SymbolId, std::string> sizes;
    std::map<std::size_t, std::string> definitions;
    const auto add_line = [&](auto& lines, auto key, std::string line) {
      record_mentioned_names(line);
      lines.emplace(key, std::move(line));
    };
    // A formula mentions only older names, so a pass from the newest finds all but those of the other kind.
    for (std::size_t name_count = 0; std::exchange(name_count, mentioned_names_.size()) != mentioned_names_.size();) {
      for (SymbolId id = inference_.signature.origins.size(); id-- > 0;) {
        if (inference_.signature.origins[id].kind == SymbolOrigin::Kind::Data && !sizes.contains(id) &&
            mentioned_names_.contains(inference_.pool.name(id)))
          add_line(sizes, id, describe_data_size(id));
      }
      for (std::size_t i = print_.definitions().size(); i-- > 0;) {
        const Definition& definition = print_.definitions()[i];
        if (!definitions.contains(i) && mentioned_names_.contains(definition.name))
          add_line(definitions, i, format_text("{} = {}", definition.name, definition.text));
      }
    }
    write_section("sizes", {std::from_range, sizes | std::views::values}, kMaxValueRows);
    write_section("where", {std::from_range, definitions | std::views::values}, kMaxValueRows);
    if (float32_.has_removed_any()) write_section("floats", {"each step is rounded to float32 (see --all)"}, 1);
  }

  Inference& inference_;
  const DetailLevel detail_;
  const bool all_;
  const DisplayNames names_;
  Printer print_;
  Float32Omission float32_;
  /// Includes every data-dependent size `uN` and abbreviation `dN` in the text.
  std::set<std::string> mentioned_names_;
  std::size_t width_ = 0;
  std::size_t margin_ = 0;
  std::string text_;
};

}  // namespace

std::string format_summary(Inference& inference, DetailLevel detail, bool all) {
  return SummaryWriter(inference, detail, all).write_summary();
}

}  // namespace symshape
