#include "formats/onnx/encode.h"

#include <array>
#include <cassert>
#include <variant>

namespace symshape::onnx {
namespace {

void append_header(std::string& message, Tag tag, std::size_t size) {
  std::array<char, kMaxHeaderSize> header{};
  for (const char byte : std::string_view(header.data(), write_header(header.data(), tag, size))) message += byte;
}

/// Appends a message whose fields `append_fields` appends. Unlike protozero's writer, this keeps an empty message,
/// because an empty shape means a scalar.
template <class Appender>
void append_message(std::string& message, Tag tag, const Appender& append_fields) {
  append_header(message, tag, 0);
  const std::size_t start = message.size();
  append_fields();
  std::array<char, kMaxHeaderSize> length{};
  const int count = protozero::add_varint_to_buffer(length.data(), message.size() - start);
  if (count == 1) {
    message[start - 1] = length[0];
  } else {
    message.replace(start - 1, 1, length.data(), static_cast<std::size_t>(count));
  }
}

template <class Number>
void append_raw(std::string& bytes, Number number, std::size_t size = sizeof(Number)) {
  bytes.append(reinterpret_cast<const char*>(&number), size);
}

void append_tensor_type(std::string& message, const DeclaredType& type) {
  append_integer(message, TypeProto::kDType, static_cast<int>(type.dtype));
  if (!type.is_ranked) return;
  append_message(message, TypeProto::kShape, [&] {
    for (const DeclaredDim& dim : type.dims) {
      append_message(message, ShapeProto::kDim, [&] {
        if (dim.size >= 0) {
          append_integer(message, ShapeProto::kValue, dim.size);
        } else if (!dim.name.empty()) {
          append_bytes(message, ShapeProto::kParam, dim.name);
        }
      });
    }
  });
}

void append_fields_with_tag(std::string& message, std::string_view source, Tag tag) {
  for (FieldCursor fields(source); fields.next(tag);) message += fields.skip_and_get_field();
}

/// Appends an attribute's value and returns its type.
struct AttributeEncoder {
  using Type = AttributeProto::Type;

  Type operator()(std::int64_t integer) const {
    append_integer(message, AttributeProto::kInt, integer);
    return Type::Int;
  }
  Type operator()(const std::vector<std::int64_t>& integers) const {
    for (const std::int64_t integer : integers) append_integer(message, AttributeProto::kInts, integer);
    return Type::Ints;
  }
  Type operator()(float real) const {
    message += static_cast<char>(AttributeProto::kFloat);
    append_raw(message, real);
    return Type::Float;
  }
  Type operator()(const std::string& text) const {
    append_bytes(message, AttributeProto::kString, text);
    return Type::String;
  }
  Type operator()(const NewTensor& tensor) const {
    append_bytes(message, AttributeProto::kTensor, encode_tensor(tensor));
    return Type::Tensor;
  }

  std::string& message;
};

}  // namespace

void append_bytes(std::string& message, Tag tag, std::string_view bytes) {
  append_header(message, tag, bytes.size());
  message += bytes;
}

void append_integer(std::string& message, Tag tag, std::int64_t integer) {
  append_header(message, tag, static_cast<std::size_t>(integer));
}

void append_type(std::string& message, const DeclaredType& type) {
  using Kind = DeclaredType::Kind;
  const auto append_member = [&](Tag tag) {
    if (type.member != nullptr) append_message(message, tag, [&] { append_type(message, *type.member); });
  };
  switch (type.kind) {
    case Kind::Unknown:
      return;
    case Kind::Tensor:
      return append_message(message, TypeProto::kTensor, [&] { append_tensor_type(message, type); });
    case Kind::Sequence:
      return append_message(message, TypeProto::kSequence, [&] { append_member(TypeProto::kMember); });
    case Kind::Optional:
      return append_message(message, TypeProto::kOptional, [&] { append_member(TypeProto::kMember); });
    case Kind::Map:
      return append_message(message, TypeProto::kMap, [&] {
        append_integer(message, TypeProto::kDType, static_cast<int>(type.dtype));
        append_member(TypeProto::kMapValue);
      });
  }
}

std::string copy_denotations(std::string_view type, std::string_view old_type) {
  const std::string_view tensor = find_bytes(type, TypeProto::kTensor);
  const std::string_view shape = find_bytes(tensor, TypeProto::kShape);
  std::string result;
  if (shape.empty()) {
    result = type;
  } else {
    FieldCursor old_dims(find_bytes(find_bytes(old_type, TypeProto::kTensor), TypeProto::kShape));
    append_message(result, TypeProto::kTensor, [&] {
      append_fields_with_tag(result, tensor, TypeProto::kDType);
      append_message(result, TypeProto::kShape, [&] {
        for (FieldCursor dims(shape); dims.next();) {
          append_message(result, ShapeProto::kDim, [&] {
            result += dims.read_bytes();
            if (old_dims.next(ShapeProto::kDim))
              append_fields_with_tag(result, old_dims.read_bytes(), ShapeProto::kDenotation);
          });
        }
      });
    });
  }
  append_fields_with_tag(result, old_type, TypeProto::kDenotation);
  return result;
}

std::string replace_type(std::string_view message, std::string_view type) {
  std::string result;
  const std::string_view old_type = split_value_info(message, result);
  append_bytes(result, ValueInfoProto::kType,
               is_sparse_or_opaque(old_type) ? std::string(old_type) : copy_denotations(type, old_type));
  return result;
}

std::string encode_entry(std::string_view key, std::string_view value) {
  std::string message;
  append_bytes(message, EntryProto::kKey, key);
  append_bytes(message, EntryProto::kValue, value);
  return message;
}

std::string encode_tensor(const NewTensor& tensor) {
  const int bits = bits_per_element(tensor.dtype);
  assert(bits >= 8 && bits <= 64);
  std::string message;
  for (const std::int64_t dim : tensor.dims) append_integer(message, TensorProto::kDims, dim);
  append_integer(message, TensorProto::kDataType, static_cast<int>(tensor.dtype));
  append_message(message, TensorProto::kRawData, [&] {
    for (const std::int64_t integer : tensor.integers) append_raw(message, integer, static_cast<std::size_t>(bits / 8));
    for (const double real : tensor.reals) {
      if (tensor.dtype == DType::Float32) {
        append_raw(message, static_cast<float>(real));
      } else {
        append_raw(message, real);
      }
    }
  });
  return message;
}

void append_attribute(std::string& message, const NewAttribute& attribute) {
  append_message(message, NodeProto::kAttribute, [&] {
    append_bytes(message, AttributeProto::kName, attribute.name);
    const AttributeProto::Type type = std::visit(AttributeEncoder{message}, attribute.value);
    append_integer(message, AttributeProto::kType, static_cast<int>(type));
  });
}

}  // namespace symshape::onnx
