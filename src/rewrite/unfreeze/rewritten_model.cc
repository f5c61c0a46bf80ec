#include "rewrite/unfreeze/rewritten_model.h"

#include <algorithm>
#include <deque>
#include <string_view>
#include <utility>

#include "analysis/labels.h"
#include "base/format.h"
#include "base/text.h"
#include "expr/print.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

[[noreturn]] void throw_verification_error(std::string_view reason, const Node* node = nullptr) {
  throw Error(Error::Kind::Rejected, format_text("the unfrozen model fails verification: {}", reason),
              node == nullptr ? std::string() : get_node_label(*node));
}

/// Keeps the dtype and the rank.
void remove_stored_dims(onnx::MutableModel& model, ValueId value) {
  const DeclaredType* declared = model.value(value).declared;
  if (declared == nullptr) return;
  std::deque<DeclaredType> levels{*declared};
  while (levels.back().member != nullptr) {
    DeclaredType& container = levels.back();
    container.member = &levels.emplace_back(*container.member);
  }
  const std::vector<DeclaredDim> dims(levels.back().dims.size());
  levels.back().dims = dims;
  model.set_declared_type(value, &levels.front());
}

void store_output_type(onnx::MutableModel& model, const ExpectedType& output) {
  const onnx::MutableValue& value = model.value(output.value);
  if (value.is_input) return;
  if (!output.type.shape) return remove_stored_dims(model, output.value);
  std::deque<std::string> names;
  std::vector<DeclaredDim> dims;
  for (const Dim dim : *output.type.shape) {
    const bool has_formula = !dim.is_constant() && !depends_on_data(dim);
    dims.push_back({dim.constant().value_or(-1), names.emplace_back(has_formula ? to_string(dim) : std::string())});
  }
  const DType dtype =
      value.declared != nullptr && value.declared->dtype != DType::Unknown ? value.declared->dtype : output.type.dtype;
  const DeclaredType type{DeclaredType::Kind::Tensor, dtype, true, dims};
  model.set_declared_type(output.value, &type);
}

/// Decides conditions of the result's inference under the constraints of the plan.
class ResultVerifier {
 public:
  ResultVerifier(Inference& plan, const Inference& result, std::span<const ExpectedType> inputs)
      : plan_(plan),
        symbols_(result.signature.origins.size()),
        translate_([this](SymbolId id) { return symbols_[id]; }) {
    boost::unordered_flat_map<ValueId, const Type*> types;
    for (const ExpectedType& input : inputs) types[input.value] = &input.type;
    for (SymbolId id = 0; id < symbols_.size(); ++id) {
      const SymbolOrigin& origin = result.signature.origins[id];
      if (origin.kind == SymbolOrigin::Kind::Data || !types.contains(origin.input)) continue;
      const Type& type = *types[origin.input];
      if (origin.kind == SymbolOrigin::Kind::Axis) {
        symbols_[id] = (*type.shape)[origin.index];
      } else if (type.elements) {
        symbols_[id] = (*type.elements)[origin.index];
      }
    }
  }

  bool can_prove_equal(Dim actual, Dim expected) {
    if (depends_on_data(expected)) return true;
    return can_translate(actual) && can_prove_in_plan(translate_(actual) == expected);
  }

  bool can_prove(Cond condition) {
    return can_translate(condition.as_integer()) && can_prove_in_plan(translate_(condition));
  }

 private:
  bool can_translate(Expr e) const {
    return std::ranges::all_of(collect_symbols(e), [&](SymbolId id) { return symbols_[id].has_value(); });
  }

  bool can_prove_in_plan(Cond condition) {
    if (condition.is_true() || plan_.solver.simplify_by_cases(condition).is_true()) return true;
    const Solver::Scope scope(plan_.solver);
    return !plan_.solver.add_constraint(!condition);
  }

  Inference& plan_;
  std::vector<std::optional<Expr>> symbols_;
  Substitution translate_;
};

}  // namespace

InferredModel build_and_infer(onnx::MutableModel& model, const Registry& registry) {
  InferredModel result{model.build()};
  result.inference = run_inference(result.model->program, registry, {});
  return result;
}

void remove_stored_shapes(onnx::MutableModel& model) {
  for (ValueId id = 0; id < model.value_count(); ++id) {
    const onnx::MutableValue& value = model.value(id);
    if (value.graph == nullptr || value.declared == nullptr) continue;
    if (!value.is_input && value.output_count == 0) {
      model.set_declared_type(id, nullptr);
    } else if (value.graph != &model.top_graph()) {
      remove_stored_dims(model, id);
    }
  }
}

void remove_unused_values(onnx::MutableModel& model) {
  for (onnx::MutableNode& node : model.top_graph().reversed_nodes()) {
    if (!model.has_used_output(node)) model.remove_node(node);
  }
  for (const ValueId id : std::vector(model.top_graph().initializers)) {
    if (model.value(id).graph != nullptr && !model.value(id).is_input && !model.is_used(id))
      model.remove_initializer(id);
  }
}

InferredModel finish_and_verify(onnx::MutableModel& model, Inference& plan, const Registry& registry,
                                std::span<const ExpectedType> inputs, std::span<const ExpectedType> outputs) {
  remove_unused_values(model);
  for (const ExpectedType& output : outputs) store_output_type(model, output);
  InferredModel result;
  try {
    result = build_and_infer(model, registry);
  } catch (const Error& error) {
    throw_verification_error(error.what());
  }
  ResultVerifier verifier(plan, *result.inference, inputs);
  for (const Guard& guard : result.inference->guards) {
    if (guard.kind != GuardKind::Required || verifier.can_prove(guard.condition)) continue;
    const GuardSource& source = guard.sources.back();
    throw_verification_error(format_text("{} requires {}", format_node_label(*source.node), to_string(guard.condition)),
                             source.node);
  }
  for (const auto& [value, expected] : outputs) {
    const Type& actual = *result.inference->types[value];
    const auto is_equal = [&](Dim actual_dim, Dim expected_dim) {
      return verifier.can_prove_equal(actual_dim, expected_dim);
    };
    if (!expected.shape || (actual.shape && std::ranges::equal(*actual.shape, *expected.shape, is_equal))) continue;
    throw_verification_error(format_text("output {} is {}, not {}",
                                         quote_name(result.model->program.values[value].name), to_string(actual),
                                         to_string(expected)));
  }
  return result;
}

}  // namespace symshape
