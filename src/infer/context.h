#pragma once

#include <cstdint>
#include <vector>

#include "infer/guard_collector.h"
#include "infer/inference.h"

namespace symshape {

/// Thrown when the current path condition is infeasible. The GuardCollector has recorded the reason.
struct InfeasiblePathError {};

/// The symbols that an assumed guard may make nonzero: every input dim except cache lengths.
class NonzeroAssumptions {
 public:
  /// Starts from the `cache_symbols` of an earlier pass, and adds the symbols whose names suggest a cache.
  NonzeroAssumptions(const Inference& inference, std::vector<SymbolId> cache_symbols);

  bool can_assume_nonzero(SymbolId symbol) const {
    return symbol < states_.size() && states_[symbol] != State::MayBeZero;
  }
  void mark_assumed(SymbolId symbol) { states_[symbol] = State::Assumed; }
  void mark_cache_length(SymbolId symbol);

  /// Whether a symbol that was assumed nonzero turned out to be a cache length, so that inference must restart.
  bool needs_restart() const { return needs_restart_; }
  const std::vector<SymbolId>& cache_symbols() const { return cache_symbols_; }

 private:
  enum class State : std::uint8_t { Assumable, Assumed, MayBeZero };

  const Inference& inference_;
  std::vector<State> states_;
  std::vector<SymbolId> cache_symbols_;
  bool needs_restart_ = false;
};

/// A difference between ONNX Runtime and the specification. They agree where the condition of `source` holds.
struct Deviation {
  GuardSource source;
  bool changes_shape;
  /// They disagree whenever the node runs.
  bool is_certain;
  /// The outermost call, if the node is in a function.
  const Node* call_node = nullptr;
};

/// A value range that applies only where `when` holds.
struct PendingValueRange {
  InputValueRange range;
  Cond when;
};

/// The state of one inference pass.
struct InferenceContext {
  Inference& inference;
  GuardCollector guard_collector;
  NonzeroAssumptions nonzero_assumptions;
  std::size_t data_symbol_count;
  std::vector<Deviation> deviations;
  std::vector<PendingValueRange> value_ranges;
  /// See `Constraints::ignores_overflow`.
  bool ignores_overflow = false;

  /// Creates a symbol for a data-dependent value that `node` computes.
  Expr add_data_symbol(const Node* node, std::optional<Expr> lower_bound, std::optional<Expr> upper_bound);
  /// For `RewriteMode`. Equal formulas get one symbol.
  Dim make_opaque_if_complex(const Node* node, Dim dim);
};

}  // namespace symshape
