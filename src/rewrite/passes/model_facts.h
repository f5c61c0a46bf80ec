#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <memory>
#include <vector>

#include "infer/inference.h"
#include "infer/type_table.h"

namespace symshape {

/// What becomes of a node whose outputs are unused, but which enforces a guard on the inputs.
enum class GuardPolicy : std::uint8_t { KeepNode, ReplaceByCheck };

/// What passes may rely on.
struct ModelFacts {
  /// No type is known and every node is pinned, which leaves the passes that rely on nothing.
  static ModelFacts make_empty(Inference& inference);
  /// `inference` must be in rewrite mode.
  static ModelFacts collect(Inference& inference, GuardPolicy policy);

  /// Has only the declared constraints, which hold before any node runs.
  std::unique_ptr<Solver> declared;
  std::unique_ptr<TypeTable> joined_types;
  /// By ValueId, or null. Each holds for the inputs on which all earlier nodes succeed.
  std::vector<const Type*> types;
  /// The nodes that can fail although all earlier nodes succeed. A pass must not change when they fail.
  boost::unordered_flat_set<const Node*> fallible_nodes;
  /// The fallible nodes that no check on the inputs can replace, and those that contain or call one. They stay even
  /// if nothing reads their outputs.
  boost::unordered_flat_set<const Node*> pinned_nodes;
  /// For each `If` that has only one reachable branch, that branch.
  boost::unordered_flat_map<const Node*, const Graph*> decided_branches;
};

}  // namespace symshape
