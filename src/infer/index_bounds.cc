#include "infer/index_bounds.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/checked.h"
#include "base/dtype.h"
#include "expr/real.h"
#include "infer/value_producers.h"
#include "shapes/indexing.h"
#include "shapes/scalar.h"
#include "shapes/value_propagation.h"

namespace symshape {
namespace {

constexpr int kMaxVisitsPerIndex = 256;
// Exceeds the error of ONNX Runtime's vectorized Log and Div.
constexpr double kKernelTolerance = 1e-5;

// Finite bounds on every element of a tensor. A float tensor without bounds may also hold infinities and NaN.
struct ElementBounds {
  double low;
  double high;
};
using OptionalBounds = std::optional<ElementBounds>;

// Bounds on the element of `value` that broadcasting pairs with the element that is being evaluated.
struct Refinement {
  ValueId value;
  ElementBounds bounds;
};
using Refinements = std::span<const Refinement>;

ElementBounds convert_to_bounds(Interval interval) {
  return {static_cast<double>(interval.low), static_cast<double>(interval.high)};
}

OptionalBounds intersect_bounds(OptionalBounds a, OptionalBounds b) {
  if (!a || !b) return a ? a : b;
  const ElementBounds common{std::max(a->low, b->low), std::min(a->high, b->high)};
  return common.low <= common.high ? common : a;
}

ElementBounds enclose_values(std::initializer_list<double> values) { return {std::min(values), std::max(values)}; }

ElementBounds add_tolerance(ElementBounds x) {
  return {x.low - kKernelTolerance * (1 + std::abs(x.low)), x.high + kKernelTolerance * (1 + std::abs(x.high))};
}

OptionalBounds apply_unary_to_bounds(std::string_view name, ElementBounds x) {
  if (name == "Cast" || name == "Identity") return x;
  if (name == "Neg") return ElementBounds{-x.high, -x.low};
  if (name == "Abs") return ElementBounds{std::max({x.low, -x.high, 0.0}), std::max(x.high, -x.low)};
  if (name == "Floor") return ElementBounds{std::floor(x.low), std::floor(x.high)};
  if (name == "Ceil") return ElementBounds{std::ceil(x.low), std::ceil(x.high)};
  if (name == "Log" && x.low >= kKernelTolerance) return add_tolerance({std::log(x.low), std::log(x.high)});
  return std::nullopt;
}

OptionalBounds apply_binary_to_bounds(std::string_view name, ElementBounds a, ElementBounds b) {
  if (name == "Add") return ElementBounds{a.low + b.low, a.high + b.high};
  if (name == "Sub") return ElementBounds{a.low - b.high, a.high - b.low};
  if (name == "Min") return ElementBounds{std::min(a.low, b.low), std::min(a.high, b.high)};
  if (name == "Max") return ElementBounds{std::max(a.low, b.low), std::max(a.high, b.high)};
  if (name == "Mul") return enclose_values({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  if (b.low <= 0 && b.high >= 0) return std::nullopt;
  return add_tolerance(enclose_values({a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high}));
}

// Rounds exact bounds as a kernel with this output dtype does. Returns nullopt if it may overflow.
OptionalBounds round_to_dtype(OptionalBounds x, DType dtype) {
  if (!x) return x;
  if (is_integer(dtype)) {
    const ElementBounds limits = convert_to_bounds(get_value_range(dtype));
    if (bits_per_element(dtype) < 8 || x->low <= limits.low - 1 || x->high >= limits.high + 1) return std::nullopt;
    return ElementBounds{std::trunc(x->low), std::trunc(x->high)};
  }
  if (!is_tracked_float(dtype) || std::max(-x->low, x->high) > 0x1p127) return std::nullopt;
  return dtype == DType::Float64 ? x : ElementBounds{static_cast<float>(x->low), static_cast<float>(x->high)};
}

class IndexBoundsProver {
 public:
  explicit IndexBoundsProver(Inference& inference) : inference_(inference), producers_(inference.program) {}

  bool is_in_bounds(const Node& node) {
    if (!is_onnx_operator(node, {"Gather", "GatherElements"}) || node.inputs.size() != 2 || node.outputs.empty() ||
        producers_.find_producer(node.outputs[0]) != &node)
      return false;
    const Type* data = find_invariant_type(node.inputs[0]);
    if (data == nullptr || !data->shape || data->shape->empty()) return false;
    const Attribute* axis = node.operation->find_attribute("axis");
    const std::int64_t index = floor_remainder(axis == nullptr ? 0 : axis->integers.front(), std::ssize(*data->shape));
    const auto size =
        static_cast<double>(inference_.solver.get_bounds((*data->shape)[static_cast<std::size_t>(index)]).low);
    visit_count_ = 0;
    const OptionalBounds indices = evaluate_value(node.inputs[1], {});
    return indices && indices->low >= -size && indices->high < size;
  }

 private:
  // Null for a value of a subgraph whose type may differ between visits.
  const Type* find_invariant_type(ValueId value) const {
    if (value == kNoValue) return nullptr;
    const Graph& graph = inference_.program.graph;
    const Node* node = producers_.find_producer(value);
    const bool is_invariant = node != nullptr ? is_node_of(graph, node) || is_onnx_operator(*node, {"Constant"})
                                              : inference_.program.values[value].constant != nullptr ||
                                                    std::ranges::contains(graph.inputs, value);
    return is_invariant ? inference_.types[value] : nullptr;
  }

  DType get_dtype(ValueId value) const {
    return value == kNoValue || inference_.types[value] == nullptr ? DType::Unknown : inference_.types[value]->dtype;
  }

  OptionalBounds get_inferred_bounds(ValueId value) const {
    const DType dtype = get_dtype(value);
    const OptionalBounds limits =
        is_integer_or_bool(dtype) ? OptionalBounds(convert_to_bounds(get_value_range(dtype))) : std::nullopt;
    const Type* type = find_invariant_type(value);
    if (type == nullptr) return limits;
    if (is_float(dtype)) {
      const std::optional<double> x = type->elements && type->elements->size() == 1
                                          ? Real::from_stored(type->elements->front()).constant()
                                          : std::nullopt;
      return x && std::isfinite(*x) ? OptionalBounds({*x, *x}) : std::nullopt;
    }
    const std::optional<ElementRange> range = get_element_range(*type);
    if (!range) return limits;
    Solver& solver = inference_.solver;
    return intersect_bounds(
        limits, convert_to_bounds({solver.get_bounds(range->low).low, solver.get_bounds(range->high).high}));
  }

  OptionalBounds evaluate_value(ValueId value, Refinements refinements) {
    OptionalBounds bounds = get_inferred_bounds(value);
    if (const Node* node = producers_.find_producer(value);
        node != nullptr && !node->inputs.empty() && ++visit_count_ <= kMaxVisitsPerIndex)
      bounds = intersect_bounds(bounds, evaluate_node(*node, get_dtype(value), refinements));
    for (const Refinement& refinement : refinements) {
      if (refinement.value == value) bounds = intersect_bounds(bounds, refinement.bounds);
    }
    return bounds;
  }

  OptionalBounds evaluate_node(const Node& node, DType dtype, Refinements refinements) {
    // These move elements, so the refinements no longer describe the corresponding ones.
    if (is_onnx_operator(
            node, {"Expand", "Flatten", "Gather", "Reshape", "Slice", "Squeeze", "Tile", "Transpose", "Unsqueeze"}))
      return evaluate_value(node.inputs[0], {});
    if (is_onnx_operator(node, {"ConstantOfShape"})) return get_fill_bounds(node);
    if (is_onnx_operator(node, {"Where"}) && node.inputs.size() == 3) return evaluate_where(node, refinements);
    const bool is_binary = is_onnx_operator(node, {"Add", "Div", "Max", "Min", "Mul", "Sub"});
    // Before opset 7, an `axis` attribute aligns the operands differently.
    if (node.inputs.size() != (is_binary ? 2 : 1) || !node.operation->domain.empty() || node.operation->version < 7)
      return std::nullopt;
    const OptionalBounds a = evaluate_value(node.inputs[0], refinements);
    if (!a) return std::nullopt;
    // As in formulas, the overflow of the least int64 is not modelled.
    if (dtype == DType::Int64 && is_onnx_operator(node, {"Abs", "Neg"}))
      return apply_unary_to_bounds(node.operation->name, *a);
    if (!is_binary) return round_to_dtype(apply_unary_to_bounds(node.operation->name, *a), dtype);
    const OptionalBounds b = evaluate_value(node.inputs[1], refinements);
    if (!b) return std::nullopt;
    const OptionalBounds result = apply_binary_to_bounds(node.operation->name, *a, *b);
    return is_onnx_operator(node, {"Max", "Min"}) ? result : round_to_dtype(result, dtype);
  }

  static OptionalBounds get_fill_bounds(const Node& node) {
    const Attribute* fill = node.operation->find_attribute("value");
    if (fill == nullptr || fill->tensor == nullptr || fill->tensor->integers.size() != 1) return std::nullopt;
    return convert_to_bounds(Interval::point(fill->tensor->integers.front()));
  }

  OptionalBounds evaluate_where(const Node& node, Refinements refinements) {
    std::vector<Refinement> if_true(refinements.begin(), refinements.end());
    std::vector<Refinement> if_false = if_true;
    const Node* test = producers_.find_producer(node.inputs[0]);
    if (test != nullptr && test->inputs.size() == 2 && is_integer(get_dtype(test->inputs[0])) &&
        is_onnx_operator(*test, {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"})) {
      const OptionalBounds limit = evaluate_value(test->inputs[1], refinements);
      // The test separates the integers below `threshold` from the others.
      if (limit && limit->low == limit->high && std::abs(limit->low) < 0x1p52) {
        const double threshold = limit->low + (is_onnx_operator(*test, {"LessOrEqual", "Greater"}) ? 1 : 0);
        const bool is_less = is_onnx_operator(*test, {"Less", "LessOrEqual"});
        (is_less ? if_true : if_false).push_back({test->inputs[0], {-0x1p64, threshold - 1}});
        (is_less ? if_false : if_true).push_back({test->inputs[0], {threshold, 0x1p64}});
      }
    }
    const OptionalBounds a = evaluate_value(node.inputs[1], if_true);
    const OptionalBounds b = evaluate_value(node.inputs[2], if_false);
    return a && b ? OptionalBounds(enclose_values({a->low, a->high, b->low, b->high})) : std::nullopt;
  }

  Inference& inference_;
  const ValueProducers producers_;
  int visit_count_ = 0;
};

}  // namespace

void prove_indices_in_bounds(Inference& inference) {
  if (inference.program.format != Program::Format::Onnx) return;
  std::optional<IndexBoundsProver> prover;
  std::erase_if(inference.unchecked, [&](const NodeDiagnostic& diagnostic) {
    if (diagnostic.reason != kUncheckedIndicesReason ||
        !is_onnx_operator(*diagnostic.node, {"Gather", "GatherElements"}))
      return false;
    return (prover ? *prover : prover.emplace(inference)).is_in_bounds(*diagnostic.node);
  });
}

}  // namespace symshape
