// Protobuf encoding of the messages that the writer adds to a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "formats/onnx/new_operands.h"
#include "formats/onnx/wire.h"
#include "graph/program.h"

namespace symshape::onnx {

/// The maximum encoded size of a tag plus a length.
inline constexpr std::size_t kMaxHeaderSize = 15;

/// Writes a field's tag and `size` to `out`, and returns the address of the payload.
inline char* write_header(char* out, Tag tag, std::size_t size) {
  if ((tag | size) < 0x80) {
    *out++ = static_cast<char>(tag);
    *out++ = static_cast<char>(size);
    return out;
  }
  out += protozero::add_varint_to_buffer(out, tag);
  return out + protozero::add_varint_to_buffer(out, size);
}

inline std::size_t compute_field_size(Tag tag, std::size_t size) {
  if ((tag | size) < 0x80) return 2 + size;
  return static_cast<std::size_t>(protozero::length_of_varint(tag) + protozero::length_of_varint(size)) + size;
}

void append_bytes(std::string& message, Tag tag, std::string_view bytes);
void append_integer(std::string& message, Tag tag, std::int64_t integer);

/// Appends the fields of a TypeProto.
void append_type(std::string& message, const DeclaredType& type);
/// `type` with the denotations of `old_type`, both TypeProtos.
std::string copy_denotations(std::string_view type, std::string_view old_type);
/// A Program cannot represent these types, so an inferred type must not replace them.
inline bool is_sparse_or_opaque(std::string_view type) {
  return !type.empty() && (type.front() == TypeProto::kSparseTensor || type.front() == TypeProto::kOpaque);
}
/// Returns the type in a ValueInfoProto, and sets `other_fields` to its fields other than the name and the type.
inline std::string_view split_value_info(std::string_view message, std::string& other_fields) {
  std::string_view type;
  other_fields.clear();
  while (!message.empty()) {
    const Field field = consume_field(message);
    if (field.tag == ValueInfoProto::kType) {
      type = field.payload;
    } else if (field.tag != ValueInfoProto::kName) {
      other_fields += field.whole;
    }
  }
  return type;
}
/// The ValueInfoProto `message` with `type`, and without its name.
std::string replace_type(std::string_view message, std::string_view type);

std::string encode_entry(std::string_view key, std::string_view value);
/// A TensorProto without a name.
std::string encode_tensor(const NewTensor& tensor);
/// Appends an attribute to the fields of a NodeProto.
void append_attribute(std::string& message, const NewAttribute& attribute);

}  // namespace symshape::onnx
