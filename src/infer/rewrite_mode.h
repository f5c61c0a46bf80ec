// Inference for a rewrite. A rewrite must preserve every input that runs, including empty ones and those whose axes of
// one name differ. So this mode assumes neither, and each type relies only on the guards of earlier nodes. Formulas
// would then grow with every case distinction, so those that have one become opaque symbols.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <utility>
#include <vector>

#include "infer/signature.h"
#include "solver/solver.h"

namespace symshape {

struct RewriteMode {
  /// Input symbols that are treated as if these sizes were declared.
  std::vector<std::pair<SymbolId, std::int64_t>> fixed_sizes;
  /// Whether an assumed guard may exclude sizes in the millions, at which float32 arithmetic on them is inexact.
  bool assumes_size_limits = false;
};

/// One execution of a subgraph or a function's body.
struct GraphVisit {
  const Graph* graph;
  /// The types of its inputs, its initializers and the outputs of its nodes.
  std::vector<std::pair<ValueId, const Type*>> types;
};

/// What inference records in this mode.
struct RewriteRecords {
  std::vector<GraphVisit> graph_visits;
  /// The graphs of the visits that ended at a node that must fail. `graph_visits` has only the complete ones.
  std::vector<const Graph*> aborted_graphs;
  /// Every node that states a condition which is not proved, with repetitions.
  std::vector<const Node*> guard_nodes;
  /// Those whose condition depends on data or on an opaque symbol, and so cannot be checked on the inputs.
  std::vector<const Node*> data_guard_nodes;
  /// Whether `assumes_size_limits` would have made a difference.
  bool has_declined_size_limit = false;
  boost::unordered_flat_map<std::pair<const ExprNode*, std::int64_t>, Expr> opaque_symbols;
};

/// Declares the fixed sizes, and gives each input axis a symbol of its own, because ONNX Runtime lets axes of one name
/// have different sizes. Axes keep sharing a symbol that a declaration names or constrains.
void prepare_signature(const RewriteMode& mode, const Program& program, Signature& signature, ExprPool& pool);

/// Whether `dim` becomes an opaque symbol.
bool is_too_complex_for_rewrite(Dim dim);

/// Whether `condition` excludes only inputs that have a size in the millions.
bool is_size_limit(Cond condition, ExprPool& pool, Solver& solver);

}  // namespace symshape
