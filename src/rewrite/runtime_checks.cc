#include "rewrite/runtime_checks.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "analysis/labels.h"
#include "analysis/symbols.h"
#include "base/format.h"
#include "base/text.h"
#include "expr/print.h"
#include "expr/real.h"
#include "expr/substitute.h"

namespace symshape {

namespace {

constexpr std::string_view kCheckNamePrefix = "symshape guard: needs ";

}  // namespace

std::vector<std::string> list_check_conditions(const Program& program) {
  std::vector<std::string> conditions;
  for (const Node& node : program.graph.nodes) {
    if (node.name.starts_with(kCheckNamePrefix)) conditions.emplace_back(node.name.substr(kCheckNamePrefix.size()));
  }
  return conditions;
}

RuntimeCheckBuilder::RuntimeCheckBuilder(onnx::MutableModel& model, const Inference& inference)
    : model_(model),
      inference_(inference),
      opset_(model.top_graph().get_opset_for_new_nodes()),
      nodes_(
          model, onnx::InsertionPoint::at_start(model.top_graph()),
          [this](Expr e) { return is_symbol(e) ? emit_size(get_symbol_location(e.node()->single_symbol)) : kNoValue; }),
      is_sparse_(inference.program.values.size()) {
  for (const ValueId input : model.source().find_sparse_inputs()) is_sparse_[input] = true;
}

bool RuntimeCheckBuilder::has_checked_rank(ValueId value) const {
  const onnx::MutableValue& input = model_.value(value);
  return input.is_input && input.declared != nullptr && input.declared->is_ranked;
}

ValueId RuntimeCheckBuilder::emit_shape(ValueId value) {
  const int bits = bits_per_element(inference_.types[value]->dtype);
  if (bits == 0 || bits >= 8) return nodes_.emit_node("Shape", {value});
  // ONNX Runtime has no Shape for smaller dtypes, and removes a Cast that only a Shape reads.
  return nodes_.emit_node("Shape", {nodes_.emit_node("Abs", {nodes_.emit_cast(value, DType::Float32)})});
}

ValueId RuntimeCheckBuilder::emit_flattened(ValueId value, DType dtype) {
  return nodes_.emit_node("Reshape", {nodes_.emit_cast(value, dtype), nodes_.emit_integer(-1)});
}

/// Gathers elements by ascending index. An index past the end of the vector gives 0.
ValueId RuntimeCheckBuilder::emit_padded_gather(ValueId vector, const std::vector<std::int64_t>& indices, DType dtype) {
  const ValueId zeros =
      nodes_.emit_cast(nodes_.emit_integer_constant(std::vector<std::int64_t>(indices.back() + 1)), dtype);
  const ValueId padded = nodes_.emit_node("Concat", {vector, zeros}, {{"axis", std::int64_t{0}}});
  return nodes_.emit_node("Gather", {padded, nodes_.emit_integer_constant(indices)});
}

SizeLocation RuntimeCheckBuilder::get_symbol_location(SymbolId symbol) const {
  const SymbolOrigin& origin = inference_.signature.origins[symbol];
  if (origin.kind == SymbolOrigin::Kind::Data) return *origin.first_location;
  if (is_sparse_[origin.input]) {
    for (const Input& input : inference_.signature.inputs) {
      if (is_sparse_[input.value] || !input.type.shape) continue;
      for (std::size_t axis = 0; axis < input.type.shape->rank(); ++axis) {
        const Dim dim = (*input.type.shape)[axis];
        if (!dim.is_constant() && dim.node()->single_symbol == symbol) return {input.value, axis};
      }
    }
  }
  return {origin.input, origin.index, origin.kind == SymbolOrigin::Kind::Element};
}

bool RuntimeCheckBuilder::is_readable(Cond condition) const {
  return std::ranges::none_of(collect_symbols(condition.as_integer()),
                              [&](SymbolId symbol) { return is_sparse_[get_symbol_location(symbol).value]; });
}

ValueId RuntimeCheckBuilder::emit_size(SizeLocation location) {
  const auto index = static_cast<std::int64_t>(location.index);
  if (location.is_element)
    return emit_padded_gather(emit_flattened(location.value, DType::Int64), {index}, DType::Int64);
  if (has_checked_rank(location.value))
    return nodes_.emit_node("Gather", {emit_shape(location.value), nodes_.emit_integer(index)});
  return emit_padded_gather(emit_shape(location.value), {index}, DType::Int64);
}

std::string RuntimeCheckBuilder::format_location(SizeLocation location) const {
  const std::string name = escape_for_terminal(inference_.program.values[location.value].name);
  return format_text("{}.{}[{}]", name, location.is_element ? "flat" : "shape", location.index);
}

/// Whether a vector of doubles starts with `expected`. Equal takes floats only in later opsets.
ValueId RuntimeCheckBuilder::emit_starts_with(ValueId vector, const std::vector<double>& expected) {
  if (expected.empty()) return nodes_.emit_condition(true);
  std::vector<std::int64_t> positions(expected.size());
  std::iota(positions.begin(), positions.end(), 0);
  const ValueId actual = emit_padded_gather(vector, positions, DType::Float64);
  const ValueId expected_values = nodes_.emit_real_constant(expected);
  const ValueId is_less = nodes_.emit_node("Less", {actual, expected_values});
  const ValueId differs = nodes_.emit_node("Or", {is_less, nodes_.emit_node("Less", {expected_values, actual})});
  return emit_none_of(differs);
}

ValueId RuntimeCheckBuilder::emit_none_of(ValueId flags) {
  const ValueId count = nodes_.emit_node("ReduceSum", {nodes_.emit_cast(flags, DType::Float32)});
  return nodes_.emit_node("Not", {nodes_.emit_cast(count, DType::Bool)});
}

void RuntimeCheckBuilder::require_tensor(ValueId holds, std::string_view message) {
  if (opset_ < kMinCheckedOpset) {
    throw Error(Error::Kind::Usage, format_text("opset {} cannot check sizes; convert the model to opset {} or later",
                                                opset_, kMinCheckedOpset));
  }
  for (const auto& make : std::exchange(pending_assumptions_, {})) {
    const ValueId assumed = make();
    premise_ = premise_ == kNoValue ? assumed : nodes_.emit_node("And", {premise_, assumed});
  }
  ValueId is_violated = nodes_.emit_node("Not", {holds});
  if (premise_ != kNoValue) is_violated = nodes_.emit_node("And", {premise_, is_violated});
  if (last_check_ == kNoValue) last_check_ = nodes_.emit_integer(0);
  // OpenVINO ignores an out-of-bounds Gather, and removes a Reshape from rank 1 to rank 1.
  const ValueId target =
      nodes_.emit_node("Add", {nodes_.emit_integer_constant({1, 1}), nodes_.emit_cast(is_violated, DType::Int64)});
  const ValueId check =
      nodes_.emit_named_node("Reshape", {last_check_, target}, format_text("{}{}", kCheckNamePrefix, message));
  last_check_ = nodes_.emit_node("Gather", {check, nodes_.emit_scalar(0)});
}

std::string RuntimeCheckBuilder::format_condition(Cond condition, std::string_view reason) const {
  std::vector<std::string> definitions;
  for (const SymbolId symbol : sample_symbols(condition)) {
    definitions.push_back(
        format_text("{} is {}", inference_.pool.name(symbol), format_location(get_symbol_location(symbol))));
  }
  return format_text("{}{}{} ({})", to_string(condition), definitions.empty() ? "" : ", where ",
                     join_text(definitions, ", "), reason);
}

void RuntimeCheckBuilder::require(Cond condition, std::string_view reason) {
  if (!condition.is_true() && is_readable(condition))
    require_tensor(nodes_.emit_condition(condition), format_condition(condition, reason));
}

void RuntimeCheckBuilder::require_all(std::span<const Guard> guards) {
  ValueId holds = kNoValue;
  std::vector<std::string> messages;
  for (const Guard& guard : guards) {
    const GuardSource& cause = guard.sources.back();
    const std::string reason = cause.node == nullptr ? escape_for_terminal(format_guard_reason(cause))
                                                     : "for " + format_node_label(*cause.node);
    if (guard.condition.is_true()) continue;
    if (!is_readable(guard.condition)) {
      if (guard.kind != GuardKind::Declared) continue;
      throw Error(Error::Kind::Usage,
                  format_text("cannot check {}: no standard operator reads the shape of a sparse input", reason));
    }
    const ValueId condition = nodes_.emit_condition(guard.condition);
    holds = holds == kNoValue ? condition : nodes_.emit_node("And", {holds, condition});
    messages.push_back(format_condition(guard.condition, reason));
  }
  if (holds != kNoValue) require_tensor(holds, join_text(messages, "; "));
}

void RuntimeCheckBuilder::require_declared_rank(const Input& input) {
  if (!input.type.shape || is_sparse_[input.value] || has_checked_rank(input.value)) return;
  const std::size_t rank = input.type.shape->rank();
  const ValueId actual_rank = nodes_.emit_node("Shape", {emit_shape(input.value)});
  require_tensor(nodes_.emit_node("Equal", {actual_rank, nodes_.emit_integer(rank)}),
                 format_text("{} of rank {}", escape_for_terminal(model_.value(input.value).name), rank));
}

std::vector<RepeatedSymbol> RuntimeCheckBuilder::find_repeated_symbols(const Input& input) const {
  std::vector<RepeatedSymbol> repeated;
  if (!input.type.shape || is_sparse_[input.value] || !model_.value(input.value).is_input) return repeated;
  const DeclaredType* const stored = model_.value(input.value).declared;
  for (std::size_t axis = 0; axis < input.type.shape->rank(); ++axis) {
    const Dim dim = (*input.type.shape)[axis];
    if (dim.is_constant() || (has_checked_rank(input.value) && stored->dims[axis].size >= 0)) continue;
    const SizeLocation first = get_symbol_location(dim.node()->single_symbol);
    if (first.value != input.value || first.index != axis)
      repeated.push_back({dim.node()->single_symbol, {input.value, axis}, first});
  }
  return repeated;
}

void RuntimeCheckBuilder::require_equal_size(const RepeatedSymbol& axis) {
  const ValueId size = emit_size(axis.location);
  require_tensor(nodes_.emit_node("Equal", {size, emit_size(axis.first_location)}),
                 format_text("{} == {} (both are {})", format_location(axis.location),
                             format_location(axis.first_location), inference_.pool.name(axis.symbol)));
}

void RuntimeCheckBuilder::require_equal_sizes(std::span<const RepeatedSymbol> axes) {
  if (axes.size() == 1) require_equal_size(axes.front());
  if (axes.size() <= 1) return;
  onnx::ValueList shapes;
  boost::unordered_flat_map<ValueId, std::size_t> offsets;
  std::size_t total_rank = 0;
  const auto get_index = [&](SizeLocation location) {
    const auto [entry, is_new] = offsets.try_emplace(location.value, total_rank);
    if (is_new) {
      shapes.push_back(emit_shape(location.value));
      total_rank += model_.value(location.value).declared->dims.size();
    }
    return static_cast<std::int64_t>(entry->second + location.index);
  };
  std::vector<std::int64_t> indices;
  std::vector<std::int64_t> first_indices;
  std::set<std::string_view> names;
  for (const RepeatedSymbol& axis : axes) {
    indices.push_back(get_index(axis.location));
    first_indices.push_back(get_index(axis.first_location));
    names.insert(inference_.pool.name(axis.symbol));
  }
  const ValueId sizes = nodes_.emit_node("Concat", shapes, {{"axis", std::int64_t{0}}});
  const ValueId actual = nodes_.emit_node("Gather", {sizes, nodes_.emit_integer_constant(indices)});
  const ValueId expected = nodes_.emit_node("Gather", {sizes, nodes_.emit_integer_constant(first_indices)});
  require_tensor(emit_none_of(nodes_.emit_node("Not", {nodes_.emit_node("Equal", {actual, expected})})),
                 format_text("one size for all axes of one name: {}", join_text(names, ", ")));
}

void RuntimeCheckBuilder::require_declared_floats() {
  for (const Input& input : inference_.signature.inputs) {
    if (!input.has_declared_floats() || !model_.value(input.value).is_input) continue;
    std::vector<double> declared_values;
    for (const Expr element : *input.type.elements) declared_values.push_back(*Real::from_stored(element).constant());
    require_tensor(emit_starts_with(emit_flattened(input.value, DType::Float64), declared_values),
                   format_text("{} == [{}] (declared)", escape_for_terminal(model_.value(input.value).name),
                               join_text(declared_values, ", ")));
  }
}

void RuntimeCheckBuilder::assume(Cond condition) {
  pending_assumptions_.emplace_back(
      [this, condition] { return nodes_.emit_condition(is_readable(condition) ? condition : Cond(false)); });
}

void RuntimeCheckBuilder::assume_default(ValueId input) {
  const Constant& value = *inference_.program.values[input].constant;
  pending_assumptions_.emplace_back([this, input, &value] {
    return emit_starts_with(nodes_.emit_cast(emit_shape(input), DType::Float64),
                            {value.dims.begin(), value.dims.end()});
  });
  if (!value.is_decoded) return;
  pending_assumptions_.emplace_back([this, input, &value] {
    std::vector<double> contents(value.reals.begin(), value.reals.end());
    contents.insert(contents.end(), value.integers.begin(), value.integers.end());
    return emit_starts_with(emit_flattened(input, DType::Float64), contents);
  });
}

bool RuntimeCheckBuilder::add_control_dependency(ValueId value, const DeclaredType* type) {
  const Type& inferred = *inference_.types[value];
  const bool is_tensor =
      inferred.is_tensor() || (inferred.kind == Type::Kind::Cases && inferred.parts->members[0].is_tensor());
  if (last_check_ == kNoValue || is_sparse_[value] || !is_tensor || !can_reshape(inferred.dtype, opset_)) return false;
  // The last check yields 0. A 0 in the target copies that dim, which is then 0 too. Sub is used because ONNX Runtime
  // mistakes the empty shape of a scalar for a zero and removes an Add.
  const ValueId target = nodes_.emit_node("Sub", {emit_shape(value), last_check_});
  const ValueId dependent = nodes_.emit_node("Reshape", {value, target});
  // A second consumer. Otherwise ONNX Runtime fuses the Reshape with a reshaping consumer and then fails to load the
  // model.
  nodes_.emit_node("Reshape", {dependent, target});
  for (const onnx::Use& use : model_.uses(value)) {
    if (use.consumer->source != nullptr) model_.set_input(*use.consumer, use.input_index, dependent);
  }
  model_.set_declared_type(dependent, type);
  return true;
}

bool RuntimeCheckBuilder::add_control_dependency_with_static_dims(ValueId value, const Type& type, Solver* sizes) {
  std::vector<DeclaredDim> dims;
  for (const Dim dim : type.shape.value_or(Shape()))
    dims.push_back({(sizes == nullptr ? dim : sizes->simplify(dim)).constant().value_or(-1)});
  const DeclaredType stored{DeclaredType::Kind::Tensor, type.dtype, type.shape.has_value(), dims};
  return add_control_dependency(value, type.dtype == DType::Unknown ? nullptr : &stored);
}

}  // namespace symshape
