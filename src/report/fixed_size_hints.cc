#include "report/fixed_size_hints.h"

#include <algorithm>
#include <cstddef>

#include "analysis/labels.h"
#include "analysis/pinned_sizes.h"
#include "base/format.h"
#include "base/text.h"

namespace symshape {

std::vector<std::string> list_fixed_size_hints(Inference& inference) {
  std::vector<std::string> hints;
  if (inference.program.format != Program::Format::Onnx) return hints;
  // Declared sizes make other sizes constant too, which says nothing about the model.
  const bool has_declarations = std::ranges::contains(inference.guards, GuardKind::Declared, &Guard::kind);
  for (const PinnedSize& pinned : has_declarations ? std::vector<PinnedSize>() : find_pinned_sizes(inference)) {
    hints.push_back(format_text("{} is declared dynamic, but {} pins it to {}; see explain --guard and unfreeze",
                                inference.pool.name(pinned.symbol), format_node_label(*pinned.source->node),
                                pinned.size));
  }
  const std::vector<FixedOutputDim> fixed_dims = find_fixed_output_dims(inference);
  for (auto first = fixed_dims.begin(); first != fixed_dims.end();) {
    std::vector<std::size_t> axes;
    auto end = first;
    for (; end != fixed_dims.end() && end->output == first->output && end->node == first->node; ++end)
      axes.push_back(end->axis);
    if (first->node->operation->name == "Resize") {
      hints.push_back(format_text("output {} is fixed on {} {} while the inputs vary: {} has a constant target",
                                  quote_name(inference.program.values[first->output].name),
                                  axes.size() == 1 ? "axis" : "axes", join_text(axes, ", "),
                                  format_node_label(*first->node)));
    }
    first = end;
  }
  return hints;
}

}  // namespace symshape
