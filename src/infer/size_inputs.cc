#include "infer/size_inputs.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "base/dtype.h"
#include "base/format.h"
#include "base/text.h"
#include "expr/node.h"
#include "expr/real.h"
#include "infer/symbol_names.h"
#include "infer/value_producers.h"
#include "shapes/rounding.h"
#include "shapes/scalar.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxSizeInputElements = 16;

// A float that is cast to an integer before any arithmetic is a size or an index, and a scale is not.
std::vector<bool> find_floats_cast_to_integers(const Inference& inference) {
  std::vector<bool> is_cast(inference.program.values.size());
  for (const Node& node : inference.program.graph.nodes | std::views::reverse) {
    if (node.inputs.empty() || node.inputs.front() == kNoValue ||
        !is_onnx_operator(
            node, {"Cast", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Unsqueeze"}))
      continue;
    const auto reaches_integer = [&](ValueId output) {
      return output != kNoValue && (is_cast[output] || is_integer(inference.types[output]->dtype));
    };
    if (std::ranges::any_of(node.outputs, reaches_integer)) is_cast[node.inputs.front()] = true;
  }
  return is_cast;
}

// Calls `visit` with each dim, length and case condition of `type`.
template <class Visit>
void visit_sizes(const Type& type, const Visit& visit) {
  if (type.shape) std::ranges::for_each(*type.shape, visit);
  if (type.parts == nullptr) return;
  visit(type.parts->length);
  for (const Cond when : type.parts->conditions) visit(when.as_integer());
  for (const Type& member : type.parts->members) visit_sizes(member, visit);
}

template <class Visit>
void visit_all_sizes(const Inference& inference, const Visit& visit) {
  for (const Type* type : inference.types) {
    if (type != nullptr) visit_sizes(*type, visit);
  }
}

bool has_inexact_size(const Inference& inference) {
  bool is_inexact = !inference.shape_losses.empty();
  visit_all_sizes(inference, [&](Expr size) { is_inexact = is_inexact || depends_on_data(size); });
  return is_inexact;
}

Guard make_float_size_guard(const Inference& inference, const Input& input, Cond condition) {
  const std::string name = quote_name(inference.program.values[input.value].name);
  return {
      condition,
      GuardKind::Assumed,
      {GuardSource{condition, nullptr, format_text("{} holds sizes, which are whole numbers from 0 to 2^24", name)}}};
}

}  // namespace

std::vector<SizeInput> find_size_input_candidates(const Inference& inference) {
  if (inference.options.rewrite_mode || inference.options.finds_only_equalities) return {};
  const std::vector<Input>& inputs = inference.signature.inputs;
  const bool allows_floats = inference.options.may_assume && inference.options.tracks_float_inputs;
  std::vector<SizeInput> candidates;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Type& type = *inference.types[inputs[index].value];
    if (type.elements || !type.shape || !(is_integer(type.dtype) || (allows_floats && is_tracked_float(type.dtype))))
      continue;
    const std::size_t count = type.shape->count_elements_up_to(kMaxSizeInputElements).value_or(0);
    if (count > 0) candidates.push_back({index, count});
  }
  if (candidates.empty() || !has_inexact_size(inference)) return {};
  const std::vector<bool> is_cast = find_floats_cast_to_integers(inference);
  std::erase_if(candidates, [&](const SizeInput& candidate) {
    return is_float(inputs[candidate.index].type.dtype) && !is_cast[inputs[candidate.index].value];
  });
  return candidates;
}

void add_size_input_symbols(Inference& inference, std::span<const SizeInput> inputs) {
  if (inputs.empty()) return;
  SymbolNameAllocator names;
  for (SymbolId symbol = 0; symbol < inference.pool.symbol_count(); ++symbol)
    names.allocate_name(inference.pool.name(symbol));
  for (const auto [index, count] : inputs) {
    Input& input = inference.signature.inputs[index];
    if (is_float(input.type.dtype) && !inference.options.may_assume) continue;
    const std::string_view name = inference.program.values[input.value].name;
    const Interval range = is_float(input.type.dtype) ? Interval{} : get_value_range(input.type.dtype);
    Elements& elements = input.type.elements.emplace();
    for (std::size_t i = 0; i < count; ++i) {
      inference.signature.origins.push_back({SymbolOrigin::Kind::Element, input.value, i});
      elements.push_back(inference.pool.add_symbol(
          names.allocate_name(count == 1 ? std::string(name) : format_text("{}_{}", name, i)), range));
    }
  }
}

bool remove_unused_size_inputs(const Inference& inference, std::vector<SizeInput>& inputs) {
  boost::unordered_flat_set<const ExprNode*> used_nodes;
  std::vector<Expr> pending;
  visit_all_sizes(inference, [&](Expr size) { pending.push_back(size); });
  // A guard such as `rows == grid_0*grid_1` lets the solver replace the symbols in every dim.
  for (const Guard& guard : inference.guards) {
    if (guard.kind == GuardKind::Required && guard.condition.node() != nullptr &&
        guard.condition.node()->op == ExprOp::IsZero)
      pending.push_back(guard.condition.as_integer());
  }
  while (!pending.empty()) {
    const ExprNode* node = pending.back().node();
    pending.pop_back();
    if (node != nullptr && used_nodes.insert(node).second)
      pending.insert(pending.end(), node->operands.begin(), node->operands.end());
  }
  const auto is_unused = [&](const SizeInput& input) {
    const std::optional<Elements>& elements = inference.signature.inputs[input.index].type.elements;
    return !elements ||
           std::ranges::none_of(*elements, [&](Expr symbol) { return used_nodes.contains(symbol.node()); });
  };
  return std::erase_if(inputs, is_unused) > 0;
}

Type bind_input_type(InferenceContext& context, const Input& input) {
  Type type = input.type;
  if (!type.elements && type.is_tensor() && is_integer(type.dtype) && type.dtype != DType::UInt64)
    type.source_input = input.value;
  if (!input.has_float_symbols()) return type;
  context.inference.excludes_edge_cases = true;
  for (Expr& element : *type.elements) {
    context.guard_collector.add_guard(make_float_size_guard(context.inference, input, element >= 0));
    context.guard_collector.add_guard(
        make_float_size_guard(context.inference, input, element <= kMaxExactFloat32Integer));
    element = to_real(element).stored();
  }
  return type;
}

void add_whole_number_guards(Inference& inference) {
  std::vector<Guard> guards;
  for (const Input& input : inference.signature.inputs) {
    if (!input.has_float_symbols()) continue;
    for (const Expr element : *input.type.elements)
      guards.push_back(
          make_float_size_guard(inference, input, element == round_to_integer(f32(to_real(element)), Rounding::Floor)));
  }
  const auto first_undeclared =
      std::ranges::find_if(inference.guards, [](const Guard& guard) { return guard.kind != GuardKind::Declared; });
  inference.guards.insert(first_undeclared, guards.begin(), guards.end());
}

}  // namespace symshape
