#include "formats/onnx/operation_reader.h"

#include "base/hash.h"
#include "formats/onnx/wire.h"

namespace symshape::onnx {
namespace {

using Kind = Attribute::Kind;

/// Larger operations contain weights or graphs, and hashing would page those in.
constexpr std::size_t kMaxHashedSize = 512;

/// An empty list or a zero may be encoded with only the `type` field.
Kind get_declared_kind(std::int64_t type) {
  using Type = AttributeProto::Type;
  if (type < 0 || type > static_cast<int>(Type::Strings)) return Kind::Other;
  switch (static_cast<Type>(type)) {
    case Type::Float:
      return Kind::Real;
    case Type::Int:
      return Kind::Integer;
    case Type::String:
      return Kind::Text;
    case Type::Floats:
      return Kind::Reals;
    case Type::Ints:
      return Kind::Integers;
    case Type::Strings:
      return Kind::Texts;
    default:
      return Kind::Other;
  }
}

/// For a domain that is not imported, ONNX Runtime uses the latest version that it supports.
int get_default_opset_version(std::string_view domain) {
  if (domain.empty()) return 28;
  return domain == "ai.onnx.ml" ? 5 : 1;
}

/// With `embed_mode` 0, an EPContext node names the file of its compiled graph in the way of external data.
void record_context_location(std::string_view node_fields, Layout& layout) {
  std::string_view location;
  bool is_embedded = true;
  for (FieldCursor fields(node_fields); fields.next(NodeProto::kAttribute);) {
    const std::string_view attribute = fields.read_bytes();
    const std::string_view name = find_bytes(attribute, AttributeProto::kName);
    if (name == "ep_cache_context") location = find_bytes(attribute, AttributeProto::kString);
    if (name == "embed_mode") is_embedded = find_integer(attribute, AttributeProto::kInt) != 0;
  }
  if (!is_embedded && !location.empty()) layout.locations.push_back(location);
}

}  // namespace

std::size_t OperationReader::KeyHash::operator()(const OperationKey& key) const {
  const BytesHash hash;
  if (key.domain.empty() && key.overload.empty()) return hash(key.fields);
  return combine_hash(combine_hash(hash(key.fields), hash(key.domain)), hash(key.overload));
}

const Operation* OperationReader::read(const OperationKey& key) {
  if (key.fields.size() > kMaxHashedSize) return decode_operation(key);
  if (const auto found = operations_.find(key); found != operations_.end()) return found->second;
  const std::size_t location_count = context_.layout.locations.size();
  const Operation* const operation = decode_operation(key);
  // A cache hit would skip the node's own subgraphs and locations, which the writer needs.
  if (!has_subgraphs() && context_.layout.locations.size() == location_count) operations_.emplace(key, operation);
  return operation;
}

const Operation* OperationReader::decode_operation(const OperationKey& key) {
  collect_attributes(key.fields, NodeProto::kAttribute);
  const std::string_view name = find_bytes(key.fields, NodeProto::kOpType);
  const std::string_view domain = canonicalize_domain(key.domain);
  if (name == "EPContext" && domain == "com.microsoft") record_context_location(key.fields, context_.layout);
  const auto make = [&] {
    Layout& layout = context_.layout;
    return layout.arena.make(Operation{context_.program.operation_count++, get_opset_version(domain),
                                       layout.retain_string(domain), layout.retain_string(name),
                                       layout.retain_string(key.overload), layout.arena.copy(attributes_)});
  };
  const bool is_plain_constant = name == "Constant" && domain.empty() && key.overload.empty() &&
                                 attributes_.size() == 1 && attributes_[0].kind == Kind::Tensor &&
                                 attributes_[0].name == "value";
  if (!is_plain_constant) return make();
  const Operation*& shared = constants_[attributes_[0].tensor];
  if (shared == nullptr) shared = make();
  return shared;
}

std::span<const Attribute> OperationReader::read_attributes(std::string_view fields, Tag tag) {
  collect_attributes(fields, tag);
  return context_.layout.arena.copy(attributes_);
}

void OperationReader::collect_attributes(std::string_view fields, Tag tag) {
  attributes_.clear();
  for (FieldCursor field(fields); field.next(tag);) {
    const std::string_view name = attributes_.emplace_back(read_attribute(field.read_bytes())).name;
    for (const Graph* const graph : listed_graphs_) attributes_.push_back({.name = name, .graph = graph});
    listed_graphs_.clear();
  }
}

Attribute OperationReader::read_attribute(std::string_view message) {
  Attribute attribute;
  Kind declared_kind = Kind::Other;
  std::string_view reference;
  integers_.clear();
  reals_.clear();
  texts_.clear();
  for (FieldCursor fields(message); fields.next();) {
    switch (fields.get_tag()) {
      case AttributeProto::kName:
        attribute.name = context_.layout.retain_string(fields.read_bytes());
        break;
      case AttributeProto::kType:
        declared_kind = get_declared_kind(fields.get_int64());
        break;
      case AttributeProto::kReference:
        reference = context_.layout.retain_string(fields.read_bytes());
        break;
      case AttributeProto::kInt:
      case AttributeProto::kInts:
      case to_packed_tag(AttributeProto::kInts):
        attribute.kind = fields.get_tag() == AttributeProto::kInt ? Kind::Integer : Kind::Integers;
        if (attribute.kind == Kind::Integer) integers_.clear();
        fields.append_integers(integers_);
        break;
      case AttributeProto::kFloat:
      case AttributeProto::kFloats:
      case to_packed_tag(AttributeProto::kFloats):
        attribute.kind = fields.get_tag() == AttributeProto::kFloat ? Kind::Real : Kind::Reals;
        if (attribute.kind == Kind::Real) reals_.clear();
        fields.append_floats(reals_);
        break;
      case AttributeProto::kString:
        attribute.kind = Kind::Text;
        attribute.text = context_.layout.retain_string(fields.read_bytes());
        break;
      case AttributeProto::kStrings:
        attribute.kind = Kind::Texts;
        texts_.push_back(context_.layout.retain_string(fields.read_bytes()));
        break;
      default:
        read_message_field(fields, attribute);
    }
  }
  if (!reference.empty()) return {.name = attribute.name, .kind = Kind::Reference, .text = reference};
  if (declared_kind != Kind::Other) attribute.kind = declared_kind;
  if (attribute.kind == Kind::Integer) integers_.resize(1);
  if (attribute.kind == Kind::Real) reals_.resize(1);
  attribute.integers = context_.layout.arena.copy(integers_);
  attribute.reals = context_.layout.arena.copy(reals_);
  attribute.texts = context_.layout.arena.copy(texts_);
  return attribute;
}

void OperationReader::read_message_field(FieldCursor& fields, Attribute& attribute) {
  switch (fields.get_tag()) {
    case AttributeProto::kTensor:
      attribute.kind = Kind::Tensor;
      attribute.tensor = context_.tensors.read(fields.read_bytes()).constant;
      break;
    case AttributeProto::kSparseTensor:
      attribute.kind = Kind::Tensor;
      attribute.tensor = context_.tensors.read_sparse(fields.read_bytes()).constant;
      break;
    case AttributeProto::kTensors:
      context_.tensors.read(fields.read_bytes());  // Only to record the location of its external data.
      break;
    case AttributeProto::kSparseTensors:
      context_.tensors.read_sparse(fields.read_bytes());
      break;
    case AttributeProto::kGraphs:
      listed_graphs_.push_back(subgraphs_.emplace_back(context_.layout.add_inner_graph(fields.read_bytes())));
      break;
    case AttributeProto::kTypeProto:
      attribute.kind = Kind::Type;
      attribute.type = context_.types.read(fields.read_bytes(), attribute.name);
      break;
    case AttributeProto::kGraph:
      attribute.kind = Kind::Graph;
      attribute.graph = subgraphs_.emplace_back(context_.layout.add_inner_graph(fields.read_bytes()));
      break;
    default:
      fields.skip();
  }
}

int OperationReader::get_opset_version(std::string_view domain) const {
  if (const auto found = opsets_.find(domain); found != opsets_.end()) return found->second;
  const auto found = context_.opsets.find(domain);
  return found != context_.opsets.end() ? found->second : get_default_opset_version(domain);
}

}  // namespace symshape::onnx
