#include "analysis/build_contract.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "analysis/size_ranges.h"
#include "analysis/solved_guards.h"
#include "analysis/symbols.h"
#include "analysis/upper_bound.h"
#include "base/placeholders.h"
#include "expr/print.h"

namespace symshape {
namespace {

using contract::kMaxExactInteger;
using contract::Range;
using contract::Verdict;

constexpr std::size_t kMaxGuardSources = 32;

std::string get_container_kind(const Type& type) {
  if (type.kind == Type::Kind::Sequence) return "sequence";
  if (type.kind == Type::Kind::Optional) return "optional";
  return type.kind == Type::Kind::Map ? "map" : "";
}

Verdict get_failure_verdict(GuardKind kind) {
  if (kind == GuardKind::Required) return Verdict::Invalid;
  return kind == GuardKind::Declared ? Verdict::Outside : Verdict::NotAnalysed;
}

std::vector<contract::NodeNote> convert_to_notes(const std::vector<NodeDiagnostic>& diagnostics) {
  const auto to_note = [](const NodeDiagnostic& diagnostic) {
    return contract::NodeNote{diagnostic.node == nullptr ? "" : get_node_label(*diagnostic.node), diagnostic.reason};
  };
  return diagnostics | std::views::transform(to_note) | std::ranges::to<std::vector>();
}

class MethodSpecBuilder {
 public:
  explicit MethodSpecBuilder(Inference& inference)
      : inference_(inference), symbol_solver_(inference.pool), used_symbols_(inference) {}

  contract::MethodSpec build_spec(std::string name) && {
    spec_.name = std::move(name);
    for (const Guard& guard : inference_.guards) add_guard(guard);
    for (const ValueId output : inference_.program.graph.outputs) {
      if (output != kNoValue) add_output(output);
    }
    for (const InputValueRange& range : inference_.value_ranges) {
      spec_.value_ranges.push_back({std::string(inference_.program.values[range.input].name), format_formula(range.min),
                                    range.max ? format_formula(*range.max) : "", get_node_label(*range.node)});
    }
    const std::vector<SymbolId> used = used_symbols_.get_symbols();
    for (const Input& input : inference_.signature.inputs) add_input(input, used);
    for (const Definition& definition : print_.definitions())
      spec_.definitions.push_back({definition.name, definition.text});
    spec_.unchecked = convert_to_notes(inference_.unchecked);
    spec_.trusted = convert_to_notes(inference_.trusted);
    return std::move(spec_);
  }

 private:
  std::string format_formula(Expr e) {
    used_symbols_.add(e);
    return print_(e);
  }

  std::string format_formula(Cond condition) {
    used_symbols_.add(condition.as_integer());
    return print_(condition);
  }

  contract::CauseSpec convert_guard_source(const GuardSource& cause, bool is_last) {
    contract::CauseSpec reason{.condition = is_last ? "" : format_formula(cause.condition), .text = cause.reason};
    if (cause.node != nullptr) {
      reason.node = get_node_label(*cause.node);
      reason.op = get_qualified_name(*cause.node->operation);
    }
    if (std::ranges::any_of(cause.sizes, [](Expr size) { return depends_on_data(size); })) {
      reason.text = format_guard_reason(cause);
      return reason;
    }
    // The validator formats the sizes, so the placeholders stay.
    reason.text = substitute_placeholders(cause.reason, cause.sizes, [&](Expr size) {
      reason.sizes.emplace_back(format_formula(size));
      return "{}";
    });
    return reason;
  }

  /// The sizes that pass this guard and the earlier ones on the same symbol.
  std::vector<Range> solve_guard_ranges(const Guard& guard) {
    const std::optional<SymbolId> symbol = symbol_solver_.add_guard(guard);
    return symbol ? convert_to_ranges(symbol_solver_.sizes(*symbol)) : std::vector<Range>();
  }

  /// Lowers a limit above `kMaxExactInteger` to that value, so that a validator can compare with it.
  static Cond clamp_huge_size_limit(const Guard& guard) {
    if (!is_huge_size_limit(guard)) return guard.condition;
    const Expr slack = guard.condition.node()->operands[0];
    return Expr(slack.node(), std::min(slack.offset(), kMaxExactInteger)) >= 0;
  }

