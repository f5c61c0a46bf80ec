#include "formats/onnx/type_reader.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "formats/onnx/parse_error.h"
#include "formats/onnx/tensor_reader.h"
#include "formats/onnx/wire.h"

namespace symshape::onnx {
namespace {

DeclaredDim read_dim(std::string_view message) {
  DeclaredDim dim;
  for (FieldCursor fields(message); fields.next();) {
    if (fields.get_tag() == ShapeProto::kValue) {
      dim = {.size = std::max<std::int64_t>(fields.get_int64(), -1)};
    } else if (fields.get_tag() == ShapeProto::kParam) {
      dim = {.name = fields.read_bytes()};
    } else {
      fields.skip();
    }
  }
  return dim;
}

}  // namespace

const DeclaredType* TypeReader::read(std::string_view message, std::string_view owner, int depth) {
  // A nested type bypasses the cache, so that the depth limit applies to it.
  if (const auto found = types_.find(message); found != types_.end() && depth == 0) return found->second;
  if (depth > kMaxNesting) {
    throw ParseError{format_text("the type of {} is nested more than {} deep", quote_name(owner), kMaxNesting)};
  }
  DeclaredType type;
  for (FieldCursor fields(message); fields.next();) {
    switch (fields.get_tag()) {
      case TypeProto::kTensor:
      case TypeProto::kSparseTensor:
        type = read_tensor(fields.read_bytes(), owner);
        break;
      case TypeProto::kSequence:
        type = read_container(DeclaredType::Kind::Sequence, fields.read_bytes(), owner, depth);
        break;
      case TypeProto::kOptional:
        type = read_container(DeclaredType::Kind::Optional, fields.read_bytes(), owner, depth);
        break;
      case TypeProto::kMap:
        type = read_container(DeclaredType::Kind::Map, fields.read_bytes(), owner, depth);
        break;
      default:
        fields.skip();
    }
  }
  return types_[message] = layout_.arena.make(type);
}

DeclaredType TypeReader::read_tensor(std::string_view message, std::string_view owner) {
  const std::string_view shape = find_bytes(message, TypeProto::kShape);
  dims_.clear();
  for (FieldCursor fields(shape); fields.next(ShapeProto::kDim);) {
    const DeclaredDim dim = read_dim(fields.read_bytes());
    dims_.push_back({dim.size, layout_.retain_string(dim.name)});
  }
  check_rank(dims_.size(), owner);
  return {DeclaredType::Kind::Tensor, get_dtype_by_number(find_integer(message, TypeProto::kDType)),
          shape.data() != nullptr, layout_.arena.copy(dims_)};
}

DeclaredType TypeReader::read_container(DeclaredType::Kind kind, std::string_view message, std::string_view owner,
                                        int depth) {
  const std::string_view member =
      find_bytes(message, kind == DeclaredType::Kind::Map ? TypeProto::kMapValue : TypeProto::kMember);
  return {.kind = kind,
          .dtype = get_dtype_by_number(find_integer(message, TypeProto::kDType)),
          .member = read(member, owner, depth + 1)};
}

}  // namespace symshape::onnx
