// Parses an ONNX model into a Program without copying the weights.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "formats/source.h"
#include "graph/program.h"

namespace symshape::onnx {

/// The maximum nesting depth of graphs and of types.
inline constexpr int kMaxNesting = 64;

struct GraphLayout;
struct Layout;

struct Model {
  struct Opset {
    /// Empty for `ai.onnx`.
    std::string_view domain;
    int version = 0;
  };
  struct Property {
    std::string_view key;
    std::string_view value;
  };

  /// 0 if the domain is not imported.
  int get_opset_version(std::string_view domain = {}) const;
  std::optional<std::string_view> find_metadata(std::string_view key) const;
  /// Function bodies count as subgraphs.
  bool has_subgraphs() const;
  /// The inputs of the top graph that are sparse tensors. The Program shows them as dense ones.
  std::vector<ValueId> find_sparse_inputs() const;
  /// Throws Error if the file was overwritten since it was read. Only the writer accesses its bytes again.
  void check_file_unchanged() const;

  /// Its storage also owns everything that the members below point to.
  Program program;
  std::int64_t ir_version = 0;
  std::vector<Opset> opsets;
  std::vector<Property> properties;
  /// The byte range of each part, for the writer.
  const Layout* layout = nullptr;
  /// Differs from that in `layout` if a MutableModel built this model.
  const GraphLayout* top_layout = nullptr;
  /// The version of `ai.onnx` if a rewrite has imported it, or else 0.
  int added_opset = 0;
};

/// Throws Error (BadFile) if the model is malformed or exceeds a limit.
Model read_model(Source source);

}  // namespace symshape::onnx
