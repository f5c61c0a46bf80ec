#include "base/dtype.h"

#include <array>
#include <cstddef>

namespace symshape {
namespace {

enum class DTypeCategory : std::uint8_t { Other, Signed, Unsigned, Float };

struct DTypeTraits {
  std::string_view name;
  int bits;
  DTypeCategory category;
};

constexpr auto kDTypeTraits = std::to_array<DTypeTraits>({
    {"unknown", 0, DTypeCategory::Other},        {"float32", 32, DTypeCategory::Float},
    {"uint8", 8, DTypeCategory::Unsigned},       {"int8", 8, DTypeCategory::Signed},
    {"uint16", 16, DTypeCategory::Unsigned},     {"int16", 16, DTypeCategory::Signed},
    {"int32", 32, DTypeCategory::Signed},        {"int64", 64, DTypeCategory::Signed},
    {"string", 0, DTypeCategory::Other},         {"bool", 8, DTypeCategory::Other},
    {"float16", 16, DTypeCategory::Float},       {"float64", 64, DTypeCategory::Float},
    {"uint32", 32, DTypeCategory::Unsigned},     {"uint64", 64, DTypeCategory::Unsigned},
    {"complex64", 64, DTypeCategory::Other},     {"complex128", 128, DTypeCategory::Other},
    {"bfloat16", 16, DTypeCategory::Float},      {"float8e4m3fn", 8, DTypeCategory::Float},
    {"float8e4m3fnuz", 8, DTypeCategory::Float}, {"float8e5m2", 8, DTypeCategory::Float},
    {"float8e5m2fnuz", 8, DTypeCategory::Float}, {"uint4", 4, DTypeCategory::Unsigned},
    {"int4", 4, DTypeCategory::Signed},          {"float4e2m1", 4, DTypeCategory::Float},
    {"float8e8m0", 8, DTypeCategory::Float},     {"uint2", 2, DTypeCategory::Unsigned},
    {"int2", 2, DTypeCategory::Signed},          {"float6e2m3", 6, DTypeCategory::Float},
    {"float6e3m2", 6, DTypeCategory::Float},
});

const DTypeTraits& get_dtype_traits(DType dtype) { return kDTypeTraits[static_cast<std::size_t>(dtype)]; }

}  // namespace

std::string_view dtype_name(DType dtype) { return get_dtype_traits(dtype).name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (std::size_t number = 1; number < kDTypeTraits.size(); ++number) {
    if (kDTypeTraits[number].name == name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

int bits_per_element(DType dtype) { return get_dtype_traits(dtype).bits; }

DType get_dtype_by_number(std::int64_t number) {
  return number > 0 && number < std::ssize(kDTypeTraits) ? static_cast<DType>(number) : DType::Unknown;
}

bool is_integer(DType dtype) {
  return get_dtype_traits(dtype).category == DTypeCategory::Signed ||
         get_dtype_traits(dtype).category == DTypeCategory::Unsigned;
}

bool is_float(DType dtype) { return get_dtype_traits(dtype).category == DTypeCategory::Float; }

Interval get_value_range(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  const int bits = get_dtype_traits(dtype).bits;
  if (get_dtype_traits(dtype).category == DTypeCategory::Unsigned)
    return {0, bits == 64 ? kInfinity : (std::int64_t{1} << bits) - 1};
  if (get_dtype_traits(dtype).category != DTypeCategory::Signed || bits == 64) return {};
  return {-(std::int64_t{1} << (bits - 1)), (std::int64_t{1} << (bits - 1)) - 1};
}

}  // namespace symshape
