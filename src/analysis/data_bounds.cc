#include "analysis/data_bounds.h"

#include <optional>
#include <string>
#include <variant>

#include "base/format.h"
#include "expr/read.h"

namespace symshape {
namespace {

std::optional<SymbolId> find_symbol_by_name(const ExprPool& pool, std::string_view name) {
  for (SymbolId id = 0; id < pool.symbol_count(); ++id) {
    if (pool.name(id) == name) return id;
  }
  return std::nullopt;
}

/// A bound may refer only to the inputs, so that bounds cannot form a cycle.
Expr read_data_bound(const ExprPool& pool, const AstNode& syntax, const Declaration& declaration) {
  const NameResolver resolve = [&](const AstNode& name) -> std::optional<Number> {
    const std::optional<SymbolId> id = find_symbol_by_name(pool, get_dotted_name(name));
    return id && !depends_on_data(pool.symbol(*id)) ? std::optional<Number>(pool.symbol(*id)) : std::nullopt;
  };
  try {
    return read_integer(syntax, resolve);
  } catch (const SyntaxError& error) {
    declaration.throw_error(error.what());
  }
}

}  // namespace

bool is_data_symbol_name(std::string_view name) {
  return name.size() > 1 && name[0] == 'u' && name.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

void apply_data_bound(Inference& inference, const DimDeclaration& declaration) {
  const std::optional<SymbolId> id = find_symbol_by_name(inference.pool, declaration.name);
  if (!id || !is_data_symbol_name(declaration.name)) {
    declaration.throw_error(
        format_text("no data-dependent size is named '{}'; `symshape infer --all` lists them", declaration.name));
  }
  const Expr symbol = inference.pool.symbol(*id);
  const SizeSpec& spec = declaration.sizes.front();
  const auto* range = std::get_if<SizeRange>(&spec);
  if (declaration.sizes.size() > 1 || (range != nullptr && (!range->upper_bound || range->step != 1)))
    declaration.throw_error("expected one size, or one range with an upper bound and no step");

  const auto read = [&](const AstNode& syntax) { return read_data_bound(inference.pool, syntax, declaration); };
  const std::optional<std::int64_t> size = get_constant_size(spec);
  const Expr high = size ? Expr(*size) : read(range != nullptr ? *range->upper_bound : std::get<AstNode>(spec));
  Cond holds = range != nullptr ? symbol <= high : symbol == high;
  if (range != nullptr && range->lower_bound) holds = holds && symbol >= read(*range->lower_bound);
  if (!inference.solver.add_constraint(holds))
    declaration.throw_error(format_text("the model never gives {} such a size", declaration.name));
  std::optional<Expr>& upper_bound = inference.signature.origins[*id].upper_bound;
  upper_bound = upper_bound ? min(*upper_bound, high) : high;
}

}  // namespace symshape
