#include "analysis/precision.h"

#include <algorithm>
#include <array>

namespace symshape {

PrecisionClassifier::PrecisionClassifier(const Inference& inference, DetailLevel detail)
    : inference_(inference), detail_(detail) {
  for (const NodeDiagnostic& loss : inference.shape_losses) lossy_nodes_.push_back(loss.node);
  std::ranges::sort(lossy_nodes_);
}

bool PrecisionClassifier::is_unknown_size(const SymbolOrigin& origin) const {
  if (origin.is_unknown) return true;
  if (origin.upper_bound || origin.node == nullptr) return false;
  const auto is_unranked = [&](ValueId input) {
    const Type* type = input == kNoValue ? nullptr : inference_.types[input];
    return type != nullptr && type->is_tensor() && !type->shape;
  };
  return std::ranges::binary_search(lossy_nodes_, origin.node) || std::ranges::any_of(origin.node->inputs, is_unranked);
}

Precision PrecisionClassifier::operator()(Expr e) {
  if (detail_ == DetailLevel::Ranks || !depends_on_data(e)) return Precision::Exact;
  const ExprNode& node = *e.node();
  cache_.resize(inference_.pool.node_count());
  if (cache_[node.id]) return *cache_[node.id];
  Precision precision = Precision::DataDependent;
  if (node.op == ExprOp::Symbol && is_unknown_size(inference_.signature.origins[node.payload]))
    precision = Precision::Unknown;
  for (const Expr operand : node.operands) precision = std::max(precision, (*this)(operand));
  cache_[node.id] = precision;
  return precision;
}

Precision PrecisionClassifier::operator()(const Type& type) {
  Precision precision = Precision::Exact;
  if (type.is_tensor()) {
    if (type.dtype == DType::Unknown || !type.shape) return Precision::Unknown;
    for (const Dim dim : *type.shape) precision = std::max(precision, (*this)(dim));
    return precision;
  }
  const Composite& parts = *type.parts;
  // The dims of ragged axes are placeholders, unless further members give the sizes of the chunks.
  if (parts.ragged_axes != 0 && parts.members.size() == 1 && detail_ == DetailLevel::Dims)
    return inference_.has_data_dependent_sizes ? Precision::DataDependent : Precision::Unknown;
  precision = (*this)(parts.length);
  for (const Cond when : parts.conditions) {
    if (depends_on_data(when)) precision = std::max(precision, Precision::DataDependent);
  }
  for (const Type& member : parts.members) precision = std::max(precision, (*this)(member));
  return precision;
}

Tally count_by_precision(const Inference& inference, DetailLevel detail) {
  PrecisionClassifier classify(inference, detail);
  std::array<std::size_t, 3> counts{};
  for (const Node& node : inference.program.graph.nodes) {
    for (const ValueId value : node.outputs) {
      if (value != kNoValue) ++counts[static_cast<std::size_t>(classify(*inference.types[value]))];
    }
  }
  return {counts[0], counts[1], counts[2]};
}

const Node* find_first_inexact_node(const Inference& inference, DetailLevel detail) {
  PrecisionClassifier classify(inference, detail);
  const auto is_inexact = [&](ValueId value) {
    return value != kNoValue && classify(*inference.types[value]) != Precision::Exact;
  };
  for (const Node& node : inference.program.graph.nodes) {
    if (std::ranges::any_of(node.outputs, is_inexact)) return &node;
  }
  return nullptr;
}

}  // namespace symshape
