#pragma once

#include <string_view>
#include <vector>

#include "formats/onnx/bytes_map.h"
#include "formats/onnx/layout.h"

namespace symshape::onnx {

/// Reads and interns TypeProtos.
class TypeReader {
 public:
  explicit TypeReader(Layout& layout) : layout_(layout) {}

  /// `owner` is the name of the value or attribute, for error messages.
  const DeclaredType* read(std::string_view message, std::string_view owner, int depth = 0);

 private:
  DeclaredType read_tensor(std::string_view message, std::string_view owner);
  DeclaredType read_container(DeclaredType::Kind kind, std::string_view message, std::string_view owner, int depth);

  Layout& layout_;
  BytesMap<const DeclaredType*> types_;
  std::vector<DeclaredDim> dims_;
};

}  // namespace symshape::onnx
