// A model to be written, with the types and metadata to store in it. Other fields are copied byte for byte.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/gather_buffer.h"
#include "formats/onnx/reader.h"

namespace symshape::onnx {

/// An encoded TypeProto. The Edit that created it owns the bytes, and any number of values may share them.
struct EncodedType {
  std::string_view bytes;
};

/// Nodes are written in the Program's order, so the result is sorted even where the source was not. To change the
/// structure, use a MutableModel and pass its result to `replace_model`.
class Edit {
 public:
  /// The model must outlive the Edit.
  explicit Edit(const Model& model);
  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;
  ~Edit();

  const Model& model() const;
  /// `model` must be built from the current model or an earlier one. Earlier models stay alive, and their ValueIds stay
  /// valid.
  void replace_model(std::shared_ptr<const Model> model);

  /// Replaces any entry with the same `key`.
  void set_metadata(std::string key, std::string value);
  void remove_metadata(std::string key);

  EncodedType encode_type(const DeclaredType& type);
  /// Stores `type` on the graph input or output `value`, or else in its `value_info`. Not for a value in a function.
  void set_type(ValueId value, EncodedType type);
  /// Removes each `value_info` of the file that `set_type` does not replace.
  void drop_other_value_info();

  /// The result, as views into the source and into this Edit. External data keeps its locations.
  GatherBuffer serialize();
  /// Writes the result atomically, and copies the external data that it cannot reach from `path`.
  void save(const std::string& path);

  struct Changes;

 private:
  std::unique_ptr<Changes> changes_;
};

}  // namespace symshape::onnx
