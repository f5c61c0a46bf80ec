#include "language/evaluation.h"

#include <algorithm>
#include <utility>

#include "base/placeholders.h"
#include "expr/print.h"
#include "language/binding.h"
#include "language/interpreter.h"
#include "language/operations.h"

namespace symshape::language {
namespace {

using Kind = Object::Kind;

void add_outputs(SymbolicExecutor& executor, const Object& result, int depth, Outputs& outputs) {
  if (result.is_integer()) {
    outputs.emplace_back(result.kind == Kind::Bool ? DType::Bool : DType::Int64, Shape{}, Elements{result.number});
  } else if (result.kind == Kind::Opaque) {
    outputs.emplace_back();
    executor.report_unchecked("the rank of an input is not known");
  } else if (!result.is_sequence()) {
    throw_type_error("the rule to return a shape or a tuple of shapes", result);
  } else if (depth == 2 || std::ranges::all_of(executor.get_items(result), &Object::is_number)) {
    outputs.emplace_back(get_checked_shape(executor, result));
  } else {
    executor.consume_steps(executor.get_items(result).size());
    for (const Object& item : executor.get_items(result)) add_outputs(executor, item, depth + 1, outputs);
  }
}

Outputs run_entry(SymbolicExecutor& executor, const EntryPoint& entry, const Schema& schema, const Operands& in) {
  // Errors in the result are reported at the function's position, so this scope is never left.
  executor.enter_node(executor.module().functions[entry.function_index].position);
  const Object result = call_function(executor, entry.function_index, bind_arguments(executor, entry, in));
  const auto is_tensor = [](const Schema::Argument& declared) { return declared.element == "Tensor"; };
  Outputs outputs;
  if (schema.results.size() > 1 && executor.get_items(result).size() != schema.results.size()) {
    throw RuleError{format_text("the rule returns {} results, but the schema has {}", executor.get_items(result).size(),
                                schema.results.size())};
  }
  if (schema.results.size() > 1 || (schema.results.size() == 1 && schema.results[0].is_list)) {
    for (const Object& item : executor.get_items(result)) add_outputs(executor, item, 1, outputs);
  } else if (result.is_integer() && std::ranges::all_of(schema.results, is_tensor)) {
    throw_type_error("the rule to return a list of dims", result);
  } else if (result.kind == Kind::None && !in.has_output(0) && in.output_count() <= 1) {
    return outputs;  // the operator only writes to its arguments
  } else if (!schema.has_signature || !schema.results.empty()) {
    add_outputs(executor, result, 0, outputs);
  }
  return outputs;
}

void apply_upper_bounds(SymbolicExecutor& executor, Outputs& lower, const Outputs& upper) {
  const auto same_rank = [](const Type& a, const Type& b) {
    return !a.shape || !b.shape || a.shape->rank() == b.shape->rank();
  };
  if (!std::ranges::equal(lower, upper, same_rank)) throw RuleError{"the lower and upper bounds differ in rank"};
  const auto make_bounded_dim = [&](Expr lower_bound, Expr upper_bound) {
    return executor.can_prove(lower_bound == upper_bound)
               ? lower_bound
               : executor.create_data_dependent_dim(lower_bound, upper_bound);
  };
  for (std::size_t i = 0; i < lower.size(); ++i) {
    if (!upper[i].shape) lower[i].shape.reset();
    if (!lower[i].shape) continue;
    std::ranges::transform(*lower[i].shape, *upper[i].shape, lower[i].shape->begin(), make_bounded_dim);
    if (lower[i].elements)
      lower[i].elements =
          upper[i].elements
              ? std::optional(Elements{make_bounded_dim((*lower[i].elements)[0], (*upper[i].elements)[0])})
              : std::nullopt;
  }
}

/// Constraints for sizes that are all constants.
class ConcreteConstraints final : public Constraints {
 public:
  void require(Cond condition, const GuardMessage& reason) override {
    if (condition.is_true()) return;
    throw Error(Error::Kind::Rejected,
                substitute_placeholders(reason.text, reason.sizes, [](Expr size) { return to_string(size); }));
  }
  bool assume(Cond condition, std::string_view /*reason*/) override { return condition.is_true(); }
  bool assume_nonzero(Dim size) override { return !size.is(0); }
  void mark_cache_length(Dim /*size*/) override {}
  void report_unchecked(std::string /*reason*/) override {}
  void report_trusted(std::string /*reason*/) override {}
  Dim create_data_dependent_dim(Dim /*lower_bound*/, std::optional<Dim> /*upper_bound*/) override {
    throw InsufficientInfoError{"a size is not known"};
  }
  bool branch(Cond condition) override { return condition.is_true(); }
  Expr simplify(Expr e) override { return e; }
  bool can_prove(Cond condition) override { return condition.is_true(); }
  Interval get_bounds(Expr e) override { return Interval::point(e.offset()); }
};

}  // namespace

Outputs apply_rule(const Module& module, const RuleSignature& signature, const Operands& in, Constraints& c) {
  SymbolicExecutor executor(module, c);
  try {
    Outputs outputs = run_entry(executor, signature.entry, signature.schema, in);
    if (signature.upper)
      apply_upper_bounds(executor, outputs, run_entry(executor, *signature.upper, signature.schema, in));
    return outputs;
  } catch (const UnreachablePath&) {
    c.fail("the rule rejects every size");
  } catch (const UnsupportedOperationError& error) {
    c.report_unchecked(module.source.format_location(executor.position()) + ": " + error.what());
  } catch (const RuleError& error) {
    // The path may be infeasible, in which case the rule is correct.
    if (!executor.is_conditional())
      throw Error(Error::Kind::Usage, module.source.format_diagnostic({executor.position(), error.message}));
    c.report_unchecked(module.source.format_location(executor.position()) + ": " + error.message);
  }
  throw InsufficientInfoError{"the rule cannot be evaluated on these sizes"};
}

std::string evaluate_to_text(const Module& module, std::uint32_t function_index) {
  ConcreteConstraints constraints;
  SymbolicExecutor executor(module, constraints);
  try {
    String text;
    append_string(executor, call_function(executor, function_index), text);
    return std::move(text.characters);
  } catch (const RuleError& error) {
    throw Error(Error::Kind::Usage, error.message);
  } catch (const InsufficientInfoError& unknown) {
    throw Error(Error::Kind::Usage, unknown.message);
  } catch (const UnsupportedOperationError& error) {
    throw Error(Error::Kind::Usage, error.what());
  } catch (const ArithmeticError& error) {
    throw Error(Error::Kind::Usage, error.what());
  }
}

}  // namespace symshape::language
