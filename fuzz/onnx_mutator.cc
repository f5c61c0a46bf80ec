// Mutates the protobuf fields of an ONNX model, or merges two models.
#include <algorithm>
#include <array>
#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <vector>

#include "formats/onnx/wire.h"
#include "mutator.h"

namespace symshape::fuzz {
namespace {

using namespace onnx;

/// The type of a field. Model and the later enumerators are messages.
enum class FieldKind : std::uint8_t {
  Other,
  Name,
  Operator,
  Varints,
  Raw,
  Model,
  Opset,
  Function,
  Graph,
  Node,
  Attribute,
  Tensor,
  Value,
  Type,
  TensorType,
  Container,
  Shape,
  Dim,
};

struct FieldSchema {
  FieldKind parent;
  Tag tag;
  FieldKind kind;
};

constexpr auto kFieldSchemas = std::to_array<FieldSchema>({
    {FieldKind::Model, ModelProto::kGraph, FieldKind::Graph},
    {FieldKind::Model, ModelProto::kOpsetImport, FieldKind::Opset},
    {FieldKind::Model, ModelProto::kFunction, FieldKind::Function},
    {FieldKind::Function, FunctionProto::kNode, FieldKind::Node},
    {FieldKind::Graph, GraphProto::kNode, FieldKind::Node},
    {FieldKind::Graph, GraphProto::kInitializer, FieldKind::Tensor},
    {FieldKind::Graph, GraphProto::kInput, FieldKind::Value},
    {FieldKind::Graph, GraphProto::kOutput, FieldKind::Value},
    {FieldKind::Graph, GraphProto::kValueInfo, FieldKind::Value},
    {FieldKind::Node, NodeProto::kInput, FieldKind::Name},
    {FieldKind::Node, NodeProto::kOutput, FieldKind::Name},
    {FieldKind::Node, NodeProto::kOpType, FieldKind::Operator},
    {FieldKind::Node, NodeProto::kAttribute, FieldKind::Attribute},
    {FieldKind::Attribute, AttributeProto::kTensor, FieldKind::Tensor},
    {FieldKind::Attribute, AttributeProto::kGraph, FieldKind::Graph},
    {FieldKind::Tensor, TensorProto::kName, FieldKind::Name},
    {FieldKind::Tensor, TensorProto::kRawData, FieldKind::Raw},
    {FieldKind::Tensor, to_packed_tag(TensorProto::kInt32Data), FieldKind::Varints},
    {FieldKind::Tensor, to_packed_tag(TensorProto::kInt64Data), FieldKind::Varints},
    {FieldKind::Value, ValueInfoProto::kName, FieldKind::Name},
    {FieldKind::Value, ValueInfoProto::kType, FieldKind::Type},
    {FieldKind::Type, TypeProto::kTensor, FieldKind::TensorType},
    {FieldKind::Type, TypeProto::kSequence, FieldKind::Container},
    {FieldKind::Type, TypeProto::kOptional, FieldKind::Container},
    {FieldKind::Container, TypeProto::kMember, FieldKind::Type},
    {FieldKind::TensorType, TypeProto::kShape, FieldKind::Shape},
    {FieldKind::Shape, ShapeProto::kDim, FieldKind::Dim},
});

struct FieldNode {
  Tag tag = 0;
  FieldKind kind = FieldKind::Other;
  std::string bytes;
  std::int64_t integer = 0;
  std::vector<FieldNode> children;
};

bool is_varint(Tag tag) { return tag == make_varint_tag(get_field_number(tag)); }

FieldNode parse_field_tree(Tag tag, FieldKind kind, std::string_view bytes) {
  if (kind < FieldKind::Model) return {tag, kind, std::string(bytes)};
  FieldNode message{tag, kind};
  for (FieldCursor fields(bytes); fields.next();) {
    const Tag next = fields.get_tag();
    const auto* member =
        std::ranges::find_if(kFieldSchemas, [&](FieldSchema m) { return m.parent == kind && m.tag == next; });
    if (is_varint(next)) {
      message.children.push_back({.tag = next, .integer = fields.get_int64()});
    } else if (next == to_packed_tag(next)) {
      message.children.push_back(
          parse_field_tree(next, member == kFieldSchemas.end() ? FieldKind::Other : member->kind, fields.read_bytes()));
    } else if (next == make_fixed32_tag(get_field_number(next))) {
      message.children.push_back({.tag = next, .integer = fields.get_fixed32()});
    } else {
      fields.skip();
    }
  }
  return message;
}

std::string serialize_field_tree(const FieldNode& message) {
  std::string bytes = message.bytes;
  protozero::pbf_writer writer(bytes);
  for (const FieldNode& part : message.children) {
    if (is_varint(part.tag)) {
      writer.add_int64(get_field_number(part.tag), part.integer);
    } else if (part.tag == to_packed_tag(part.tag)) {
      writer.add_bytes(get_field_number(part.tag), serialize_field_tree(part));
    } else {
      writer.add_fixed32(get_field_number(part.tag), static_cast<std::uint32_t>(part.integer));
    }
  }
  return bytes;
}

struct FieldLocation {
  FieldNode* parent;
  FieldNode* part;
};

void collect_fields(FieldNode& message, std::vector<FieldLocation>& locations) {
  for (FieldNode& part : message.children) {
    locations.push_back({&message, &part});
    collect_fields(part, locations);
  }
}

template <class Predicate>
std::vector<FieldLocation> find_fields(FieldNode& message, Predicate predicate) {
  std::vector<FieldLocation> locations;
  collect_fields(message, locations);
  std::erase_if(locations, [&](FieldLocation location) { return !predicate(location); });
  return locations;
}

std::vector<FieldLocation> find_fields_of_kind(FieldKind kind, FieldNode& message) {
  return find_fields(message, [&](FieldLocation location) { return location.part->kind == kind; });
}

std::string choose_value_name(FieldNode& model, Random& random) {
  const std::vector<FieldLocation> names = find_fields_of_kind(FieldKind::Name, model);
  return names.empty() || random.next_one_in(12) ? "" : random.choose_element(names).part->bytes;
}

void set_operator(FieldNode& node, Random& random) {
  const std::string_view name = random.choose_operator_name(false);
  const std::size_t colons = name.find("::");
  std::erase_if(node.children,
                [](const FieldNode& p) { return p.kind == FieldKind::Operator || p.tag == NodeProto::kDomain; });
  if (colons != std::string_view::npos) {
    node.children.push_back({NodeProto::kDomain, FieldKind::Other, std::string(name.substr(0, colons))});
  }
  node.children.push_back({NodeProto::kOpType, FieldKind::Operator, std::string(name.substr(name.rfind(':') + 1))});
}

void mutate_varint(std::string& bytes, Random& random) {
  std::vector<std::int64_t> integers;
  const char* const end = bytes.data() + bytes.size();
  for (const char* next = bytes.data(); next != end;) {
    integers.push_back(static_cast<std::int64_t>(protozero::decode_varint(&next, end)));
  }
  std::int64_t& chosen = random.choose_element(integers);
  chosen = random.mutate_integer(chosen);
  bytes.clear();
  for (const std::int64_t integer : integers) protozero::add_varint_to_buffer(&bytes, integer);
}

void mutate_value(FieldLocation location, FieldNode& model, Random& random) {
  FieldNode& part = *location.part;
  if (part.kind == FieldKind::Name) {
    part.bytes = choose_value_name(model, random);
  } else if (part.kind == FieldKind::Operator) {
    set_operator(*location.parent, random);
  } else if (part.kind == FieldKind::Varints && !part.bytes.empty()) {
    mutate_varint(part.bytes, random);
  } else if (part.kind == FieldKind::Raw && part.bytes.size() >= 8) {
    const std::int64_t integer = random.mutate_integer(0);
    std::memcpy(&part.bytes[random.next_index(part.bytes.size() / 8) * 8], &integer, 8);
  } else if (part.kind == FieldKind::Dim && random.next_one_in(2)) {
    part.children = {{.tag = ShapeProto::kValue, .integer = random.mutate_integer(0)}};
  } else if (part.kind == FieldKind::Dim) {
    part.children = {
        {ShapeProto::kParam, FieldKind::Other, std::string(1, static_cast<char>('m' + random.next_index(3)))}};
  } else if (part.tag != to_packed_tag(part.tag)) {
    part.integer = random.mutate_integer(part.integer);
  } else {
    part.bytes = random.mutate_bytes(part.bytes);
  }
}

/// Adds the donor's graph under other names, with some of its inputs and constants taken from the model's values.
void merge_models(FieldNode& model, FieldNode& donor, Random& random) {
  const std::vector<FieldLocation> model_graphs = find_fields_of_kind(FieldKind::Graph, model);
  const std::vector<FieldLocation> donor_graphs = find_fields_of_kind(FieldKind::Graph, donor);
  if (model_graphs.empty() || donor_graphs.empty()) return;
  const char suffix = static_cast<char>('A' + random.next_index(26));
  const std::vector<FieldLocation> names = find_fields_of_kind(FieldKind::Name, donor);
  for (const FieldLocation& name : names) {
    if (name.part->bytes.empty()) continue;
    name.part->bytes += suffix;
    if (name.parent->kind == FieldKind::Node && name.part->tag == NodeProto::kInput &&
        random.next_index(names.size()) < 3) {
      name.part->bytes = choose_value_name(model, random);
    }
  }
  std::ranges::move(donor_graphs[0].part->children, std::back_inserter(model_graphs[0].part->children));
}

void mutate_field(FieldNode& model, FieldNode& donor, Random& random) {
  const bool by_structure = random.next_one_in(3);
  const std::vector<FieldLocation> locations = find_fields(model, [&](FieldLocation location) {
    return by_structure || location.part->kind < FieldKind::Model || location.part->kind == FieldKind::Dim;
  });
  if (locations.empty()) return;
  const FieldLocation location = random.choose_element(locations);
  if (!by_structure) return mutate_value(location, model, random);
  std::vector<FieldNode>& siblings = location.parent->children;
  const auto position = siblings.begin() + (location.part - siblings.data());
  const std::vector<FieldLocation> candidates = find_fields(donor, [&](FieldLocation other) {
    return other.parent->kind == location.parent->kind &&
           (other.part->tag == location.part->tag || random.next_one_in(8));
  });
  if (candidates.empty() || random.next_one_in(3)) {
    siblings.erase(position);
  } else if (random.next_one_in(2)) {
    siblings.insert(position, *random.choose_element(candidates).part);
  } else {
    *position = *random.choose_element(candidates).part;
  }
}

}  // namespace

std::string mutate_file(std::string_view file, std::string_view donor, Random& random) try {
  FieldNode model = parse_field_tree(0, FieldKind::Model, file);
  FieldNode other = parse_field_tree(0, FieldKind::Model, donor);
  if (random.next_one_in(12)) {
    merge_models(model, other, random);
  } else {
    mutate_field(model, other, random);
  }
  return serialize_field_tree(model);
} catch (const protozero::exception&) {
  return {};
}

}  // namespace symshape::fuzz
