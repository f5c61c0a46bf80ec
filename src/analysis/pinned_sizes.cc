#include "analysis/pinned_sizes.h"

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>

#include "analysis/labels.h"
#include "base/format.h"
#include "base/text.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

using SizeOccurrence = DimProvenance::SizeOccurrence;

/// The largest stride or window whose multiples `is_pinned_by` tries.
constexpr std::int64_t kMaxProbeStep = 4096;
/// Probing multiplies a size, which must not overflow.
constexpr std::int64_t kMaxProbedSize = std::int64_t{1} << 40;

bool is_onnx_operator(const Node* node, std::string_view name) {
  return node != nullptr && node->operation->name == name && node->operation->domain.empty();
}

/// The only member of `sizes` above 1, or 1 if that is the maximum.
std::optional<std::int64_t> get_only_size(const SizeSet& sizes) {
  if (sizes.empty() || !sizes.hull().has_high()) return std::nullopt;
  const std::int64_t max_size = sizes.hull().high;
  return max_size >= 1 && sizes.find_predecessor(max_size).value_or(0) <= 1 ? std::optional(max_size) : std::nullopt;
}

std::vector<SizeOccurrence> list_operand_sizes(const Inference& inference, std::span<const ValueId> operands) {
  std::vector<SizeOccurrence> sizes;
  for (const ValueId value : operands) {
    const Type& type = *inference.types[value];
    for (std::size_t i = 0; type.elements && is_integer(type.dtype) && i < type.elements->size(); ++i)
      sizes.push_back({{value, i, true}, (*type.elements)[i]});
    for (std::size_t i = 0; type.shape && i < type.shape->rank(); ++i) sizes.push_back({{value, i}, (*type.shape)[i]});
  }
  return sizes;
}

/// The distance from the last axis or element, by which operands broadcast.
std::size_t get_index_from_end(const Inference& inference, SizeLocation location) {
  const Type& type = *inference.types[location.value];
  return (location.is_element ? type.elements->size() : type.shape->rank()) - location.index;
}

/// The size in another operand than `symbolic` that equals `size`, preferably on the corresponding axis.
const SizeOccurrence* find_equal_constant(const Inference& inference, std::span<const SizeOccurrence> sizes,
                                          const SizeOccurrence& symbolic, std::int64_t size, bool must_be_aligned) {
  const auto found = std::ranges::find_if(sizes, [&](const SizeOccurrence& other) {
    return other.size.is(size) && other.location.value != symbolic.location.value &&
           (!must_be_aligned ||
            get_index_from_end(inference, other.location) == get_index_from_end(inference, symbolic.location));
  });
  return found == sizes.end() ? nullptr : &*found;
}

}  // namespace

std::optional<std::int64_t> evaluate_at(Expr size, const SymbolAssignment& values) {
  if (size.is_constant()) return size.offset();
  try {
    return Substitution([&](SymbolId id) -> std::optional<Expr> {
             return id < values.size() && values[id] ? std::optional<Expr>(*values[id]) : std::nullopt;
           })(size)
        .constant();
  } catch (const ArithmeticError&) {
    return std::nullopt;
  }
}

bool is_pinned_by(Cond condition, SymbolId symbol, const SymbolAssignment& values) {
  const std::vector<SymbolId> symbols = collect_symbols(condition.as_integer());
  if (!std::ranges::contains(symbols, symbol) || evaluate_at(condition.as_integer(), values) != 1) return false;
  if (std::ranges::any_of(values, [](auto value) { return value > kMaxProbedSize; })) return false;
  const auto holds_after = [&](const std::function<std::int64_t(std::int64_t)>& change) {
    SymbolAssignment changed = values;
    changed[symbol] = change(*values[symbol]);
    if (evaluate_at(condition.as_integer(), changed) == 1) return true;
    for (const SymbolId id : symbols) {
      if (id < values.size() && values[id]) changed[id] = change(*values[id]);
    }
    return symbols.size() > 1 && evaluate_at(condition.as_integer(), changed) == 1;
  };
  const std::int64_t size = values[symbol].value_or(0);
  if (size == 0) return false;
  for (const std::int64_t factor : {2, 3, 4}) {
    if (holds_after([&](std::int64_t value) { return factor * value; })) return false;
  }
  for (std::int64_t step = kMaxProbeStep; step >= size; step /= 2) {
    if (holds_after([&](std::int64_t value) { return value + step; })) return false;
  }
  // One smaller size is not enough, because it may be the one that broadcasts.
  return size < 8 || !holds_after([](std::int64_t value) { return value / 2; }) ||
         !holds_after([](std::int64_t value) { return value / 4; });
}

