// The part of GraphInferencer that runs one node's rule, once for each case, and finalizes its output types.

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/scoped_override.h"
#include "base/text.h"
#include "infer/graph_inferencer.h"
#include "shapes/join.h"
#include "shapes/value_propagation.h"
#include "symshape/error.h"

namespace symshape {
namespace {

// A deeper dim becomes an unknown size, which leaves depth for the formulas of later nodes.
constexpr std::uint32_t kMaxDimDepth = kMaxExprDepth / 2;
// So does a new sum with more terms than this plus one for each input, because a chain of Concats would take quadratic
// space.
constexpr std::size_t kMaxNewTerms = 128;
// A vector up to this long may be a shape, a list of axes or pads, so its unknown elements get symbols.
constexpr std::size_t kMaxSymbolicElements = 16;
// Limits recursion over a type's members, which a chain of nodes could nest or double without bound.
constexpr int kMaxComposites = 128;

bool is_within_composite_limit(const Type& type, int& remaining) {
  const auto fits = [&](const Type& member) { return is_within_composite_limit(member, remaining); };
  return type.is_tensor() || (--remaining >= 0 && std::ranges::all_of(type.parts->members, fits));
}

bool is_unranked(const Type* type) { return type != nullptr && type->is_tensor() && !type->shape; }

bool exceeds_formula_limits(Dim dim, const Node& node, std::size_t first_new_id) {
  if (dim.is_constant()) return false;
  const ExprNode& formula = *dim.node();
  return formula.depth > kMaxDimDepth ||
         (formula.id >= first_new_id && formula.operands.size() > kMaxNewTerms + node.inputs.size());
}

DType try_infer_dtype(const Rule& rule, const Operands& operands, std::size_t output) {
  try {
    return rule.dtypes(operands, output);
  } catch (const InsufficientInfoError&) {
    return DType::Unknown;
  }
}

const Type& branch_on_cases(NodeConstraints& c, const Composite& cases) {
  for (std::size_t i = 0; i + 1 < cases.members.size(); ++i) {
    if (c.branch(cases.conditions[i])) return cases.members[i];
  }
  return cases.members.back();
}

bool may_be_shape_tensor(const Type& tensor) {
  if (tensor.dtype != DType::Int64 && tensor.dtype != DType::Int32 && tensor.dtype != DType::Bool) return false;
  return tensor.shape->count_elements_up_to(tensor.shape->rank() <= 1 ? kMaxSymbolicElements : 1).has_value();
}

Type make_type_with_unknown_dims(const DeclaredType* declared, Constraints& c) {
  if (declared == nullptr || declared->kind != DeclaredType::Kind::Tensor) return {};
  return {declared->dtype,
          declared->is_ranked ? std::optional(c.create_unknown_shape(declared->dims.size())) : std::nullopt};
}

/// Sets `is_complete` to false if the file does not record the type as a formula in the inputs.
Type make_recorded_type(const DeclaredType* declared, const RecordedFormulaReader& formulas, Constraints& c,
                        bool& is_complete) {
  is_complete &= declared != nullptr;
  if (declared == nullptr) return {};
  Shape shape;
  for (const DeclaredDim& dim : declared->dims) {
    const std::optional<Dim> size = formulas.read_dim(dim);
    is_complete &= size.has_value();
    shape.push_back(size ? *size : c.create_unknown_dim());
  }
  return {declared->dtype, std::move(shape)};
}

}  // namespace

GraphInferencer::ResultTypes GraphInferencer::infer_node(const Node& node, const ResolvedOperation& resolved,
                                                         TypeList inputs) {
  Operation operation = *node.operation;
  std::vector<Attribute> bound_attributes;
  if (resolved.has_references && call_.function != nullptr) {
    bound_attributes = bind_references(operation, *call_.caller, *call_.function);
    operation.attributes = bound_attributes;
  }
  const ScopedOverride node_override(node_, &node);
  const ScopedOverride first_id_override(first_new_id_, inference_.pool.node_count());
  NodeConstraints c(context_, node);
  try {
    std::optional<ResultTypes> results = run_rule(node, resolved, operation, inputs, c);
    if (!c.path().empty()) return join_path_results(node, resolved, operation, inputs, c, std::move(results));
    return std::move(*results);
  } catch (const MalformedNodeError& error) {
    throw Error(Error::Kind::BadFile,
                format_text("{} {} is malformed: {}", escape_for_terminal(get_qualified_name(operation)),
                            quote_name(get_node_label(node)), escape_for_terminal(error.message)),
                get_node_label(node));
  }
}

GraphInferencer::ResultTypes GraphInferencer::join_path_results(const Node& node, const ResolvedOperation& resolved,
                                                                const Operation& operation, TypeList inputs,
                                                                NodeConstraints& c, std::optional<ResultTypes> first) {
  std::vector<std::pair<Cond, ResultTypes>> runs;
  std::size_t subgraph_run_index = runs_->size();
  while (subgraph_run_index > 0 && (*runs_)[subgraph_run_index - 1].node == &node) --subgraph_run_index;
  for (std::optional<ResultTypes> results = std::move(first);;
       results = run_rule(node, resolved, operation, inputs, c)) {
    Cond when = true;
    for (const Cond taken : c.path()) when = when && taken;
    // A rule may branch after it has inferred a subgraph, so the condition is known only now.
    if (!results) runs_->erase(runs_->begin() + static_cast<std::ptrdiff_t>(subgraph_run_index), runs_->end());
    for (; subgraph_run_index < runs_->size(); ++subgraph_run_index) (*runs_)[subgraph_run_index].condition = when;
    if (results) runs.emplace_back(when, std::move(*results));
    c.end_run();
    if (!c.begin_next_run()) break;
  }
  if (runs.empty()) c.fail("it fails in every case");

  ResultTypes joined;
  for (std::size_t output = 0; output < node.outputs.size(); ++output) {
    SmallVector<ConditionalType, 4> alternatives;
    for (const auto& [when, results] : runs) alternatives.push_back({when, results[output]});
    const auto equals_first = [&](const ConditionalType& entry) { return entry.type == alternatives.front().type; };
    if (std::ranges::all_of(alternatives, equals_first)) {
      joined.push_back(alternatives.front().type);
      continue;
    }
    Type type(alternatives.front().type->dtype, std::nullopt);
    try {
      type = join_types(alternatives);
    } catch (const ArithmeticError& error) {
      inference_.shape_losses.push_back({&node, error.what()});
    }
    joined.push_back(finalize_output_type(node, std::move(type)));
  }
  return joined;
}

// Returns nullopt if the node fails under a path condition that its own rule introduced.
std::optional<GraphInferencer::ResultTypes> GraphInferencer::run_rule(const Node& node,
                                                                      const ResolvedOperation& resolved,
                                                                      const Operation& operation, TypeList inputs,
                                                                      NodeConstraints& c) {
  const ScopedOverride repetition_override(repetition_, Repetition());
  ResultTypes case_inputs;
  const auto finish = [&](Outputs&& outputs) {
    if (outputs.size() < node.outputs.size()) outputs.resize(node.outputs.size());
    std::optional<ResultTypes> results(std::in_place);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      Type& type = outputs[i];
      if (type.is_tensor() && type.dtype == DType::Unknown && resolved.rule != nullptr) {
        type.dtype = try_infer_dtype(*resolved.rule, Operands(node, operation, inputs, *this), i);
      }
      results->push_back(node.outputs[i] == kNoValue ? nullptr : finalize_output_type(node, std::move(type)));
    }
    return results;
  };
  const auto finish_as_unknown = [&](const std::string& reason) {
    c.report_unchecked(reason);
    inference_.subgraphs.mark_incomplete(node);
    if (std::ranges::none_of(inputs, is_unranked)) inference_.shape_losses.push_back({&node, reason});
    return finish({});
  };
  try {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr || inputs[i]->kind != Type::Kind::Cases) continue;
      if (case_inputs.empty()) case_inputs.assign(inputs.begin(), inputs.end());
      case_inputs[i] = table_.intern(Type(branch_on_cases(c, *inputs[i]->parts)));
    }
    if (!case_inputs.empty()) inputs = case_inputs;
    if (resolved.rule == nullptr)
      return finish(resolved.function != nullptr ? infer_function_call(operation, *resolved.function, inputs)
                                                 : use_declared_types(node, c));
    if (resolved.rule->is_newer_opset) {
      c.report_trusted(
          format_text("opset {} is newer than the rule for {}", operation.version, get_qualified_name(operation)));
    }
    return finish(resolved.rule->shapes(Operands(node, operation, inputs, *this), c));
  } catch (const InsufficientInfoError& error) {
    return finish_as_unknown(error.message);
  } catch (const ArithmeticError& error) {
    return finish_as_unknown(error.what());
  } catch (const InfeasiblePathError&) {
    if (c.path().empty()) throw;
    return std::nullopt;
  }
}

