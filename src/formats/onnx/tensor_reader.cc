#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/format.h"
#include "base/text.h"
#include "formats/onnx/parse_error.h"
#include "formats/onnx/wire.h"

namespace symshape::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "raw tensor data is read in place");

bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

bool is_real(DType dtype) { return dtype == DType::Float32 || dtype == DType::Float64 || is_half(dtype); }

double decode_half(DType dtype, std::int64_t stored) {
  const auto bits = static_cast<std::uint32_t>(stored) & 0xffffU;
  if (dtype == DType::BFloat16) return std::bit_cast<float>(bits << 16U);
  // The exponent biases of float32 and float16 differ by 112. Infinity and NaN need all exponent bits set.
  const std::uint32_t special = (bits & 0x7c00U) == 0x7c00U ? 0x7f800000U : 0U;
  return std::bit_cast<float>(((bits & 0x8000U) << 16U) | ((bits & 0x7fffU) << 13U) | special) * 0x1p112;
}

bool should_decode(DType dtype, std::size_t count) {
  if (is_real(dtype)) return count <= (is_half(dtype) ? 1 : kMaxDecodedReals);
  if (count > kMaxDecodedIntegers || !is_integer_or_bool(dtype)) return false;
  const int bits = bits_per_element(dtype);
  return bits > 8 || (bits == 8 && count <= kMaxDecodedBytes);
}

template <class Stored, class List>
void append_raw(std::string_view raw, List& list) {
  for (std::size_t offset = 0; offset < raw.size(); offset += sizeof(Stored)) {
    Stored element{};
    std::memcpy(&element, raw.data() + offset, sizeof(Stored));
    list.push_back(element);
  }
}

void append_raw_integers(std::string_view raw, int bits, std::vector<std::int64_t>& integers) {
  if (bits == 8) append_raw<std::uint8_t>(raw, integers);
  if (bits == 16) append_raw<std::uint16_t>(raw, integers);
  if (bits == 32) append_raw<std::uint32_t>(raw, integers);
  if (bits == 64) append_raw<std::int64_t>(raw, integers);
}

/// Truncates each integer to `dtype`. Returns false if a uint64 value exceeds the int64 range.
bool truncate_to_dtype(DType dtype, std::vector<std::int64_t>& integers) {
  if (dtype == DType::Int64) return true;
  if (dtype == DType::UInt64) return std::ranges::all_of(integers, [](std::int64_t value) { return value >= 0; });
  const Interval range = get_value_range(dtype);
  const std::int64_t modulus = range.high - range.low + 1;
  for (std::int64_t& value : integers) {
    value = dtype == DType::Bool ? std::int64_t{value != 0} : value & (modulus - 1);
    if (value > range.high) value -= modulus;
  }
  return true;
}

Tag get_typed_data_tag(DType dtype) {
  if (dtype == DType::Float32) return TensorProto::kFloatData;
  if (dtype == DType::Float64) return TensorProto::kDoubleData;
  if (dtype == DType::Int64) return TensorProto::kInt64Data;
  return dtype == DType::UInt32 || dtype == DType::UInt64 ? TensorProto::kUInt64Data : TensorProto::kInt32Data;
}

/// Up to `size` bytes of `file`, starting at the decimal `offset`.
std::string_view slice_file(std::string_view file, std::string_view offset, std::size_t size) {
  std::size_t start = 0;
  const char* const end = offset.data() + offset.size();
  const std::from_chars_result parsed = std::from_chars(offset.data(), end, start);
  return parsed.ec == std::errc() && parsed.ptr == end && start <= file.size() ? file.substr(start, size) : "";
}

}  // namespace

void check_rank(std::size_t rank, std::string_view name) {
  if (rank > kMaxRank)
    throw ParseError{format_text("{} has rank {}; the limit is {}", quote_name(name), rank, kMaxRank)};
}

struct TensorReader::Header {
  std::string_view name;
  DType dtype = DType::Unknown;
  std::string_view raw;
  bool is_external = false;
  std::string_view location;
  std::string_view offset = "0";
};

NamedConstant TensorReader::read(std::string_view message) {
  const Header header = read_header(message);
  const std::size_t count = count_elements(header.name);
  const bool decoded = should_decode(header.dtype, count) && decode_contents(message, header, count);
  return {header.name, intern_constant(header.dtype, decoded)};
}

NamedConstant TensorReader::read_sparse(std::string_view message) {
  const auto [name, values] = read(find_bytes(message, SparseTensorProto::kValues));
  const Constant* const indices = read(find_bytes(message, SparseTensorProto::kIndices)).constant;
  dims_.clear();
  for (FieldCursor fields(message); fields.next();) {
    if (fields.is_repeated(SparseTensorProto::kDims)) {
      fields.append_integers(dims_);
    } else {
      fields.skip();
    }
  }
  const std::size_t count = count_elements(name);
  const bool decoded = should_decode(values->dtype, count) && scatter_sparse_values(*values, *indices, count);
  return {name, intern_constant(values->dtype, decoded)};
}

