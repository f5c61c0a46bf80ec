// The shape of every tensor of a model as a formula in its input sizes, and the sizes that the model accepts.
//
//   const auto analysis = symshape::infer(symshape::Model::open("model.onnx"));
//   const symshape::Formula rows = *analysis.type("map").shape->at(2);
//   rows.evaluate({{"height", 720}});
//
// Every class here is cheap to copy and safe to use from several threads. Every failure throws Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "symshape/accepted_sizes.h"
#include "symshape/contract.h"
#include "symshape/cost.h"
#include "symshape/declarations.h"
#include "symshape/dtype.h"
#include "symshape/error.h"
#include "symshape/formula.h"
#include "symshape/memory.h"
#include "symshape/rules.h"

namespace symshape {

struct ModelState;
struct RewriteState;

std::string_view version();

/// A model that has been read. Its weights are never copied.
class Model {
 public:
  /// Memory-maps the file. Its contents determine the format. `program` selects one of a .pt2 package's programs.
  static Model open(const std::string& path, std::string program = {});
  static Model from_bytes(std::string bytes);
  /// Reads `bytes` without copying; `owner` must keep them alive. External data is resolved relative to `path`.
  static Model from_view(std::string_view bytes, std::shared_ptr<const void> owner, std::string path = {},
                         std::string program = {});

  /// Writes an ONNX model unchanged, like `Rewritten::save`.
  void save(const std::string& path) const;
  /// The paths of its external data files.
  std::vector<std::string> data_files() const;
  /// The contract that `Analysis::embed_contract` stored, if any.
  std::optional<contract::Contract> embedded_contract() const;

 private:
  friend class Analysis;
  friend struct AnalysisAccess;
  std::shared_ptr<const ModelState> state_;
};

struct Options {
  Declarations declarations;
  /// States only dtypes and ranks, and adds no `assumed` guard.
  bool rank_only = false;
  /// Later rules override earlier ones, and all override the built-in rules.
  std::vector<Rules> rules;
};

/// The inferred type of a value.
struct ValueType {
  enum class Kind : std::uint8_t { Tensor, Sequence, Optional, Map, Cases };

  Kind kind = Kind::Tensor;
  /// The dtype of a tensor's elements or of a map's keys.
  DType dtype = DType::Unknown;
  /// Empty for an unranked tensor and for the other kinds. A dim is empty if it is not stated.
  std::optional<std::vector<std::optional<Formula>>> shape;
  /// The contents of a small integer or bool tensor, where they are known.
  std::optional<std::vector<Formula>> elements;
  /// The content type of an optional or a map; a sequence's item types, or one for all items; the type in each case.
  std::vector<ValueType> members;
  /// The condition of each case.
  std::vector<Formula> conditions;
  /// The number of items in a sequence or an optional.
  std::optional<Formula> length;
  /// A readable form: `float32[batch, 3]`.
  std::string text;

  bool operator==(const ValueType& other) const = default;
};

struct SymbolInfo {
  /// An input's axis, an element of a small input, or a size that depends on data.
  enum class Kind : std::uint8_t { Axis, Element, Data };

  std::string name;
  Formula formula;
  Kind kind = Kind::Axis;
  /// The first input that has the symbol, and the axis or element index in it.
  std::string input;
  std::size_t index = 0;
  /// Data: the node that produces the size, and its bounds.
  std::string node;
  std::optional<Formula> least;
  std::optional<Formula> most;
};

/// A condition on the inputs. It may rely on the guards before it, and the first that fails decides the verdict.
struct GuardInfo {
  /// Required by an operator; declared by the user or the file; assumed in order to exclude an edge case.
  enum class Kind : std::uint8_t { Required, Declared, Assumed };

  Formula condition;
  Kind kind = Kind::Required;
  /// Empty for a declaration.
  std::string node;
  std::string reason;
};

/// Bounds on every element of an integer input, such as token ids. The model fails if one is outside them.
struct ValueRange {
  std::string input;
  Formula min;
  std::optional<Formula> max;
  /// The node that needs the upper bound.
  std::string node;
};

struct Note {
  /// Empty for a note about an input.
  std::string node;
  std::string reason;
  std::optional<Formula> condition;
};

/// Counts of the top graph's node outputs by precision.
struct Tally {
  /// Every dim is a formula in the inputs. For `rank_only`, the dtype and the rank are known.
  std::size_t exact = 0;
  /// Some dim depends on data.
  std::size_t data_dependent = 0;
  std::size_t unknown = 0;
};

/// Counts include subgraphs and functions, but not Constant nodes.
struct NodeCounts {
  std::size_t before = 0;
  std::size_t after = 0;
};

/// A rewritten ONNX model. It references the weights of the original, and `save` streams them.
class Rewritten {
 public:
  /// Writes the file atomically, and copies the external data that it cannot reach from `path`.
  void save(const std::string& path) const;
  std::string bytes() const;
  /// Writes the same bytes to `destination`, which must hold `size()` bytes.
  void copy_to(char* destination) const;
  std::size_t size() const;
  NodeCounts node_counts() const;
  /// The conditions that the model checks when it runs.
  std::vector<std::string> checks() const;