Outputs GraphInferencer::use_declared_types(const Node& node, NodeConstraints& c) {
  const std::string name = get_qualified_name(*node.operation);
  inference_.subgraphs.mark_incomplete(node);
  Outputs outputs;
  // Unlike the shapes stored in an ONNX file, these come from the operator's own meta kernel.
  const bool uses_recorded_dims = inference_.program.format == Program::Format::Pt2;
  if (uses_recorded_dims && !recorded_formulas_) recorded_formulas_.emplace(inference_.program, inference_.signature);
  bool is_complete = uses_recorded_dims;
  for (const ValueId value : node.outputs) {
    const DeclaredType* declared = get_declared_type(value);
    outputs.push_back(uses_recorded_dims && value != kNoValue
                          ? make_recorded_type(declared, *recorded_formulas_, c, is_complete)
                          : make_type_with_unknown_dims(declared, c));
  }
  c.report_unchecked(format_text("there is no rule for {}", name));
  if (!is_complete) {
    inference_.shape_losses.push_back(
        {&node,
         format_text("there is no rule for {0}; write one with @rule(\"{0}\") and pass its file to --rules", name)});
  }
  if (std::ranges::any_of(outputs, [](const Type& type) { return type.dtype != DType::Unknown || type.shape; })) {
    c.report_trusted(uses_recorded_dims ? "no rule; dtype and shape are as the file records them"
                                        : "no rule; dtype and rank are as the file declares");
  }
  return outputs;
}

