// The shape flags of `trtexec`.
#include <algorithm>
#include <cctype>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "contract/document.h"
#include "export/profile_planner.h"
#include "symshape/export.h"

namespace symshape {
namespace {

bool has_static_shape(const contract::Parameter& input) {
  const auto is_constant = [](const contract::Dim& dim) { return try_parse_integer(dim.size).has_value(); };
  return input.shape && std::ranges::all_of(*input.shape, is_constant);
}

/// TensorRT calls an input a shape tensor if its values determine a shape. Its entry in a profile holds those values.
bool may_be_shape_tensor(const contract::Parameter& input) {
  const bool has_index_type = input.dtype == DType::Int32 || input.dtype == DType::Int64 || input.dtype == DType::Bool;
  return has_static_shape(input) && (!input.values.empty() || (has_index_type && input.shape->size() <= 1));
}

/// Omits an input that may be a shape tensor if its values are unknown, because its dims would be read as values.
Shapes list_profile_entries(const contract::MethodSpec& spec, const Call& call) {
  Shapes entries;
  for (const Argument& argument : call) {
    const contract::Parameter& input = *std::ranges::find(spec.inputs, argument.name, &contract::Parameter::name);
    if (!input.kind.empty())
      throw_export_error("TensorRT takes only tensors, unlike the input " + quote_name(input.name));
    if (!may_be_shape_tensor(input)) {
      entries.emplace_back(argument.name, argument.shape);
    } else if (!argument.values.empty()) {
      entries.emplace_back(argument.name, argument.values);
    }
  }
  return entries;
}

/// Quotes the flag so that a shell reads it as one argument, for any input names.
std::string format_shapes_flag(std::string_view name, const Shapes& shapes) {
  std::vector<std::string> entries;
  for (const auto& [input, shape] : shapes) {
    if (input.find_first_of(",'*") != std::string::npos || escape_for_terminal(input) != input) {
      throw_export_error("trtexec does not support the characters in the input name " + quote_name(input));
    }
    entries.push_back(format_text("{}:{}", input.contains(':') ? "'" + input + "'" : input,
                                  shape.empty() ? "scalar" : join_text(shape, "x")));
  }
  const std::string value = join_text(entries, ",");
  const auto is_shell_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_.,:/-").contains(static_cast<char>(c));
  };
  if (std::ranges::all_of(value, is_shell_safe)) return format_text("--{}={}", name, value);
  std::string quoted;
  for (const char c : value) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return format_text("--{}='{}'", name, quoted);
}

}  // namespace

Exported to_tensorrt(const contract::Method& method, const Shapes& optimum) {
  const contract::MethodSpec& spec = get_spec(method);
  ProfilePlan plan = plan_profiles(method, optimum);
  const auto is_static = [](const contract::Parameter& input) {
    return has_static_shape(input) && input.values.empty();
  };
  if (std::ranges::all_of(spec.inputs, is_static))
    return {"", {"every input shape is static, and trtexec rejects shape flags for such a model"}};

  std::vector<std::string> flags;
  for (std::size_t index = 0; index < plan.profiles.size(); ++index) {
    const OptimizationProfile& profile = plan.profiles[index];
    if (plan.profiles.size() > 1) flags.push_back(format_text("--profile={}", index));
    flags.push_back(format_shapes_flag("minShapes", list_profile_entries(spec, profile.min)));
    flags.push_back(format_shapes_flag("optShapes", list_profile_entries(spec, profile.opt)));
    flags.push_back(format_shapes_flag("maxShapes", list_profile_entries(spec, profile.max)));
  }
  return {join_text(flags, " ") + '\n', std::move(plan.notes)};
}

}  // namespace symshape
