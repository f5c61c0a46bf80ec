#include "export/shape_only_method.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "contract/document.h"

namespace symshape {
namespace {

bool is_fixed_value(const contract::Dim& dim) {
  const bool has_one_size = dim.ranges.size() == 1 && is_single_size(dim.ranges[0]);
  return try_parse_integer(has_one_size ? dim.ranges[0].min : dim.size).has_value();
}

/// Maps each symbol and definition that depends on an element value to the name of one input that it depends on.
class ValueDependencies {
 public:
  void add_name(std::string_view name, const std::string& input) { inputs_by_name_.emplace(name, input); }

  /// Returns null if `formula` depends on no element value.
  const std::string* find_input(std::string_view formula) const {
    const auto is_word_character = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c > 127; };
    while (!formula.empty()) {
      const std::string_view word(formula.begin(), std::ranges::find_if_not(formula, is_word_character));
      if (const auto found = inputs_by_name_.find(word); !word.empty() && found != inputs_by_name_.end())
        return &found->second;
      formula.remove_prefix(std::max<std::size_t>(word.size(), 1));
    }
    return nullptr;
  }

  const std::string* find_input(const contract::Dim& dim) const {
    std::string formulas = dim.size.text;
    for (const contract::Range& range : dim.ranges) formulas += format_text(" {} {}", range.min.text, range.max.text);
    return find_input(std::string_view(formulas));
  }

 private:
  std::map<std::string, std::string, std::less<>> inputs_by_name_;
};

}  // namespace

contract::Method remove_value_dependencies(const contract::Method& method, std::vector<std::string>& notes) {
  contract::MethodSpec spec = get_spec(method);
  ValueDependencies dependencies;
  std::set<std::string> unchecked_inputs;
  for (contract::Parameter& input : spec.inputs) {
    if (std::ranges::all_of(input.values, is_fixed_value)) continue;
    for (const contract::Dim& value : std::exchange(input.values, {})) {
      dependencies.add_name(try_parse_name(value.size), input.name);
      if (!value.ranges.empty()) unchecked_inputs.insert(input.name);
    }
  }
  std::erase_if(spec.definitions, [&](const contract::NamedFormula& definition) {
    const std::string* input = dependencies.find_input(std::string_view(definition.formula));
    if (input != nullptr) dependencies.add_name(definition.name, *input);
    return input != nullptr;
  });
  std::erase_if(spec.guards, [&](const contract::GuardSpec& guard) {
    const std::string* input = guard.condition.empty() ? dependencies.find_input(guard.membership)
                                                       : dependencies.find_input(std::string_view(guard.condition));
    if (input != nullptr) unchecked_inputs.insert(*input);
    return input != nullptr;
  });
  std::erase_if(spec.value_ranges, [&](const contract::ValueRangeSpec& range) {
    return dependencies.find_input(contract::Dim({}, {{range.min, range.max}})) != nullptr;
  });
  for (contract::GuardSpec& guard : spec.guards) guard.causes.clear();
  for (contract::Parameter& output : spec.outputs) {
    if (!output.shape) continue;
    for (contract::Dim& dim : *output.shape) {
      if (dependencies.find_input(dim) != nullptr) dim = {};
    }
  }
  for (const std::string& input : unchecked_inputs) {
    notes.push_back(format_text(
        "the schema omits the guards on the values of {}; only the embedded contract checks them", quote_name(input)));
  }
  return contract::Contract({{std::move(spec)}}).method();
}

}  // namespace symshape