 private:
  friend class Analysis;
  friend struct AnalysisAccess;
  std::shared_ptr<RewriteState> state_;
};

/// The result of inference.
class Analysis {
 public:
  /// Throws Error: Rejected if no input can run the model, Usage for a bad declaration.
  explicit Analysis(const Model& model, const Options& options = {});

  std::vector<std::string> inputs() const;
  std::vector<std::string> outputs() const;
  /// Every value of the top graph: inputs, initializers, then node outputs.
  std::vector<std::string> tensors() const;
  bool has(std::string_view tensor) const;
  ValueType type(std::string_view tensor) const;

  std::vector<SymbolInfo> symbols() const;
  std::vector<GuardInfo> guards() const;
  /// The guards solved for each symbol of the inputs.
  std::map<std::string, AcceptedSizes> accepted() const;
  std::vector<ValueRange> value_ranges() const;
  /// The failures that no guard or value range describes. If there are none, those are sufficient.
  std::vector<Note> unchecked() const;
  /// Facts that inference relies on without verifying them.
  std::vector<Note> trusted() const;
  /// Where the ONNX specification gives another shape or verdict than ONNX Runtime for an accepted input.
  std::vector<Note> nonportable() const;
  /// Types stored in the file that are wrong.
  std::vector<Note> contradictions() const;
  /// The nodes at which shapes became unknown, and why.
  std::vector<Note> losses() const;
  /// The declarations that have less effect than they seem to, such as a name for an axis that the model fixes.
  std::vector<std::string> warnings() const;
  Tally tally() const;

  /// The text that `symshape infer` prints. With `all`, lists every tensor and every note.
  std::string summary(bool all = false) const;
  std::string json() const;

  /// The chain of nodes that produced each dim of `tensor`, or that made it unknown, and the same for each guard. A
  /// node's name selects its outputs.
  std::string explain(std::string_view tensor) const;
  std::string explain_guards() const;
  /// With a `budget` in bytes, finds the largest accepted value of the only open dim whose total fits. Each of
  /// `data_dims` bounds a data-dependent size in the syntax of `--dim`, as in `u0=0..100`.
  MemoryUse memory(std::optional<std::int64_t> budget = {}, const std::vector<std::string>& data_dims = {}) const;
  /// The parameters and multiply-accumulates, in total and by operator.
  Cost cost(const std::vector<std::string>& data_dims = {}) const;
  /// A self-contained interactive HTML page.
  std::string report(std::string_view title = "model") const;

  /// The guards and the outputs' shapes, for an app to check without the engine.
  contract::Contract contract(std::string_view method = "forward") const;
  /// Like the contract's verdict, but never "not analysed" because of an assumed guard. The message of a valid call
  /// lists the unchecked conditions.
  contract::Result check(std::span<const contract::Tensor> inputs) const;

  /// The model with its contract in its metadata.
  Rewritten embed_contract(std::string_view method = "forward") const;
  /// The model with every inferred shape stored in it.
  Rewritten annotate() const;
  /// The model with nodes that validate its inputs before any other node runs.
  Rewritten guard() const;
  /// The model without redundant shape arithmetic, no-ops, duplicates and dead code.
  Rewritten simplify() const;
  /// The model specialised to the declared sizes and values, and simplified.
  Rewritten freeze() const;

 private:
  friend struct AnalysisAccess;
  explicit Analysis(std::shared_ptr<AnalysisState> state) : state_(std::move(state)) {}

  std::shared_ptr<AnalysisState> state_;
};

inline Analysis infer(const Model& model, const Options& options = {}) { return Analysis(model, options); }

struct UnfreezeOptions {
  /// `x=batch,3,height,width` names the axes to open. If empty, axis 0 of every input becomes `batch`.
  std::vector<std::string> inputs;
  std::vector<Rules> rules;
};

struct Unfrozen {
  Rewritten model;
  /// What `symshape infer` prints for it.
  std::string summary;
  /// Each constant that was replaced for an axis other than the batch, and each change of the interface.
  std::vector<std::string> changes;
  /// Each constant that may hold a traced size, but was not changed.
  std::vector<std::string> kept;
};

/// Makes fixed input axes of an ONNX model dynamic. Throws Error (Rejected) at a node that does not allow it.
Unfrozen unfreeze(const Model& model, const UnfreezeOptions& options = {});

}  // namespace symshape
