#include "formats/onnx/graph_reader.h"

#include <algorithm>
#include <memory>

#include "base/format.h"
#include "base/small_vector.h"
#include "formats/onnx/node_order.h"
#include "formats/onnx/parse_error.h"

namespace symshape::onnx {
namespace {

/// The field tags of a GraphProto or a FunctionProto. A tag of 0 matches no field.
struct GraphFieldTags {
  Tag node, input, output, value_info, initializer, sparse_initializer;
  /// False for a function, whose inputs and outputs are only names.
  bool has_typed_interface;
};

constexpr GraphFieldTags kGraphTags{GraphProto::kNode,
                                    GraphProto::kInput,
                                    GraphProto::kOutput,
                                    GraphProto::kValueInfo,
                                    GraphProto::kInitializer,
                                    GraphProto::kSparseInitializer,
                                    true};
constexpr GraphFieldTags kFunctionTags{
    FunctionProto::kNode, FunctionProto::kInput, FunctionProto::kOutput, FunctionProto::kValueInfo, 0, 0, false};

/// Each field's offset depends on the previous field, so without prefetching every cache miss would stall the scan.
void prefetch_fields(std::string_view rest) {
  constexpr std::size_t kDistance = 2048;
  constexpr std::size_t kSize = 256;
  if (rest.size() < kDistance + kSize) return;
  for (std::size_t line = 0; line < kSize; line += 64) __builtin_prefetch(rest.data() + kDistance + line);
}

bool is_initializer(const Value& value) { return value.constant != nullptr; }

/// Reads one graph, and serves as the enclosing scope while its subgraphs are read.
class GraphReader {
 public:
  GraphReader(ReaderContext& context, OperationReader& operations, Graph& graph, GraphLayout& layout,
              const GraphReader* outer = nullptr)
      : context_(context),
        values_(context.program.values),
        operations_(operations),
        graph_(graph),
        layout_(layout),
        outer_(outer),
        depth_(outer == nullptr ? 0 : outer->depth_ + 1) {}

  void read(const GraphFieldTags& tags) {
    if (depth_ > kMaxNesting) throw ParseError{format_text("graphs are nested more than {} deep", kMaxNesting)};
    partition_fields(tags);
    reserve_values();
    layout_.first_value = get_next_value_id();
    read_inputs(tags);
    read_initializers();
    const std::span<Node> nodes = context_.layout.arena.allocate<Node>(layout_.nodes.size());
    for (std::uint32_t i = 0; i < nodes.size(); ++i) read_node(*std::construct_at(&nodes[i], Node{.position = i}));
    graph_.nodes = nodes;
    layout_.end_value = get_next_value_id();

    resolve_remaining_inputs();
    read_subgraphs();
    read_value_info();
    read_outputs(tags);
    if (tags.has_typed_interface) read_quantization_annotations();
    finalize_captures();
    if (!is_in_order_) graph_.nodes = context_.layout.arena.copy(sort_topologically(graph_, layout_, values_));
    graph_.initializers = filter_local_values(end_of_initializers_, is_initializer);
  }

 private:
  /// An input whose name was not yet defined in this graph when its node was read.
  struct UnresolvedInput {
    std::string_view name;
    ValueId* slot;
    std::uint32_t node;
  };

  struct PendingSubgraph {
    InnerGraph* inner;
    /// The first value that is not yet defined when the subgraph's node runs.
    ValueId first_undefined_value;
  };

  ValueId get_next_value_id() const { return static_cast<ValueId>(values_.size()); }

  void partition_fields(const GraphFieldTags& tags) {
    auto& [nodes, others, value_info, initializers, inputs, outputs] = context_.fields;
    for (std::string_view rest = layout_.message; !rest.empty();) {
      const auto [tag, payload, field] = consume_field(rest);
      prefetch_fields(rest);
      if (tag == tags.node) {
        nodes.emplace_back(field.data(), field.size());
      } else if (tag == tags.value_info) {
        value_info.push_back({field});
      } else if (tag == tags.initializer || tag == tags.sparse_initializer) {
        initializers.push_back({field});
      } else if (tag == tags.input) {
        inputs.push_back({field});
      } else if (tag == tags.output) {
        outputs.push_back({field});
      } else {
        others.push_back(field);
      }
    }
    layout_.nodes = move_to_arena(nodes);
    layout_.other_fields = move_to_arena(others);
    layout_.value_info = move_to_arena(value_info);
    layout_.initializers = move_to_arena(initializers);
    layout_.inputs = move_to_arena(inputs);
    layout_.outputs = move_to_arena(outputs);
  }

  /// Moves `list` into the arena, which is much cheaper than one vector per subgraph.
  template <class T>
  std::span<T> move_to_arena(std::vector<T>& list) {
    const std::span<T> items = context_.layout.arena.allocate<T>(list.size());
    std::ranges::uninitialized_copy(list, items);
    list.clear();
    return items;
  }

