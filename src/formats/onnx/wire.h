// The field numbers of onnx.proto, and a cursor over a message's fields.
#pragma once

#include <cstddef>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <utility>

namespace symshape::onnx {

/// A field's number and wire type, as encoded before its value.
using Tag = std::uint32_t;

constexpr Tag make_varint_tag(std::uint32_t number) { return number << 3U; }
constexpr Tag make_fixed64_tag(std::uint32_t number) { return number << 3U | 1U; }
constexpr Tag make_bytes_tag(std::uint32_t number) { return number << 3U | 2U; }
constexpr Tag make_fixed32_tag(std::uint32_t number) { return number << 3U | 5U; }
constexpr std::uint32_t get_field_number(Tag tag) { return tag >> 3U; }
/// The tag of the packed encoding. A repeated numeric field may be packed or unpacked.
constexpr Tag to_packed_tag(Tag tag) { return make_bytes_tag(get_field_number(tag)); }

struct ModelProto {
  static constexpr Tag kIrVersion = make_varint_tag(1), kGraph = make_bytes_tag(7), kOpsetImport = make_bytes_tag(8),
                       kMetadata = make_bytes_tag(14), kTrainingInfo = make_bytes_tag(20),
                       kFunction = make_bytes_tag(25);
};
struct TrainingInfoProto {
  static constexpr Tag kInitialization = make_bytes_tag(1), kAlgorithm = make_bytes_tag(2),
                       kInitializationBinding = make_bytes_tag(3), kUpdateBinding = make_bytes_tag(4);
};
struct TensorAnnotation {
  static constexpr Tag kTensorName = make_bytes_tag(1), kParameterNames = make_bytes_tag(2);
};
struct NodeDeviceConfigurationProto {
  static constexpr Tag kShardingSpec = make_bytes_tag(2);
};
struct ShardingSpecProto {
  static constexpr Tag kTensorName = make_bytes_tag(1);
};
struct OpsetProto {
  static constexpr Tag kDomain = make_bytes_tag(1), kVersion = make_varint_tag(2);
};
struct EntryProto {
  static constexpr Tag kKey = make_bytes_tag(1), kValue = make_bytes_tag(2);
};
struct GraphProto {
  static constexpr Tag kNode = make_bytes_tag(1), kInitializer = make_bytes_tag(5), kInput = make_bytes_tag(11),
                       kOutput = make_bytes_tag(12), kValueInfo = make_bytes_tag(13),
                       kQuantizationAnnotation = make_bytes_tag(14), kSparseInitializer = make_bytes_tag(15);
};
struct FunctionProto {
  static constexpr Tag kName = make_bytes_tag(1), kInput = make_bytes_tag(4), kOutput = make_bytes_tag(5),
                       kNode = make_bytes_tag(7), kOpsetImport = make_bytes_tag(9), kDomain = make_bytes_tag(10),
                       kDefault = make_bytes_tag(11), kValueInfo = make_bytes_tag(12), kOverload = make_bytes_tag(13);
};
struct NodeProto {
  static constexpr Tag kInput = make_bytes_tag(1), kOutput = make_bytes_tag(2), kName = make_bytes_tag(3),
                       kOpType = make_bytes_tag(4), kAttribute = make_bytes_tag(5), kDomain = make_bytes_tag(7),
                       kOverload = make_bytes_tag(8), kDeviceConfiguration = make_bytes_tag(10);
};
struct AttributeProto {
  static constexpr Tag kName = make_bytes_tag(1), kFloat = make_fixed32_tag(2), kInt = make_varint_tag(3),
                       kString = make_bytes_tag(4), kTensor = make_bytes_tag(5), kGraph = make_bytes_tag(6),
                       kFloats = make_fixed32_tag(7), kInts = make_varint_tag(8), kStrings = make_bytes_tag(9),
                       kTensors = make_bytes_tag(10), kGraphs = make_bytes_tag(11), kTypeProto = make_bytes_tag(14),
                       kType = make_varint_tag(20), kReference = make_bytes_tag(21), kSparseTensor = make_bytes_tag(22),
                       kSparseTensors = make_bytes_tag(23);

  enum class Type : std::uint8_t { Undefined, Float, Int, String, Tensor, Graph, Floats, Ints, Strings };
};
struct TensorProto {
  static constexpr Tag kDims = make_varint_tag(1), kDataType = make_varint_tag(2), kFloatData = make_fixed32_tag(4),
                       kInt32Data = make_varint_tag(5), kInt64Data = make_varint_tag(7), kName = make_bytes_tag(8),
                       kRawData = make_bytes_tag(9), kDoubleData = make_fixed64_tag(10),
                       kUInt64Data = make_varint_tag(11), kExternalData = make_bytes_tag(13),
                       kDataLocation = make_varint_tag(14);
};
struct SparseTensorProto {
  static constexpr Tag kValues = make_bytes_tag(1), kIndices = make_bytes_tag(2), kDims = make_varint_tag(3);
};
struct ValueInfoProto {
  static constexpr Tag kName = make_bytes_tag(1), kType = make_bytes_tag(2);
};
struct TypeProto {
  static constexpr Tag kTensor = make_bytes_tag(1), kSequence = make_bytes_tag(4), kMap = make_bytes_tag(5),
                       kDenotation = make_bytes_tag(6), kOpaque = make_bytes_tag(7), kSparseTensor = make_bytes_tag(8),
                       kOptional = make_bytes_tag(9);
  // Fields of the nested messages: `elem_type` or `key_type`, `shape`, a container's `elem_type`, and `value_type`.
  static constexpr Tag kDType = make_varint_tag(1), kShape = make_bytes_tag(2), kMember = make_bytes_tag(1),
                       kMapValue = make_bytes_tag(2);
};
struct ShapeProto {
  static constexpr Tag kDim = make_bytes_tag(1);
  // Fields of a Dimension.
  static constexpr Tag kValue = make_varint_tag(1), kParam = make_bytes_tag(2), kDenotation = make_bytes_tag(3);
};

/// From this IR version on, an initializer need not be an input, and one that is can be overridden.
inline constexpr std::int64_t kIrWithDefaults = 4;

/// After each `next`, read the field's value or skip it. Malformed bytes throw protozero's exceptions.
class FieldCursor : public protozero::pbf_reader {
 public:
  explicit FieldCursor(std::string_view message) : pbf_reader(message.data(), message.size()) {}

