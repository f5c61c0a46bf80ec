// The result of inference, and the function that produces it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "expr/pool.h"
#include "graph/program.h"
#include "graph/type.h"
#include "infer/rewrite_mode.h"
#include "infer/signature.h"
#include "infer/subgraph_types.h"
#include "shapes/registry.h"
#include "solver/solver.h"
#include "symshape/error.h"

namespace symshape {

enum class GuardKind : std::uint8_t { Required, Declared, Assumed };

/// The part of a guard that comes from one node or declaration.
struct GuardSource {
  /// May rely on earlier guards, and on the earlier sources of its own guard.
  Cond condition;
  /// None for a declaration.
  const Node* node = nullptr;
  /// Each `{}` stands for the next of `sizes`.
  std::string reason;
  std::array<Expr, 3> sizes;
};

/// A condition on the inputs alone. It may rely on the guards before it.
struct Guard {
  Cond condition;
  GuardKind kind;
  /// The merged conditions, in order. The first that fails is reported; the last is the default for the whole guard.
  std::vector<GuardSource> sources;
};

/// An entry of `unchecked` or `trusted`, or a declared type that is contradicted.
struct NodeDiagnostic {
  /// Null for a diagnostic about an input.
  const Node* node = nullptr;
  std::string reason;
  /// For an unchecked condition on sizes that depend on data.
  std::optional<Cond> condition;
};

/// Bounds on every element of an integer input. An operator fails if one is outside them.
struct InputValueRange {
  ValueId input;
  /// Formulas in the inputs, which may rely on the guards.
  Expr min;
  std::optional<Expr> max;
  const Node* node;
};

struct CertainDeviation {
  /// The deviating node, or the call of the function that contains it.
  const Node* node;
  bool changes_shape;
};

struct InferenceOptions {
  DeclarationSet declarations;
  /// Whether assumed guards may exclude edge cases. False for `--rank-only` and for checking given sizes.
  bool may_assume = true;
  /// Whether a size on which ONNX Runtime and the specification differ becomes an unknown size.
  bool hides_nonportable_sizes = false;
  /// Whether an input that has a default value is taken to have it. Otherwise only its declared type is known.
  bool trusts_defaults = true;
  /// Whether a small float input that the model casts to sizes may be assumed to hold whole numbers.
  bool tracks_float_inputs = true;
  /// Requires `may_assume` to be false. Neither the types nor the required guards are then simplified at the end.
  std::optional<RewriteMode> rewrite_mode;
  /// See `infer_dim_equalities`.
  bool finds_only_equalities = false;
};

/// What a written model must not rely on. It never relies on a size that differs between runtimes.
struct InferenceRestrictions {
  bool excludes_assumptions = false;
  bool excludes_defaults = false;
};

class TypeTable;

/// Refers to its Program and Registry, which must outlive it. Even reading it may build expressions, so it is not
/// thread-safe.
struct Inference {
  Inference(const Program& program, const Registry& registry, InferenceOptions options);
  ~Inference();

  const Program& program;
  const Registry& registry;
  const InferenceOptions options;
  ExprPool pool;
  /// Holds the guards, the unchecked conditions and the bounds of data-dependent sizes as constraints.
  Solver solver;
  /// Its `origins` cover the data-dependent symbols too.
  Signature signature;
  std::unique_ptr<TypeTable> table;
  /// By ValueId, simplified under all guards. Equal types share one object. Valid for the top graph and for the taken
  /// branch of a decided `If`; for other subgraphs use `subgraphs`.
  std::vector<const Type*> types;
  SubgraphTypes subgraphs;
  RewriteRecords rewrite_records;

  /// The inputs that are taken to have their default values, because a shape may depend on them.
  std::vector<ValueId> trusted_defaults;

  std::vector<Guard> guards;
  /// Whether an assumed guard excludes more than sizes of 2^31 and above.
  bool excludes_edge_cases = false;
  /// At most one for each input, in the order of the inputs.
  std::vector<InputValueRange> value_ranges;
  std::vector<NodeDiagnostic> unchecked;
  std::vector<NodeDiagnostic> trusted;
  std::vector<NodeDiagnostic> contradictions;
  /// Where the ONNX specification gives another shape or verdict than ONNX Runtime for an accepted input.
  std::vector<NodeDiagnostic> nonportable;
  /// Whether one of those entries is about a shape.
  bool has_nonportable_sizes = false;
  /// The deviations that occur whenever their node runs.
  std::vector<CertainDeviation> certain_deviations;
  /// Set if the runtime may fail because two tensors of different sizes have one stored shape. Also in `unchecked`.
  std::optional<NodeDiagnostic> stored_shape_conflict;
  /// The nodes at which a shape becomes unknown, in graph order. Nodes that only propagate an unknown shape are not
  /// listed.
  std::vector<NodeDiagnostic> shape_losses;
  /// Whether the contents of a tensor determine some size. If not, every size without a formula is only unknown.
  bool has_data_dependent_sizes = false;
  /// The error of the first pass, if the model is infeasible under its assumed guards and only an edge case may run.
  std::optional<Error> error_under_assumptions;
};

/// Throws Error: Rejected if no input can run the model, Usage for a bad declaration, BadFile for a malformed node.
std::unique_ptr<Inference> run_inference(const Program& program, const Registry& registry, InferenceOptions options);

/// Runs inference again under `restrictions`. Null if `inference` already meets them.
std::unique_ptr<Inference> rerun_with_restrictions(const Inference& inference,
                                                   const InferenceRestrictions& restrictions);

/// Runs inference again and assumes only that sizes are below 2^31. Only `types` and `subgraphs` are valid, and a
/// symbol may stand for a long formula, which makes this about as fast as the first run.
std::unique_ptr<Inference> infer_dim_equalities(const Inference& inference);

void add_declared_constraints(Solver& solver, const Signature& signature);

/// The reason of `source`, with each `{}` replaced by its size.
std::string format_guard_reason(const GuardSource& source);

}  // namespace symshape
