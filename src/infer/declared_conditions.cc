#include "infer/declared_conditions.h"

#include <ranges>
#include <utility>

#include "base/format.h"
#include "base/suggest.h"
#include "expr/read.h"

namespace symshape {
namespace {

[[noreturn]] void throw_dtype_mismatch(const Declaration& contents, const ElementValue& element, DType dtype) {
  const std::string text = std::visit([](auto value) { return format_text("{}", value); }, element);
  contents.throw_error(format_text("{}{} is not a value of type {}",
                                   std::holds_alternative<double>(element) ? "the float " : "", text,
                                   dtype_name(dtype)));
}

std::int64_t convert_integer_element(const Declaration& contents, const ElementValue& element, DType dtype) {
  if (const auto* flag = std::get_if<bool>(&element); flag != nullptr && dtype == DType::Bool) return *flag ? 1 : 0;
  const auto* integer = std::get_if<std::int64_t>(&element);
  if (integer == nullptr || !get_value_range(dtype).contains(*integer)) throw_dtype_mismatch(contents, element, dtype);
  return *integer;
}

Real convert_float_element(const Declaration& contents, const ElementValue& element, DType dtype) {
  if (std::holds_alternative<bool>(element)) throw_dtype_mismatch(contents, element, dtype);
  const Real number(std::visit([](auto value) { return static_cast<double>(value); }, element));
  return dtype == DType::Float32 ? f32(number) : number;
}

class DeclaredConditionBuilder {
 public:
  DeclaredConditionBuilder(std::span<const InputSpec> plans, DimNameTable sizes, const ExprPool& pool,
                           Signature& signature)
      : plans_(plans), sizes_(std::move(sizes)), pool_(pool), signature_(signature) {}

  void add_all_conditions(const Program& program, const DeclarationSet& declarations) {
    // The file's conditions come first, and use the file's dim names.
    for (const std::string& text : program.declared_conditions) add_file_condition(text);
    if (declarations.empty()) return;
    add_aliases();
    for (const auto& [alias, name] : program.dim_aliases) {
      if (const auto found = sizes_.by_file_name.find(name); found != sizes_.by_file_name.end())
        sizes_.by_user_name.try_emplace(alias, found->second);
    }
    for (std::size_t i = 0; i < plans_.size(); ++i) {
      declare_shapes(plans_[i], signature_.inputs[i]);
      if (plans_[i].contents) declare_contents(plans_[i], signature_.inputs[i].type);
    }
    for (const DimDeclaration& dim : declarations.dims) declare_dim(dim);
    for (const ConditionDeclaration& assumption : declarations.assumptions)
      add_condition(assumption, [&] { return read_condition(assumption.condition, make_resolver()); });
  }

 private:
  /// A symbol can also be referenced by the names that the user and the file gave it. A name that the user gave to a
  /// fixed axis, or in only some of an input's shapes, denotes that axis.
  void add_aliases() {
    for (SymbolId id = 0; id < pool_.symbol_count(); ++id) {
      if (signature_.origins[id].kind == SymbolOrigin::Kind::Data) continue;
      sizes_.by_user_name.try_emplace(pool_.name(id), pool_.symbol(id));
      suggested_names_.push_back(pool_.name(id));
    }
    for (const auto& [plan, input] : std::views::zip(plans_, signature_.inputs)) {
      for (const ShapeDeclaration& shape : plan.shapes) {
        for (std::size_t axis = 0; axis < shape.sizes.size(); ++axis) {
          const std::string_view name = get_size_name(shape.sizes[axis]);
          if (!name.empty()) sizes_.by_user_name.try_emplace(name, (*input.type.shape)[axis]);
        }
      }
    }
    sizes_.by_user_name.insert(sizes_.by_file_name.begin(), sizes_.by_file_name.end());
  }

  Expr resolve_dim_name(std::string_view name) const {
    if (const auto known = sizes_.by_user_name.find(name); known != sizes_.by_user_name.end()) return known->second;
    if (const auto index = find_name(name, suggested_names_)) return sizes_.by_user_name.at(suggested_names_[*index]);
    throw SyntaxError(format_text("no dim is named '{}'; {}", name, suggest_name(name, suggested_names_)), 0);
  }

  NameResolver make_resolver() const {
    return [this](const AstNode& syntax) -> std::optional<Number> {
      const std::string name = get_dotted_name(syntax);
      return name.empty() ? std::nullopt : std::optional<Number>(resolve_dim_name(name));
    };
  }

  template <class Read>
  void add_condition(const Declaration& declaration, Read read) {
    Cond condition = true;
    try {
      condition = read();
    } catch (const SyntaxError& error) {
      declaration.throw_error(error.what());
    } catch (const ArithmeticError& error) {
      declaration.throw_error(error.what());
    }
    if (condition.is_false()) declaration.throw_error("no input of this model meets it", Error::Kind::Rejected);
    if (!condition.is_true()) signature_.conditions.push_back({condition, declaration.source});
  }

