#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/small_vector.h"
#include "formats/onnx/bytes_map.h"
#include "formats/onnx/layout.h"
#include "formats/onnx/tensor_reader.h"
#include "formats/onnx/type_reader.h"
#include "formats/onnx/wire.h"

namespace symshape::onnx {

/// The state that the readers of one model share.
struct ReaderContext {
  Program& program;
  Layout& layout;
  std::int64_t ir_version;
  /// The version that the model imports for each domain.
  BytesMap<int> opsets;
  TensorReader tensors{layout};
  TypeReader types{layout};
  /// Scratch buffers for the fields of the current graph, grouped by kind.
  struct {
    std::vector<std::string_view> nodes, others;
    std::vector<GraphLayout::Entry> value_info, initializers, inputs, outputs;
  } fields;
};

/// The encoded operator and attributes of a node.
struct OperationKey {
  /// A contiguous range of the node's fields that includes `op_type` and every attribute.
  std::string_view fields;
  std::string_view domain;
  std::string_view overload;

  bool operator==(const OperationKey&) const = default;
};

/// Reads and interns the operations of a model's graphs or of one function.
class OperationReader {
 public:
  /// `opsets` are a function's own imports, which take precedence over the model's.
  explicit OperationReader(ReaderContext& context, BytesMap<int> opsets = {})
      : context_(context), opsets_(std::move(opsets)) {}

  const Operation* read(const OperationKey& key);
  /// Reads the fields with `tag` in `fields` as attributes.
  std::span<const Attribute> read_attributes(std::string_view fields, Tag tag);

  /// The subgraphs found since the last call. They have not been read yet, because the names that they capture may be
  /// defined later.
  SmallVector<InnerGraph*, 2> take_subgraphs() { return std::exchange(subgraphs_, {}); }
  bool has_subgraphs() const { return !subgraphs_.empty(); }

 private:
  struct KeyHash {
    using is_avalanching = void;
    std::size_t operator()(const OperationKey& key) const;
  };

  const Operation* decode_operation(const OperationKey& key);
  void collect_attributes(std::string_view fields, Tag tag);
  Attribute read_attribute(std::string_view message);
  void read_message_field(FieldCursor& fields, Attribute& attribute);
  int get_opset_version(std::string_view domain) const;

  ReaderContext& context_;
  BytesMap<int> opsets_;
  boost::unordered_flat_map<OperationKey, const Operation*, KeyHash> operations_;
  /// Constant nodes share an Operation if they differ only in the tensor's name or in undecoded contents.
  boost::unordered_flat_map<const Constant*, const Operation*> constants_;
  SmallVector<InnerGraph*, 2> subgraphs_;
  // Scratch buffers for the current attributes.
  std::vector<Attribute> attributes_;
  /// Each graph of a GRAPHS attribute follows it as one more Attribute of kind Other, so that its captures are known.
  std::vector<const Graph*> listed_graphs_;
  std::vector<std::int64_t> integers_;
  std::vector<double> reals_;
  std::vector<std::string_view> texts_;
};

/// `ai.onnx` has two spellings.
inline std::string_view canonicalize_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

}  // namespace symshape::onnx
