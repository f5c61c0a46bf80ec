#include "formats/onnx/model_builder.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <string>
#include <utility>

#include "base/format.h"
#include "formats/onnx/encode.h"
#include "formats/onnx/encoded_parts.h"

namespace symshape::onnx {
namespace {

template <class T>
std::span<T> copy_to_arena(Arena& arena, const std::vector<T>& items) {
  const std::span<T> copy = arena.allocate<T>(items.size());
  std::ranges::uninitialized_copy(items, copy);
  return copy;
}

std::span<const ValueId> get_entry_values(Arena& arena, std::span<const GraphLayout::Entry> entries) {
  const std::span<ValueId> values = arena.allocate<ValueId>(entries.size());
  std::ranges::transform(entries, values.begin(), &GraphLayout::Entry::value);
  return values;
}

}  // namespace

struct ModelBuilder::Storage {
  std::shared_ptr<const EncodedParts> parts;
  Arena arena;
  GraphLayout top;
};

ModelBuilder::ModelBuilder(MutableModel& model)
    : model_(model), storage_(std::make_shared<Storage>(model.parts_)), arena_(storage_->arena) {}

std::shared_ptr<const Model> ModelBuilder::build() && {
  const Model& source = model_.source();
  auto result = std::make_shared<Model>(Model{.ir_version = std::max(source.ir_version, kIrWithDefaults),
                                              .opsets = source.opsets,
                                              .properties = source.properties,
                                              .layout = source.layout,
                                              .top_layout = &storage_->top,
                                              .added_opset = source.added_opset});
  if (model_.imports_default_opset_) {
    result->added_opset = kDefaultOpset;
    result->opsets.push_back({"", kDefaultOpset});
  }
  if (source.has_subgraphs()) {
    BytesMap<ValueId> visible_names;
    resolve_name_conflicts(model_.top_graph(), visible_names);
    for (MutableGraph* const body : model_.function_bodies()) resolve_name_conflicts(*body, visible_names);
  }

  Program& program = result->program;
  program.storage = storage_;
  program.declared_conditions = source.program.declared_conditions;
  program.operation_count = model_.parts_->get_operation_count();
  build_graph(model_.top_graph(), program.graph, storage_->top);
  program.functions = source.program.functions;
  for (std::size_t index = 0; index < program.functions.size(); ++index) {
    InnerGraph& body = *arena_.make(InnerGraph());
    build_graph(*model_.function_bodies()[index], body, body.layout);
    program.functions[index].body = &body;
  }
  program.values.assign(model_.values_.begin(), model_.values_.end());
  return result;
}

/// Inlining can put two values of one name in a graph, and a node may now read a value that its graph shadows.
void ModelBuilder::resolve_name_conflicts(MutableGraph& graph, BytesMap<ValueId>& visible_names) {
  std::vector<std::string_view> added_names;
  for (const bool is_inlined : {false, true}) {
    const auto add_name = [&](ValueId id) {
      if (id == kNoValue) return;
      MutableValue& value = model_.values_[id];
      if (value.graph != &graph || value.is_inlined != is_inlined || value.name.empty()) return;
      const auto [entry, is_new] = visible_names.try_emplace(value.name, id);
      if (is_new) {
        added_names.push_back(value.name);
      } else if (entry->second != id) {
        value.name = model_.make_unique_name(value.name);
      }
    };
    for (const GraphLayout::Entry& input : graph.inputs) add_name(input.value);
    std::ranges::for_each(graph.initializers, add_name);
    for (const MutableNode& node : graph.nodes()) std::ranges::for_each(node.outputs, add_name);
    if (&graph != &model_.top_graph() || is_inlined) continue;
    for (const std::string_view name : model_.source().layout->training_names) {
      if (visible_names.try_emplace(name, kNoValue).second) added_names.push_back(name);
    }
  }

  boost::unordered_flat_set<std::string_view, BytesHash> node_names;
  for (MutableNode& node : graph.nodes()) {
    if (graph.has_inlined_nodes && !node.name.empty() && !node_names.insert(node.name).second)
      model_.set_node_name(node, node.name);
    // Other operators, such as BeamSearch, identify the inputs of their subgraphs by name.
    if (!node.operation->domain.empty()) continue;
    for (MutableGraph* const subgraph : node.subgraphs) resolve_name_conflicts(*subgraph, visible_names);
  }
  for (const std::string_view name : added_names) visible_names.erase(name);
}

/// New values are named last, so that those that a pass has discarded leave no gaps in the numbers.
void ModelBuilder::assign_name(ValueId value) {
  if (model_.values_[value].name.empty() && !model_.values_[value].is_input)
    model_.values_[value].name = model_.make_unique_name(format_text("{}", model_.generated_name_count_++));
}

std::span<GraphLayout::Entry> ModelBuilder::build_typed_entries(std::span<const GraphLayout::Entry> entries, Tag tag) {
  const std::span<GraphLayout::Entry> result = arena_.allocate<GraphLayout::Entry>(entries.size());
  std::ranges::uninitialized_copy(entries, result);
  for (GraphLayout::Entry& entry : result) {
    const std::string_view type = model_.value(entry.value).new_type;
    if (!type.empty()) entry.field = model_.parts_->add_field(tag, replace_type(get_payload(entry.field), type));
  }
  return result;
}

const Operation* ModelBuilder::build_subgraphs(const MutableNode& node, std::vector<ValueId>& captures) {
  std::vector<Attribute> attributes(node.operation->attributes.begin(), node.operation->attributes.end());
  auto subgraph = node.subgraphs.begin();
  for (Attribute& attribute : attributes) {
    if (attribute.graph == nullptr) continue;
    InnerGraph& inner = *arena_.make(InnerGraph());
    build_graph(**subgraph++, inner, inner.layout);
    attribute.graph = &inner;
    captures.append_range(inner.captures);
  }
  Operation operation = *node.operation;
  operation.attributes = arena_.copy(attributes);
  return arena_.make(operation);
}

void ModelBuilder::build_graph(MutableGraph& graph, Graph& result, GraphLayout& layout) {
  std::vector<GraphLayout::Entry> value_info;
  const auto define_value = [&](ValueId value) {
    if (value == kNoValue) return;
    assign_name(value);
    const std::string_view field = model_.value(value).value_info_field;
    if (!field.empty()) value_info.push_back({field, value});
  };
  std::erase_if(graph.inputs, [&](const GraphLayout::Entry& input) { return !model_.value(input.value).is_input; });
  std::erase_if(graph.initializers, [&](ValueId value) { return model_.value(value).graph != &graph; });
  std::vector<GraphLayout::Entry> initializers;
  for (const ValueId value : graph.initializers) {
    define_value(value);
    initializers.push_back({model_.value(value).initializer_field, value});
  }
  for (const GraphLayout::Entry& input : graph.inputs) {
    if (model_.value(input.value).constant == nullptr) define_value(input.value);
  }

  std::vector<ValueId> captures;
  const auto node_count = static_cast<std::size_t>(std::ranges::distance(graph.nodes()));
  const std::span<Node> nodes = arena_.allocate<Node>(node_count);
  layout.nodes = arena_.allocate<std::string_view>(node_count);
  std::uint32_t position = 0;
  for (const MutableNode& node : graph.nodes()) {
    std::ranges::for_each(node.outputs, define_value);
    if (graph.owner != nullptr) captures.append_range(node.inputs);
    const Operation* const operation = node.subgraphs.empty() ? node.operation : build_subgraphs(node, captures);
    std::construct_at(&nodes[position],
                      Node{operation, node.name, arena_.copy(node.inputs), arena_.copy(node.outputs), position});
    std::construct_at(&layout.nodes[position++], node.field);
  }

  layout.message = get_graph_layout(model_.source(), *graph.source).message;
  layout.initializers = copy_to_arena(arena_, initializers);
  layout.other_fields = copy_to_arena(arena_, graph.other_fields);
  if (graph.is_function_body) {
    layout.inputs = copy_to_arena(arena_, graph.inputs);
    layout.outputs = copy_to_arena(arena_, graph.outputs);
  } else {
    layout.inputs = build_typed_entries(graph.inputs, GraphProto::kInput);
    layout.outputs = build_typed_entries(graph.outputs, GraphProto::kOutput);
  }
  layout.value_info = build_typed_entries(value_info, GraphProto::kValueInfo);

  result.nodes = nodes;
  result.initializers = arena_.copy(graph.initializers);
  result.inputs = get_entry_values(arena_, graph.inputs);
  result.outputs = get_entry_values(arena_, graph.outputs);
  captures.append_range(result.outputs);
  std::erase_if(captures, [&](ValueId value) { return value == kNoValue || model_.value(value).graph == &graph; });
  std::ranges::sort(captures);
  captures.erase(std::unique(captures.begin(), captures.end()), captures.end());
  result.captures = arena_.copy(captures);
}

}  // namespace symshape::onnx
