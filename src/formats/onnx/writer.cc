#include "formats/onnx/writer.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "base/format.h"
#include "base/scoped_override.h"
#include "base/small_vector.h"
#include "formats/onnx/changes.h"
#include "formats/onnx/encode.h"
#include "formats/onnx/splicer.h"
#include "symshape/error.h"

namespace symshape::onnx {
namespace {

/// An estimate for reserving the buffer. A model without subgraphs needs only a few long segments.
constexpr std::size_t kSegmentsPerSubgraph = 16;

using NameList = SmallVector<std::string_view, 8>;

/// The names that an encoded node has. In a model that a MutableModel built, they may be outdated or missing.
struct EncodedNames {
  explicit EncodedNames(std::string_view message) {
    while (!message.empty()) {
      const Field field = consume_field(message);
      if (field.tag == NodeProto::kInput) inputs.push_back(field.payload);
      if (field.tag == NodeProto::kOutput) outputs.push_back(field.payload);
      if (field.tag == NodeProto::kName) node = field.payload;
    }
  }

  std::string_view node;
  NameList inputs;
  NameList outputs;
};

class Writer {
 public:
  Writer(Edit::Changes& changes, std::span<const Replacement> replacements)
      : changes_(changes),
        model_(changes.get_model()),
        splicer_(changes.arena, replacements),
        is_built_(!changes.built_models.empty()),
        has_subgraphs_(model_.has_subgraphs()),
        is_typed_(changes.types.size()) {}

  GatherBuffer write() {
    GatherBuffer out;
    out.reserve(kSegmentsPerSubgraph * model_.layout->inner_graphs.size());
    bool has_graph = false;
    auto function = model_.program.functions.begin();
    for (FieldCursor fields(model_.layout->source.bytes); fields.next();) {
      const Tag tag = fields.get_tag();
      const std::string_view field = fields.skip_and_get_field();
      if (tag == ModelProto::kGraph) {
        if (!std::exchange(has_graph, true)) write_graph(out, tag, model_.program.graph);
      } else if (tag == ModelProto::kFunction && is_built_) {
        write_function(out, *function++->body);
      } else if (tag == ModelProto::kIrVersion && is_built_) {
        splicer_.add_integer(out, tag, model_.ir_version);
      } else if (tag != ModelProto::kMetadata || !changes_.metadata.contains(read_entry(get_payload(field)).first)) {
        splicer_.copy_field(out, field);
      }
    }
    if (model_.added_opset != 0) {
      std::string opset;
      append_integer(opset, OpsetProto::kVersion, model_.added_opset);
      splicer_.add_bytes(out, ModelProto::kOpsetImport, opset);
    }
    for (const auto& [key, value] : changes_.metadata) {
      if (value) splicer_.add_bytes(out, ModelProto::kMetadata, encode_entry(key, *value));
    }
    return out;
  }

 private:
  void write_graph(GatherBuffer& out, Tag tag, const Graph& graph) {
    const GraphLayout& layout = get_graph_layout(model_, graph);
    splicer_.add_message(out, tag, [&] {
      write_nodes(out, GraphProto::kNode, graph, layout);
      for (const std::string_view field : layout.other_fields) splicer_.copy_field(out, field);
      for (const GraphLayout::Entry& initializer : layout.initializers) write_initializer(out, initializer);
      for (const GraphLayout::Entry& input : layout.inputs) write_typed_entry(out, GraphProto::kInput, input);
      for (const GraphLayout::Entry& output : layout.outputs) write_typed_entry(out, GraphProto::kOutput, output);
      write_value_info(out, graph, layout);
    });
  }

  void write_function(GatherBuffer& out, const Graph& body) {
    const GraphLayout& layout = get_graph_layout(model_, body);
    const ScopedOverride function_override(is_in_function_, true);
    splicer_.add_message(out, ModelProto::kFunction, [&] {
      for (const std::string_view field : layout.other_fields) splicer_.copy_field(out, field);
      for (const ValueId input : body.inputs) splicer_.add_bytes(out, FunctionProto::kInput, get_name(input));
      for (const ValueId output : body.outputs) splicer_.add_bytes(out, FunctionProto::kOutput, get_name(output));
      write_nodes(out, FunctionProto::kNode, body, layout);
      for (const GraphLayout::Entry& info : layout.value_info) write_typed_entry(out, FunctionProto::kValueInfo, info);
    });
  }

