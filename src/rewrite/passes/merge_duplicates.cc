#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/hash.h"
#include "rewrite/passes/passes.h"
#include "rewrite/passes/scoped_map.h"

namespace symshape {
namespace {

/// Those that draw random numbers, and DequantizeLinear, which quantized back ends need once for each consumer.
constexpr std::array<std::string_view, 8> kUnmergeableOperators{"Bernoulli",     "DequantizeLinear", "Dropout",
                                                                "Multinomial",   "RandomNormal",     "RandomNormalLike",
                                                                "RandomUniform", "RandomUniformLike"};

struct ComputationHash {
  std::size_t operator()(const onnx::MutableNode* node) const {
    std::uint64_t hash = combine_hash(node->outputs.size(), node->operation);
    for (const ValueId input : node->inputs) hash = combine_hash(hash, input);
    return hash;
  }
};

struct ComputationEqual {
  bool operator()(const onnx::MutableNode* a, const onnx::MutableNode* b) const {
    const auto is_omitted = [](ValueId value) { return value == kNoValue; };
    return a->operation == b->operation && std::ranges::equal(a->inputs, b->inputs) &&
           std::ranges::equal(a->outputs, b->outputs, {}, is_omitted, is_omitted);
  }
};

class DuplicateMerger {
 public:
  explicit DuplicateMerger(PassContext& context) : context_(context) {}

  void merge_graph(const onnx::MutableGraph& graph) {
    values_.enter_scope();
    nodes_.enter_scope();
    for (const onnx::GraphLayout::Entry& input : graph.inputs) number_value(input.value);
    for (onnx::MutableNode& node : graph.nodes()) {
      for (const onnx::MutableGraph* const subgraph : PassContext::get_rewritable_subgraphs(node))
        merge_graph(*subgraph);
      for (const ValueId output : node.outputs) {
        const ValueId* const first = is_used(output) ? values_.find(context_.get_type(output)) : nullptr;
        if (first != nullptr) context_.replace_value(output, *first);
      }
      if ((context_.model().has_used_output(node) || context_.is_pinned(node)) && is_mergeable(node)) merge_node(node);
      for (const ValueId output : node.outputs) {
        if (is_used(output)) number_value(output);
      }
    }
    nodes_.leave_scope();
    values_.leave_scope();
  }

 private:
  bool is_used(ValueId value) const { return context_.model().is_used(value); }

  /// Types are interned, so values with equal formulas have one pointer.
  void number_value(ValueId value) {
    const Elements* const elements = context_.get_elements(value);
    // Each graph has its own constants, because runtimes do not see an outer graph's as constant.
    if (elements != nullptr && !are_all_constant(*elements)) values_.try_insert(context_.get_type(value), value);
  }

  bool is_mergeable(const onnx::MutableNode& node) {
    const Operation& operation = *node.operation;
    if (!operation.domain.empty() || !node.subgraphs.empty() || node.is("Identity")) return false;
    if (node.is("Constant")) {
      // Constant nodes share an operation if they differ only in contents that were not decoded.
      const Attribute* const value = operation.find_attribute("value");
      return value == nullptr || value->tensor == nullptr || value->tensor->is_decoded;
    }
    const auto [entry, is_new] = is_deterministic_.try_emplace(operation.name);
    if (is_new) {
      entry->second = !std::ranges::contains(kUnmergeableOperators, operation.name) &&
                      context_.inference().registry.find(operation).has_value();
    }
    return entry->second;
  }

  void merge_node(onnx::MutableNode& node) {
    onnx::MutableModel& model = context_.model();
    const onnx::MutableNode* const first = nodes_.try_insert(&node, &node);
    if (first == &node || (node.is("Constant") && first->graph != node.graph)) return;
    if (context_.is_pinned(node)) context_.pin_node(*first);
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index] != kNoValue) context_.replace_value(node.outputs[index], first->outputs[index]);
    }
    if (!model.has_used_output(node)) model.remove_node(node);
  }

  PassContext& context_;
  ScopedMap<const Type*, ValueId> values_;
  ScopedMap<const onnx::MutableNode*, const onnx::MutableNode*, ComputationHash, ComputationEqual> nodes_;
  boost::unordered_flat_map<std::string_view, bool> is_deterministic_;
};

}  // namespace

void merge_duplicates(PassContext& context) {
  DuplicateMerger merger(context);
  for (const onnx::MutableGraph* const graph : context.root_graphs()) merger.merge_graph(*graph);
}

}  // namespace symshape