  void add_guard(const Guard& guard) {
    contract::GuardSpec guard_spec{.failure_verdict = get_failure_verdict(guard.kind)};
    if (std::vector<Range> ranges = solve_guard_ranges(guard); ranges.empty()) {
      guard_spec.condition = format_formula(clamp_huge_size_limit(guard));
    } else {
      const SymbolId symbol = guard.condition.node()->single_symbol;
      guard_spec.membership = {format_formula(inference_.pool.symbol(symbol)), std::move(ranges)};
      // Declared guards precede all others, so they can be stored as ranges in the input's shape.
      if (guard.kind == GuardKind::Declared) {
        declared_[symbol] = std::move(guard_spec.membership.ranges);
        return;
      }
    }
    for (std::size_t i = 0; guard.kind != GuardKind::Declared && i < guard.sources.size(); ++i) {
      const bool is_last = i + 1 == guard.sources.size();
      if (is_last || (i < kMaxGuardSources && !depends_on_data(guard.sources[i].condition))) {
        guard_spec.causes.push_back(convert_guard_source(guard.sources[i], is_last));
      }
    }
    spec_.guards.push_back(std::move(guard_spec));
  }

  contract::Dim convert_output_dim(Dim dim) {
    if (!depends_on_data(dim)) return format_formula(dim);
    const std::optional<Expr> upper_bound = compute_symbolic_upper_bound(inference_, dim);
    const std::int64_t lower_bound =
        std::clamp<std::int64_t>(inference_.solver.get_bounds(dim).low, 0, kMaxExactInteger);
    const bool has_upper_bound = upper_bound && upper_bound->constant().value_or(lower_bound) >= lower_bound;
    return {is_symbol(dim) ? print_(dim) : "", {{lower_bound, has_upper_bound ? format_formula(*upper_bound) : ""}}};
  }

  contract::Dims convert_output_shape(const Shape& shape) {
    return shape | std::views::transform([&](Dim dim) { return convert_output_dim(dim); }) |
           std::ranges::to<std::vector>();
  }

  contract::Parameter make_parameter(ValueId value, const Type& type) const {
    const std::string kind = get_container_kind(type);
    return {std::string(inference_.program.values[value].name), kind, kind.empty() ? type.dtype : DType::Unknown};
  }

  void add_output(ValueId value) {
    const Type& type = *inference_.types[value];
    contract::Parameter output = make_parameter(value, type);
    if (type.shape) output.shape = convert_output_shape(*type.shape);
    for (std::size_t i = 0; type.kind == Type::Kind::Cases && i < type.parts->members.size(); ++i) {
      const std::optional<Shape>& shape = type.parts->members[i].shape;
      const Cond when = type.parts->conditions[i];
      if (shape && !depends_on_data(when)) output.cases.push_back({format_formula(when), convert_output_shape(*shape)});
    }
    spec_.outputs.push_back(std::move(output));
  }

  /// Attaches the declared ranges of a symbol to its first occurrence.
  contract::Dims convert_input_dims(std::span<const Expr> sizes) {
    contract::Dims dims;
    for (const Expr size : sizes) {
      dims.emplace_back(to_string(size));
      if (!is_symbol(size)) continue;
      dims.back().size = inference_.pool.name(size.node()->single_symbol);
      if (auto entry = declared_.extract(size.node()->single_symbol)) dims.back().ranges = std::move(entry.mapped());
    }
    return dims;
  }

  void add_input(const Input& source, const std::vector<SymbolId>& used) {
    const Type& type = source.type;
    contract::Parameter input = make_parameter(source.value, type);
    if (type.shape) input.shape = convert_input_dims(*type.shape);
    const auto is_constant_or_symbol = [](Expr size) { return size.is_constant() || is_symbol(size); };
    // The guards also contain the enumeration, so one with formulas can be omitted here.
    if (std::ranges::all_of(source.alternatives,
                            [&](const Shape& shape) { return std::ranges::all_of(shape, is_constant_or_symbol); })) {
      for (const Shape& shape : source.alternatives) {
        input.shapes.emplace_back();
        for (const Dim dim : shape) input.shapes.back().emplace_back(print_(dim));
      }
    }
    const auto is_used = [&](Expr element) {
      return is_symbol(element) && std::ranges::binary_search(used, element.node()->single_symbol);
    };
    if (type.elements && (is_integer_or_bool(type.dtype) || source.has_float_symbols()) &&
        std::ranges::any_of(*type.elements, is_used)) {
      input.values = convert_input_dims(*type.elements);
    }
    spec_.inputs.push_back(std::move(input));
  }

  Inference& inference_;
  PerSymbolSolver symbol_solver_;
  SymbolCollector used_symbols_;
  Printer print_;
  std::map<SymbolId, std::vector<Range>> declared_;
  contract::MethodSpec spec_;
};

}  // namespace

contract::MethodSpec build_method_spec(Inference& inference, std::string name) {
  return MethodSpecBuilder(inference).build_spec(std::move(name));
}

}  // namespace symshape