  void write_nodes(GatherBuffer& out, Tag tag, const Graph& graph, const GraphLayout& layout) {
    const bool keeps_nodes = !is_built_ && !has_subgraphs_;
    for (const Node& node : graph.nodes) {
      const std::string_view field = layout.nodes[node.position];
      keeps_nodes ? splicer_.copy_field(out, field) : write_node(out, tag, node, field);
    }
  }

  bool has_names(std::span<const ValueId> values, const NameList& names) const {
    return std::ranges::equal(values, names, {}, [&](ValueId value) { return get_name(value); });
  }

  void write_node(GatherBuffer& out, Tag tag, const Node& node, std::string_view source) {
    const auto has_graph = [](const Attribute& attribute) { return attribute.graph != nullptr; };
    const bool has_graphs = has_subgraphs_ && std::ranges::any_of(node.operation->attributes, has_graph);
    if (!is_built_ && !has_graphs) return splicer_.copy_field(out, source);
    const Field message = parse_first_field(source);
    const EncodedNames names(message.payload);
    if (!has_graphs && message.tag == tag && names.node == node.name && has_names(node.inputs, names.inputs) &&
        has_names(node.outputs, names.outputs))
      return splicer_.copy_field(out, source);

    const Attribute* attribute = node.operation->attributes.data();
    splicer_.add_message(out, tag, [&] {
      for (const ValueId input : node.inputs) splicer_.add_bytes(out, NodeProto::kInput, get_name(input));
      for (const ValueId output : node.outputs) splicer_.add_bytes(out, NodeProto::kOutput, get_name(output));
      if (!node.name.empty()) splicer_.add_bytes(out, NodeProto::kName, node.name);
      for (std::string_view rest = message.payload; !rest.empty();) {
        const Field field = consume_field(rest);
        if (field.tag == NodeProto::kAttribute) {
          write_attribute(out, attribute, field);
        } else if (field.tag == NodeProto::kDeviceConfiguration) {
          write_device_configuration(out, node, names, field);
        } else if (field.tag != NodeProto::kInput && field.tag != NodeProto::kOutput && field.tag != NodeProto::kName) {
          splicer_.copy_field(out, field.whole);
        }
      }
    });
  }

  /// The current name of the input or output of `node` that its encoding calls `old_name`.
  std::string_view rename_operand(const Node& node, const EncodedNames& names, std::string_view old_name) const {
    for (const auto& [value, name] : std::views::zip(node.inputs, names.inputs)) {
      if (name == old_name) return get_name(value);
    }
    for (const auto& [value, name] : std::views::zip(node.outputs, names.outputs)) {
      if (name == old_name) return get_name(value);
    }
    return old_name;
  }

  /// Each sharding spec must name an input or output of its node.
  void write_device_configuration(GatherBuffer& out, const Node& node, const EncodedNames& names, const Field& source) {
    splicer_.add_message(out, source.tag, [&] {
      splicer_.copy_fields_except(out, source.payload, NodeDeviceConfigurationProto::kShardingSpec);
      for (FieldCursor specs(source.payload); specs.next(NodeDeviceConfigurationProto::kShardingSpec);) {
        const std::string_view spec = specs.read_bytes();
        splicer_.add_message(out, NodeDeviceConfigurationProto::kShardingSpec, [&] {
          splicer_.add_bytes(out, ShardingSpecProto::kTensorName,
                             rename_operand(node, names, find_bytes(spec, ShardingSpecProto::kTensorName)));
          splicer_.copy_fields_except(out, spec, ShardingSpecProto::kTensorName);
        });
      }
    });
  }

  /// Advances `next` past the attribute and the entries that hold the graphs of a GRAPHS attribute.
  void write_attribute(GatherBuffer& out, const Attribute*& next, const Field& source) {
    const Graph* const graph = next++->graph;
    if (graph == nullptr && !FieldCursor(source.payload).next(AttributeProto::kGraphs))
      return splicer_.copy_field(out, source.whole);
    splicer_.add_message(out, source.tag, [&] {
      for (std::string_view rest = source.payload; !rest.empty();) {
        const Field field = consume_field(rest);
        if (field.tag == AttributeProto::kGraphs) {
          write_graph(out, field.tag, *next++->graph);
        } else if (field.tag != AttributeProto::kGraph) {
          splicer_.copy_field(out, field.whole);
        }
      }
      if (graph != nullptr) write_graph(out, AttributeProto::kGraph, *graph);
    });
  }

