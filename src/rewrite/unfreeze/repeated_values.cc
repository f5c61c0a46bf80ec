#include "rewrite/unfreeze/repeated_values.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "formats/onnx/wire.h"

namespace symshape {
namespace {

/// Each output element of these is a function of one element of input 0.
constexpr std::array<std::string_view, 11> kElementCopyingOperators{"Cast",     "Expand",    "Flatten",  "Gather",
                                                                    "Identity", "Reshape",   "Slice",    "Split",
                                                                    "Squeeze",  "Transpose", "Unsqueeze"};

std::string_view find_bytes_field(std::string_view message, onnx::Tag tag) {
  onnx::FieldCursor cursor(message);
  return cursor.next(tag) ? cursor.read_bytes() : std::string_view();
}

struct StoredTensor {
  std::span<const std::int64_t> dims;
  std::string_view bytes;
};

/// Nullopt unless `value` is a constant whose contents are decoded, or are raw bytes in the model's own file.
std::optional<StoredTensor> find_stored_tensor(const onnx::MutableModel& model, ValueId id) {
  const onnx::MutableValue& value = model.value(id);
  const Constant* constant =
      value.is_input && model.source().ir_version >= onnx::kIrWithDefaults ? nullptr : value.constant;
  std::string_view message = find_bytes_field(value.initializer_field, onnx::GraphProto::kInitializer);
  if (value.producer != nullptr && value.producer->is("Constant")) {
    const Attribute* attribute = value.producer->operation->find_attribute("value");
    constant = attribute == nullptr ? nullptr : attribute->tensor;
    const std::string_view node = find_bytes_field(value.producer->field, onnx::GraphProto::kNode);
    message = find_bytes_field(find_bytes_field(node, onnx::NodeProto::kAttribute), onnx::AttributeProto::kTensor);
  }
  if (constant == nullptr) return std::nullopt;
  const std::span<const std::byte> decoded =
      constant->reals.empty() ? std::as_bytes(constant->integers) : std::as_bytes(constant->reals);
  const std::string_view bytes = constant->is_decoded
                                     ? std::string_view(reinterpret_cast<const char*>(decoded.data()), decoded.size())
                                     : find_bytes_field(message, onnx::TensorProto::kRawData);
  return bytes.empty() ? std::nullopt : std::optional(StoredTensor{constant->dims, bytes});
}

/// Whether `tensor` is constant along its axes from `first` to before `end`.
bool has_equal_slices(const StoredTensor& tensor, std::size_t first, std::size_t end) {
  std::size_t block_size = tensor.bytes.size();
  std::size_t slice_size = block_size;
  for (std::size_t axis = 0; axis < end; ++axis) {
    const auto size = static_cast<std::size_t>(tensor.dims[axis]);
    if (size == 0 || slice_size % size != 0) return false;
    slice_size /= size;
    if (axis < first) block_size = slice_size;
  }
  for (std::size_t offset = 0; offset < tensor.bytes.size(); offset += block_size) {
    const std::string_view block = tensor.bytes.substr(offset, block_size);
    if (!block.starts_with(block.substr(slice_size))) return false;
  }
  return true;
}

}  // namespace

bool is_filled(const onnx::MutableModel& model, ValueId value) {
  while (value != kNoValue) {
    if (const std::optional<StoredTensor> tensor = find_stored_tensor(model, value))
      return has_equal_slices(*tensor, 0, tensor->dims.size());
    const onnx::MutableNode* producer = model.value(value).producer;
    if (producer == nullptr) return false;
    if (std::ranges::none_of(kElementCopyingOperators, [&](std::string_view name) { return producer->is(name); }))
      return producer->is("ConstantOfShape");
    value = producer->get_input(0);
  }
  return false;
}

bool is_repeated_along(const onnx::MutableModel& model, const Inference& inference, ValueId value, std::size_t axis) {
  while (true) {
    if (const std::optional<StoredTensor> tensor = find_stored_tensor(model, value))
      return has_equal_slices(*tensor, axis, axis + 1);
    const onnx::MutableNode* producer = model.value(value).producer;
    if (producer == nullptr ||
        !(producer->is("Expand") || producer->is("Tile") || producer->is("Cast") || producer->is("Identity")))
      return false;
    const ValueId input = producer->get_input(0);
    if (input >= inference.types.size() || !inference.types[input]->shape || !inference.types[value]->shape)
      return false;
    const Shape& input_shape = *inference.types[input]->shape;
    const std::size_t added_rank = inference.types[value]->shape->rank() - input_shape.rank();
    if (axis < added_rank || input_shape[axis - added_rank].is(1)) return true;
    value = input;
    axis -= added_rank;
  }
}

}  // namespace symshape