std::vector<PinnedSize> find_pinned_sizes(Inference& inference) {
  SymbolAssignment values(inference.signature.origins.size());
  for (SymbolId id = 0; id < values.size(); ++id) {
    if (inference.signature.origins[id].kind == SymbolOrigin::Kind::Axis)
      values[id] = get_only_size(inference.solver.get_sizes(id));
  }
  std::vector<PinnedSize> pinned;
  SymbolAssignment pending = values;
  for (const Guard& guard : inference.guards) {
    if (guard.kind != GuardKind::Required) continue;
    for (const GuardSource& source : guard.sources) {
      if (source.node == nullptr || source.condition.node() == nullptr) continue;
      const SymbolId id = source.condition.node()->single_symbol;
      if (id >= pending.size() || !pending[id] || !is_pinned_by(source.condition, id, values)) continue;
      pinned.push_back({id, *std::exchange(pending[id], std::nullopt), &source});
    }
  }
  return pinned;
}

bool equates_with_constant(const GuardSource& source) {
  const Expr first = source.sizes[0];
  const Expr second = source.sizes[1];
  if (source.node == nullptr || source.condition.node() == nullptr || first.is_constant() == second.is_constant() ||
      first.is(0) || second.is(0))
    return false;
  const Expr equation = (first == second).as_integer();
  const ExprNode& condition = *source.condition.node();
  return equation.node() == &condition ||
         (condition.op == ExprOp::Any &&
          std::ranges::any_of(condition.operands, [&](Expr operand) { return operand.is(equation); }));
}

std::vector<SizeOccurrence> trace_constant_size(DimProvenance& provenance, SizeOccurrence start) {
  std::vector<SizeOccurrence> path{start};
  while (!provenance.is_budget_exhausted()) {
    const auto [location, size] = path.back();
    const std::vector<ValueId> operands = provenance.get_operands(location.value);
    std::vector<SizeOccurrence> sources;
    // The target of a Reshape only repeats a size that its data has already.
    if (is_onnx_operator(provenance.get_producer(location.value), "Reshape") && !operands.empty()) {
      sources = provenance.find_sources(size, std::span(operands).first(1), location);
      std::erase_if(sources, [&](const SizeOccurrence& source) { return !source.size.is(size); });
    }
    if (sources.empty()) sources = provenance.find_sources(size, operands, location);
    if (sources.empty() || !sources.front().size.is_constant()) break;
    path.push_back(sources.front());
  }
  return path;
}

std::string format_constant_location(const Inference& inference, const DimProvenance& provenance,
                                     SizeLocation location) {
  const Value& value = inference.program.values[location.value];
  const Node* producer = provenance.get_producer(location.value);
  const bool is_constant = value.constant != nullptr || is_onnx_operator(producer, "Constant");
  const std::string owner = producer != nullptr && !is_constant
                                ? format_text("the output of {}", format_node_label(*producer))
                                : format_text("{} {}", is_constant ? "constant" : "input", quote_name(value.name));
  return format_text("{}, {} {}", owner, location.is_element ? "element" : "axis", location.index);
}

