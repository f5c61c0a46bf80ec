#include "infer/unknown_sizes.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "expr/node.h"
#include "expr/polynomial.h"
#include "expr/substitute.h"
#include "infer/value_producers.h"

namespace symshape {
namespace {

bool is_random_operator(const Node& node) {
  const std::string_view name = node.operation->name;
  return std::ranges::any_of(std::array{"Random", "rand", "ernoulli", "ultinomial", "ropout", "normal", "uniform"},
                             [&](std::string_view part) { return name.contains(part); });
}

// Whether the sizes of the outputs are independent of the contents of input 0.
bool takes_sizes_as_operands(const Node& node) {
  return is_onnx_operator(
      node, {"CenterCropPad", "Col2Im", "Compress", "DFT", "Expand", "OneHot", "Pad", "Reshape", "Resize", "Slice",
             "Split", "SplitToSequence", "Squeeze", "STFT", "Tile", "TopK", "Unsqueeze", "Upsample"});
}

// A forward taint analysis of the top graph. A value is tainted if the contents of an input can change its elements.
class ContentsTaintAnalysis {
 public:
  explicit ContentsTaintAnalysis(Inference& inference)
      : inference_(inference), is_tainted_(inference.program.values.size()) {}

  void classify_symbols() {
    for (const ValueId input : inference_.program.graph.inputs) is_tainted_[input] = !inference_.types[input]->elements;
    for (const Node& node : inference_.program.graph.nodes) visit_node(node);
  }

 private:
  bool is_any_tainted(std::span<const ValueId> values) const {
    return std::ranges::any_of(values, [this](ValueId value) { return value != kNoValue && is_tainted_[value]; });
  }

  void visit_node(const Node& node) {
    const auto has_subgraph = [](const Attribute& attribute) { return attribute.graph != nullptr; };
    const bool reads_data = is_any_tainted(node.inputs) ||
                            std::ranges::any_of(node.operation->attributes, has_subgraph) || is_random_operator(node);
    classify_symbols_through(node, reads_data);
    if (is_onnx_operator(node, {"SplitToSequence"}) && is_any_tainted(node.inputs.subspan(1)))
      inference_.has_data_dependent_sizes = true;
    for (const ValueId output : node.outputs) {
      if (output == kNoValue) continue;
      const std::optional<Elements>& elements = inference_.types[output]->elements;
      is_tainted_[output] =
          elements ? std::ranges::any_of(*elements, [this](Expr e) { return depends_on_contents(inference_, e); })
                   : reads_data;
    }
  }

  // Symbols are in the order of their nodes, so this classifies those up to the first of a later node.
  void classify_symbols_through(const Node& node, bool reads_data) {
    std::vector<SymbolOrigin>& origins = inference_.signature.origins;
    for (; next_symbol_ < origins.size(); ++next_symbol_) {
      SymbolOrigin& origin = origins[next_symbol_];
      if (origin.kind != SymbolOrigin::Kind::Data) continue;
      if (is_node_of(inference_.program.graph, origin.node) && origin.node > &node) return;
      if (origin.cause) {
        origin.is_unknown = !depends_on_contents(inference_, *origin.cause);
      } else if (origin.node == &node) {
        origin.is_unknown = !reads_data || !may_depend_on_contents(node);
      }
      // The elements of a small tensor have symbols too, which become sizes only through another node.
      const bool is_size = !origin.first_location || !origin.first_location->is_element;
      inference_.has_data_dependent_sizes |= !origin.is_unknown && is_size;
    }
  }

  // For a node that reads data: whether the symbols that it creates may stand for data.
  bool may_depend_on_contents(const Node& node) const {
    const auto has_elements = [this](ValueId value) { return value != kNoValue && inference_.types[value]->elements; };
    if (std::ranges::any_of(node.outputs, has_elements)) return true;
    if (takes_sizes_as_operands(node)) return is_any_tainted(node.inputs.subspan(1));
    return !is_onnx_operator(node, {"ConcatFromSequence", "SequenceAt"}) || inference_.has_data_dependent_sizes ||
           is_any_tainted(node.inputs.subspan(1));
  }

  Inference& inference_;
  std::vector<bool> is_tainted_;
  std::size_t next_symbol_ = 0;
};

}  // namespace

void record_symbol_causes(Inference& inference, const Node& node, std::span<const Type* const> inputs,
                          std::size_t first_symbol) {
  if (std::ranges::any_of(inputs, [](const Type* input) { return input != nullptr && !input->elements; })) return;
  SumBuilder cause;
  for (const Type* input : inputs) {
    if (input == nullptr) continue;
    for (const Expr element : *input->elements) {
      if (!depends_on_data(element)) continue;
      for (const SymbolId symbol : collect_symbols(element)) cause.add(inference.pool.symbol(symbol));
    }
  }
  const Expr sum = cause.build();
  for (SymbolOrigin& origin : std::span(inference.signature.origins).subspan(first_symbol)) {
    if (origin.node == &node && !origin.cause) origin.cause = sum;
  }
}

void mark_unknown_sizes(Inference& inference) {
  const auto is_sequence = [](const Type* type) { return type != nullptr && type->kind == Type::Kind::Sequence; };
  if (std::ranges::contains(inference.signature.origins, SymbolOrigin::Kind::Data, &SymbolOrigin::kind) ||
      std::ranges::any_of(inference.types, is_sequence))
    ContentsTaintAnalysis(inference).classify_symbols();
}

bool depends_on_contents(const Inference& inference, Expr e) {
  const auto is_data = [&](SymbolId symbol) {
    const SymbolOrigin& origin = inference.signature.origins[symbol];
    return origin.kind == SymbolOrigin::Kind::Data && !origin.is_unknown;
  };
  return depends_on_data(e) && std::ranges::any_of(collect_symbols(e), is_data);
}

}  // namespace symshape
