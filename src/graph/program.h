// The format-neutral graph that every reader produces. Views point into storage that the Program owns.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/dtype.h"
#include "base/rank.h"

namespace symshape {

/// Dense over the whole program: subgraphs and function bodies included.
using ValueId = std::uint32_t;
/// An omitted optional input or output.
inline constexpr ValueId kNoValue = ~ValueId{0};

/// Integer constants up to this many elements are decoded; larger ones are weights and are never read.
inline constexpr std::size_t kMaxDecodedIntegers = 16384;
/// The limit for bool and for integers of 8 bits or fewer, whose large tensors are masks and quantized weights.
inline constexpr std::size_t kMaxDecodedBytes = 256;
/// The limit for float32 and float64.
inline constexpr std::size_t kMaxDecodedReals = 16;

/// A tensor stored in the model. Tensors with equal fields may share one object.
struct Constant {
  DType dtype = DType::Unknown;
  /// Whether `integers` or `reals` holds the contents, in row-major order.
  bool is_decoded = false;
  std::span<const std::int64_t> dims;
  std::span<const std::int64_t> integers;
  std::span<const double> reals;
};

/// A dim as the file declares it: a size, a name, or neither.
struct DeclaredDim {
  std::int64_t size = -1;
  std::string_view name;
};

/// A type as the file declares it.
struct DeclaredType {
  enum class Kind : std::uint8_t { Unknown, Tensor, Sequence, Optional, Map };

  Kind kind = Kind::Unknown;
  /// The dtype of a tensor's elements or of a map's keys.
  DType dtype = DType::Unknown;
  bool is_ranked = false;
  std::span<const DeclaredDim> dims;
  /// The element type of a sequence or an optional, or the value type of a map.
  const DeclaredType* member = nullptr;
};

struct Graph;

/// An ONNX attribute, or any argument of a PyTorch operator.
struct Attribute {
  enum class Kind : std::uint8_t {
    Integer,
    Integers,
    Real,
    Reals,
    Text,
    Texts,
    Tensor,
    Graph,
    Type,
    Reference,
    Other,
    // PyTorch only. Flags are stored in `integers`; an Input is a tensor.
    None,
    Flag,
    Flags,
    Input,
    Inputs,
  };

  std::string_view name;
  Kind kind = Kind::Other;
  /// An in-place operator may have modified the tensors in `inputs` since they were produced.
  bool is_overwritten = false;
  /// A PyTorch argument that is passed by keyword, so that its position in the schema is not known.
  bool is_keyword = false;
  /// A single Integer or Real is a list of one.
  std::span<const std::int64_t> integers;
  std::span<const double> reals;
  /// For a Reference, the name of the enclosing function's attribute.
  std::string_view text;
  std::span<const std::string_view> texts;
  const Constant* tensor = nullptr;
  const Graph* graph = nullptr;
  const DeclaredType* type = nullptr;
  /// Empty if all items are literals. Else each item's position among the node's inputs, or -1 for a literal or None.
  std::span<const std::int64_t> inputs;
};

/// An operator with its attributes. Nodes with equal operators and attributes share one, so it is decoded once and
/// inference can recognize a repeated layer by its id.
struct Operation {
  /// Dense over the program.
  std::uint32_t id = 0;
  /// The opset that the enclosing model or function imports for `domain`.
  int version = 0;
  /// Empty for `ai.onnx`.
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  std::span<const Attribute> attributes;

  const Attribute* find_attribute(std::string_view attribute) const {
    for (const Attribute& candidate : attributes) {
      if (candidate.name == attribute) return &candidate;
    }
    return nullptr;
  }
};

struct Node {
  const Operation* operation = nullptr;
  /// May be empty, and need not be unique.
  std::string_view name;
  std::span<const ValueId> inputs;
  std::span<const ValueId> outputs;
  /// The node's index within its graph in the file.
  std::uint32_t position = 0;
};

struct Value {
  std::string_view name;
  const DeclaredType* declared = nullptr;
  /// Set for an initializer.
  const Constant* constant = nullptr;
};

struct Graph {
  /// All inputs, including those with an initializer as their default value.
  std::span<const ValueId> inputs;
  std::span<const ValueId> initializers;
  /// In topological order, counting the values that a node's subgraphs read.
  std::span<const Node> nodes;
  std::span<const ValueId> outputs;
  /// The values of enclosing graphs that this graph or its subgraphs read, ascending.
  std::span<const ValueId> captures;
  /// Empty, or the Python stack trace that the file records for each `Node::position`.
  std::span<const std::string_view> stack_traces;
};

/// An operator that the model defines by a graph.
struct Function {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  std::span<const Attribute> defaults;
  const Graph* body = nullptr;
};

struct Program {
  enum class Format : std::uint8_t { Onnx, Pt2 };

  Format format = Format::Onnx;
  Graph graph;
  std::vector<Value> values;
  std::vector<Function> functions;
  std::uint32_t operation_count = 0;
  /// Conditions on the inputs that the file declares, as Python expressions over the names of their dims.
  std::vector<std::string> declared_conditions;
  /// Pairs of a symbol in the file, such as PyTorch's `s27`, and the name of the input dim that it denotes.
  std::vector<std::pair<std::string, std::string>> dim_aliases;
  /// Owns the memory that the views above point into.
  std::shared_ptr<const void> storage;
};

/// The node's name, or `Gather_3` for an unnamed Gather at position 3.
std::string get_node_label(const Node& node);
/// `Conv`, or `com.microsoft::Gelu`.
std::string get_qualified_name(const Operation& operation);

}  // namespace symshape
