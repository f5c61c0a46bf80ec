#include "report/display_names.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "infer/symbol_names.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxDisplayNameLength = 60;

bool is_name_character(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.' || c == '/';
}

/// Quotes a name that could be read as a formula.
std::string format_file_name(std::string_view name) {
  const bool is_dotted_name = is_identifier(name.substr(0, name.find('.'))) && !name.contains('/') &&
                              std::ranges::all_of(name, is_name_character);
  return is_dotted_name ? std::string(name) : quote_name(name);
}

/// Empty if the symbol has no better name than its own.
std::string find_display_name(const Inference& inference, const SymbolOrigin& origin) {
  if (origin.kind == SymbolOrigin::Kind::Data || origin.is_named_by_user) return "";
  const Value& input = inference.program.values[origin.input];
  if (input.declared == nullptr) return "";
  const std::span<const DeclaredDim> dims = input.declared->dims;
  if (origin.kind == SymbolOrigin::Kind::Element) {
    std::vector<std::size_t> indices(dims.size());
    std::size_t element_count = 1;
    for (std::size_t axis = dims.size(); axis-- > 0;) {
      if (dims[axis].size <= 0) return "";
      indices[axis] = origin.index / element_count % dims[axis].size;
      element_count *= dims[axis].size;
    }
    return element_count == 1 ? "" : format_text("{}[{}]", format_file_name(input.name), join_text(indices, ", "));
  }
  const std::string_view name = origin.index < dims.size() ? dims[origin.index].name : "";
  const bool has_file_name = inference.program.format == Program::Format::Onnx && !is_anonymous(name);
  return has_file_name && !is_identifier(name) ? format_file_name(name) : "";
}

}  // namespace

void for_each_identifier(std::string_view text, const std::function<void(std::string_view)>& visit) {
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size();) {
    if (is_quoted || !is_name_character(text[i])) {
      if (text[i++] == '"') is_quoted = !is_quoted;
      continue;
    }
    // Two dots separate the ends of a range.
    const std::size_t start = i;
    while (i < text.size() && is_name_character(text[i]) && text.substr(i, 2) != "..") ++i;
    if (const std::string_view word = text.substr(start, i - start); is_identifier(word)) visit(word);
    if (text.substr(i, 2) == "..") i += 2;
  }
}

DisplayNames::DisplayNames(const Inference& inference) {
  std::set<std::string> used_names;
  for (SymbolId id = 0; id < inference.signature.origins.size(); ++id) {
    std::string name = find_display_name(inference, inference.signature.origins[id]);
    if (!name.empty() && name.size() <= kMaxDisplayNameLength && used_names.insert(name).second)
      names_.emplace(inference.pool.name(id), std::move(name));
  }
}

std::string DisplayNames::replace_symbols(std::string_view text) const {
  if (names_.empty()) return std::string(text);
  std::string result;
  const char* copied_end = text.data();
  for_each_identifier(text, [&](std::string_view identifier) {
    const auto found = names_.find(identifier);
    if (found == names_.end()) return;
    result.append(copied_end, identifier.data()).append(found->second);
    copied_end = identifier.data() + identifier.size();
  });
  return result.append(copied_end, text.data() + text.size());
}

}  // namespace symshape