  void write_initializer(GatherBuffer& out, const GraphLayout::Entry& initializer) {
    if (!is_built_) return splicer_.copy_field(out, initializer.field);
    const Field field = parse_first_field(initializer.field);
    const bool is_dense = field.tag == GraphProto::kInitializer;
    const std::string_view tensor = is_dense ? field.payload : find_bytes(field.payload, SparseTensorProto::kValues);
    const std::string_view name = get_name(initializer.value);
    if (find_bytes(tensor, TensorProto::kName) == name) return splicer_.copy_field(out, initializer.field);
    const auto write_renamed = [&](Tag tag) {
      splicer_.add_message(out, tag, [&] {
        splicer_.copy_fields_except(out, tensor, TensorProto::kName);
        splicer_.add_bytes(out, TensorProto::kName, name);
      });
    };
    if (is_dense) return write_renamed(field.tag);
    splicer_.add_message(out, field.tag, [&] {
      splicer_.copy_fields_except(out, field.payload, SparseTensorProto::kValues);
      write_renamed(SparseTensorProto::kValues);
    });
  }

  void write_value_info(GatherBuffer& out, const Graph& graph, const GraphLayout& layout) {
    for (const GraphLayout::Entry& info : layout.value_info) {
      const bool is_added = info.value != kNoValue && info.value >= changes_.source.program.values.size();
      if (!changes_.drops_other_value_info || is_in_function_ || is_added || !get_new_type(info.value).empty())
        write_typed_entry(out, GraphProto::kValueInfo, info);
    }
    if (changes_.types.empty()) return;
    const auto add_value_info = [&](ValueId value) {
      const std::string_view type = get_new_type(value);
      if (!type.empty() && !is_typed_[value])
        splicer_.add_value_info(out, GraphProto::kValueInfo, get_name(value), type);
    };
    std::ranges::for_each(graph.initializers, add_value_info);
    for (const Node& node : graph.nodes) std::ranges::for_each(node.outputs, add_value_info);
  }

  std::string_view get_name(ValueId value) const {
    return value == kNoValue ? std::string_view() : model_.program.values[value].name;
  }

  std::string_view get_new_type(ValueId value) const {
    return value < changes_.types.size() ? changes_.types[value] : std::string_view();
  }

  /// Writes an input, an output or a `value_info` with its value's current name and new type.
  void write_typed_entry(GatherBuffer& out, Tag tag, const GraphLayout::Entry& entry) {
    std::string_view type = get_new_type(entry.value);
    if (type.empty() && !is_built_) return out.append(entry.field);
    if (!type.empty()) is_typed_[entry.value] = true;
    const std::string_view old_type = split_value_info(get_payload(entry.field), other_fields_);
    if (type.empty() || is_sparse_or_opaque(old_type)) {
      type = old_type;
    } else if (tag != GraphProto::kValueInfo) {
      type = changes_.arena.copy_string(copy_denotations(type, old_type));
    }
    splicer_.add_value_info(out, tag, get_name(entry.value), type, other_fields_);
  }

  Edit::Changes& changes_;
  const Model& model_;
  Splicer splicer_;
  /// Whether a MutableModel built the model, so that the names in its encoded fields may be outdated.
  bool is_built_;
  bool has_subgraphs_;
  bool is_in_function_ = false;
  /// Indexed by ValueId: whether the value's new type has been written.
  std::vector<bool> is_typed_;
  std::string other_fields_;
};

}  // namespace

GatherBuffer write_model(Edit::Changes& changes, std::vector<Replacement> replacements) {
  const std::vector<Value>& values = changes.get_model().program.values;
  for (const auto& [name, value] : changes.source.layout->annotated_names) {
    if (values[value].name != name) replacements.push_back({name, values[value].name});
  }
  std::ranges::sort(replacements, {}, [](const Replacement& replacement) { return replacement.original.data(); });
  GatherBuffer model;
  try {
    model = Writer(changes, replacements).write();
  } catch (const protozero::exception&) {
    // The reader skips the fields that it does not need, such as the type of an output that is also an input.
    throw Error(Error::Kind::BadFile, "the model is corrupt: its graph is not valid protobuf");
  }
  if (model.size() > std::numeric_limits<std::int32_t>::max()) {
    throw Error(
        Error::Kind::BadFile,
        format_text("the result has {} bytes, above protobuf's limit of 2 GB; store the weights as external data",
                    model.size()));
  }
  return model;
}

}  // namespace symshape::onnx
