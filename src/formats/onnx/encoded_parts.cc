#include "formats/onnx/encoded_parts.h"

#include <algorithm>
#include <string>

#include "formats/onnx/encode.h"

namespace symshape::onnx {

EncodedParts::EncodedParts(const Model& source)
    : program_{.operation_count = source.program.operation_count, .storage = source.program.storage},
      context_{program_, layout_, source.ir_version} {}

std::string_view EncodedParts::add_field(Tag tag, std::string_view payload) {
  const std::span<char> field = layout_.arena.allocate<char>(compute_field_size(tag, payload.size()));
  std::ranges::copy(payload, write_header(field.data(), tag, payload.size()));
  return {field.data(), field.size()};
}

EncodedParts::EncodedOperation EncodedParts::read_operation(std::string_view domain, int opset,
                                                            std::string_view message) {
  auto reader = readers_.find({domain, opset});
  if (reader == readers_.end())
    reader = readers_.try_emplace({domain, opset}, context_, BytesMap<int>{{domain, opset}}).first;
  const std::string_view field = add_field(GraphProto::kNode, message);
  return {reader->second.read({.fields = get_payload(field), .domain = domain}), field};
}

EncodedParts::EncodedOperation EncodedParts::add_operation(int opset, std::string_view op_type,
                                                           const std::vector<NewAttribute>& attributes) {
  std::string message;
  append_bytes(message, NodeProto::kOpType, op_type);
  for (const NewAttribute& attribute : attributes) append_attribute(message, attribute);
  return read_operation({}, opset, message);
}

EncodedParts::EncodedOperation EncodedParts::replace_attribute(const Operation& operation, std::string_view field,
                                                               const NewAttribute& attribute) {
  std::string message;
  for (std::string_view rest = get_payload(field); !rest.empty();) {
    const auto [tag, payload, whole] = consume_field(rest);
    const bool is_operand = tag == NodeProto::kInput || tag == NodeProto::kOutput || tag == NodeProto::kName;
    const bool is_replaced =
        tag == NodeProto::kAttribute && find_bytes(payload, AttributeProto::kName) == attribute.name;
    if (!is_operand && !is_replaced) message += whole;
  }
  append_attribute(message, attribute);
  return read_operation(operation.domain, operation.version, message);
}

}  // namespace symshape::onnx
