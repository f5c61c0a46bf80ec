// Formats `MemoryUse` and parses byte counts.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ranges>
#include <tuple>

#include "base/format.h"
#include "base/json_writer.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/text_layout.h"
#include "report/number_text.h"
#include "symshape/error.h"
#include "symshape/memory.h"

namespace symshape {
namespace {

constexpr std::array<std::string_view, 5> kBinaryUnits{"B", "KiB", "MiB", "GiB", "TiB"};
constexpr std::array<std::string_view, 5> kDecimalUnits{"", "kB", "MB", "GB", "TB"};

std::string format_binary_units(std::int64_t bytes) {
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kBinaryUnits.size(); ++unit) amount /= 1024;
  return format_text("{:.{}f} {}", amount, unit == 0 ? 0 : 1, kBinaryUnits[unit]);
}

std::string format_byte_count(std::int64_t bytes) {
  return format_text("{} bytes ({})", format_with_commas(bytes), format_binary_units(bytes));
}

std::string format_capacity_table(std::string_view heading, const std::vector<const MemoryUse::Capacity*>& rows,
                                  std::size_t max_rows) {
  std::string text;
  for (std::size_t i = 0; i < std::min(rows.size(), max_rows); ++i) {
    text += format_text("{:9}{:>15}  {}\n", i == 0 ? heading : "",
                        rows[i]->bytes ? format_with_commas(*rows[i]->bytes) : "no bound",
                        escape_for_terminal(rows[i]->tensor));
  }
  if (rows.size() > max_rows) text += format_text("{:9}... and {} more (see --all)\n", "", rows.size() - max_rows);
  return text;
}

}  // namespace

std::string MemoryUse::summary(bool all) const {
  constexpr std::size_t kMaxLiveRows = 6;
  std::string text;
  if (fit)
    text += fit->largest ? format_text("fits     {} = {}\n", fit->dim, *fit->largest)
                         : format_text("fits     any {}\n", fit->dim);
  const std::string_view qualifier = is_exact ? "" : "at most ";
  if (total_bytes) text += format_text("total    {}{}\n", qualifier, format_byte_count(*total_bytes));
  text += format_text("weights  {}\n", format_byte_count(weight_bytes));
  if (peak_bytes) {
    text += format_text("peak     {}{}{}\n", qualifier, format_byte_count(*peak_bytes),
                        peak_node.empty() ? "" : " at node " + quote_name(peak_node));
  } else {
    text += wrap_line("peak     has no bound: " + why_unbounded, 9);
  }
  auto rows =
      tensors | std::views::transform([](const Capacity& tensor) { return &tensor; }) | std::ranges::to<std::vector>();
  const std::string all_tensors_text = all ? format_capacity_table("tensors", rows, rows.size()) : "";
  std::erase_if(rows, [](const Capacity* tensor) { return !tensor->at_peak; });
  std::ranges::sort(rows,
                    [](const Capacity* a, const Capacity* b) { return std::tie(b->bytes, a) < std::tie(a->bytes, b); });
  text += format_capacity_table("alive", rows, all ? rows.size() : kMaxLiveRows) + all_tensors_text;
  if (has_assumptions) text += "not covered: inputs outside the assumed guards (see symshape infer)\n";
  if (fit) text += "not counted: the runtime itself, its scratch buffers and its repacked weights; leave a margin\n";
  return text;
}

std::string MemoryUse::json() const {
  JsonWriter out;
  out.begin_object();
  out.write_member("peak_bytes", peak_bytes);
  out.write_member("weight_bytes", weight_bytes);
  out.write_member("total_bytes", total_bytes);
  out.write_member("exact", is_exact);
  out.write_member("assumes", has_assumptions);
  out.write_key("peak_node").write_string_or_null(peak_node);
  out.write_key("why_unbounded").write_string_or_null(why_unbounded);
  if (fit) {
    out.write_member("dim", fit->dim);
    out.write_member("largest", fit->largest);
  }
  out.write_key("uncounted").begin_array();
  for (const std::string& node : uncounted) out.write_value(node);
  out.end_array();
  out.write_key("tensors").begin_object();
  for (const Capacity& tensor : tensors) {
    out.write_key(tensor.tensor).begin_object();
    out.write_member("bytes", tensor.bytes);
    out.write_member("at_peak", tensor.at_peak);
    out.end_object();
  }
  out.end_object();
  out.end_object();
  return out.take_text();
}

std::int64_t parse_bytes(std::string_view text) {
  std::string compact(text);
  std::erase_if(compact, [](char c) { return c == ' ' || c == '_'; });
  // Accept the summary's own format, `1,024 bytes`. Before another unit, a comma could be a decimal separator.
  if (compact.ends_with("bytes")) compact.resize(compact.size() - 5);
  if (compact.find_first_not_of("0123456789,") == std::string::npos) std::erase(compact, ',');
  double amount = 0;
  const char* const end = compact.data() + compact.size();
  const auto [rest, error] = std::from_chars(compact.data(), end, amount);
  const std::string_view unit(rest, end);
  const auto binary = find_name(unit, kBinaryUnits);
  const auto decimal = find_name(unit, kDecimalUnits);
  if (error != std::errc{} || !(amount >= 0) || (!binary && !decimal)) {
    throw Error(
        Error::Kind::Usage,
        format_text(
            "{} is not an amount of memory; write it like 512MiB (powers of 1024), 512MB (of 1000) or 4096 (bytes)",
            quote_name(text)));
  }
  amount *= binary ? std::pow(1024, *binary) : std::pow(1000, *decimal);
  if (amount >= 0x1p62)
    throw Error(Error::Kind::Usage, format_text("{} is too large; the limit is 2^62 bytes", quote_name(text)));
  return std::llround(amount);
}

}  // namespace symshape
