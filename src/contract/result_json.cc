#include "contract/result_json.h"

namespace symshape::contract {
namespace {

void write_concrete_shape(JsonWriter& out, const std::vector<std::int64_t>& sizes) {
  out.write_array(sizes, [&](std::int64_t size) { size == kUnknownSize ? out.write_null() : out.write_value(size); });
}

void write_outputs(JsonWriter& out, const std::vector<Output>& outputs) {
  out.begin_object();
  for (const Output& output : outputs) {
    out.write_key(output.name).begin_object();
    out.write_key("dtype").write_string_or_null(output.dtype == DType::Unknown ? "" : dtype_name(output.dtype));
    out.write_key("shape");
    output.ranked ? write_concrete_shape(out, output.shape) : out.write_null();
    out.write_key("max");
    output.ranked ? write_concrete_shape(out, output.max_shape) : out.write_null();
    out.end_object();
  }
  out.end_object();
}

void write_suggestion(JsonWriter& out, const std::optional<Suggestion>& suggestion) {
  if (!suggestion) return out.write_null();
  out.begin_object();
  out.write_member("size", suggestion->size);
  write_shapes(out.write_key("shapes"), suggestion->shapes);
  out.end_object();
}

void write_nearest(JsonWriter& out, const Result& result) {
  out.begin_object();
  write_suggestion(out.write_key("below"), result.below);
  write_suggestion(out.write_key("above"), result.above);
  out.end_object();
}

}  // namespace

void write_shapes(JsonWriter& out, const Bindings<std::vector<std::int64_t>>& shapes) {
  out.begin_object();
  for (const auto& [name, shape] : shapes) write_concrete_shape(out.write_key(name), shape);
  out.end_object();
}

void write_dim_values(JsonWriter& out, const Bindings<std::int64_t>& dims) {
  out.begin_object();
  for (const auto& [name, size] : dims) out.write_member(name, size);
  out.end_object();
}

std::string format_result_json(const Result& result) {
  JsonWriter out(JsonWriter::Layout::FitLines);
  out.begin_object();
  out.write_member("verdict", verdict_name(result.verdict));
  out.write_member("message", result.message);
  out.write_key("outputs");
  result ? write_outputs(out, result.outputs) : out.write_null();
  out.write_key("dims");
  result ? write_dim_values(out, result.dims) : out.write_null();
  out.write_key("input").write_string_or_null(result.input);
  out.write_member("axis", result.axis);
  out.write_key("node").write_string_or_null(result.node);
  out.write_key("nearest");
  result ? out.write_null() : write_nearest(out, result);
  out.end_object();
  return out.take_text();
}

}  // namespace symshape::contract
