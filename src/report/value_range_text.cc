#include "report/value_range_text.h"

#include <cstddef>
#include <utility>

#include "analysis/labels.h"
#include "base/format.h"
#include "base/text.h"
#include "expr/print.h"

namespace symshape {

std::vector<std::string> format_value_ranges(const Inference& inference) {
  // A longer line omits the node.
  constexpr std::size_t kMaxValueRangeLength = 140;
  std::vector<std::string> lines;
  for (const InputValueRange& range : inference.value_ranges) {
    const std::string bounds = range.max ? format_text("in {}..{}", to_string(range.min), to_string(*range.max))
                                         : "at least " + to_string(range.min);
    std::string line =
        format_text("{}: every element {}", escape_for_terminal(inference.program.values[range.input].name), bounds);
    const std::string source = ", for " + format_node_label(*range.node);
    if (line.size() + source.size() <= kMaxValueRangeLength) line += source;
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace symshape
