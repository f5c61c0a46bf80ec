#include "report/page.h"

#include <map>
#include <unordered_map>

#include "analysis/execution_order.h"
#include "analysis/labels.h"
#include "analysis/liveness.h"
#include "analysis/precision.h"
#include "analysis/solved_guards.h"
#include "analysis/symbols.h"
#include "analysis/values.h"
#include "analysis/weights.h"
#include "base/format.h"
#include "base/json_writer.h"
#include "report/diagnostic_text.h"
#include "report/page/assets.h"
#include "report/type_text.h"
#include "report/value_range_text.h"

namespace symshape {
namespace {

/// The only generated code in the page. It comes from the expression printer, and contains no text from the model
/// except symbol names, which are identifiers.
class FormulaTable {
 public:
  std::size_t intern_formula(Expr e) {
    const auto [entry, is_new] = indices_.try_emplace({e.node(), e.offset()}, indices_.size());
    if (is_new) functions_ += format_text("(v) => {},\n", print_(e));
    return entry->second;
  }

  std::string format_script() const {
    std::string definitions;
    for (const auto& [name, text] : print_.definitions()) definitions += format_text("{}: (v) => {},\n", name, text);
    return format_text("const formulas = [\n{}];\nconst definitions = {{\n{}}};\n", functions_, definitions);
  }

 private:
  Printer print_{Dialect::JavaScript};
  std::map<std::pair<const ExprNode*, std::int64_t>, std::size_t> indices_;
  std::string functions_;
};

/// A typical value for each input symbol, such that all pass the guards if possible.
SymbolSizes choose_starting_sizes(Inference& inference, std::span<const SymbolId> symbols) {
  constexpr std::int64_t kImageSide = 224;
  std::vector<std::pair<SymbolId, std::int64_t>> preferred_sizes;
  for (const SymbolId id : symbols) {
    const SymbolOrigin& origin = inference.signature.origins[id];
    if (origin.kind == SymbolOrigin::Kind::Data) continue;
    const std::int64_t upper_bound = inference.solver.get_bounds(inference.pool.symbol(id)).high;
    const std::int64_t size = upper_bound > 1024 ? kImageSide : std::max<std::int64_t>(upper_bound / 4, 1);
    preferred_sizes.emplace_back(id, origin.kind == SymbolOrigin::Kind::Element || origin.index == 0 ? 1 : size);
  }
  return choose_feasible_sizes(inference, preferred_sizes);
}

class PageDataWriter {
 public:
  explicit PageDataWriter(Inference& inference)
      : inference_(inference), liveness_(inference), accepted_(solve_guards(inference)) {}

  std::string format_json(std::string_view title) {
    out_.begin_object();
    out_.write_member("title", title);
    const Tally tally = count_by_precision(inference_, DetailLevel::Dims);
    out_.write_member("precision", format_text("{} of {} tensors exact", tally.exact,
                                               tally.exact + tally.data_dependent + tally.unknown));
    write_symbols();
    write_guards();
    write_tensors();
    write_memory();
    const auto write_note = [&](const std::string& note) { out_.write_value(note); };
    write_list("valueRanges", format_value_ranges(inference_), write_note);
    write_list("unchecked", format_diagnostic_groups(inference_.unchecked), write_note);
    write_list("trusted", format_diagnostic_groups(inference_.trusted), write_note);
    write_list("nonportable", format_diagnostic_groups(inference_.nonportable), write_note);
    write_list("definitions", print_.definitions(),
               [&](const Definition& d) { out_.write_value(d.name + " = " + d.text); });
    out_.end_object();
    return out_.take_text();
  }

  std::string format_formula_script() const { return formulas_.format_script(); }

 private:
  template <class Items, class Write>
  void write_list(std::string_view key, const Items& items, Write write) {
    out_.write_key(key).begin_array();
    for (const auto& item : items) write(item);
    out_.end_array();
  }

  void write_formula(Expr e) { out_.write_value(formulas_.intern_formula(e)); }
  void write_formula(std::string_view key, Expr e) { out_.write_member(key, formulas_.intern_formula(e)); }
  std::string_view get_value_name(ValueId value) const { return inference_.program.values[value].name; }

  void write_symbols() {
    SymbolCollector used(inference_);
    for (const SymbolId id : collect_used_symbols(inference_, DetailLevel::Dims)) used.add(inference_.pool.symbol(id));
    for (const Footprint& footprint : liveness_.footprints) collect_footprint_symbols(footprint, used);
    const std::vector<SymbolId> symbols = used.get_symbols();
    const auto start = choose_starting_sizes(inference_, symbols);
    write_list("symbols", symbols, [&](SymbolId id) {
      const SymbolOrigin& origin = inference_.signature.origins[id];
      out_.begin_object();
      out_.write_member("name", inference_.pool.name(id));
      if (origin.kind != SymbolOrigin::Kind::Data) {
        write_control(id, start.at(id));
      } else if (origin.upper_bound) {
        write_formula("upperBound", *origin.upper_bound);
      }
      out_.end_object();
    });
  }

  std::string format_accepted_sizes(SymbolId id) const {
    for (const auto* sets : {&accepted_.required, &accepted_.non_required}) {
      if (const auto found = sets->find(id); found != sets->end()) return format_size_set(found->second);
    }
    return {};
  }

