// Lints a rules file, and infers a model of one node that its first rule covers.
#include <protozero/pbf_writer.hpp>
#include <string>

#include "formats/onnx/wire.h"
#include "harness.h"
#include "language/rule_file.h"
#include "operators/builtin.h"

namespace symshape::fuzz {
namespace {

using namespace onnx;

std::string encode_field(Tag tag, std::string_view bytes) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(get_field_number(tag), bytes.data(), bytes.size());
  return message;
}

std::string encode_field(Tag tag, std::int64_t integer) {
  std::string message;
  protozero::pbf_writer(message).add_int64(get_field_number(tag), integer);
  return message;
}

/// Each letter of `dims` is a symbol.
std::string encode_input(std::string_view name, std::string_view dims) {
  std::string shape;
  for (const char& dim : dims) shape += encode_field(ShapeProto::kDim, encode_field(ShapeProto::kParam, {&dim, 1}));
  const std::string type =
      encode_field(TypeProto::kTensor, encode_field(TypeProto::kDType, 7) + encode_field(TypeProto::kShape, shape));
  return encode_field(GraphProto::kInput,
                      encode_field(ValueInfoProto::kName, name) + encode_field(ValueInfoProto::kType, type));
}

std::string encode_attribute(std::string_view name, const std::string& value) {
  return encode_field(NodeProto::kAttribute, encode_field(AttributeProto::kName, name) + value);
}

std::string encode_model(const UserRule& rule, std::string_view dims) {
  const std::string node =
      encode_field(NodeProto::kInput, "x") + encode_field(NodeProto::kInput, "w") +
      encode_field(NodeProto::kOutput, "y") + encode_field(NodeProto::kOpType, rule.name) +
      encode_field(NodeProto::kDomain, rule.domain) + encode_field(NodeProto::kOverload, rule.overload) +
      encode_attribute("factor", encode_field(AttributeProto::kInt, 2)) +
      encode_attribute("pads", encode_field(AttributeProto::kInts, 2) + encode_field(AttributeProto::kInts, -1)) +
      encode_attribute("mode", encode_field(AttributeProto::kString, "same"));
  const std::string graph = encode_input("x", dims) + encode_input("w", dims.substr(1)) +
                            encode_field(GraphProto::kNode, node) +
                            encode_field(GraphProto::kOutput, encode_field(ValueInfoProto::kName, "y"));
  return encode_field(ModelProto::kIrVersion, 10) + encode_field(ModelProto::kGraph, graph) +
         encode_field(ModelProto::kOpsetImport, encode_field(OpsetProto::kVersion, 21));
}

}  // namespace

void fuzz_input(std::string_view bytes) {
  const language::RuleFile file("rules.py", std::string(bytes));
  for (const std::string& finding : file.format_diagnostics()) assert_no_control_characters(finding);
  Registry registry(get_builtin_domains());
  file.register_rules(registry);

  const Model model = Model::from_bytes(encode_model(registry.user_rules().front(), bytes.size() % 2 ? "abc" : "abcd"));
  fuzz_model(model, bytes.size(), {.rules = {Rules::from_source(std::string(bytes))}});
}

}  // namespace symshape::fuzz
