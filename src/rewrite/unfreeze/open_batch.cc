#include "rewrite/unfreeze/open_batch.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string_view>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "rewrite/unfreeze/batched_node.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {
namespace {

BatchingRule find_batching_rule(const Operation& operation) {
  using Key = std::pair<std::string_view, std::string_view>;
  static const boost::unordered_flat_map<Key, BatchingRule> rules = [] {
    boost::unordered_flat_map<Key, BatchingRule> by_name;
    for (const auto table : {get_axis_batching_rules(), get_broadcast_batching_rules(), get_indexing_batching_rules(),
                             get_layer_batching_rules(), get_layout_batching_rules()}) {
      for (const auto& [names, rule] : table) {
        for (const auto word : std::views::split(names, ' ')) {
          const std::string_view name(word);
          const std::string_view domain = name.starts_with("ms.")   ? "com.microsoft"
                                          : name.starts_with("ml.") ? "ai.onnx.ml"
                                                                    : "";
          by_name.emplace(Key(domain, name.substr(domain.empty() ? 0 : 3)), rule);
        }
      }
    }
    return by_name;
  }();
  const auto found = rules.find(Key(operation.domain, operation.name));
  return found == rules.end() ? nullptr : found->second;
}

/// Adds the symbol of the batch to the pool, and returns the origins of all symbols.
std::vector<SymbolOrigin> add_batch_symbol(Inference& inference, const UnfreezeRequest& request) {
  const std::string& name = request.batch.begin()->first;
  std::vector<SymbolOrigin> origins = inference.signature.origins;
  inference.pool.add_symbol(name, {1, kInfinity});
  for (const RequestedInput& input : request.inputs) {
    if (const std::optional<std::size_t> axis = input.find_axis(name)) {
      origins.push_back({SymbolOrigin::Kind::Axis, input.value, *axis});
      break;
    }
  }
  return origins;
}

class BatchVectorizer {
 public:
  BatchVectorizer(const InferredModel& source, const UnfreezeRequest& request, std::vector<std::string>& changes)
      : inference_(*source.inference),
        request_(request),
        name_(request.batch.begin()->first),
        changes_(changes),
        model_(*source.model),
        emitter_(model_, add_batch_symbol(inference_, request)),
        values_(emitter_, inference_,
                {inference_.pool.symbol(inference_.pool.symbol_count() - 1), request.batch.begin()->second}) {}

  InferredModel vectorize() && {
    const std::vector<ExpectedType> inputs = open_inputs();
    inline_decided_branches();
    remove_unused_values(model_);
    remove_stored_shapes(model_);
    for (onnx::MutableNode& node : model_.top_graph().nodes()) {
      try {
        vectorize_node(node);
      } catch (const RewriteRefusal& refusal) {
        if (node.source != nullptr) throw make_refusal_error(name_, *node.source, refusal.reason);
        throw Error(Error::Kind::Rejected, format_text("cannot open {}: {}", name_, refusal.reason));
      }
    }
    return finish_and_verify(model_, inference_, inference_.registry, inputs, convert_outputs());
  }

 private:
  std::vector<ExpectedType> open_inputs() {
    request_.store_input_types(model_, {});
    boost::unordered_flat_map<ValueId, std::size_t> batch_axes;
    for (const RequestedInput& input : request_.inputs) {
      if (const std::optional<std::size_t> axis = input.find_axis(name_)) batch_axes.emplace(input.value, *axis);
    }
    std::vector<ExpectedType> inputs;
    for (const Input& input : inference_.signature.inputs) {
      Type& type = inputs.emplace_back(input.value, input.type).type;
      const auto axis = batch_axes.find(input.value);
      if (axis == batch_axes.end()) continue;
      values_.define_value(input.value, input.value, values_.get_shape(input.value),
                           {static_cast<std::int64_t>(axis->second)});
      type = {type.dtype, type.shape->replace_dim(axis->second, values_.get_batch().symbol)};
    }
    return inputs;
  }

