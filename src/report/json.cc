#include "report/json.h"

#include <array>
#include <unordered_map>

#include "analysis/labels.h"
#include "analysis/symbols.h"
#include "base/json_writer.h"
#include "expr/print.h"

namespace symshape {
namespace {

class InferenceWriter {
 public:
  InferenceWriter(const Inference& inference, DetailLevel detail) : inference_(inference), detail_(detail) {}

  std::string write_document() && {
    out_.begin_object();
    write_symbols();
    write_guards();
    write_value_ranges();
    write_diagnostics("unchecked", inference_.unchecked);
    write_diagnostics("trusted", inference_.trusted);
    write_diagnostics("nonportable", inference_.nonportable);
    write_diagnostics("contradicted", inference_.contradictions);
    write_diagnostics("lost", inference_.shape_losses);
    write_names("inputs", list_input_values(inference_));
    write_names("outputs", inference_.program.graph.outputs);
    write_tensors();
    // Last, because printing the other formulas creates the definitions.
    out_.write_key("definitions").begin_object();
    for (const Definition& definition : print_.definitions()) out_.write_member(definition.name, definition.text);
    out_.end_object();
    out_.end_object();
    return out_.take_text();
  }

 private:
  std::string_view get_value_name(ValueId value) const { return inference_.program.values[value].name; }

  void write_formula(JsonWriter& out, std::optional<Expr> e) {
    if (e && !e->is_constant()) {
      out.write_value(print_(*e));
    } else {
      out.write_value(e ? e->constant() : std::nullopt);
    }
  }

  void write_node(const Node* node) {
    out_.write_key("node").write_string_or_null(node == nullptr ? "" : get_node_label(*node));
  }

  void write_symbols() {
    out_.write_key("symbols").begin_object();
    for (const SymbolId id : collect_used_symbols(inference_, detail_)) {
      const SymbolOrigin& origin = inference_.signature.origins[id];
      out_.write_key(inference_.pool.name(id)).begin_object();
      if (origin.input != kNoValue) out_.write_member("input", get_value_name(origin.input));
      if (origin.kind == SymbolOrigin::Kind::Data) {
        write_node(origin.node);
        write_formula(out_.write_key("min"), origin.lower_bound);
        write_formula(out_.write_key("max"), origin.upper_bound);
        if (origin.is_unknown) out_.write_member("unknown", true);
      } else {
        out_.write_member(origin.kind == SymbolOrigin::Kind::Axis ? "axis" : "element", origin.index);
      }
      out_.end_object();
    }
    out_.end_object();
  }

  void write_guards() {
    out_.write_key("guards").begin_array();
    for (const Guard& guard : inference_.guards) {
      out_.begin_object();
      out_.write_member("condition", print_(guard.condition));
      out_.write_member("kind", get_guard_kind_name(guard.kind));
      write_node(guard.sources.back().node);
      out_.write_member("reason", format_guard_reason(guard.sources.back()));
      out_.end_object();
    }
    out_.end_array();
  }

  void write_value_ranges() {
    out_.write_key("value_ranges").begin_object();
    for (const InputValueRange& range : inference_.value_ranges) {
      out_.write_key(get_value_name(range.input)).begin_object();
      write_formula(out_.write_key("min"), range.min);
      write_formula(out_.write_key("max"), range.max);
      write_node(range.node);
      out_.end_object();
    }
    out_.end_object();
  }

  void write_diagnostics(std::string_view key, const std::vector<NodeDiagnostic>& diagnostics) {
    out_.write_key(key).begin_array();
    for (const NodeDiagnostic& diagnostic : diagnostics) {
      out_.begin_object();
      write_node(diagnostic.node);
      out_.write_member("reason", diagnostic.reason);
      if (diagnostic.condition) out_.write_member("condition", print_(*diagnostic.condition));
      out_.end_object();
    }
    out_.end_array();
  }

  void write_names(std::string_view key, std::span<const ValueId> values) {
    out_.write_key(key).begin_array();
    for (const ValueId value : values) {
      if (value != kNoValue) out_.write_value(get_value_name(value));
    }
    out_.end_array();
  }

  void write_tensors() {
    std::unordered_map<const Type*, std::string> written;
    out_.write_key("tensors").begin_object();
    for (const ValueId value : list_top_level_values(inference_.program)) {
      const auto [entry, is_new] = written.try_emplace(inference_.types[value]);
      if (is_new) {
        JsonWriter type;
        write_type(type, *entry->first);
        entry->second = type.take_text();
      }
      out_.write_key(get_value_name(value)).write_raw(entry->second);
    }
    out_.end_object();
  }

  void write_type(JsonWriter& out, const Type& type, std::uint64_t ragged_axes = 0, std::optional<Cond> when = {}) {
    out.begin_object();
    if (when) out.write_member("when", print_(*when));
    out.write_key("dtype").write_string_or_null(type.dtype == DType::Unknown ? "" : dtype_name(type.dtype));
    out.write_key("shape");
    if (type.shape) {
      out.begin_array();
      for (std::size_t axis = 0; axis < type.shape->rank(); ++axis) {
        write_formula(out, get_reported_dim(type, axis, detail_, ragged_axes));
      }
      out.end_array();
    } else {
      out.write_null();
    }
    if (type.parts) write_parts(out, type);
    out.end_object();
  }

  void write_parts(JsonWriter& out, const Type& type) {
    const Composite& parts = *type.parts;
    if (type.kind == Type::Kind::Cases) {
      out.write_key("cases").begin_array();
      for (std::size_t i = 0; i < parts.members.size(); ++i) write_type(out, parts.members[i], 0, parts.conditions[i]);
      out.end_array();
      return;
    }
    constexpr std::array<std::string_view, 4> kKinds{"tensor", "sequence", "optional", "map"};
    out.write_member("kind", kKinds[static_cast<std::size_t>(type.kind)]);
    if (type.kind != Type::Kind::Map) write_formula(out.write_key("length"), get_reported_length(type, detail_));
    if (parts.has_explicit_items) {
      out.write_key("items").begin_array();
      for (const Type& item : parts.members) write_type(out, item);
      out.end_array();
    } else if (!parts.members.empty()) {
      write_type(out.write_key("item"), parts.members[0], parts.ragged_axes);
    }
  }

  const Inference& inference_;
  const DetailLevel detail_;
  Printer print_;
  JsonWriter out_;
};

}  // namespace

std::string format_inference_json(const Inference& inference, DetailLevel detail) {
  return InferenceWriter(inference, detail).write_document();
}

}  // namespace symshape
