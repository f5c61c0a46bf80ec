#include "rewrite/optimizer_hazards.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>

#include "rewrite/subgraph_state.h"

namespace symshape {
namespace {

bool is_standard_operator(const Node* node, std::string_view name) {
  return node != nullptr && node->operation->name == name && node->operation->domain.empty();
}

bool contains_if_node(const Function& function) {
  return function.body != nullptr &&
         std::ranges::any_of(function.body->nodes, [](const Node& node) { return is_standard_operator(&node, "If"); });
}

class HazardFinder {
 public:
  HazardFinder(Inference& inference, bool has_source_nodes)
      : inference_(inference),
        program_(inference.program),
        has_source_nodes_(has_source_nodes),
        values_(program_.values.size()) {}

  OptimizerHazards find_hazards() && {
    visit_graph(program_.graph, GraphState::Top);
    for (const Function& function : program_.functions) {
      if (function.body != nullptr) visit_graph(*function.body, GraphState::Unknown);
    }
    std::erase_if(range_gathers_,
                  [&](const Node* gather) { return has_source_nodes_ && values_[gather->inputs[1]].use_count == 1; });
    hazards_.unfusable_nodes.append_range(range_gathers_);
    has_if_in_function_ = std::ranges::any_of(program_.functions, contains_if_node);
    if (has_foldable_if_ || has_if_in_function_) find_captured_values();
    return std::move(hazards_);
  }

 private:
  /// Whether constant folding computes a value, in ascending order of what it needs.
  enum class Foldability : std::uint8_t { Always, GivenShapes, Never };

  struct ValueFacts {
    const Node* producer = nullptr;
    std::uint32_t use_count = 0;
    Foldability foldability = Foldability::Never;
    GraphState state = GraphState::Top;
  };

  /// What the entries of a Reshape's target become in ReshapeFusion.
  struct FusedTarget {
    int unknown_count = 0;
    /// Some entry is a constant or a copied dim only if the shapes are as inferred here.
    bool has_doubtful_entry = false;
    bool depends_on_shapes = false;
    bool may_have_zero = false;
    bool has_minus_one = false;
  };

  const Node* get_producer(ValueId value) const { return value == kNoValue ? nullptr : values_[value].producer; }
  static ValueId get_input(const Node* node, std::size_t index) {
    return index < node->inputs.size() ? node->inputs[index] : kNoValue;
  }

  /// Null unless the type is the same in every run of the value's graph.
  const Type* find_type(ValueId value) const {
    if (value == kNoValue) return nullptr;
    const auto [type, varying_axes] = get_inferred_type(inference_, value, values_[value].state);
    return varying_axes == 0 ? type : nullptr;
  }

  std::optional<Elements> find_elements(ValueId value) const {
    if (value == kNoValue) return std::nullopt;
    const bool is_overridable = values_[value].foldability == Foldability::Never;
    const Constant* constant = is_overridable ? nullptr : program_.values[value].constant;
    if (const Node* producer = get_producer(value); is_standard_operator(producer, "Constant")) {
      if (const Attribute* attribute = producer->operation->find_attribute("value")) constant = attribute->tensor;
    }
    if (constant != nullptr) return get_constant_type(*constant).elements;
    // Those of a subgraph's value are from its first run only.
    const bool is_same_in_each_run =
        values_[value].state == GraphState::Top || values_[value].foldability != Foldability::Never;
    const Type* const type = is_same_in_each_run ? find_type(value) : nullptr;
    return type == nullptr ? std::nullopt : type->elements;
  }

  std::optional<Dim> find_dim(ValueId value, std::size_t axis) const {
    const Type* const type = find_type(value);
    if (type == nullptr || !type->shape || axis >= type->shape->rank()) return std::nullopt;
    return (*type->shape)[axis];
  }

  bool may_be_zero(std::optional<Dim> size) const { return !size || !inference_.solver.can_prove(*size >= 1); }

