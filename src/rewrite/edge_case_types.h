// Inferred types hold under the assumed guards, but a written model must also run on the edge cases that those exclude.
// A runtime relies on two things only: that a stored number is the size, and that dims with one name have one size. A
// second inference without assumptions confirms both.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <string_view>
#include <utility>
#include <vector>

#include "base/arena.h"
#include "expr/print.h"
#include "infer/inference.h"
#include "rewrite/stored_types.h"

namespace symshape {

class EdgeCaseTypes {
 public:
  /// `converter` converts the types of `inference`, and has the names of the inputs' dims reserved.
  EdgeCaseTypes(const Inference& inference, Inference& unassumed, DeclaredTypeConverter& converter);

  /// `assumed`, without what does not follow from `unassumed`, the same value's entry in the second inference. A number
  /// that may not hold becomes a name, and a name that may denote another size gets a suffix, as in `batch #2`.
  DeclaredType weaken_type(const DeclaredType& assumed, SubgraphTypes::Entry unassumed, bool allows_suffixes);

  /// Whether the source stores this shape for every value of the top graph that has it, so that storing it changes
  /// nothing.
  bool is_stored_in_source(const Type* assumed) const { return source_types_.contains(assumed); }
  /// Whether a node or a subgraph reads this value of the top graph.
  bool has_consumer(ValueId value) const { return has_consumer_[value]; }

 private:
  void find_consumers(const Program& program);
  void find_source_types(const Inference& inference);
  DeclaredType weaken_type(const DeclaredType& assumed, const DeclaredType& unassumed, bool allows_suffixes);
  DeclaredDim weaken_dim(DeclaredDim assumed, DeclaredDim unassumed, bool allows_suffixes);

  Printer printer_;
  DeclaredTypeConverter unassumed_converter_;
  DeclaredTypeConverter& converter_;
  Arena arena_;
  /// The stored name of each input's dim, by its unassumed name.
  boost::unordered_flat_map<std::string_view, std::string_view> input_names_;
  /// The stored name for each pair of an assumed and an unassumed name.
  boost::unordered_flat_map<std::pair<std::string_view, std::string_view>, std::string_view> stored_names_;
  /// How many distinct sizes have each assumed name.
  boost::unordered_flat_map<std::string_view, int> size_counts_;
  boost::unordered_flat_set<const Type*> source_types_;
  /// By ValueId.
  std::vector<bool> has_consumer_;
};

}  // namespace symshape
