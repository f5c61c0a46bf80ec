// The shapes and conditions that the summary shows: split by mode, and simplified on the regular domain.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/regular_domain.h"
#include "analysis/solved_guards.h"

namespace symshape {

/// The model for some values of its mode inputs.
struct ModeOverview {
  Cond when = true;
  /// Parallel to the graph's outputs. Valid for the inputs that satisfy `accepted`.
  std::vector<Type> outputs;
  /// The regular domain.
  SolvedGuards accepted;
  /// One comparison each, where the guard is a conjunction.
  std::vector<Cond> assumed;
  /// What may let other sizes run. Empty if `accepted` is exact.
  std::set<Irregularity> irregularities;
  /// Those other sizes, if sets describe them exactly.
  std::map<SymbolId, SizeSet> irregular_sizes;
};

struct Overview {
  /// Parallel to the signature's inputs. Each dim is a constant or a symbol, and no condition has another axis symbol.
  std::vector<Type> inputs;
  std::vector<Cond> declared;
  /// At least one.
  std::vector<ModeOverview> modes;
};

/// One mode that covers every accepted size, with the signature's own symbols.
Overview build_exact_overview(Inference& inference);
Overview build_regular_overview(Inference& inference);

}  // namespace symshape
