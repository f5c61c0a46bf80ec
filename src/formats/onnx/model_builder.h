#pragma once

#include <memory>
#include <span>
#include <vector>

#include "formats/onnx/mutable_model.h"
#include "formats/onnx/wire.h"

namespace symshape::onnx {

/// Converts a MutableModel to a Model: names the values, and lays out each graph for inference and for the writer.
class ModelBuilder {
 public:
  explicit ModelBuilder(MutableModel& model);

  std::shared_ptr<const Model> build() &&;

 private:
  struct Storage;

  void resolve_name_conflicts(MutableGraph& graph, BytesMap<ValueId>& visible_names);
  void build_graph(MutableGraph& graph, Graph& result, GraphLayout& layout);
  const Operation* build_subgraphs(const MutableNode& node, std::vector<ValueId>& captures);
  std::span<GraphLayout::Entry> build_typed_entries(std::span<const GraphLayout::Entry> entries, Tag tag);
  void assign_name(ValueId value);

  MutableModel& model_;
  std::shared_ptr<Storage> storage_;
  Arena& arena_;
};

}  // namespace symshape::onnx