  void reserve_values() {
    const std::size_t expected = layout_.inputs.size() + layout_.initializers.size() + layout_.nodes.size() * 9 / 8;
    names_.reserve(expected);
    if (values_.empty()) values_.reserve(expected);
  }

  /// Returns the value called `name` in this graph, and whether this call created it.
  std::pair<ValueId, bool> define_value(std::string_view name) {
    const ValueId value = get_next_value_id();
    const auto [entry, is_new] = names_.try_emplace(name, value);
    if (!is_new) return {entry->second, false};
    values_.emplace_back().name = context_.layout.retain_string(name);
    return {value, true};
  }

  /// Looks `name` up through the enclosing scopes and records a capture. All local names must be defined first.
  ValueId resolve_name(std::string_view name) {
    for (const GraphReader* scope = this; scope != nullptr; scope = scope->outer_) {
      const ValueId value = scope->find_local_value(name);
      if (value == kNoValue) continue;
      if (scope != this) captures_.push_back(value);
      return value;
    }
    return kNoValue;
  }

  void finalize_captures() {
    std::ranges::sort(captures_);
    captures_.erase(std::unique(captures_.begin(), captures_.end()), captures_.end());
    graph_.captures = context_.layout.arena.copy(captures_);
  }

  void set_declared_type(ValueId value, std::string_view type) {
    if (!type.empty()) values_[value].declared = context_.types.read(type, values_[value].name);
  }

  static std::pair<std::string_view, std::string_view> read_name_and_type(std::string_view field,
                                                                          const GraphFieldTags& tags) {
    const std::string_view payload = get_payload(field);
    return tags.has_typed_interface ? read_entry(payload) : std::pair(payload, std::string_view());
  }

  void read_inputs(const GraphFieldTags& tags) {
    for (GraphLayout::Entry& input : layout_.inputs) {
      const auto [name, type] = read_name_and_type(input.field, tags);
      const auto [value, is_new] = define_value(name);
      if (!is_new) throw ParseError{format_text("the graph input {} is defined twice", quote_name(name))};
      set_declared_type(value, type);
      input.value = value;
    }
    end_of_inputs_ = get_next_value_id();
  }

  void read_initializers() {
    for (GraphLayout::Entry& initializer : layout_.initializers) {
      const Field field = parse_first_field(initializer.field);
      const auto [name, constant] = field.tag == GraphProto::kInitializer ? context_.tensors.read(field.payload)
                                                                          : context_.tensors.read_sparse(field.payload);
      initializer.value = define_value(name).first;
      values_[initializer.value].constant = constant;
    }
    end_of_initializers_ = get_next_value_id();
    const bool has_defaults = context_.ir_version >= kIrWithDefaults;
    graph_.inputs =
        filter_local_values(end_of_inputs_, [&](const Value& input) { return has_defaults || !is_initializer(input); });
  }

  /// The local values before `end` that satisfy `predicate`.
  template <class Predicate>
  std::span<const ValueId> filter_local_values(ValueId end, Predicate predicate) {
    const std::span<ValueId> list = context_.layout.arena.allocate<ValueId>(end - layout_.first_value);
    std::size_t count = 0;
    for (ValueId value = layout_.first_value; value < end; ++value) {
      if (predicate(values_[value])) list[count++] = value;
    }
    return list.first(count);
  }

  void read_node(Node& node) {
    std::string_view message = get_payload(layout_.nodes[node.position]);
    input_names_.clear();
    output_names_.clear();
    OperationKey key;
    while (!message.empty()) {
      const auto [tag, payload, field] = consume_field(message);
      if (tag == NodeProto::kInput) {
        input_names_.emplace_back(payload.data(), payload.size());
      } else if (tag == NodeProto::kOutput) {
        output_names_.emplace_back(payload.data(), payload.size());
      } else if (tag == NodeProto::kName) {
        node.name = context_.layout.retain_string(payload);
      } else if (tag == NodeProto::kOpType || tag == NodeProto::kAttribute) {
        key.fields = {(key.fields.empty() ? field : key.fields).begin(), field.end()};
      } else if (tag == NodeProto::kDomain) {
        key.domain = payload;
      } else if (tag == NodeProto::kOverload) {
        key.overload = payload;
      }
    }
    node.operation = operations_.read(key);
    if (node.operation->name.empty()) throw ParseError{format_text("node {} has an empty op_type", node.position)};
    if (operations_.has_subgraphs()) {
      for (InnerGraph* const inner : operations_.take_subgraphs()) subgraphs_.push_back({inner, get_next_value_id()});
    }
    bind_node_operands(node);
  }

  void read_quantization_annotations() {
    for (const std::string_view field : layout_.other_fields) {
      const auto [tag, annotation, whole] = parse_first_field(field);
      if (tag != GraphProto::kQuantizationAnnotation) continue;
      for_each_annotated_name(annotation, [&](std::string_view name) { record_annotated_name(name); });
    }
  }

