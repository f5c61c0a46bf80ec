#include "formats/pt2/constants.h"

#include <bit>
#include <cstring>
#include <utility>

#include "base/format.h"

namespace symshape::pt2 {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class Stored, class Wide>
std::span<const Wide> decode_elements(std::string_view bytes, Arena& arena) {
  const std::span<Wide> numbers = arena.allocate<Wide>(bytes.size() / sizeof(Stored));
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    Stored number{};
    std::memcpy(&number, bytes.data() + index * sizeof number, sizeof number);
    numbers[index] = number;
  }
  return numbers;
}

std::optional<std::size_t> get_decodable_element_count(const Constant& constant) {
  const std::size_t limit = is_float(constant.dtype)                ? kMaxDecodedReals
                            : bits_per_element(constant.dtype) <= 8 ? kMaxDecodedBytes
                                                                    : kMaxDecodedIntegers;
  std::size_t count = 1;
  for (const std::int64_t dim : constant.dims) {
    if (__builtin_mul_overflow(count, dim, &count) || count > limit) return std::nullopt;
  }
  return count;
}

bool is_row_major(const Json& meta, std::span<const std::int64_t> dims) {
  const std::span<const Json> strides = meta["strides"].items();
  if (strides.size() != dims.size() || meta["storage_offset"].get_only_member().integer() != 0) return false;
  std::int64_t expected = 1;
  for (std::size_t axis = dims.size(); axis-- > 0; expected *= dims[axis]) {
    if (dims[axis] != 1 && strides[axis].get_only_member().integer() != expected) return false;
  }
  return true;
}

}  // namespace

ConstantReader::ConstantReader(Archive& archive, std::string directory, std::string model, Arena& arena)
    : archive_(archive), directory_(std::move(directory)), model_(std::move(model)), arena_(arena) {}

void ConstantReader::read_directory_indices() {
  const std::string order = directory_ + "byteorder";
  const bool is_little_endian = archive_.entries().contains(order) && archive_.read(order) == "little";
  for (const std::string_view kind : {"constants", "weights"}) {
    TensorDirectoryIndex& directory_index =
        directory_indices_.emplace_back(TensorDirectoryIndex{format_text("{}data/{}/", directory_, kind)});
    const std::string config = format_text("{}{}_{}_config.json", directory_index.directory, model_, kind);
    if (!is_little_endian || !archive_.entries().contains(config)) continue;
    directory_index.tensors =
        JsonIndex(&documents_.emplace_back(archive_.read(config), get_json_options(config)).root()["config"]);
    for (const std::string_view name : written_names_) {
      if (const Json* tensor = directory_index.tensors.find(name))
        directory_index.written_paths.insert((*tensor)["path_name"].text());
    }
  }
}

std::optional<std::string> ConstantReader::read_tensor_bytes(std::string_view qualified_name, const Constant& constant,
                                                             std::size_t count) {
  if (directory_indices_.empty()) read_directory_indices();
  const std::size_t size = count * static_cast<std::size_t>(bits_per_element(constant.dtype)) / 8;
  for (const TensorDirectoryIndex& directory_index : directory_indices_) {
    const Json* found = directory_index.tensors.find(qualified_name);
    if (found == nullptr) continue;
    const Json& tensor = *found;
    const std::string_view path = tensor["path_name"].text();
    if (directory_index.written_paths.contains(path)) break;
    if (tensor["use_pickle"].integer() != 0 || !is_row_major(tensor["tensor_meta"], constant.dims)) break;
    const auto entry = archive_.entries().find(directory_index.directory + std::string(path));
    if (entry != archive_.entries().end() && entry->second.size == size) return archive_.read(entry->first);
  }
  return std::nullopt;
}

void ConstantReader::decode_tensor(std::string_view qualified_name, Constant& constant) {
  const std::optional<std::size_t> count = get_decodable_element_count(constant);
  const std::optional<std::string> bytes =
      count > 0 ? read_tensor_bytes(qualified_name, constant, *count) : std::nullopt;
  if (!bytes) return;
  switch (constant.dtype) {
    case DType::Int64:
      constant.integers = decode_elements<std::int64_t, std::int64_t>(*bytes, arena_);
      break;
    case DType::Int32:
      constant.integers = decode_elements<std::int32_t, std::int64_t>(*bytes, arena_);
      break;
    case DType::Bool:
      constant.integers = decode_elements<std::uint8_t, std::int64_t>(*bytes, arena_);
      break;
    case DType::Float32:
      constant.reals = decode_elements<float, double>(*bytes, arena_);
      break;
    case DType::Float64:
      constant.reals = decode_elements<double, double>(*bytes, arena_);
      break;
    default:
      return;
  }
  constant.is_decoded = true;
}

}  // namespace symshape::pt2
