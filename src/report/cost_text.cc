// Formats `Cost`.

#include <algorithm>
#include <cstddef>
#include <string>

#include "base/format.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/text_layout.h"
#include "report/number_text.h"
#include "symshape/cost.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxFormulaLength = 140;

std::string format_mac_count(const Formula& macs) {
  return macs.constant() ? format_with_commas(*macs.constant()) : abbreviate_text(macs.str(), kMaxFormulaLength);
}

/// Each formula numbers its definitions from `d0`, so they are written beside it.
void write_mac_count(JsonWriter& out, std::string_view key, const Formula& macs) {
  if (macs.constant()) return out.write_member(key, *macs.constant());
  Formula::Spelling spelling = macs.spell();
  if (!spelling.definitions.empty() && spelling.definitions.back().first == spelling.text) {
    spelling.text = spelling.definitions.back().second;
    spelling.definitions.pop_back();
  }
  out.write_member(key, spelling.text);
  if (spelling.definitions.empty()) return;
  out.write_key("definitions").begin_object();
  for (const auto& [name, text] : spelling.definitions) out.write_member(name, text);
  out.end_object();
}

}  // namespace

std::string Cost::summary() const {
  std::string text = format_text("parameters  {}\nmacs        {}{}\n", format_with_commas(parameters),
                                 macs ? "" : "at least ", format_mac_count(counted_macs));
  if (max_macs && !counted_macs.constant())
    text += format_text("            at most {}\n", format_with_commas(*max_macs));
  if (!uncounted.empty()) {
    text += format_text("uncounted   {}{}\n", quote_name(uncounted.front()),
                        uncounted.size() > 1 ? format_text(" and {} more", uncounted.size() - 1) : "");
  }
  if (operators.empty()) return text;
  std::size_t width = 8;
  for (const Operator& row : operators) width = std::max(width, std::min<std::size_t>(row.name.size(), 48));
  text += format_text("\n{:{}}  {:>13}  macs\n", "operator", width, "parameters");
  for (const Operator& row : operators) {
    text += format_text("{:{}}  {:>13}  {}\n", escape_for_terminal(row.name), width, format_with_commas(row.parameters),
                        format_mac_count(row.macs));
  }
  return text;
}

std::string Cost::json() const {
  JsonWriter out(JsonWriter::Layout::FitLines);
  out.begin_object();
  out.write_member("parameters", parameters);
  macs ? write_mac_count(out, "macs", *macs) : out.write_key("macs").write_null();
  out.write_member("max_macs", max_macs);
  out.write_key("uncounted").write_array(uncounted);
  out.write_key("operators").begin_object();
  for (const Operator& row : operators) {
    out.write_key(row.name).begin_object();
    out.write_member("parameters", row.parameters);
    write_mac_count(out, "macs", row.macs);
    out.end_object();
  }
  out.end_object();
  out.end_object();
  return out.take_text();
}

}  // namespace symshape