  void write_control(SymbolId id, std::int64_t start) {
    const SymbolOrigin& origin = inference_.signature.origins[id];
    const Expr symbol = inference_.pool.symbol(id);
    const bool is_axis = origin.kind == SymbolOrigin::Kind::Axis;
    out_.write_member("location", format_text("{} {} of {}", is_axis ? "axis" : "element", origin.index,
                                              get_value_name(origin.input)));
    out_.write_member("start", start);
    out_.write_member("min", get_range(symbol).low);
    const Interval bounds = inference_.solver.get_bounds(symbol);
    out_.write_member("max", bounds.has_high() ? std::optional(bounds.high) : std::nullopt);
    const Expr simplified = inference_.solver.simplify(symbol);
    if (simplified.is(symbol) || simplified.is_constant() || depends_on_data(simplified)) {
      out_.write_member("accepts", format_accepted_sizes(id));
    } else {
      out_.write_member("accepts", print_(simplified));
      write_formula("equals", simplified);
    }
  }

  void write_guards() {
    write_list("guards", inference_.guards, [&](const Guard& guard) {
      const GuardSource& cause = guard.sources.back();
      out_.begin_object();
      out_.write_member("text", print_(guard.condition));
      out_.write_member("kind", get_guard_kind_name(guard.kind));
      out_.write_member("reason", format_diagnostic({cause.node, format_guard_reason(cause)}));
      write_list("symbols", sample_symbols(guard.condition),
                 [&](SymbolId id) { out_.write_value(inference_.pool.name(id)); });
      write_formula("holds", guard.condition.as_integer());
      out_.end_object();
    });
  }

  /// A data-dependent dim or condition cannot be evaluated, so the page gets its text.
  void write_formula_or_text(Expr e) { depends_on_data(e) ? out_.write_value(print_(e)) : write_formula(e); }

  void write_type(const Type& type) {
    out_.begin_object();
    out_.write_member("text", format_type(type, DetailLevel::Dims, &print_));
    if (type.shape) write_list("dims", *type.shape, [&](Dim dim) { write_formula_or_text(dim); });
    if (type.kind == Type::Kind::Cases) {
      write_list("when", type.parts->conditions, [&](Cond when) { write_formula_or_text(when.as_integer()); });
      write_list("cases", type.parts->members, [&](const Type& member) { write_type(member); });
    }
    out_.end_object();
  }

  void write_tensors() {
    std::unordered_map<const Type*, std::size_t> type_indices;
    std::vector<const Type*> types;
    const auto write_row = [&](ValueId value, std::string_view source) {
      if (value == kNoValue) return;
      const auto [entry, is_new] = type_indices.try_emplace(inference_.types[value], types.size());
      if (is_new) types.push_back(entry->first);
      out_.begin_array();
      out_.write_value(get_value_name(value));
      out_.write_value(source);
      out_.write_value(entry->second);
      out_.end_array();
    };
    write_list("inputs", list_input_values(inference_), [&](ValueId value) { write_row(value, "input"); });
    write_list("outputs", inference_.program.graph.outputs, [&](ValueId value) { write_row(value, "output"); });
    write_list("constants", inference_.program.graph.initializers,
               [&](ValueId value) { write_row(value, "constant"); });
    write_list("results", build_execution_order(inference_), [&](const ScheduledNode& step) {
      for (const ValueId value : step.node->outputs) write_row(value, step.node->operation->name);
    });
    write_list("types", types, [&](const Type* type) { write_type(*type); });
  }

  void write_memory() {
    write_list("steps", liveness_.steps, [&](const Node* node) { out_.write_value(format_node_label(*node)); });
    out_.write_member("weightBytes", count_weight_bytes(inference_.program));
    out_.write_member("uncounted", liveness_.uncounted_nodes.size());
    write_list("activations", liveness_.activations, [&](const Activation& activation) {
      out_.begin_array();
      for (const std::size_t number : {activation.footprint, activation.first_step, activation.last_step})
        out_.write_value(number);
      out_.end_array();
    });
    write_list("footprints", liveness_.footprints, [&](const Footprint& footprint) {
      if (!footprint) return out_.write_null();
      out_.begin_array();
      for (const ArraySize& block : *footprint) {
        out_.begin_object();
        out_.write_member("bits", block.bits);
        write_list("factors", block.factors, [&](Expr factor) { write_formula(factor); });
        out_.end_object();
      }
      out_.end_array();
    });
  }

  Inference& inference_;
  const Liveness liveness_;
  const SolvedGuards accepted_;
  Printer print_;
  FormulaTable formulas_;
  JsonWriter out_;
};

/// Only `<` can end a script element or start a comment in it, and in JSON it occurs only within strings.
std::string escape_for_script_element(std::string_view json) {
  std::string escaped;
  escaped.reserve(json.size());
  for (std::size_t at = json.find('<'); at != std::string_view::npos; at = json.find('<')) {
    escaped.append(json.substr(0, at)).append("\\u003c");
    json.remove_prefix(at + 1);
  }
  escaped += json;
  return escaped;
}

}  // namespace

std::string render_report_page(Inference& inference, std::string_view title) {
  PageDataWriter data(inference);
  const std::string json = escape_for_script_element(data.format_json(title));
  return format_text(kPageTemplate, kPageStyle, json, data.format_formula_script(), kPageScript);
}

}  // namespace symshape