  void add_file_condition(const std::string& text) {
    const NameResolver resolve = [this](const AstNode& syntax) -> std::optional<Number> {
      const auto known = sizes_.by_file_name.find(get_dotted_name(syntax));
      return known == sizes_.by_file_name.end() ? std::nullopt : std::optional<Number>(known->second);
    };
    const std::string source = format_text("{}{}", kFileConditionPrefix, text);
    try {
      const Cond condition = read_condition(parse_expression(text), resolve);
      if (!condition.is_true()) signature_.conditions.push_back({condition, source});
    } catch (const SyntaxError& error) {
      throw Error(Error::Kind::BadFile, format_text("{}: {}", source, error.what()));
    }
  }

  /// `spec` must be a constant, a name or a formula.
  Expr evaluate_size(const SizeSpec& spec) const {
    if (const auto* formula = std::get_if<AstNode>(&spec)) return read_integer(*formula, make_resolver());
    if (const auto* named = std::get_if<SizeName>(&spec)) return resolve_dim_name(named->name);
    return std::get<std::int64_t>(spec);
  }

  Cond build_range_condition(Expr size, const SizeRange& range) const {
    const Expr low = range.lower_bound ? read_integer(*range.lower_bound, make_resolver()) : Expr(0);
    Cond in_range = range.lower_bound ? size >= low : Cond(true);
    if (range.upper_bound) {
      const Expr high = read_integer(*range.upper_bound, make_resolver());
      if (range.lower_bound && (low > high).is_true()) throw SyntaxError("the range ends before it starts", 0);
      in_range = in_range && size <= high;
    }
    return range.step == 1 ? in_range : in_range && (size - low) % range.step == 0;
  }

  /// The condition that `actual` is the declared shape. Replaces each axis that is declared with a single size.
  Cond build_shape_condition(const ShapeDeclaration& declared, Shape& actual) const {
    Cond matches = true;
    for (std::size_t axis = 0; axis < actual.rank(); ++axis) {
      const SizeSpec& spec = declared.sizes[axis];
      if (is_unconstrained(spec)) continue;
      if (const auto* range = std::get_if<SizeRange>(&spec)) {
        matches = matches && build_range_condition(actual[axis], *range);
        continue;
      }
      const Expr size = evaluate_size(spec);
      matches = matches && actual[axis] == size;
      actual[axis] = size;
    }
    return matches;
  }

  void declare_shapes(const InputSpec& plan, Input& input) {
    if (plan.shapes.empty()) return;
    Declaration all;
    Cond any = false;
    for (const ShapeDeclaration& declared : plan.shapes) {
      Shape shape = *input.type.shape;
      // Evaluate each shape separately first, so that an error names its own flag.
      add_condition(declared, [&] {
        const Cond matches = build_shape_condition(declared, shape);
        any = any || matches;
        return Cond(!matches.is_false());
      });
      if (plan.shapes.size() > 1) input.alternatives.push_back(std::move(shape));
      all.source += (all.source.empty() ? "" : " ") + declared.source;
    }
    add_condition(all, [&] { return any; });
  }

  void declare_contents(const InputSpec& plan, Type& type) {
    const ValueDeclaration& contents = *plan.contents;
    const std::vector<std::int64_t> sizes = deduce_shape_from_contents(plan);
    Cond holds = true;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) holds = holds && (*type.shape)[axis] == sizes[axis];
    if (!type.elements) type.elements.emplace();
    for (const auto& [index, element] : std::views::enumerate(contents.elements)) {
      if (is_float(type.dtype)) {
        type.elements->push_back(convert_float_element(contents, element, type.dtype).stored());
      } else if (!contents.keeps_integers_symbolic) {
        holds = holds && (*type.elements)[index] == convert_integer_element(contents, element, type.dtype);
      }
    }
    add_condition(contents, [&] { return holds; });
  }

  void declare_dim(const DimDeclaration& dim) {
    add_condition(dim, [&] {
      const Expr size = resolve_dim_name(dim.name);
      Cond any = false;
      for (const SizeSpec& spec : dim.sizes) {
        if (get_constant_size(spec).value_or(0) < 0 && get_range(size).low >= 0)
          dim.throw_error("a size cannot be negative");
        const auto* range = std::get_if<SizeRange>(&spec);
        any = any || (range != nullptr ? build_range_condition(size, *range) : size == evaluate_size(spec));
      }
      if (any.is_false() && size.is_constant()) {
        dim.throw_error(format_text("the model fixes {} at {}", dim.name, size.offset()), Error::Kind::Rejected);
      }
      return any;
    });
  }

  std::span<const InputSpec> plans_;
  DimNameTable sizes_;
  const ExprPool& pool_;
  Signature& signature_;
  /// The names to suggest.
  std::vector<std::string_view> suggested_names_;
};

}  // namespace

void declare_conditions(const Program& program, const DeclarationSet& declarations, std::span<const InputSpec> plans,
                        DimNameTable sizes, const ExprPool& pool, Signature& signature) {
  DeclaredConditionBuilder(plans, std::move(sizes), pool, signature).add_all_conditions(program, declarations);
}

}  // namespace symshape