const Type* GraphInferencer::finalize_output_type(const Node& node, Type&& type) {
  if (type.shape && type.shape->rank() > kMaxRank) {
    inference_.shape_losses.push_back({&node, format_text("the rank is above {}", kMaxRank)});
    type = Type(type.dtype, std::nullopt);
  }
  if (int remaining = kMaxComposites; !is_within_composite_limit(type, remaining)) {
    inference_.shape_losses.push_back({&node, "the type is nested too deeply"});
    type = Type();
  }
  if (!type.shape) return table_.intern(std::move(type));
  const bool has_opaque_dims = inference_.options.rewrite_mode || inference_.options.finds_only_equalities;
  for (Dim& dim : *type.shape) {
    if (has_opaque_dims) dim = context_.make_opaque_if_complex(&node, dim);
    if (!exceeds_formula_limits(dim, node, first_new_id_)) continue;
    inference_.shape_losses.push_back({&node, "a formula is too long"});
    dim = context_.add_data_symbol(&node, 0, {});
  }
  const Type* interned = table_.intern(std::move(type));
  if (interned->elements || !may_be_shape_tensor(*interned)) return interned;

  std::optional<ElementRange> range = get_element_range(*interned);
  const Interval dtype_range = get_value_range(interned->dtype);
  if (!range && dtype_range.has_low()) range = ElementRange{dtype_range.low, dtype_range.high};
  Elements elements;
  for (std::int64_t i = interned->shape->count_elements().offset(); i > 0; --i) {
    elements.push_back(range ? context_.add_data_symbol(&node, range->low, range->high)
                             : context_.add_data_symbol(&node, {}, {}));
  }
  Type with_symbols(interned->dtype, *interned->shape, std::move(elements));
  with_symbols.copy_source(*interned);
  return table_.intern(std::move(with_symbols));
}

}  // namespace symshape