std::unique_ptr<PinCause> PinCause::find_cause(const Inference& inference, const GuardSource& source,
                                               const SymbolAssignment& values) {
  const std::span<const Node> nodes = inference.program.graph.nodes;
  if (std::less()(source.node, nodes.data()) || !std::less()(source.node, nodes.data() + nodes.size())) return nullptr;
  auto cause = std::make_unique<PinCause>();
  cause->prefix_ = inference.program;
  cause->prefix_.graph.nodes = nodes.first(source.node - nodes.data());
  cause->prefix_.graph.outputs = {};
  cause->inference_ = run_inference(cause->prefix_, inference.registry, inference.options);
  const Inference& prefix = *cause->inference_;
  DimProvenance& provenance = cause->provenance_.emplace(prefix);

  const std::vector<SizeOccurrence> sizes = list_operand_sizes(prefix, provenance.get_operands(*source.node));
  const std::vector<SymbolId> symbols = collect_symbols(source.condition.as_integer());
  for (const SizeOccurrence& occurrence : sizes) {
    const std::vector<SymbolId> used = collect_symbols(occurrence.size);
    if (std::ranges::find_first_of(used, symbols) != used.end()) cause->symbolic_sizes.push_back(occurrence);
  }
  const std::optional<std::int64_t> stated =
      equates_with_constant(source) ? source.sizes[source.sizes[0].is_constant() ? 0 : 1].constant() : std::nullopt;
  for (const bool must_be_aligned : {true, false}) {
    for (const SizeOccurrence& symbolic : cause->symbolic_sizes) {
      std::optional<std::int64_t> size = evaluate_at(symbolic.size, values);
      if (!size) size = stated;
      const SizeOccurrence* constant =
          size ? find_equal_constant(prefix, sizes, symbolic, *size, must_be_aligned) : nullptr;
      if (constant == nullptr) continue;
      std::vector<SizeOccurrence> path = trace_constant_size(provenance, *constant);
      // Many nodes add an axis of size 1, so such a match counts only if it leads to a constant.
      const Node* root = provenance.get_producer(path.back().location.value);
      if (size == 1 && !constant->location.is_element && root != nullptr && !is_onnx_operator(root, "Constant"))
        continue;
      cause->constant_path = std::move(path);
      cause->is_equal_size = true;
      cause->symbolic_sizes = std::vector{symbolic};
      return cause;
    }
  }
  // No single size matches if the node merges or splits the axis. Then the largest constant of its target is named.
  const SizeOccurrence* largest = nullptr;
  for (const SizeOccurrence& occurrence : sizes) {
    if (occurrence.location.is_element && occurrence.size.is_constant() &&
        (largest == nullptr || occurrence.size.offset() > largest->size.offset()))
      largest = &occurrence;
  }
  if (largest != nullptr) cause->constant_path = trace_constant_size(provenance, *largest);
  return cause;
}

std::vector<FixedOutputDim> find_fixed_output_dims(const Inference& inference) {
  const auto fixes_axis = [&](const Node* node, std::size_t axis) {
    if ((!is_onnx_operator(node, "Resize") && !is_onnx_operator(node, "Slice")) || node->inputs.empty() ||
        node->outputs.empty() || node->inputs[0] == kNoValue || node->outputs[0] == kNoValue)
      return false;
    const Type* input = inference.types[node->inputs[0]];
    const Type* output = inference.types[node->outputs[0]];
    return input != nullptr && output != nullptr && input->shape && output->shape && axis < input->shape->rank() &&
           axis < output->shape->rank() && !(*input->shape)[axis].is_constant() && (*output->shape)[axis].is_constant();
  };
  const auto fixes_any_axis = [&](const Node& node) {
    if (node.operation->name != "Resize" && node.operation->name != "Slice") return false;
    for (std::size_t axis = 0; axis < kMaxRank; ++axis) {
      if (fixes_axis(&node, axis)) return true;
    }
    return false;
  };
  if (std::ranges::none_of(inference.program.graph.nodes, fixes_any_axis)) return {};

  DimProvenance provenance(inference);
  std::vector<FixedOutputDim> fixed;
  for (const ValueId output : inference.program.graph.outputs) {
    const Type* type = output == kNoValue ? nullptr : inference.types[output];
    for (std::size_t axis = 0; type != nullptr && type->shape && axis < type->shape->rank(); ++axis) {
      const Dim size = (*type->shape)[axis];
      if (!size.is_constant() || size.offset() <= 1) continue;
      const std::vector<SizeOccurrence> path = trace_constant_size(provenance, {{output, axis}, size});
      const auto cause = std::ranges::find_if(path, [&](const SizeOccurrence& step) {
        return !step.location.is_element &&
               fixes_axis(provenance.get_producer(step.location.value), step.location.index);
      });
      if (cause == path.end()) continue;
      fixed.push_back({output, axis, provenance.get_producer(cause->location.value),
                       format_constant_location(inference, provenance, path.back().location)});
    }
  }
  return fixed;
}

}  // namespace symshape