  /// Unlike an input, an annotated value is not a capture, and runtimes accept a name that is not defined.
  void record_annotated_name(std::string_view name) {
    for (const GraphReader* scope = this; scope != nullptr && !name.empty(); scope = scope->outer_) {
      const ValueId value = scope->find_local_value(name);
      if (value == kNoValue) continue;
      context_.layout.annotated_names.push_back({name, value});
      context_.layout.referenced_values.push_back(value);
      return;
    }
  }

  void bind_node_operands(Node& node) {
    const std::span<ValueId> operands =
        context_.layout.arena.allocate<ValueId>(input_names_.size() + output_names_.size());
    node.inputs = operands.first(input_names_.size());
    node.outputs = operands.last(output_names_.size());
    ValueId* slot = operands.data();
    for (const std::string_view name : input_names_) {
      *slot = name.empty() ? kNoValue : is_last_defined_value(name) ? get_next_value_id() - 1 : find_local_value(name);
      if (*slot == kNoValue && !name.empty()) unresolved_inputs_.push_back({name, slot, node.position});
      ++slot;
    }
    for (const std::string_view name : output_names_) {
      const auto [value, is_new] = name.empty() ? std::pair(kNoValue, true) : define_value(name);
      is_in_order_ &= is_new;
      *slot++ = value;
    }
  }

  /// A fast path: most nodes read the output of the previous node.
  bool is_last_defined_value(std::string_view name) const {
    return get_next_value_id() > layout_.first_value && values_.back().name == name;
  }

  ValueId find_local_value(std::string_view name) const {
    const auto found = names_.find(name);
    return found == names_.end() ? kNoValue : found->second;
  }

  void resolve_remaining_inputs() {
    for (const auto& [name, slot, node] : unresolved_inputs_) {
      *slot = resolve_name(name);
      if (*slot == kNoValue) {
        throw make_node_parse_error(graph_.nodes[node],
                                    format_text("reads {}, which is not defined", quote_name(name)));
      }
      is_in_order_ &= !layout_.defines_value(*slot);
    }
  }

  void read_subgraphs() {
    for (const auto& [inner, first_undefined_value] : subgraphs_) {
      GraphReader(context_, operations_, *inner, inner->layout, this).read(kGraphTags);
      for (const ValueId captured : inner->captures) {
        is_in_order_ &= captured < first_undefined_value;
        if (!layout_.defines_value(captured)) captures_.push_back(captured);
      }
    }
  }

  void read_value_info() {
    ValueId previous = layout_.first_value;
    for (GraphLayout::Entry& info : layout_.value_info) {
      const auto [name, type] = read_entry(get_payload(info.field));
      // Exporters list `value_info` in definition order, which saves a hash lookup.
      const bool is_next_value = layout_.defines_value(previous + 1) && values_[previous + 1].name == name;
      const ValueId value = is_next_value ? previous + 1 : find_local_value(name);
      if (!layout_.defines_value(value)) continue;
      info.value = previous = value;
      if (value >= end_of_inputs_ || values_[value].declared == nullptr) set_declared_type(value, type);
    }
  }

  void read_outputs(const GraphFieldTags& tags) {
    const std::span<ValueId> outputs = context_.layout.arena.allocate<ValueId>(layout_.outputs.size());
    auto slot = outputs.begin();
    for (GraphLayout::Entry& output : layout_.outputs) {
      const auto [name, type] = read_name_and_type(output.field, tags);
      const ValueId value = resolve_name(name);
      if (value == kNoValue) throw ParseError{format_text("the graph output {} is not defined", quote_name(name))};
      if (layout_.defines_value(value) && value >= end_of_inputs_) set_declared_type(value, type);
      *slot++ = output.value = value;
    }
    graph_.outputs = outputs;
  }

  ReaderContext& context_;
  std::vector<Value>& values_;
  OperationReader& operations_;
  Graph& graph_;
  GraphLayout& layout_;
  const GraphReader* outer_;
  int depth_;

  /// The values that this graph defines.
  BytesMap<ValueId> names_;
  ValueId end_of_inputs_ = 0;
  ValueId end_of_initializers_ = 0;
  SmallVector<ValueId, 32> captures_;
  SmallVector<UnresolvedInput, 4> unresolved_inputs_;
  SmallVector<PendingSubgraph, 2> subgraphs_;
  bool is_in_order_ = true;
  // Scratch buffers for the current node.
  SmallVector<std::string_view, 8> input_names_;
  SmallVector<std::string_view, 4> output_names_;
};

}  // namespace

void read_graph(ReaderContext& context, OperationReader& operations, Graph& graph, GraphLayout& layout) {
  GraphReader(context, operations, graph, layout).read(kGraphTags);
}

void read_function_body(ReaderContext& context, OperationReader& operations, InnerGraph& body) {
  GraphReader(context, operations, body, body.layout).read(kFunctionTags);
}

}  // namespace symshape::onnx
