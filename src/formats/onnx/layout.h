// The byte ranges of a model's parts. The reader records them for the writer.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "base/file.h"
#include "formats/onnx/reader.h"

namespace symshape::onnx {

/// Views of complete fields, including their tags, in file order.
struct GraphLayout {
  struct Entry {
    std::string_view field;
    /// kNoValue for the `value_info` of a name that this graph does not define.
    ValueId value = kNoValue;
  };

  /// The whole GraphProto or FunctionProto.
  std::string_view message;
  /// Indexed by Node::position.
  std::span<std::string_view> nodes;
  std::span<Entry> initializers;
  std::span<Entry> inputs;
  std::span<Entry> outputs;
  std::span<Entry> value_info;
  std::span<std::string_view> other_fields;
  /// For the reader: the half-open range of the values that the graph itself defines.
  ValueId first_value = 0;
  ValueId end_value = 0;

  bool defines_value(ValueId value) const { return value >= first_value && value < end_value; }
};

/// A subgraph or a function body. Every Graph of an ONNX model except the top graph has this type.
struct InnerGraph : Graph {
  GraphLayout layout;
};

/// A name in a quantization annotation. The writer updates it if the value is renamed.
struct AnnotatedName {
  /// A view into the source.
  std::string_view name;
  ValueId value = kNoValue;
};

/// Also owns the storage of the Program.
struct Layout {
  /// Returns a view for the Program. A string in a mapped file is copied, so that it survives a change to the file.
  std::string_view retain_string(std::string_view name) { return source.path.empty() ? name : arena.copy_string(name); }

  /// Registers a graph that will be read from `message` later.
  InnerGraph* add_inner_graph(std::string_view message) {
    return inner_graphs.emplace_back(arena.make(InnerGraph{.layout = {message}}));
  }

  Source source;
  FileStamp file;
  Arena arena;
  GraphLayout top;
  std::vector<InnerGraph*> inner_graphs;
  /// Every `location` of external data, as a view into the source.
  std::vector<std::string_view> locations;
  /// The file of each distinct location when the model was read. It does not exist if the location did not resolve.
  std::map<std::string_view, FileStamp> data_files;
  std::vector<AnnotatedName> annotated_names;
  /// The values that a quantization annotation or `training_info` names.
  std::vector<ValueId> referenced_values;
  /// Every value name in `training_info`, whose algorithm shares one namespace with the top graph.
  std::vector<std::string_view> training_names;
  /// The concatenated top graph, if the `graph` field occurs more than once.
  std::string merged_graph;
};

Model::Opset read_opset(std::string_view message);

inline const GraphLayout& get_graph_layout(const Model& model, const Graph& graph) {
  return &graph == &model.program.graph ? *model.top_layout : static_cast<const InnerGraph&>(graph).layout;
}

}  // namespace symshape::onnx
