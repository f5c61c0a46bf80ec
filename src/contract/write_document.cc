#include <algorithm>
#include "base/json_writer.h"
#include "contract/document.h"

namespace symshape::contract {
namespace {

void write_unless_empty(JsonWriter& out, std::string_view key, const std::string& text) {
  if (!text.empty()) out.write_member(key, text);
}

template <typename Item>
void write_list(JsonWriter& out, const std::vector<Item>& items, void (*write_item)(JsonWriter&, const Item&)) {
  out.write_array(items, [&](const Item& item) { write_item(out, item); });
}

template <typename Item>
void write_unless_empty(JsonWriter& out, std::string_view key, const std::vector<Item>& items,
                        void (*write_item)(JsonWriter&, const Item&)) {
  if (!items.empty()) write_list(out.write_key(key), items, write_item);
}

void write_formula(JsonWriter& out, const Formula& formula) {
  const std::optional<std::int64_t> value = try_parse_integer(formula);
  value ? out.write_value(*value) : out.write_value(formula.text);
}

void write_bounds(JsonWriter& out, const Range& range, const std::string& symbol = {}) {
  out.begin_object();
  write_unless_empty(out, "symbol", symbol);
  if (!range.min.empty()) write_formula(out.write_key("min"), range.min);
  if (!range.max.empty()) write_formula(out.write_key("max"), range.max);
  if (range.step != 1) out.write_member("step", range.step);
  if (range.run != 1) out.write_member("run", range.run);
  out.end_object();
}

void write_range(JsonWriter& out, const Range& range) {
  is_single_size(range) ? write_formula(out, range.min) : write_bounds(out, range);
}

void write_symbol_and_sizes(JsonWriter& out, const Dim& dim) {
  out.write_member("symbol", dim.size.text);
  write_list(out.write_key("sizes"), dim.ranges, write_range);
}

void write_dim(JsonWriter& out, const Dim& dim) {
  if (dim.ranges.empty()) return dim.size.empty() ? out.write_null() : write_formula(out, dim.size);
  if (dim.ranges.size() == 1 && !is_single_size(dim.ranges[0])) return write_bounds(out, dim.ranges[0], dim.size.text);
  if (dim.size.empty()) return write_list(out, dim.ranges, write_range);
  out.begin_object();
  write_symbol_and_sizes(out, dim);
  out.end_object();
}

void write_shape(JsonWriter& out, const Dims& shape) { write_list(out, shape, write_dim); }

void write_case(JsonWriter& out, const Parameter::Case& output_case) {
  out.begin_object();
  out.write_member("when", output_case.when);
  write_shape(out.write_key("shape"), output_case.shape);
  out.end_object();
}

void write_parameter(JsonWriter& out, const Parameter& parameter) {
  out.begin_object();
  out.write_member("name", parameter.name);
  write_unless_empty(out, "kind", parameter.kind);
  if (parameter.dtype != DType::Unknown) out.write_member("dtype", dtype_name(parameter.dtype));
  if (parameter.shape) write_shape(out.write_key("shape"), *parameter.shape);
  write_unless_empty(out, "shapes", parameter.shapes, write_shape);
  write_unless_empty(out, "values", parameter.values, write_dim);
  write_unless_empty(out, "cases", parameter.cases, write_case);
  out.end_object();
}

void write_cause(JsonWriter& out, const CauseSpec& cause) {
  out.begin_object();
  write_unless_empty(out, "condition", cause.condition);
  write_unless_empty(out, "node", cause.node);
  write_unless_empty(out, "op", cause.op);
  out.write_member("reason", cause.text);
  write_unless_empty(out, "sizes", cause.sizes, write_formula);
  out.end_object();
}

void write_guard(JsonWriter& out, const GuardSpec& guard) {
  out.begin_object();
  guard.condition.empty() ? write_symbol_and_sizes(out, guard.membership)
                          : out.write_member("condition", guard.condition);
  out.write_member("kind", get_guard_kind_name(guard.failure_verdict));
  write_unless_empty(out, "causes", guard.causes, write_cause);
  out.end_object();
}

void write_definition(JsonWriter& out, const NamedFormula& definition) {
  out.begin_object();
  out.write_member("name", definition.name);
  out.write_member("formula", definition.formula);
  out.end_object();
}

void write_note(JsonWriter& out, const NodeNote& note) {
  out.begin_object();
  write_unless_empty(out, "node", note.node);
  out.write_member("reason", note.reason);
  out.end_object();
}

void write_value_ranges(JsonWriter& out, const std::vector<ValueRangeSpec>& ranges) {
  out.begin_object();
  for (const ValueRangeSpec& range : ranges) {
    out.write_key(range.input).begin_object();
    if (!range.min.empty()) write_formula(out.write_key("min"), range.min);
    if (!range.max.empty()) write_formula(out.write_key("max"), range.max);
    write_unless_empty(out, "node", range.node);
    out.end_object();
  }
  out.end_object();
}

void write_method(JsonWriter& out, const MethodSpec& method) {
  out.begin_object();
  write_unless_empty(out, "description", method.description);
  write_list(out.write_key("inputs"), method.inputs, write_parameter);
  write_unless_empty(out, "definitions", method.definitions, write_definition);
  write_unless_empty(out, "guards", method.guards, write_guard);
  if (!method.value_ranges.empty()) write_value_ranges(out.write_key("value_ranges"), method.value_ranges);
  write_unless_empty(out, "outputs", method.outputs, write_parameter);
  write_unless_empty(out, "unchecked", method.unchecked, write_note);
  write_unless_empty(out, "trusted", method.trusted, write_note);
  out.end_object();
}

}  // namespace

void write_document(JsonWriter& out, std::span<const Method> methods) {
  out.begin_object();
  const auto has_value_ranges = [](const Method& method) { return !get_spec(method).value_ranges.empty(); };
  out.write_member("symshape", std::ranges::any_of(methods, has_value_ranges) ? kFormatVersion : 1);
  out.write_key("methods").begin_object();
  for (const Method& method : methods) write_method(out.write_key(method.name()), get_spec(method));
  out.end_object();
  out.end_object();
}

}  // namespace symshape::contract