  bool may_have_static_shape(ValueId value) const {
    if (value == kNoValue) return false;
    const Type* const type = find_type(value);
    if (type == nullptr) return values_[value].state == GraphState::Unknown;
    return type->shape && std::ranges::all_of(*type->shape, &Dim::is_constant);
  }

  Foldability compute_foldability(const Node& node) const {
    Foldability foldability = Foldability::Always;
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) foldability = std::max(foldability, values_[input].foldability);
    }
    if (foldability != Foldability::Never) return foldability;
    const bool is_static_shape = is_standard_operator(&node, "Shape") && may_have_static_shape(get_input(&node, 0));
    return is_static_shape ? Foldability::GivenShapes : Foldability::Never;
  }

  void visit_graph(const Graph& graph, GraphState state) {
    for (const ValueId initializer : graph.initializers) values_[initializer].foldability = Foldability::Always;
    // A function's parameter may be a constant, and an input's default value is not.
    for (const ValueId input : graph.inputs) {
      values_[input] = {.foldability = state == GraphState::Unknown ? Foldability::GivenShapes : Foldability::Never,
                        .state = state};
    }
    for (const Node& node : graph.nodes) {
      const Foldability foldability = compute_foldability(node);
      for (const ValueId input : node.inputs) {
        if (input != kNoValue) ++values_[input].use_count;
      }
      for (const ValueId output : node.outputs) {
        if (output != kNoValue) values_[output] = {&node, 0, foldability, state};
      }
      if (is_standard_operator(&node, "Reshape")) {
        if (may_get_invalid_target(node)) hazards_.unfusable_nodes.push_back(&node);
      } else if (is_standard_operator(&node, "Gather")) {
        if (may_gather_negative_range(node)) range_gathers_.push_back(&node);
      }
      for (const Attribute& attribute : node.operation->attributes) {
        if (attribute.graph == nullptr) continue;
        has_foldable_if_ |= foldability == Foldability::GivenShapes;
        visit_graph(*attribute.graph, get_subgraph_state(inference_, state, node, *attribute.graph));
      }
    }
    for (const ValueId output : graph.outputs) {
      if (output != kNoValue) ++values_[output].use_count;
    }
  }

  bool may_gather_negative_range(const Node& gather) const {
    const Node* const range = get_producer(get_input(&gather, 1));
    if (!is_standard_operator(range, "Range") || values_[gather.inputs[1]].foldability == Foldability::Always)
      return false;
    return std::ranges::any_of(range->inputs | std::views::take(2), [&](ValueId bound) {
      const std::optional<Elements> elements = find_elements(bound);
      return !elements || elements->size() != 1 || !inference_.solver.can_prove(elements->front() >= 0);
    });
  }

  /// The tensor `x`, if `entry` is `Unsqueeze(Gather(Shape(x), axis))`.
  ValueId find_copied_tensor(ValueId entry, std::size_t axis) const {
    const Node* const unsqueeze = get_producer(entry);
    if (!is_standard_operator(unsqueeze, "Unsqueeze")) return kNoValue;
    const Node* const gather = get_producer(get_input(unsqueeze, 0));
    if (!is_standard_operator(gather, "Gather")) return kNoValue;
    const Node* const shape = get_producer(get_input(gather, 0));
    if (!is_standard_operator(shape, "Shape")) return kNoValue;
    const std::optional<Elements> index = find_elements(get_input(gather, 1));
    return index && index->size() == 1 && index->front().is(axis) ? get_input(shape, 0) : kNoValue;
  }

