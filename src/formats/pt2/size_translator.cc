#include "formats/pt2/size_translator.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "base/format.h"
#include "expr/print.h"
#include "expr/read.h"
#include "expr/substitute.h"
#include "formats/pt2/sympy.h"

namespace symshape::pt2 {
namespace {

/// PyTorch traces as if no size were 0 or 1, and enforces a lower bound only if it exceeds this value.
constexpr std::int64_t kUnenforcedMinimum = 2;

struct GuardFunction {
  std::string_view torch_name;
  std::string_view formula_name;
};

constexpr GuardFunction kGuardFunctions[] = {
    {"torch.sym_max", "max"}, {"torch.sym_min", "min"},    {"torch.sym_float", "float"},
    {"torch.sym_int", "int"}, {"torch._sym_sqrt", "sqrt"}, {"torch.sym_sqrt", "sqrt"},
};

using Definitions = std::unordered_map<std::string_view, std::string_view>;

/// Appends `text` to `expanded` with the printer's definitions inlined, which may double its length at each level.
/// Subtracts the length from `remaining_bytes`.
void expand_definitions(std::string_view text, const Definitions& definitions, std::string& expanded,
                        std::size_t& remaining_bytes) {
  while (!text.empty()) {
    const auto* end = std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    const std::string_view word =
        text.substr(0, std::max<std::size_t>(1, static_cast<std::size_t>(end - text.begin())));
    text.remove_prefix(word.size());
    if (word.size() > remaining_bytes)
      throw_bad_file(format_text("the recorded sizes are past the limit of {} bytes", kMaxFormulaBytes));
    remaining_bytes -= word.size();
    if (const auto defined = definitions.find(word); defined != definitions.end()) {
      expanded += '(';
      expand_definitions(defined->second, definitions, expanded, remaining_bytes);
      expanded += ')';
    } else {
      expanded += word;
    }
  }
}

template <class Formula>
std::string print_expanded(Formula formula, std::size_t& remaining_bytes) {
  Printer printer;
  const std::string text = printer(formula);
  Definitions definitions;
  for (const Definition& definition : printer.definitions()) definitions.emplace(definition.name, definition.text);
  std::string expanded;
  expand_definitions(text, definitions, expanded, remaining_bytes);
  return expanded;
}

/// The condition under which Python evaluates `syntax` without dividing by 0.
Cond get_evaluation_precondition(const AstNode& syntax, const NameResolver& resolve) {
  using Kind = AstNode::Kind;
  Cond precondition = true;
  Cond reached = true;
  for (std::size_t index = 0; index < syntax.operands.size(); ++index) {
    const AstNode& operand = syntax.operands[index];
    if (syntax.kind == Kind::Conditional && index > 0) {
      const Cond chosen = read_condition(syntax.operands[0], resolve);
      reached = index == 1 ? chosen : !chosen;
    }
    precondition = precondition && implies(reached, get_evaluation_precondition(operand, resolve));
    const Operator op = operand.preceding_operator;
    if (op == Operator::Divide || op == Operator::FloorDivide || op == Operator::Modulo) {
      precondition = precondition && read_condition(operand, resolve);
    }
    if (syntax.kind == Kind::And) reached = reached && read_condition(operand, resolve);
    if (syntax.kind == Kind::Or) reached = reached && !read_condition(operand, resolve);
  }
  return precondition;
}

/// The text of a size that is a formula.
std::optional<std::string_view> get_formula_text(const Json& size) {
  const Json& value = size.get_only_member();
  return value.key() == "as_expr" ? std::optional(value["expr_str"].text()) : std::nullopt;
}

}  // namespace

SizeTranslator::SizeTranslator(const Json& root, std::vector<UserInput> inputs, Arena& arena)
    : arena_(arena), inputs_(std::move(inputs)) {
  for (const UserInput& input : inputs_) used_names_.emplace(input.name);
  for (const UserInput& input : inputs_) {
    std::vector<Expr>& sizes = input_sizes_.emplace_back();
    for (std::size_t axis = 0; axis < input.sizes.size(); ++axis) sizes.push_back(create_input_size(input, axis));
  }
  apply_ranges(root["range_constraints"]);
  for (const DynamicSize& size : dynamic_sizes_) {
    if (relate_derived_size(size)) continue;
    unparsed_guards_.push_back(
        arena_.copy_string(format_text("{} == {}", print_expanded(size.actual, remaining_formula_bytes_), size.text)));
  }
  if (const Json* guards = root.find("guards_code"); guards != nullptr && !guards->items().empty()) {
    const ArgumentTree arguments(root["graph_module"]);
    for (const Json& guard : guards->items()) add_guard(guard.text(), arguments);
  }
  add_assertions(root["graph_module"]["graph"]);
}

Expr SizeTranslator::get_torch_symbol(std::string_view name) {
  const auto [known, is_new] = torch_symbols_.try_emplace(std::string(name));
  const Interval values = name.starts_with('s') ? Interval{0, kInfinity} : Interval{};
  if (is_new) known->second = pool_.add_symbol(known->first, values);
  return known->second;
}

std::optional<Expr> SizeTranslator::parse_recorded_size(std::string_view text) {
  return read_sympy(text, [this](std::string_view name) { return get_torch_symbol(name); });
}

std::optional<Expr> SizeTranslator::substitute_input_sizes(Expr recorded) const {
  if (!std::ranges::all_of(collect_symbols(recorded), [&](SymbolId id) { return symbol_definitions_.contains(id); }))
    return {};
  return Substitution([&](SymbolId id) { return symbol_definitions_.at(id); })(recorded);
}

std::string SizeTranslator::allocate_dim_name(std::string_view input, std::size_t axis) {
  std::string name = format_text("{}_dim{}", input, axis);
  while (!used_names_.insert(name).second) name += '_';
  return name;
}

/// Each distinct recorded size, such as `s0` or `2*s0`, gets a symbol named after the first axis that has it.
Expr SizeTranslator::create_input_size(const UserInput& input, std::size_t axis) {
  const std::optional<std::string_view> text = get_formula_text(input.sizes[axis]);
  if (input.is_integer) {
    const Expr value = pool_.add_symbol(std::string(input.name), {});
    dynamic_sizes_.push_back({text ? parse_recorded_size(*text) : Expr(input.sizes[axis].get_only_member().integer()),
                              value, text.value_or("")});
    return value;
  }
  if (!text) return input.sizes[axis].get_only_member().integer();
  if (const auto known = axis_symbols_.find(*text); known != axis_symbols_.end()) return known->second;
  const std::optional<Expr> recorded = parse_recorded_size(*text);
  const std::string name = allocate_dim_name(input.name, axis);
  const Expr actual = pool_.add_symbol(name);
  if (recorded && is_symbol(*recorded)) {
    const SymbolId symbol = collect_symbols(*recorded).front();
    if (symbol_definitions_.try_emplace(symbol, actual).second) dim_aliases_.emplace_back(pool_.name(symbol), name);
  }
  dynamic_sizes_.push_back({recorded, actual, *text});
  axis_symbols_.emplace(*text, actual);
  dim_names_.emplace(*text, arena_.copy_string(print_expanded(actual, remaining_formula_bytes_)));
  return actual;
}

/// Relates a derived size to its root symbols. The first size of the form `a*k + b` defines the root `k`. Returns false
/// if no relation can be expressed.
bool SizeTranslator::relate_derived_size(const DynamicSize& size) {
  if (!size.recorded) return false;
  if (const std::optional<Expr> expected = substitute_input_sizes(*size.recorded)) {
    add_condition(size.actual == *expected);
    return true;
  }
  const std::vector<SymbolId> roots = collect_symbols(*size.recorded);
  if (roots.size() != 1) return false;
  const std::int64_t offset = size.recorded->offset();
  const std::optional<Expr> slope = exact_div(*size.recorded - offset, pool_.symbol(roots[0]));
  if (!slope || !slope->is_constant()) return false;
  add_condition((size.actual - offset) % *slope == 0);
  symbol_definitions_.emplace(roots[0], floor_div(size.actual - offset, *slope));
  return true;
}

void SizeTranslator::apply_ranges(const Json& ranges) {
  const auto make_key = [](Expr formula) { return std::pair(formula.node(), formula.offset()); };
  std::map<std::pair<const ExprNode*, std::int64_t>, std::vector<Expr>> by_formula;
  for (const DynamicSize& size : dynamic_sizes_) {
    if (size.recorded && !size.recorded->is_constant()) by_formula[make_key(*size.recorded)].push_back(size.actual);
  }
  for (const Json& range : ranges.members()) {
    const std::optional<Expr> subject = parse_recorded_size(range.key());
    if (!subject) continue;
    const Json* min_value = range.find("min_val");
    const Json* max_value = range.find("max_val");
    for (const Expr size : by_formula[make_key(*subject)]) {
      if (min_value != nullptr && min_value->integer() > kUnenforcedMinimum)
        add_condition(size >= min_value->integer());
      // An upper bound of INT64_MAX - 1 or more means unbounded.
      if (max_value != nullptr && max_value->integer() < kInfinity - 1) add_condition(size <= max_value->integer());
    }
  }
}

std::optional<Number> SizeTranslator::resolve_guard_operand(const AstNode& syntax,
                                                            const ArgumentTree& arguments) const {
  using Kind = AstNode::Kind;
  if (syntax.kind == Kind::Call) {
    const std::string name = get_dotted_name(syntax.operands[0]);
    const auto* function = std::ranges::find(kGuardFunctions, name, &GuardFunction::torch_name);
    if (function == std::end(kGuardFunctions)) return std::nullopt;
    std::vector<Number> operands;
    for (const AstNode& operand : std::span(syntax.operands).subspan(1))
      operands.push_back(
          read_number(operand, [&](const AstNode& inner) { return resolve_guard_operand(inner, arguments); }));
    return call_formula_function(function->formula_name, operands);
  }
  // Either an int argument, or `tensor.size()[axis]`.
  const bool is_size = syntax.kind == Kind::Subscript && syntax.operands[0].kind == Kind::Call;
  const AstNode& method = is_size ? syntax.operands[0].operands[0] : syntax;
  if (is_size &&
      (method.kind != Kind::Attribute || method.text != "size" || syntax.operands[1].kind != Kind::Integer)) {
    return std::nullopt;
  }
  const std::optional<std::size_t> input = arguments.find_leaf_index(is_size ? method.operands[0] : syntax);
  if (!input || *input >= inputs_.size() || inputs_[*input].is_integer == is_size) return std::nullopt;
  const auto axis = static_cast<std::size_t>(is_size ? syntax.operands[1].integer : 0);
  return axis < input_sizes_[*input].size() ? std::optional<Number>(input_sizes_[*input][axis]) : std::nullopt;
}

void SizeTranslator::add_guard(std::string_view code, const ArgumentTree& arguments) {
  const NameResolver resolver = [&](const AstNode& syntax) { return resolve_guard_operand(syntax, arguments); };
  try {
    const AstNode guard = parse_expression(code);
    const Cond condition = read_condition(guard, resolver);
    add_condition(get_evaluation_precondition(guard, resolver));
    add_condition(condition);
  } catch (const SyntaxError&) {
    unparsed_guards_.push_back(code);
  }
}

/// Adds the runtime assertions that depend only on the inputs. The others are handled at their nodes.
void SizeTranslator::add_assertions(const Json& graph) {
  const JsonIndex recorded(graph.find("sym_bool_values"));
  for (const Json& node : graph["nodes"].items()) {
    if (node["target"].text() != "torch.ops.aten._assert_scalar.default" || node["inputs"].items().empty()) continue;
    const Json* flag = node["inputs"].items()[0]["arg"].find("as_sym_bool");
    const Json* name = flag == nullptr ? nullptr : flag->find("as_name");
    const Json* found = name == nullptr ? nullptr : recorded.find(name->text());
    const std::optional<Expr> holds = found == nullptr ? std::nullopt : read_formula(*found);
    if (holds && !holds->is_constant() && !holds->node()->has_variable_divisor) add_condition(*holds != 0);
  }
}

std::optional<Expr> SizeTranslator::read_formula(const Json& size) {
  const std::optional<std::string_view> text = get_formula_text(size);
  const std::optional<Expr> recorded = text ? parse_recorded_size(*text) : std::nullopt;
  return recorded ? substitute_input_sizes(*recorded) : std::nullopt;
}

void SizeTranslator::add_condition(Cond condition) {
  if (!condition.is_true()) conditions_.push_back(print_expanded(condition, remaining_formula_bytes_));
}

DeclaredDim SizeTranslator::read_dim(const Json& size) {
  const std::optional<std::string_view> text = get_formula_text(size);
  if (!text) {
    const std::int64_t fixed = size.get_only_member().integer();
    if (fixed < 0) throw_bad_file(format_text("a tensor has the negative size {}", fixed));
    return {.size = fixed};
  }
  const auto [known, is_new] = dim_names_.try_emplace(*text);
  const std::optional<Expr> formula = is_new ? read_formula(size) : std::nullopt;
  if (formula) known->second = arena_.copy_string(print_expanded(*formula, remaining_formula_bytes_));
  return {.name = known->second};
}

}  // namespace symshape::pt2
