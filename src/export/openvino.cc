// The argument of OpenVINO's `Model.reshape`.
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "export/dim_bounds.h"
#include "symshape/export.h"

namespace symshape {
namespace {

std::string format_openvino_dim(Interval bounds) {
  if (bounds.is_point()) return std::to_string(bounds.low);
  if (bounds.has_high()) return format_text("{}..{}", bounds.low, bounds.high);
  return bounds.low == 0 ? "?" : format_text("{}..", bounds.low);
}

}  // namespace

Exported to_openvino(const contract::Method& method) {
  require_unique_ranks(method);
  CallSpace space;
  const InlinedMethod inlined = space.add_method(method);
  const Conditions valid = inlined.list_conditions();
  const Assignment example = find_valid_call(space, valid);
  std::map<contract::Register, Interval> dim_bounds;
  for (const CallDim& dim : inlined.list_dims()) {
    if (dim.is_element) continue;
    // The bounds must include every valid call, so unproved ones give way to those of the domain.
    const auto [attained, is_proved] = compute_dim_bounds(space, valid, dim, example);
    dim_bounds[dim.reg] = is_proved ? attained : Interval{dim.domain.min(), dim.domain.max()};
  }
  const contract::CompiledMethod& compiled = method.plan();
  std::vector<std::vector<std::string>> shapes(compiled.inputs.size());
  for (const auto& slot : compiled.input_registers) {
    if (slot.is_element) continue;
    const contract::Register size = inlined.registers[slot.reg];
    auto bounds = dim_bounds.find(size);
    if (bounds == dim_bounds.end() && slot.expected_size)
      bounds = dim_bounds.find(inlined.registers[*slot.expected_size]);
    const bool is_constant =
        slot.expected_size && compiled.program.instructions()[*slot.expected_size].op == contract::Opcode::Constant;
    shapes[slot.input].push_back(
        format_openvino_dim(is_constant ? Interval::point(read_size(example, size))
                                        : (bounds != dim_bounds.end() ? bounds->second : Interval{0})));
  }

  std::vector<std::string> entries;
  for (std::size_t input = 0; input < shapes.size(); ++input) {
    const contract::Parameter& spec = compiled.spec.inputs[input];
    if (spec.kind.empty())
      entries.push_back(format_text("  {}: \"[{}]\"", format_json_string(spec.name), join_text(shapes[input], ",")));
  }
  return {format_text("{{\n{}\n}}\n", join_text(entries, ",\n"))};
}

}  // namespace symshape
