#include "symshape/formula.h"

#include <functional>

#include "api/state.h"
#include "base/format.h"
#include "expr/print.h"
#include "expr/substitute.h"

namespace symshape {
namespace {

using Owner = std::shared_ptr<AnalysisState>;

/// Runs `work()` under the lock of `owner`. A constant has no owner and needs no lock.
template <class Work>
auto run_with_lock(const Owner& owner, Work work) {
  if (owner) return owner->run_locked([&](Inference& /*inference*/) { return work(); });
  try {
    return work();
  } catch (const ArithmeticError& error) {
    throw Error(Error::Kind::Usage, error.what());
  }
}

Formula apply_binary_operation(Expr (*operation)(Expr, Expr), const Formula& a, const Formula& b) {
  const Owner& owner = FormulaAccess::get_owner(a) ? FormulaAccess::get_owner(a) : FormulaAccess::get_owner(b);
  if (FormulaAccess::get_owner(b) && FormulaAccess::get_owner(b) != owner) {
    throw Error(Error::Kind::Usage, "formulas of two different analyses cannot be combined");
  }
  return run_with_lock(owner, [&] {
    return FormulaAccess::make_formula(owner, operation(FormulaAccess::get_expr(a), FormulaAccess::get_expr(b)));
  });
}

}  // namespace

Formula FormulaAccess::make_formula(const Owner& get_owner, Expr e) {
  Formula formula(e.offset());
  formula.node_ = e.node();
  if (!e.is_constant()) formula.owner_ = get_owner;
  return formula;
}

Formula FormulaAccess::make_formula(const Owner& get_owner, Cond condition) {
  Formula formula = make_formula(get_owner, condition.as_integer());
  formula.is_condition_ = true;
  return formula;
}

std::vector<std::string> Formula::symbols() const {
  return run_with_lock(owner_, [&] {
    std::vector<std::string> names;
    for (const SymbolId id : collect_symbols({node_, offset_})) names.push_back(node_->pool->name(id));
    return names;
  });
}

std::optional<std::int64_t> Formula::lower_bound() const {
  if (!owner_) return offset_;
  const Interval bounds =
      owner_->run_locked([&](Inference& inference) { return inference.solver.get_bounds({node_, offset_}); });
  return bounds.has_low() ? std::optional(bounds.low) : std::nullopt;
}

std::optional<std::int64_t> Formula::upper_bound() const {
  if (!owner_) return offset_;
  const Interval bounds =
      owner_->run_locked([&](Inference& inference) { return inference.solver.get_bounds({node_, offset_}); });
  return bounds.has_high() ? std::optional(bounds.high) : std::nullopt;
}

std::string Formula::str() const {
  const Expr e(node_, offset_);
  return run_with_lock(owner_, [&] { return is_condition_ ? to_string(Cond::from_integer(e)) : to_string(e); });
}

Formula::Spelling Formula::spell() const {
  return run_with_lock(owner_, [&] {
    const Expr e(node_, offset_);
    Printer print;
    Spelling full_text{is_condition_ ? print(Cond::from_integer(e)) : print(e)};
    for (const Definition& definition : print.definitions())
      full_text.definitions.emplace_back(definition.name, definition.text);
    return full_text;
  });
}

Formula Formula::substitute(const SymbolValues& values) const {
  Formula result = run_with_lock(owner_, [&] {
    Substitution substitution([&](SymbolId id) -> std::optional<Expr> {
      const std::string& name = node_->pool->name(id);
      const auto given = values.find(name);
      if (given == values.end()) return std::nullopt;
      // Normal forms rely on these ranges: `max(n, 0)` is just `n`.
      if (!get_range(node_->pool->symbol(id)).contains(given->second)) {
        throw Error(Error::Kind::Usage,
                    format_text("{} cannot be {}, which is outside the range of the symbol", name, given->second));
      }
      return given->second;
    });
    return FormulaAccess::make_formula(owner_, substitution(Expr(node_, offset_)));
  });
  result.is_condition_ = is_condition_;
  return result;
}

std::int64_t Formula::evaluate(const SymbolValues& values) const {
  const Formula result = substitute(values);
  if (const std::optional<std::int64_t> value = result.constant()) return *value;
  throw Error(Error::Kind::Usage, format_text("the formula needs a value for {}", result.symbols().front()));
}

std::size_t Formula::hash() const {
  return (std::hash<const void*>{}(node_) * 31) + std::hash<std::int64_t>{}(offset_);
}

Formula operator+(const Formula& a, const Formula& b) { return apply_binary_operation(operator+, a, b); }
Formula operator-(const Formula& a, const Formula& b) { return apply_binary_operation(operator-, a, b); }
Formula operator-(const Formula& a) { return apply_binary_operation(operator-, 0, a); }
Formula operator*(const Formula& a, const Formula& b) { return apply_binary_operation(operator*, a, b); }
Formula operator%(const Formula& a, const Formula& b) { return apply_binary_operation(operator%, a, b); }
Formula floor_divide(const Formula& a, const Formula& b) { return apply_binary_operation(floor_div, a, b); }
Formula minimum(const Formula& a, const Formula& b) { return apply_binary_operation(min, a, b); }
Formula maximum(const Formula& a, const Formula& b) { return apply_binary_operation(max, a, b); }

}  // namespace symshape
