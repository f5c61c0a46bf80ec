// Formats `Compatibility` and `Decoder`.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/text_layout.h"
#include "symshape/compatibility.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxListedFindings = 6;

std::string_view get_answer_name(Compatibility::Answer answer) {
  return std::to_array<std::string_view>({"yes", "no", "undecided"}).at(static_cast<std::size_t>(answer));
}

/// The flags with which `symshape check` repeats `call`.
std::string format_call_flags(const Call& call) {
  std::vector<std::string> flags;
  for (const Argument& argument : call) {
    const std::string name = escape_for_terminal(argument.name);
    flags.push_back(format_text("--input {}={}", name, argument.shape.empty() ? "[]" : join_text(argument.shape, ",")));
    if (!argument.values.empty()) flags.push_back(format_text("--value {}={}", name, join_text(argument.values, ",")));
  }
  constexpr std::size_t kMaxListedFlags = 10;
  if (flags.size() <= kMaxListedFlags) return join_text(flags, " ");
  const std::size_t omitted_count = flags.size() - (kMaxListedFlags / 2);
  flags.resize(kMaxListedFlags / 2);
  return format_text("{} and {} more (see --json)", join_text(flags, " "), omitted_count);
}

std::string format_findings(std::string_view heading, const std::vector<Finding>& findings) {
  std::string text;
  for (std::size_t i = 0; i < std::min(findings.size(), kMaxListedFindings); ++i) {
    text += wrap_line(format_text("{:10}{}", i == 0 ? heading : "", escape_for_terminal(findings[i].description)), 10);
    if (!findings[i].call.empty()) text += format_text("{:12}{}\n", "", format_call_flags(findings[i].call));
  }
  if (findings.size() > kMaxListedFindings)
    text += format_text("{:10}... and {} more (see --json)\n", "", findings.size() - kMaxListedFindings);
  return text;
}

void write_call(JsonWriter& out, const Call& call) {
  out.begin_object();
  for (const Argument& argument : call) {
    out.write_key(argument.name).begin_object();
    out.write_key("dtype").write_string_or_null(argument.dtype == DType::Unknown ? "" : dtype_name(argument.dtype));
    out.write_key("shape").write_array(argument.shape);
    if (!argument.values.empty()) out.write_key("values").write_array(argument.values);
    out.end_object();
  }
  out.end_object();
}

void write_findings(JsonWriter& out, std::string_view key, const std::vector<Finding>& findings) {
  out.write_key(key).write_array(findings, [&](const Finding& finding) {
    out.begin_object();
    out.write_member("description", finding.description);
    finding.call.empty() ? out.write_key("call").write_null() : write_call(out.write_key("call"), finding.call);
    out.end_object();
  });
}

}  // namespace

Compatibility::Answer Compatibility::answer() const {
  if (!narrowed.empty() || !changed_outputs.empty()) return Answer::No;
  return undecided.empty() ? Answer::Yes : Answer::Unknown;
}

const Call* Compatibility::counterexample() const {
  if (!narrowed.empty()) return &narrowed.front().call;
  return changed_outputs.empty() ? nullptr : &changed_outputs.front().call;
}

std::string Compatibility::summary() const {
  std::string text = format_text("{}\n", get_answer_name(answer())) + format_findings("narrowed", narrowed) +
                     format_findings("changed", changed_outputs) + format_findings("undecided", undecided) +
                     format_findings("widened", widened);
  for (const std::string& note : notes) text += wrap_line(escape_for_terminal(note), 2);
  return text;
}

std::string Compatibility::json() const {
  JsonWriter out(JsonWriter::Layout::FitLines);
  out.begin_object();
  out.write_member("answer", get_answer_name(answer()));
  out.write_key("counterexample");
  counterexample() == nullptr ? out.write_null() : write_call(out, *counterexample());
  write_findings(out, "narrowed", narrowed);
  write_findings(out, "changed_outputs", changed_outputs);
  write_findings(out, "widened", widened);
  write_findings(out, "undecided", undecided);
  out.write_key("notes").write_array(notes);
  out.end_object();
  return out.take_text();
}

std::string Decoder::summary() const {
  const std::string length = escape_for_terminal(past_dim + " + " + (sequence_dim.empty() ? "1" : sequence_dim));
  std::string text = context_limit ? format_text("context  {} <= {}\n", length, *context_limit)
                                   : format_text("context  {} has no known limit\n", length);
  for (const std::string& total : total_dims)
    text += format_text("total    {} = {}\n", escape_for_terminal(total), length);
  std::vector<NamedRow> rows;
  rows.reserve(caches.size());
  for (const Cache& cache : caches) rows.push_back({escape_for_terminal(cache.past + " -> " + cache.present)});
  std::string_view heading = "caches";
  for (const NamedRow& row : merge_numbered_rows(std::move(rows)))
    text += format_text("{:9}{}\n", std::exchange(heading, ""), row.name);
  return is_paired_by_name ? text : text + "The names do not correspond, so the caches are paired in order.\n";
}

std::string Decoder::json() const {
  JsonWriter out(JsonWriter::Layout::FitLines);
  out.begin_object();
  out.write_member("context_limit", context_limit);
  out.write_member("past_dim", past_dim);
  out.write_key("sequence_dim").write_string_or_null(sequence_dim);
  out.write_key("total_dims").write_array(total_dims);
  out.write_member("paired_by_name", is_paired_by_name);
  out.write_key("caches").write_array(caches, [&](const Cache& cache) {
    out.begin_object();
    out.write_member("past", cache.past);
    out.write_member("present", cache.present);
    out.write_member("axis", cache.axis);
    out.end_object();
  });
  out.end_object();
  return out.take_text();
}

}  // namespace symshape
