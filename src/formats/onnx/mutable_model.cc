#include "formats/onnx/mutable_model.h"

#include <algorithm>
#include <cassert>
#include <memory>
#include <string>

#include "base/format.h"
#include "formats/onnx/encode.h"
#include "formats/onnx/encoded_parts.h"
#include "formats/onnx/model_builder.h"

namespace symshape::onnx {
namespace {

int find_function_opset(const Model& model, const Function& function) {
  const std::string_view message = get_graph_layout(model, *function.body).message;
  int version = model.get_opset_version();
  for (FieldCursor fields(message); fields.next(FunctionProto::kOpsetImport);) {
    const Model::Opset opset = read_opset(fields.read_bytes());
    if (opset.domain.empty()) version = opset.version;
  }
  return version;
}

void link_node(MutableNode& node, InsertionPoint point) {
  node.graph = point.graph;
  node.next = point.next;
  node.previous = std::exchange(point.next == nullptr ? point.graph->last_node : point.next->previous, &node);
  (node.previous == nullptr ? point.graph->first_node : node.previous->next) = &node;
}

void unlink_node(MutableNode& node) {
  (node.previous == nullptr ? node.graph->first_node : node.previous->next) = node.next;
  (node.next == nullptr ? node.graph->last_node : node.next->previous) = node.previous;
  node.graph = nullptr;
}

ValueId add_constant_node(MutableModel& model, MutableGraph& graph, const NewTensor& tensor) {
  const auto point = InsertionPoint::at_start(graph);
  if (is_float(tensor.dtype) || graph.get_opset_for_new_nodes() >= kIntegerConstantOpset)
    return model.add_node(point, "Constant", {}, {{"value", tensor}});
  NewTensor reals{.dtype = DType::Float64, .dims = tensor.dims};
  for (const std::int64_t integer : tensor.integers) reals.reals.push_back(static_cast<double>(integer));
  const ValueId constant = model.add_node(point, "Constant", {}, {{"value", reals}});
  return model.add_node(point, "Cast", {constant}, {{"to", static_cast<std::int64_t>(tensor.dtype)}});
}

}  // namespace

MutableModel::MutableModel(const Model& source) : source_(source), parts_(std::make_shared<EncodedParts>(source)) {
  source.check_file_unchanged();
  const std::vector<Value>& values = source.program.values;
  values_.reserve(values.size() + values.size() / 4);
  for (const Value& value : values) values_.push_back({value});
  for (const ValueId value : source.layout->referenced_values) values_[value].is_referenced = true;
  import_graph(source.program.graph, source.get_opset_version(), nullptr);
  for (const Function& function : source.program.functions) {
    function_bodies_.push_back(&import_graph(*function.body, find_function_opset(source, function), nullptr));
    function_bodies_.back()->is_function_body = true;
  }
}

MutableModel::~MutableModel() = default;

MutableGraph& MutableModel::import_graph(const Graph& graph, int opset, MutableNode* owner) {
  const GraphLayout& layout = get_graph_layout(source_, graph);
  MutableGraph& result = graphs_.emplace_back(MutableGraph{.source = &graph, .owner = owner, .opset = opset});
  result.other_fields.assign(layout.other_fields.begin(), layout.other_fields.end());
  for (const GraphLayout::Entry& input : layout.inputs) {
    // Before IR version 4, every initializer is also listed as an input.
    if (source_.ir_version < kIrWithDefaults && values_[input.value].constant != nullptr) continue;
    result.inputs.push_back(input);
    values_[input.value].graph = &result;
    values_[input.value].is_input = true;
  }
  result.initializers.assign(graph.initializers.begin(), graph.initializers.end());
  for (const auto& [field, value] : layout.initializers) {
    values_[value].graph = &result;
    values_[value].initializer_field = field;
  }
  for (const auto& [field, value] : layout.value_info) {
    if (value != kNoValue) values_[value].value_info_field = field;
  }
  for (const Node& node : graph.nodes) import_node(result, node, layout.nodes[node.position]);
  result.outputs.assign(layout.outputs.begin(), layout.outputs.end());
  for (std::uint32_t index = 0; index < graph.outputs.size(); ++index) {
    MutableValue& output = values_[graph.outputs[index]];
    ++output.output_count;
    if (output.graph == &result) output.output_index = index;
  }
  return result;
}

void MutableModel::import_node(MutableGraph& graph, const Node& source, std::string_view field) {
  MutableNode& node =
      *arena_.make(MutableNode{.operation = source.operation, .name = source.name, .source = &source, .field = field});
  link_node(node, InsertionPoint::at_end(graph));
  set_inputs(node, source.inputs);
  node.outputs = source.outputs;
  for (const ValueId output : node.outputs) {
    if (output == kNoValue) continue;
    values_[output].graph = &graph;
    values_[output].producer = &node;
  }
  SmallVector<MutableGraph*, 2> subgraphs;
  for (const Attribute& attribute : source.operation->attributes) {
    if (attribute.graph != nullptr) subgraphs.push_back(&import_graph(*attribute.graph, graph.opset, &node));
  }
  node.subgraphs = arena_.copy(subgraphs);
}

bool MutableModel::is_graph_output(ValueId id) const {
  const MutableValue& value = values_[id];
  return value.output_index < value.graph->outputs.size() && value.graph->outputs[value.output_index].value == id;
}

bool MutableModel::has_used_output(const MutableNode& node) const {
  return std::ranges::any_of(node.outputs, [this](ValueId output) { return is_used(output); });
}

bool MutableModel::has_single_use(ValueId id) const {
  const Use* const use = values_[id].first_use;
  return use != nullptr && use->next == nullptr && !is_exposed(id);
}

void MutableModel::link_use(Use& use, ValueId value) {
  if (value == kNoValue) return;
  use.previous = nullptr;
  use.next = std::exchange(values_[value].first_use, &use);
  if (use.next != nullptr) use.next->previous = &use;
}

void MutableModel::unlink_use(Use& use, ValueId value) {
  if (value == kNoValue) return;
  (use.previous == nullptr ? values_[value].first_use : use.previous->next) = use.next;
  if (use.next != nullptr) use.next->previous = use.previous;
}

void MutableModel::set_inputs(MutableNode& node, std::span<const ValueId> inputs) {
  for (std::size_t index = 0; index < node.inputs.size(); ++index) unlink_use(node.uses[index], node.inputs[index]);
  node.inputs = arena_.allocate<ValueId>(inputs.size());
  node.uses = arena_.allocate<Use>(inputs.size()).data();
  for (std::uint32_t index = 0; index < inputs.size(); ++index) {
    node.inputs[index] = inputs[index];
    link_use(*std::construct_at(&node.uses[index], Use{&node, index}), inputs[index]);
  }
}

void MutableModel::set_input(MutableNode& node, std::size_t index, ValueId value) {
  if (index >= node.inputs.size()) {
    ValueList inputs(node.inputs.begin(), node.inputs.end());
    inputs.resize(index + 1, kNoValue);
    set_inputs(node, inputs);
  }
  unlink_use(node.uses[index], std::exchange(node.inputs[index], value));
  link_use(node.uses[index], value);
}

std::string_view MutableModel::make_unique_name(std::string_view hint) {
  if (names_.empty()) {
    // Only names with this prefix can collide with those that are generated, which saves hashing all others.
    const auto add_if_generated = [&](std::string_view name) {
      if (name.starts_with(kGeneratedNamePrefix)) names_.try_emplace(name);
    };
    for (const Value& value : source_.program.values) add_if_generated(value.name);
    for (const std::string_view name : source_.layout->training_names) add_if_generated(name);
    for (const MutableGraph& graph : graphs_) {
      for (const Node& node : graph.source->nodes) add_if_generated(node.name);
    }
  }
  const std::string stem =
      hint.starts_with(kGeneratedNamePrefix) ? std::string(hint) : format_text("{}_{}", kGeneratedNamePrefix, hint);
  std::string name = stem;
  while (names_.contains(name)) name = format_text("{}_{}", stem, ++names_.at(stem));
  return names_.try_emplace(parts_->copy_string(name)).first->first;
}

ValueId MutableModel::add_value(MutableGraph& graph) {
  values_.emplace_back().graph = &graph;
  return static_cast<ValueId>(values_.size() - 1);
}

void MutableModel::set_operation(MutableNode& node, std::string_view op_type,
                                 const std::vector<NewAttribute>& attributes) {
  imports_default_opset_ |= node.graph->opset == 0;
  const auto [operation, field] = parts_->add_operation(node.graph->get_opset_for_new_nodes(), op_type, attributes);
  node.operation = operation;
  node.field = field;
}

ValueId MutableModel::add_node(InsertionPoint point, std::string_view op_type, const ValueList& inputs,
                               const std::vector<NewAttribute>& attributes) {
  MutableNode& node = *arena_.make(MutableNode());
  link_node(node, point);
  set_operation(node, op_type, attributes);
  set_inputs(node, inputs);
  const ValueId output = add_value(*point.graph);
  values_[output].producer = &node;
  node.outputs = {arena_.make(output), 1};
  return output;
}

ValueId MutableModel::add_initializer(MutableGraph& graph, std::string_view tensor) {
  const ValueId value = add_value(graph);
  values_[value].initializer_field = parts_->add_field(GraphProto::kInitializer, tensor);
  values_[value].constant = parts_->read_constant(tensor);
  graph.initializers.push_back(value);
  return value;
}

ValueId MutableModel::add_constant(MutableGraph& graph, const NewTensor& tensor) {
  const std::string encoded = encode_tensor(tensor);
  auto entry = constants_.find({&graph, encoded});
  if (entry == constants_.end()) entry = constants_.try_emplace({&graph, arena_.copy_string(encoded)}, kNoValue).first;
  ValueId& value = entry->second;
  if (value == kNoValue || values_[value].graph == nullptr || is_exposed(value)) {
    value = graph.is_function_body ? add_constant_node(*this, graph, tensor) : add_initializer(graph, encoded);
  }
  return value;
}

ValueId MutableModel::add_input_with_default(std::string_view name_hint, const DeclaredType& type,
                                             const NewTensor& default_value) {
  const ValueId value = add_initializer(top_graph(), encode_tensor(default_value));
  values_[value].name = make_unique_name(name_hint);
  values_[value].is_input = true;
  top_graph().inputs.push_back({parts_->add_field(GraphProto::kInput, {}), value});
  set_declared_type(value, &type);
  return value;
}

void MutableModel::replace_operator(MutableNode& node, std::string_view op_type, const ValueList& inputs,
                                    const std::vector<NewAttribute>& attributes) {
  for (MutableGraph* const subgraph : std::exchange(node.subgraphs, {})) clear_graph(*subgraph);
  set_operation(node, op_type, attributes);
  set_inputs(node, inputs);
}

void MutableModel::set_attribute(MutableNode& node, const NewAttribute& attribute) {
  assert(node.subgraphs.empty());
  const auto [operation, field] = parts_->replace_attribute(*node.operation, node.field, attribute);
  node.operation = operation;
  node.field = field;
}

void MutableModel::set_node_name(MutableNode& node, std::string_view name_hint) {
  node.name = make_unique_name(name_hint);
}

void MutableModel::transfer_name(ValueId value, ValueId replacement) {
  if (!values_[replacement].name.empty() || values_[value].is_input || is_exposed(value)) return;
  std::swap(values_[value].name, values_[replacement].name);
  values_[replacement].is_inlined = values_[value].is_inlined;
}

void MutableModel::set_declared_type(ValueId value, const DeclaredType* type) {
  MutableValue& target = values_[value];
  target.value_info_field = {};
  if (type == nullptr) {
    if (!target.is_input && target.output_count == 0) target.declared = nullptr;
    return;
  }
  std::string encoded;
  append_type(encoded, *type);
  target.new_type = parts_->copy_string(encoded);
  target.declared = parts_->read_type(target.new_type);
  if (!target.is_input && target.output_count == 0)
    target.value_info_field = parts_->add_field(GraphProto::kValueInfo, {});
}

void MutableModel::replace_uses(ValueId value, ValueId replacement) {
  if (value == replacement) return;
  for (const Use& use : uses(value)) set_input(*use.consumer, use.input_index, replacement);
}

void MutableModel::replace_output(ValueId value, ValueId replacement) {
  MutableValue& old_output = values_[value];
  MutableValue& new_output = values_[replacement];
  assert(old_output.graph == new_output.graph && new_output.output_count == 0 && !new_output.is_input);
  std::span outputs(new_output.graph->outputs);
  const std::uint32_t index = new_output.output_index = old_output.output_index;
  if (old_output.output_count == 1) outputs = outputs.subspan(index, 1);
  for (GraphLayout::Entry& output : outputs) {
    if (output.value != value) continue;
    output.value = replacement;
    --old_output.output_count;
    ++new_output.output_count;
  }
  std::swap(old_output.name, new_output.name);
  std::swap(old_output.declared, new_output.declared);
  std::swap(old_output.value_info_field, new_output.value_info_field);
  std::swap(old_output.new_type, new_output.new_type);
  std::swap(old_output.is_inlined, new_output.is_inlined);
}

void MutableModel::clear_graph(MutableGraph& graph) {
  for (const GraphLayout::Entry& output : std::exchange(graph.outputs, {})) --values_[output.value].output_count;
  for (MutableNode& node : graph.reversed_nodes()) remove_node(node);
  for (const ValueId initializer : std::exchange(graph.initializers, {})) values_[initializer].graph = nullptr;
}

void MutableModel::remove_node(MutableNode& node) {
  for (MutableGraph* const subgraph : node.subgraphs) clear_graph(*subgraph);
  set_inputs(node, {});
  for (const ValueId output : node.outputs) {
    if (output != kNoValue) values_[output].graph = nullptr;
  }
  unlink_node(node);
}

void MutableModel::remove_initializer(ValueId value) { values_[value].graph = nullptr; }

void MutableModel::remove_input(ValueId value) {
  values_[value].is_input = false;
  if (values_[value].constant == nullptr) values_[value].graph = nullptr;
}

void MutableModel::inline_branch(MutableNode& node, MutableGraph& branch) {
  const InsertionPoint point = InsertionPoint::before(node);
  MutableGraph& graph = *node.graph;
  const auto move_value = [&](ValueId value) {
    if (value == kNoValue || values_[value].graph == nullptr) return;
    values_[value].graph = &graph;
    values_[value].is_inlined = true;
  };
  graph.has_inlined_nodes = true;
  for (const ValueId initializer : std::exchange(branch.initializers, {})) {
    move_value(initializer);
    graph.initializers.push_back(initializer);
  }
  for (const std::string_view field : branch.other_fields) {
    if (parse_first_field(field).tag == GraphProto::kQuantizationAnnotation) graph.other_fields.push_back(field);
  }
  for (MutableNode& inner : branch.nodes()) {
    unlink_node(inner);
    link_node(inner, point);
    std::ranges::for_each(inner.outputs, move_value);
  }
  const std::span<const ValueId> outputs = std::exchange(node.outputs, {});
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index] == kNoValue) continue;
    MutableNode& identity = *arena_.make(MutableNode{.outputs = outputs.subspan(index, 1)});
    link_node(identity, point);
    replace_operator(identity, "Identity", {branch.outputs[index].value});
    values_[outputs[index]].producer = &identity;
  }
  remove_node(node);
}

std::shared_ptr<const Model> MutableModel::build() { return ModelBuilder(*this).build(); }

}  // namespace symshape::onnx