TensorReader::Header TensorReader::read_header(std::string_view message) {
  Header header;
  dims_.clear();
  for (FieldCursor fields(message); fields.next();) {
    switch (fields.get_tag()) {
      case TensorProto::kDims:
      case to_packed_tag(TensorProto::kDims):
        fields.append_integers(dims_);
        break;
      case TensorProto::kDataType:
        header.dtype = get_dtype_by_number(fields.get_int64());
        break;
      case TensorProto::kName:
        header.name = fields.read_bytes();
        break;
      case TensorProto::kRawData:
        header.raw = fields.read_bytes();
        break;
      case TensorProto::kExternalData:
        read_external_entry(fields.read_bytes(), header);
        break;
      case TensorProto::kDataLocation:
        header.is_external = fields.get_int64() == 1;
        break;
      default:
        fields.skip();
    }
  }
  if (header.is_external && !header.location.empty()) layout_.locations.push_back(header.location);
  return header;
}

void TensorReader::read_external_entry(std::string_view entry, Header& header) {
  const auto [key, value] = read_entry(entry);
  if (key == "location") header.location = value;
  if (key == "offset") header.offset = value;
}

std::size_t TensorReader::count_elements(std::string_view name) const {
  check_rank(dims_.size(), name);
  std::int64_t count = 1;
  for (const std::int64_t dim : dims_) {
    if (dim < 0) throw ParseError{format_text("the tensor {} has the negative dim {}", quote_name(name), dim)};
    if (__builtin_mul_overflow(count, dim, &count)) {
      throw ParseError{format_text("the element count of the tensor {} with dims [{}] overflows 64 bits",
                                   quote_name(name), join_text(dims_, ", "))};
    }
  }
  return static_cast<std::size_t>(count);
}

/// Returns false if the contents are missing, as in a model whose weights were stripped.
bool TensorReader::decode_contents(std::string_view message, const Header& header, std::size_t count) {
  integers_.clear();
  reals_.clear();
  const int bits = bits_per_element(header.dtype);
  const std::size_t size = count * static_cast<std::size_t>(bits / 8);
  const std::string_view raw =
      header.is_external ? slice_file(external_.map_contents(header.location), header.offset, size) : header.raw;
  if (header.is_external || !raw.empty()) {
    if (raw.size() != size) return false;
    if (header.dtype == DType::Float32) append_raw<float>(raw, reals_);
    if (header.dtype == DType::Float64) append_raw<double>(raw, reals_);
    if (!is_real(header.dtype) || is_half(header.dtype)) append_raw_integers(raw, bits, integers_);
  } else {
    const Tag data = get_typed_data_tag(header.dtype);
    for (FieldCursor fields(message); fields.next();) {
      if (!fields.is_repeated(data)) {
        fields.skip();
      } else if (data == TensorProto::kFloatData) {
        fields.append_floats(reals_);
      } else if (data == TensorProto::kDoubleData) {
        fields.append_doubles(reals_);
      } else {
        fields.append_integers(integers_);
      }
    }
  }
  if (is_half(header.dtype)) {
    for (const std::int64_t stored : integers_) reals_.push_back(decode_half(header.dtype, stored));
    integers_.clear();
  }
  if (is_real(header.dtype)) return reals_.size() == count;
  return integers_.size() == count && truncate_to_dtype(header.dtype, integers_);
}

/// Each index is a row-major offset or a row of coordinates.
bool TensorReader::scatter_sparse_values(const Constant& values, const Constant& indices, std::size_t count) {
  const std::size_t nonzero_count = values.integers.size() + values.reals.size();
  const bool has_coordinates = indices.dims.size() == 2;
  const std::size_t width = has_coordinates ? dims_.size() : 1;
  // A small sparse tensor must not expand to a large allocation.
  if (count > kMaxDecodedBytes || !values.is_decoded || indices.integers.size() != nonzero_count * width) return false;
  integers_.assign(is_real(values.dtype) ? 0 : count, 0);
  reals_.assign(is_real(values.dtype) ? count : 0, 0);
  for (std::size_t item = 0; item < nonzero_count; ++item) {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < width; ++axis) {
      const std::int64_t index = indices.integers[item * width + axis];
      const std::int64_t extent = has_coordinates ? dims_[axis] : static_cast<std::int64_t>(count);
      if (index < 0 || index >= extent) return false;
      position = position * extent + index;
    }
    if (is_real(values.dtype)) {
      reals_[static_cast<std::size_t>(position)] = values.reals[item];
    } else {
      integers_[static_cast<std::size_t>(position)] = values.integers[item];
    }
  }
  return true;
}

const Constant* TensorReader::intern_constant(DType dtype, bool decoded) {
  if (!decoded) {
    integers_.clear();
    reals_.clear();
  }
  key_.assign(1, std::ssize(dims_) << 16 | static_cast<int>(dtype) << 1 | int{decoded});
  for (const std::int64_t dim : dims_) key_.push_back(dim);
  for (const std::int64_t integer : integers_) key_.push_back(integer);
  for (const double real : reals_) key_.push_back(std::bit_cast<std::int64_t>(real));
  const auto as_text = [](std::span<const std::int64_t> words) {
    return std::string_view(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  };
  if (const auto found = constants_.find(as_text(key_)); found != constants_.end()) return found->second;

  const std::span<const std::int64_t> key = layout_.arena.copy(key_);
  const Constant constant{dtype, decoded, key.subspan(1, dims_.size()), key.subspan(1 + dims_.size(), integers_.size()),
                          layout_.arena.copy(reals_)};
  return constants_[as_text(key)] = layout_.arena.make(constant);
}

}  // namespace symshape::onnx
