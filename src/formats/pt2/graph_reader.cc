#include "formats/pt2/graph_reader.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/format.h"
#include "base/small_vector.h"
#include "base/text.h"

namespace symshape::pt2 {
namespace {

using Kind = Attribute::Kind;

struct ArgumentEncoding {
  std::string_view tag;
  Kind kind;
  bool is_list = false;
};

/// Anything else, such as a device, a complex number, a nested list or a dict, is Kind::Other.
constexpr ArgumentEncoding kArgumentEncodings[] = {
    {"as_tensor", Kind::Input},
    {"as_int", Kind::Integer},
    {"as_ints", Kind::Integers, true},
    {"as_float", Kind::Real},
    {"as_floats", Kind::Reals, true},
    {"as_bool", Kind::Flag},
    {"as_bools", Kind::Flags, true},
    {"as_none", Kind::None},
    {"as_sym_int", Kind::Integer},
    {"as_sym_ints", Kind::Integers, true},
    {"as_sym_float", Kind::Real},
    {"as_sym_floats", Kind::Reals, true},
    {"as_sym_bool", Kind::Flag},
    {"as_sym_bools", Kind::Flags, true},
    {"as_tensors", Kind::Inputs, true},
    {"as_optional_tensor", Kind::Input},
    {"as_optional_tensors", Kind::Inputs, true},
    {"as_scalar_type", Kind::Integer},
    {"as_layout", Kind::Integer},
    {"as_memory_format", Kind::Integer},
    {"as_string", Kind::Text},
    {"as_operator", Kind::Text},
    {"as_strings", Kind::Texts, true},
};

ArgumentEncoding get_encoding(const Json& argument) {
  const auto* encoding = std::ranges::find(kArgumentEncodings, argument.key(), &ArgumentEncoding::tag);
  return encoding == std::end(kArgumentEncodings) ? ArgumentEncoding{argument.key(), Kind::Other} : *encoding;
}

std::span<const Json> get_argument_items(const Json& argument) {
  return get_encoding(argument).is_list ? argument.items() : std::span(&argument, 1);
}

/// Returns the active member of a union that holds either a name or a literal.
const Json& unwrap_union(const Json& item) {
  return item.key().starts_with("as_sym_") || item.key().starts_with("as_optional_") ? item.get_only_member() : item;
}

DType get_scalar_dtype(Kind kind) {
  if (kind == Kind::Integer || kind == Kind::Integers) return DType::Int64;
  if (kind == Kind::Real || kind == Kind::Reals) return DType::Float64;
  return kind == Kind::Flag || kind == Kind::Flags ? DType::Bool : DType::Unknown;
}

void append_node(GraphBuilder& graph, Node node) {
  node.position = static_cast<std::uint32_t>(graph.nodes.size());
  graph.nodes.push_back(node);
}

}  // namespace

std::optional<std::string_view> get_referenced_name(const Json& argument) {
  const Json& item = unwrap_union(argument);
  if (item.key() == "as_name") return item.text();
  if (item.key().starts_with("as_tensor")) return item["name"].text();
  return std::nullopt;
}

DType read_dtype(const Json& number) {
  using enum DType;
  constexpr std::array kBaseDTypes{Unknown, UInt8,   Int8,    Int16,     Int32,      Int64, Float16,
                                   Float32, Float64, Unknown, Complex64, Complex128, Bool,  BFloat16};
  constexpr std::array kExtendedDTypes{UInt16,         Float8E4M3FN, Float8E5M2, Float8E4M3FNUZ,
                                       Float8E5M2FNUZ, Float8E8M0,   UInt32,     UInt64};
  constexpr std::size_t kFirstExtendedCode = 28;
  const auto index = static_cast<std::size_t>(number.integer());
  if (index < kBaseDTypes.size()) return kBaseDTypes[index];
  return index - kFirstExtendedCode < kExtendedDTypes.size() ? kExtendedDTypes[index - kFirstExtendedCode] : Unknown;
}

GraphBuilder GraphReader::read(const Json& graph) { return read_graph(graph, 0, false); }

GraphBuilder GraphReader::read_graph(const Json& json, int depth, bool autocast) {
  check_nesting(depth, "the program's graphs");
  Scope scope{JsonIndex(&json["tensor_values"]), {}, depth, autocast, &json};
  GraphBuilder graph;
  for (const Json& input : json["inputs"].items()) graph.inputs.push_back(define_value(input.get_only_member(), scope));
  if (depth > 0) {
    std::ranges::replace(graph.inputs, kNoValue, add_value({}));
    aliases_.merge_alias_sets(graph.inputs);
  }
  for (const Json& node : json["nodes"].items()) {
    read_node(node, scope, graph);
    const Json* metadata = node.find("metadata");
    const Json* trace = metadata == nullptr ? nullptr : metadata->find("stack_trace");
    graph.stack_traces.resize(graph.nodes.size(), trace == nullptr ? "" : trace->text());
  }
  for (const Json& output : json["outputs"].items()) {
    if (depth > 0) {
      graph.outputs.push_back(read_subgraph_output(output.get_only_member(), scope, graph));
    } else {
      const std::optional<std::string_view> name = get_referenced_name(output.get_only_member());
      graph.outputs.push_back(name ? resolve_value(*name, scope) : kNoValue);
    }
  }
  return graph;
}

Node GraphReader::make_node(const Operation& operation, std::span<const Attribute> arguments,
                            std::span<const ValueId> inputs, std::span<const ValueId> outputs) {
  const bool named = !outputs.empty() && outputs[0] != kNoValue;
  const Node node{operations_.intern(operation, arguments), named ? program_.values[outputs[0]].name : "",
                  arena_.copy(inputs), arena_.copy(outputs)};
  aliases_.visit_node(node);
  return node;
}

void GraphReader::add_call(const Operation& operation, const ArgumentList& arguments, std::span<const ValueId> outputs,
                           GraphBuilder& graph) {
  append_node(graph, make_node(operation, arguments.attributes, arguments.inputs, outputs));
}

void GraphReader::read_node(const Json& json, Scope& scope, GraphBuilder& graph) {
  constexpr std::int64_t kKeywordKind = 2;
  const Operation operation = parse_target(json["target"].text());
  ArgumentList arguments;
  auto& [attributes, inputs] = arguments;
  for (const Json& input : json["inputs"].items()) {
    const Json& value = input["arg"].get_only_member();
    Attribute argument = value.key() == "as_graph" ? read_subgraph(value, scope, operation, attributes)
                                                   : read_argument(value, scope, inputs);
    // The arguments of a higher-order operator are unnamed, so they are named by position.
    argument.name = input["name"].text();
    if (argument.name.empty()) argument.name = arena_.copy_string(std::to_string(attributes.size()));
    const Json* kind = input.find("kind");
    argument.is_keyword = kind != nullptr && kind->integer() == kKeywordKind;
    attributes.push_back(argument);
  }
  std::vector<ValueId> outputs;
  for (const Json& output : json["outputs"].items()) {
    const Json& result = output.get_only_member();
    for (const Json& item : get_argument_items(result)) outputs.push_back(define_value(item, scope));
  }
  if (operation.domain == "aten") {
    if (has_out_arguments(operation)) collect_out_arguments(attributes, outputs.size());
    if (scope.autocast) attributes.push_back(make_autocast_attribute(outputs));
  } else if (operation.domain == "functorch") {
    add_vmap_argument(operation, json, scope, arguments);
  } else if (operation.domain == "export" && operation.name == "access_subclass_inner_tensor" && !outputs.empty()) {
    add_inner_tensor_arguments(outputs[0], scope, arguments);
  } else if (operation.domain == "higher_order" && expand_auto_functionalized(operation, arguments, outputs, graph)) {
    return;
  }
  add_call(operation, arguments, outputs, graph);
}

/// Passes the batch size of the enclosing `vmap` to each operator that removes an input's batch dim.
void GraphReader::add_vmap_argument(const Operation& operation, const Json& json, Scope& scope,
                                    ArgumentList& arguments) {
  if (operation.name == "_vmap_increment_nesting" && !arguments.attributes.empty())
    scope.vmap_sizes.push_back(&json["inputs"].items()[0]["arg"].get_only_member());
  if (scope.vmap_sizes.empty()) return;
  if (operation.name == "_vmap_decrement_nesting") scope.vmap_sizes.pop_back();
  if (operation.name == "_add_batch_dim")
    arguments.attributes.emplace_back(read_argument(*scope.vmap_sizes.back(), scope, arguments.inputs)).name =
        "batch size";
}

/// The inner tensors of a subclass are pickled, so their types come from the graph. See `infer_inner_tensor`.
void GraphReader::add_inner_tensor_arguments(ValueId output, Scope& scope, ArgumentList& arguments) {
  if (output == kNoValue) return;
  const auto add_integers = [&](std::string_view name, Kind kind, const std::vector<std::int64_t>& integers) {
    arguments.attributes.push_back({.name = name, .kind = kind, .integers = arena_.copy(integers)});
  };
  if (const DeclaredType* type = program_.values[output].declared) {
    add_integers("dtype", Kind::Integer, {static_cast<std::int64_t>(type->dtype)});
    const auto sizes = type->dims | std::views::transform(&DeclaredDim::size) | std::ranges::to<std::vector>();
    if (!std::ranges::contains(sizes, -1)) add_integers("size", Kind::Integers, sizes);
    return;
  }
  if (!scope.inner_tensors) scope.inner_tensors.emplace(*scope.graph);
  if (const InnerTensorUse* use = scope.inner_tensors->find_use(program_.values[output].name)) {
    if (use->dtype) add_integers("dtype", Kind::Integer, {static_cast<std::int64_t>(*use->dtype)});
    add_integers("block_size", Kind::Integers, use->block_size);
  }
}

void GraphReader::collect_nested_tensors(const Json& json, const Scope& scope, std::vector<ValueId>& inputs) {
  const bool is_tensor = json.kind() == Json::Kind::Object &&
                         (json.key() == "as_tensor" || json.key() == "as_tensors" || json.key() == "as_nested_tensors");
  const Json* name = is_tensor ? json.find("name") : nullptr;
  if (name != nullptr && name->is_text()) return inputs.push_back(resolve_value(name->text(), scope));
  for (const Json& child : json.children()) collect_nested_tensors(child, scope, inputs);
}

/// The last `count` arguments are the tensors that receive the results. They are replaced by one list named `out`.
void GraphReader::collect_out_arguments(std::vector<Attribute>& arguments, std::size_t count) {
  std::vector<std::int64_t> positions;
  for (; positions.size() < count && !arguments.empty() && arguments.back().kind == Kind::Input; arguments.pop_back()) {
    positions.push_back(arguments.back().inputs.front());
  }
  std::ranges::reverse(positions);
  arguments.push_back({.name = "out", .kind = Kind::Inputs, .inputs = arena_.copy(positions)});
}

Attribute GraphReader::read_argument(const Json& argument, const Scope& scope, std::vector<ValueId>& inputs) {
  Attribute result{.kind = get_encoding(argument).kind};
  if (result.kind == Kind::Text) result.text = argument.text();
  if (result.kind == Kind::Text || result.kind == Kind::None) return result;
  if (result.kind == Kind::Other) {
    // Rules cannot read these tensors, but the node still uses them and may write to them.
    const std::int64_t first = std::ssize(inputs);
    collect_nested_tensors(argument, scope, inputs);
    result.inputs =
        arena_.copy(std::views::iota(first, std::ssize(inputs)) | std::ranges::to<std::vector<std::int64_t>>());
    return result;
  }

  const DType dtype = get_scalar_dtype(result.kind);
  const std::size_t inputs_before = inputs.size();
  SmallVector<std::int64_t, 8> positions;
  SmallVector<std::int64_t, 8> integers;
  SmallVector<double, 8> reals;
  std::vector<std::string_view> texts;
  for (const Json& item : get_argument_items(argument)) {
    const std::optional<std::string_view> name = get_referenced_name(item);
    positions.push_back(name ? std::ssize(inputs) : -1);
    if (name) inputs.push_back(resolve_value(*name, scope));
    if (result.kind == Kind::Texts) {
      texts.push_back(item.text());
    } else if (item.key() == "as_scalar_type") {
      integers.push_back(static_cast<std::int64_t>(read_dtype(item)));
    } else if (dtype == DType::Float64) {
      reals.push_back(name ? 0 : unwrap_union(item).real());
    } else if (dtype != DType::Unknown) {
      integers.push_back(name ? 0 : unwrap_union(item).integer());
    } else if (name && aliases_.is_overwritten(inputs.back())) {
      result.is_overwritten = true;
    }
  }
  if (result.kind == Kind::Input && inputs.size() == inputs_before) return {.kind = Kind::None};
  if (inputs.size() > inputs_before || result.kind == Kind::Inputs) result.inputs = arena_.copy(positions);
  result.integers = arena_.copy(integers);
  result.reals = arena_.copy(reals);
  result.texts = arena_.copy(texts);
  return result;
}

Attribute GraphReader::read_subgraph(const Json& argument, const Scope& scope, const Operation& operation,
                                     std::span<const Attribute> preceding_arguments) {
  bool autocast = scope.autocast;
  if (operation.name == "wrap_with_autocast" && preceding_arguments.size() > 2) {
    autocast = autocast || preceding_arguments[2].integers.empty() || preceding_arguments[2].integers[0] != 0;
  }
  const GraphBuilder graph = read_graph(argument["graph"], scope.depth + 1, autocast);
  return {.kind = Kind::Graph, .graph = arena_.make(graph.build(arena_))};
}

/// Autocast changes dtypes without a cast node, according to operator lists that differ between devices and versions.
Attribute GraphReader::make_autocast_attribute(std::span<const ValueId> outputs) {
  std::vector<std::int64_t> dtypes;
  for (const ValueId output : outputs) {
    const DeclaredType* type = output == kNoValue ? nullptr : program_.values[output].declared;
    dtypes.push_back(static_cast<std::int64_t>(type == nullptr ? DType::Unknown : type->dtype));
  }
  return {.name = "autocast dtypes", .kind = Kind::Integers, .integers = arena_.copy(dtypes)};
}

void GraphReader::add_unparsed_guard(std::string_view code, GraphBuilder& graph) {
  const std::array arguments{Attribute{.name = "code", .kind = Kind::Text, .text = code}};
  append_node(graph, make_node({.domain = "python", .name = "guard"}, arguments, {}, {}));
}

ValueId GraphReader::add_value(const Value& value) {
  program_.values.push_back(value);
  aliases_.add_value();
  return static_cast<ValueId>(program_.values.size() - 1);
}

ValueId GraphReader::define_value(const Json& argument, Scope& scope) {
  const std::optional<std::string_view> name = get_referenced_name(argument);
  if (!name) return kNoValue;
  Value value{.name = *name};
  if (const DType dtype = get_scalar_dtype(get_encoding(argument).kind); dtype != DType::Unknown) {
    value.declared = arena_.make(DeclaredType{DeclaredType::Kind::Tensor, dtype, true});
  } else if (const Json* meta = scope.tensors.find(*name)) {
    value.declared = read_tensor_type(*meta);
  }
  const ValueId id = add_value(value);
  if (!scope.values.emplace(*name, id).second) throw_bad_file(format_text("{} is defined twice", quote_name(*name)));
  return id;
}

ValueId GraphReader::read_subgraph_output(const Json& argument, const Scope& scope, GraphBuilder& graph) {
  if (get_referenced_name(argument)) {
    std::vector<ValueId> inputs;
    std::array self{read_argument(argument, scope, inputs)};
    if (!self[0].is_overwritten) return resolve_value(*get_referenced_name(argument), scope);
    // Only an argument can be marked as overwritten, so such a result passes through an extra `alias` node.
    self[0].name = "self";
    const std::array outputs{add_value({})};
    append_node(graph, make_node({.domain = "aten", .name = "alias"}, self, inputs, outputs));
    return outputs[0];
  }
  // A Python number, or None.
  Constant constant{.dtype = get_scalar_dtype(get_encoding(argument).kind)};
  if (is_integer_or_bool(constant.dtype) && !get_encoding(argument).is_list) {
    constant.is_decoded = true;
    constant.integers = arena_.copy(std::array{unwrap_union(argument).integer()});
  }
  return graph.initializers.emplace_back(add_value({.constant = arena_.make(constant)}));
}

ValueId GraphReader::resolve_value(std::string_view name, const Scope& scope) {
  const auto found = scope.values.find(name);
  if (found == scope.values.end()) throw_bad_file(format_text("{} is used before it is defined", quote_name(name)));
  return found->second;
}

const DeclaredType* GraphReader::read_tensor_type(const Json& meta) {
  SmallVector<DeclaredDim, 6> dims;
  for (const Json& size : meta["sizes"].items()) dims.push_back(sizes_.read_dim(size));
  if (dims.size() > kMaxRank) {
    throw_bad_file(format_text("{} has a rank past the limit of {}", quote_name(meta.key()), kMaxRank));
  }
  return arena_.make(DeclaredType{DeclaredType::Kind::Tensor, read_dtype(meta["dtype"]), true, arena_.copy(dims)});
}

}  // namespace symshape::pt2
