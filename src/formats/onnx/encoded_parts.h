#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/onnx/new_operands.h"
#include "formats/onnx/operation_reader.h"

namespace symshape::onnx {

/// Owns what a MutableModel adds. Each part is encoded once and decoded by the ordinary reader, so that inference sees
/// exactly what is written.
class EncodedParts {
 public:
  explicit EncodedParts(const Model& source);

  struct EncodedOperation {
    const Operation* operation;
    /// A node without a name, inputs and outputs.
    std::string_view field;
  };

  EncodedOperation add_operation(int opset, std::string_view op_type, const std::vector<NewAttribute>& attributes);
  /// The operation of the encoded node `field`, with `attribute` in place of any of the same name.
  EncodedOperation replace_attribute(const Operation& operation, std::string_view field, const NewAttribute& attribute);
  const Constant* read_constant(std::string_view tensor) { return context_.tensors.read(tensor).constant; }
  const DeclaredType* read_type(std::string_view type) { return context_.types.read(type, {}); }

  std::string_view copy_string(std::string_view text) { return layout_.arena.copy_string(text); }
  /// Stores `payload` as a field with `tag`.
  std::string_view add_field(Tag tag, std::string_view payload);
  std::uint32_t get_operation_count() const { return program_.operation_count; }

 private:
  EncodedOperation read_operation(std::string_view domain, int opset, std::string_view message);

  Program program_;
  Layout layout_;
  ReaderContext context_;
  std::map<std::pair<std::string_view, int>, OperationReader> readers_;
};

}  // namespace symshape::onnx