  /// Tracing writes an `If` for each `squeeze(dim)`, whose condition is constant once the sizes are.
  void inline_decided_branches() {
    onnx::MutableGraph& graph = model_.top_graph();
    for (onnx::MutableNode* node = graph.first_node; node != nullptr;) {
      const std::optional<Elements>* condition =
          node->is("If") ? &values_.get_type(node->get_input(0)).elements : nullptr;
      if (condition == nullptr || !*condition || (*condition)->size() != 1 || !(*condition)->front().is_constant()) {
        node = node->next;
        continue;
      }
      const Graph* taken =
          node->operation->find_attribute((*condition)->front().is(0) ? "else_branch" : "then_branch")->graph;
      const onnx::MutableNode* previous = node->previous;
      model_.inline_branch(*node, **std::ranges::find(node->subgraphs, taken, &onnx::MutableGraph::source));
      node = previous == nullptr ? graph.first_node : previous->next;
    }
  }

  bool reads_batched_value(const onnx::MutableNode& node) const {
    const auto is_batched = [&](ValueId value) { return values_.is_batched(value); };
    return std::ranges::any_of(node.inputs, is_batched) ||
           std::ranges::any_of(node.subgraphs, [&](const onnx::MutableGraph* subgraph) {
             return std::ranges::any_of(subgraph->source->captures, is_batched);
           });
  }

  void vectorize_node(onnx::MutableNode& node) {
    if (!reads_batched_value(node)) return;
    const BatchingRule rule = node.subgraphs.empty() ? find_batching_rule(*node.operation) : nullptr;
    if (rule == nullptr)
      throw RewriteRefusal{
          format_text("there is no batching rule for {}", escape_for_terminal(get_qualified_name(*node.operation)))};
    emitter_.set_insertion_point(onnx::InsertionPoint::before(node));
    BatchedNode batched(values_, node);
    // Inference has then checked the operands that the rule relies on.
    for (std::size_t output = 0; output < node.outputs.size(); ++output) {
      if (batched.has_output(output) && !node.is("SplitToSequence")) batched.get_output_shape(output);
    }
    rule(batched);
    batched.finish_rewrite();
  }

  /// An output keeps its rank, so that a batch of the source's size gives the source's result.
  BatchLayout choose_output_layout(ValueId value) const {
    const Shape& shape = values_.get_shape(value);
    const BatchLayout& layout = values_.get_layout(value);
    if (shape.empty() || values_.get_batch().source_size > 1) return layout;
    if (layout.is_new_axis()) return {0};
    return shape[layout.axis].is(1) || !shape[0].is(1) ? BatchLayout{layout.axis} : BatchLayout{0};
  }

  ExpectedType convert_output(ValueId value, const std::string& name) {
    const Shape& shape = values_.get_shape(value);
    const BatchLayout layout = choose_output_layout(value);
    ValueId tensor = values_.convert_value(value, shape, layout);
    if (tensor != value) {
      if (model_.is_exposed(tensor)) tensor = emitter_.add_node("Identity", {tensor});
      model_.replace_output(value, tensor);
    }
    if (layout.is_new_axis()) {
      changes_.push_back(format_text("output {} was a scalar, and now has one element for each row", name));
    } else if (!shape[layout.axis].is(values_.get_batch().source_size)) {
      changes_.push_back(format_text("output {} has no axis for the batch alone, so its rows are {} on axis {}", name,
                                     layout.outer.is(1) ? "concatenated" : "interleaved", layout.axis));
    }
    return {tensor, {values_.get_type(value).dtype, compute_batched_shape(shape, layout, values_.get_batch())}};
  }

  std::vector<ExpectedType> convert_outputs() {
    emitter_.set_insertion_point(onnx::InsertionPoint::at_end(model_.top_graph()));
    std::vector<ExpectedType> outputs;
    for (const ValueId value : inference_.program.graph.outputs) {
      if (value == kNoValue || model_.value(value).output_count == 0) continue;
      const std::string name = quote_name(model_.value(value).name);
      try {
        outputs.push_back(values_.is_batched(value) ? convert_output(value, name)
                                                    : ExpectedType{value, values_.get_type(value)});
      } catch (const RewriteRefusal& refusal) {
        throw Error(Error::Kind::Rejected, format_text("cannot open {} at output {}: {}", name_, name, refusal.reason));
      }
    }
    return outputs;
  }

  Inference& inference_;
  const UnfreezeRequest& request_;
  const std::string& name_;
  std::vector<std::string>& changes_;
  onnx::MutableModel model_;
  NodeEmitter emitter_;
  BatchedValues values_;
};

}  // namespace

InferredModel open_batch(const InferredModel& source, const UnfreezeRequest& request,
                         std::vector<std::string>& changes) {
  return BatchVectorizer(source, request, changes).vectorize();
}

}  // namespace symshape