  FusedTarget classify_entries(ValueId data, std::span<const ValueId> entries) const {
    FusedTarget target;
    std::size_t axis = 0;
    for (const ValueId entry : entries) {
      if (entry == kNoValue) continue;
      if (const Foldability foldability = values_[entry].foldability; foldability != Foldability::Never) {
        const std::optional<Elements> elements = find_elements(entry);
        for (const Expr element : elements.value_or(Elements{0})) {
          target.has_minus_one |= element.is(-1) && foldability == Foldability::Always;
          // A 0 copies the dim.
          target.may_have_zero |= (!element.is_constant() || element.is(0)) && may_be_zero(find_dim(data, axis));
          ++axis;
        }
        target.has_doubtful_entry |= foldability == Foldability::GivenShapes;
        target.depends_on_shapes |= foldability == Foldability::GivenShapes;
        continue;
      }
      const ValueId copied = find_copied_tensor(entry, axis);
      const std::optional<Dim> size = find_dim(data, axis);
      const std::optional<Dim> copied_size = find_dim(copied, axis);
      if (copied != kNoValue && (copied == data || !size || !copied_size || size->is(*copied_size))) {
        target.may_have_zero |= may_be_zero(size);
        target.has_doubtful_entry |= copied != data && !(size && copied_size);
        target.depends_on_shapes |= copied != data;
      } else {
        ++target.unknown_count;
        // The source may not show that the entry has one element.
        target.depends_on_shapes |= !is_standard_operator(get_producer(entry), "Unsqueeze");
      }
      ++axis;
    }
    return target;
  }

  bool may_get_invalid_target(const Node& reshape) const {
    const Node* const concat = get_producer(get_input(&reshape, 1));
    if (!is_standard_operator(concat, "Concat") || concat->inputs.size() < 2) return false;
    const Attribute* const allowzero = reshape.operation->find_attribute("allowzero");
    if (allowzero != nullptr && !allowzero->integers.empty() && allowzero->integers.front() != 0) return false;
    const FusedTarget target = classify_entries(reshape.inputs.front(), concat->inputs);
    const bool adds_minus_one = target.unknown_count == 1 || (target.unknown_count == 0 && target.has_doubtful_entry);
    return adds_minus_one && target.may_have_zero && !target.has_minus_one &&
           (target.depends_on_shapes || !has_source_nodes_);
  }

  bool is_function_call(const Node& node) const {
    return std::ranges::any_of(program_.functions, [&](const Function& function) {
      return function.name == node.operation->name && function.domain == node.operation->domain;
    });
  }

  void find_captured_values() {
    enum Consumer : std::uint8_t { kKept = 1, kRemoved = 2, kInlined = 4 };
    std::vector<std::uint8_t> consumers(program_.values.size());
    const auto add_consumer = [&](std::span<const ValueId> values, int kinds) {
      for (const ValueId value : values) {
        if (value != kNoValue) consumers[value] |= kinds;
      }
    };
    add_consumer(program_.graph.outputs, kKept);
    for (const Node& node : program_.graph.nodes | std::views::reverse) {
      int kinds = 0;
      ValueId captured = kNoValue;
      for (const ValueId output : node.outputs) {
        if (output == kNoValue) continue;
        kinds |= consumers[output];
        if ((consumers[output] & kInlined) != 0) captured = output;
      }
      const Foldability foldability = compute_foldability(node);
      const bool is_branch = is_standard_operator(&node, "If") && foldability != Foldability::Never;
      const bool is_folded = foldability != Foldability::Never && !is_branch;
      if (kinds == (kRemoved | kInlined) && !is_folded) hazards_.captured_values.push_back(captured);
      const int kind = is_folded || kinds == kRemoved ? kRemoved : kKept;
      const bool may_call_branch = has_if_in_function_ && is_function_call(node);
      add_consumer(node.inputs, may_call_branch ? kRemoved | kInlined : kind);
      for (const Attribute& attribute : node.operation->attributes) {
        if (attribute.graph != nullptr) add_consumer(attribute.graph->captures, is_branch ? kInlined : kind);
      }
    }
  }

  Inference& inference_;
  const Program& program_;
  const bool has_source_nodes_;
  /// By ValueId.
  std::vector<ValueFacts> values_;
  std::vector<const Node*> range_gathers_;
  bool has_foldable_if_ = false;
  bool has_if_in_function_ = false;
  OptimizerHazards hazards_;
};

}  // namespace

OptimizerHazards find_optimizer_hazards(Inference& inference, bool has_source_nodes) {
  return HazardFinder(inference, has_source_nodes).find_hazards();
}

}  // namespace symshape