  bool next() {
    start_ = data().data();
    return pbf_reader::next();
  }

  /// Skips to the next field with `tag`.
  bool next(Tag tag) {
    while (next()) {
      if (get_tag() == tag) return true;
      skip();
    }
    return false;
  }

  Tag get_tag() const { return tag_and_type(); }
  bool is_repeated(Tag tag) const { return get_tag() == tag || get_tag() == to_packed_tag(tag); }

  std::string_view read_bytes() {
    const protozero::data_view view = get_view();
    return {view.data(), view.size()};
  }

  /// The current field including its tag. Valid after its value has been read.
  std::string_view get_whole_field() const { return {start_, data().data()}; }

  std::string_view skip_and_get_field() {
    skip();
    return get_whole_field();
  }

  // Each appends one occurrence of a repeated field, packed or not.
  template <class List>
  void append_integers(List& list) {
    if (!is_packed()) return list.push_back(get_int64());
    for (const std::int64_t integer : get_packed_int64()) list.push_back(integer);
  }

  template <class List>
  void append_floats(List& list) {
    if (!is_packed()) return list.push_back(get_float());
    for (const float real : get_packed_float()) list.push_back(real);
  }

  template <class List>
  void append_doubles(List& list) {
    if (!is_packed()) return list.push_back(get_double());
    for (const double real : get_packed_double()) list.push_back(real);
  }

 private:
  bool is_packed() const { return wire_type() == protozero::pbf_wire_type::length_delimited; }

  const char* start_ = nullptr;
};

struct Field {
  Tag tag = 0;
  /// Empty unless the field holds bytes or a message.
  std::string_view payload;
  /// Includes the tag.
  std::string_view whole;
};

[[gnu::noinline]] inline Field parse_first_field(std::string_view message) {
  FieldCursor fields(message);
  fields.next();
  const Tag tag = fields.get_tag();
  if (tag != to_packed_tag(tag)) return {tag, {}, fields.skip_and_get_field()};
  const std::string_view payload = fields.read_bytes();
  return {tag, payload, fields.get_whole_field()};
}

/// Removes the first field from `rest`. This is the hot path of reading and writing, so the common case of a one-byte
/// tag and a payload under 16 KiB bypasses protozero.
[[gnu::always_inline]] inline Field consume_field(std::string_view& rest) {
  const auto byte = [&](std::size_t index) -> std::size_t { return static_cast<unsigned char>(rest[index]); };
  Tag tag = 0;
  std::size_t size = 0;
  std::size_t end = rest.size() + 1;
  if (rest.size() >= 3 && (byte(0) & 0x87U) == 2 && (byte(1) & byte(2) & 0x80U) == 0) {
    tag = static_cast<Tag>(byte(0));
    size = byte(1) < 0x80 ? byte(1) : (byte(1) & 0x7fU) | byte(2) << 7U;
    end = size + (byte(1) < 0x80 ? 2 : 3);
  }
  if (end > rest.size()) [[unlikely]] {
    // Copied member by member, so that the common case stays in registers.
    const Field field = parse_first_field(rest);
    tag = field.tag;
    size = field.payload.size();
    end = field.whole.size();
  }
  const char* const start = rest.data();
  rest.remove_prefix(end);
  return {tag, {start + end - size, size}, {start, end}};
}

/// The payload of a length-delimited `field`.
inline std::string_view get_payload(std::string_view field) { return consume_field(field).payload; }

/// The payload of the last field with `tag`. Its `data()` is null if there is none.
inline std::string_view find_bytes(std::string_view message, Tag tag) {
  std::string_view found;
  for (FieldCursor fields(message); fields.next(tag);) found = fields.read_bytes();
  return found;
}

/// The value of the last integer field with `tag`, or 0.
inline std::int64_t find_integer(std::string_view message, Tag tag) {
  std::int64_t found = 0;
  for (FieldCursor fields(message); fields.next(tag);) found = fields.get_int64();
  return found;
}

/// Fields 1 and 2 of a message, both length-delimited: a key and its value, or a value's name and its type.
inline std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  while (!message.empty()) {
    const Field field = consume_field(message);
    if (field.tag == EntryProto::kKey) entry.first = field.payload;
    if (field.tag == EntryProto::kValue) entry.second = field.payload;
  }
  return entry;
}

/// Visits the names in a TensorAnnotation: the annotated tensor, then its quantization parameters.
template <class Visitor>
void for_each_annotated_name(std::string_view annotation, const Visitor& visit) {
  visit(find_bytes(annotation, TensorAnnotation::kTensorName));
  for (FieldCursor fields(annotation); fields.next(TensorAnnotation::kParameterNames);)
    visit(read_entry(fields.read_bytes()).second);
}

}  // namespace symshape::onnx
