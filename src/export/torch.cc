
#include <algorithm>
#include <set>

#include "base/checked.h"
#include "base/format.h"
#include "base/text.h"
#include "contract/document.h"
#include "export/subset.h"
#include "symshape/export.h"

namespace symshape {
namespace {

bool has_derived_axis(const ExportAxes& axes, std::size_t root) {
  const auto is_derived = [&](const AffineDim& axis) { return axis.root == root && axis != AffineDim{root, 1, 0}; };
  return std::ranges::any_of(axes.inputs(), [&](const auto& input) { return std::ranges::any_of(input, is_derived); });
}

/// A `torch.export.Dim` has no step, so for a strided axis the Dim counts steps and the size is derived from it.
std::vector<std::string> make_dim_names(const ExportAxes& axes, const ValidSubset& subset) {
  std::set<std::string> used_names = {"Dim", "dynamic_shapes"};
  std::vector<std::string> names;
  for (const FreeAxis& root : axes.free_axes()) {
    const bool is_ascii_identifier = contract::try_parse_name(root.name) == root.name &&
                                     std::ranges::all_of(root.name, [](unsigned char c) { return c < 0x80; });
    std::string name = is_ascii_identifier ? root.name : format_text("dim{}", names.size());
    // PyTorch parses a Dim's name with SymPy to derive another from it, and SymPy defines `N`, `S`, `gamma` and
    // hundreds more. None of those has either suffix.
    if (subset.ranges[names.size()].step > 1) {
      name += "_steps";
    } else if (has_derived_axis(axes, names.size())) {
      name += "_dim";
    }
    while (!used_names.insert(name).second) name += '_';
    names.push_back(std::move(name));
  }
  return names;
}

std::string format_derived_dim(const AffineDim& axis, const StridedRange& range, const std::string& name) {
  const std::int64_t scale = checked_mul(axis.scale, range.step);
  const std::int64_t shift = checked_add(checked_mul(axis.scale, range.start % range.step), axis.shift);
  return (scale == 1 ? name : format_text("{} * {}", scale, name)) +
         (shift == 0 ? "" : format_text(" {} {}", shift < 0 ? '-' : '+', std::abs(shift)));
}

}  // namespace

Exported to_torch(const contract::Method& method) {
  const ExportAxes axes(method);
  const ValidSubset subset = find_valid_subset(axes, {});
  const std::vector<std::string> names = make_dim_names(axes, subset);
  std::string text = "from torch.export import Dim\n\n";
  for (std::size_t root = 0; root < names.size(); ++root) {
    const StridedRange& range = subset.ranges[root];
    if (range.first == range.last) continue;
    text += format_text("{0} = Dim(\"{0}\", min={1}{2})\n", names[root], range.min() / range.step,
                        range.is_unbounded() ? "" : format_text(", max={}", range.max() / range.step));
  }
  text += "dynamic_shapes = {\n";
  for (std::size_t input = 0; input < axes.inputs().size(); ++input) {
    std::vector<std::string> entries;
    for (std::size_t axis = 0; axis < axes.inputs()[input].size(); ++axis) {
      const AffineDim& size = axes.inputs()[input][axis];
      if (!size.root || subset.ranges[*size.root].first == subset.ranges[*size.root].last) continue;
      entries.push_back(
          format_text("{}: {}", axis, format_derived_dim(size, subset.ranges[*size.root], names[*size.root])));
    }
    // A JSON string literal is also a valid Python one.
    text += format_text("    {}: {},\n", format_json_string(get_spec(method).inputs[input].name),
                        entries.empty() ? "None" : format_text("{{{}}}", join_text(entries, ", ")));
  }
  return {text + "}\n", subset.notes};
}

}  // namespace symshape
