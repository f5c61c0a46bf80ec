#include "base/format.h"
#include "contract/document.h"
#include "contract/executorch.h"
#include "contract/json_node.h"

namespace symshape::contract {
namespace {

constexpr std::size_t kMaxContractDepth = 32;

/// `min_value` is 0 for sizes and `-kMaxExactInteger` for element values.
Formula read_formula(const JsonNode& node, std::int64_t min_value) {
  if (node.is_number()) return node.as_integer(min_value);
  if (!node.is_string() || node.as_string().empty()) node.throw_error("expected an integer or a formula");
  return node.as_string();
}

std::string read_condition(const JsonNode& node) {
  if (!node.is_string() || node.as_string().empty()) node.throw_error("expected a condition");
  return node.as_string();
}

Range read_bounds(const JsonNode& node, std::int64_t min_value) {
  Range range;
  if (node["min"].is_present()) range.min = read_formula(node["min"], min_value);
  if (node["max"].is_present()) range.max = read_formula(node["max"], try_parse_integer(range.min).value_or(min_value));
  if (node["step"].is_present()) range.step = node["step"].as_integer(1);
  if (node["run"].is_present()) range.run = node["run"].as_integer(1);
  if (range.run > range.step) node["run"].throw_error("a run cannot be longer than the step");
  return range;
}

Range read_range(const JsonNode& node, std::int64_t min_value) {
  if (!node.is_object()) return {read_formula(node, min_value), read_formula(node, min_value)};
  node.check_keys({"min", "max", "step", "run"});
  return read_bounds(node, min_value);
}

std::vector<Range> read_sizes(const JsonNode& node, std::int64_t min_value) {
  if (!node.is_array()) return {read_range(node, min_value)};
  std::vector<Range> ranges = node.read_list([min_value](const JsonNode& item) { return read_range(item, min_value); });
  if (ranges.empty()) node.throw_error("expected at least one size");
  return ranges;
}

Dim read_dim(const JsonNode& node, std::int64_t min_value) {
  if (!node.is_present()) return {};
  if (node.is_array()) return {{}, read_sizes(node, min_value)};
  if (!node.is_object()) return read_formula(node, min_value);
  node.check_keys({"symbol", "sizes", "min", "max", "step", "run"});
  Dim dim(node["symbol"].as_optional_string());
  if (node["symbol"].is_present() && try_parse_name(dim.size).empty()) node["symbol"].throw_error("expected a name");
  if (const Range bounds = read_bounds(node, min_value); bounds != Range{}) dim.ranges = {bounds};
  if (node["sizes"].is_present()) {
    if (!dim.ranges.empty()) node.throw_error("give either sizes or a range");
    dim.ranges = read_sizes(node["sizes"], min_value);
  }
  return dim;
}

Dims read_shape(const JsonNode& node) {
  return node.read_axes([](const JsonNode& dim) { return read_dim(dim, 0); });
}

Parameter read_parameter(const JsonNode& node) {
  Parameter parameter{.name = node["name"].as_string(), .kind = node["kind"].as_optional_string()};
  if (parameter.kind == "tensor") parameter.kind.clear();
  if (node["dtype"].is_present()) parameter.dtype = node["dtype"].as_dtype();
  if (node["shape"].is_present()) parameter.shape = read_shape(node["shape"]);
  return parameter;
}

Parameter read_input(const JsonNode& node) {
  node.check_keys({"name", "kind", "dtype", "shape", "shapes", "values"});
  Parameter input = read_parameter(node);
  input.shapes = node["shapes"].read_optional_list(read_shape);
  if (node["shapes"].is_present() && input.shapes.empty()) node["shapes"].throw_error("expected at least one shape");
  input.values =
      node["values"].read_optional_list([](const JsonNode& value) { return read_dim(value, -kMaxExactInteger); });
  return input;
}

Parameter read_output(const JsonNode& node) {
  node.check_keys({"name", "kind", "dtype", "shape", "cases"});
  Parameter output = read_parameter(node);
  output.cases = node["cases"].read_optional_list([](const JsonNode& item) {
    item.check_keys({"when", "shape"});
    return Parameter::Case{read_condition(item["when"]), read_shape(item["shape"])};
  });
  return output;
}

CauseSpec read_cause(const JsonNode& node) {
  node.check_keys({"condition", "node", "op", "reason", "sizes"});
  return {node["condition"].as_optional_string(), node["node"].as_optional_string(), node["op"].as_optional_string(),
          node["reason"].as_string(),
          node["sizes"].read_optional_list([](const JsonNode& size) { return read_formula(size, -kMaxExactInteger); })};
}

Verdict read_guard_kind(const JsonNode& node) {
  if (!node.is_present()) return Verdict::Outside;
  for (const Verdict failure : {Verdict::Invalid, Verdict::Outside, Verdict::NotAnalysed}) {
    if (get_guard_kind_name(failure) == node.as_string()) return failure;
  }
  node.throw_error("expected required, declared or assumed");
}

GuardSpec read_guard(const JsonNode& node) {
  if (!node.is_object()) return {.condition = read_condition(node)};
  GuardSpec guard;
  if (node["symbol"].is_present()) {
    node.check_keys({"symbol", "sizes", "kind", "causes"});
    guard.membership = {node["symbol"].as_string(), read_sizes(node["sizes"], -kMaxExactInteger)};
    if (try_parse_name(guard.membership.size).empty()) node["symbol"].throw_error("expected a name");
  } else {
    node.check_keys({"condition", "symbol", "kind", "causes"});
    guard.condition = read_condition(node["condition"]);
  }
  guard.failure_verdict = read_guard_kind(node["kind"]);
  guard.causes = node["causes"].read_optional_list(read_cause);
  return guard;
}

NamedFormula read_definition(const JsonNode& node) {
  node.check_keys({"name", "formula"});
  const std::string name(try_parse_name(node["name"].as_string()));
  if (name.empty()) node["name"].throw_error("expected a name");
  return {name, read_formula(node["formula"], -kMaxExactInteger).text};
}

NodeNote read_note(const JsonNode& node) {
  node.check_keys({"node", "reason"});
  return {node["node"].as_optional_string(), node["reason"].as_string()};
}

std::vector<ValueRangeSpec> read_value_ranges(const JsonNode& node) {
  std::vector<ValueRangeSpec> ranges;
  if (!node.is_present()) return ranges;
  for (const auto& [input, range] : node.members()) {
    range.check_keys({"min", "max", "node"});
    const auto read_bound = [](const JsonNode& bound) {
      return bound.is_present() ? read_formula(bound, -kMaxExactInteger) : Formula();
    };
    ranges.push_back({input, read_bound(range["min"]), read_bound(range["max"]), range["node"].as_optional_string()});
  }
  return ranges;
}

MethodSpec read_method(const std::string& name, const JsonNode& node) {
  node.check_keys({"inputs", "definitions", "guards", "value_ranges", "outputs", "unchecked", "trusted"});
  return {name,
          node["description"].is_string() ? node["description"].as_string() : "",
          node["inputs"].read_list(read_input),
          node["definitions"].read_optional_list(read_definition),
          node["guards"].read_optional_list(read_guard),
          node["outputs"].read_optional_list(read_output),
          node["unchecked"].read_optional_list(read_note),
          node["trusted"].read_optional_list(read_note),
          read_value_ranges(node["value_ranges"])};
}

/// The version is checked first, because a newer format may have different keys.
JsonNode read_methods_node(const JsonNode& root) {
  if (const std::int64_t version = root["symshape"].as_integer(1); version > kFormatVersion) {
    root.throw_error(
        format_text("version {} needs a newer symshape; this one reads version {}", version, kFormatVersion));
  }
  root.check_keys({"$schema", "symshape", "methods"});
  return root["methods"];
}

}  // namespace

Document read_document(std::string_view json) {
  if (json.size() > kMaxContractBytes) {
    throw Error(Error::Kind::BadFile, "the contract is larger than the limit of 4 MiB");
  }
  if (json.contains('\0')) throw Error(Error::Kind::BadFile, "the contract is not JSON in UTF-8");
  const JsonDocument parsed(std::string(json), {.name = "the contract", .max_depth = kMaxContractDepth});
  const JsonNode root(parsed.root());
  const bool is_symshape_format = root["symshape"].is_present();
  Document document;
  for (const auto& [name, node] : (is_symshape_format ? read_methods_node(root) : root).members()) {
    if (is_symshape_format) {
      document.methods.push_back(read_method(name, node));
    } else if (!node.is_object() || !node["runtimeConstraints"].is_present()) {
      root.throw_error(R"(expected "symshape": 1, or methods with "runtimeConstraints")");
    } else if (node["symshape"].is_present()) {
      document.methods.push_back(read_method(name, read_methods_node(node["symshape"])[name]));
    } else {
      document.methods.push_back(read_executorch_method(name, node));
    }
  }
  if (document.methods.empty()) root.throw_error("expected at least one method");
  return document;
}

}  // namespace symshape::contract
