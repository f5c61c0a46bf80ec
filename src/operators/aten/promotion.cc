#include "operators/aten/promotion.h"

#include <optional>

namespace symshape::aten {
namespace {

/// Bool, integer, float, complex.
int get_dtype_category(DType dtype) {
  if (is_complex(dtype)) return 3;
  if (is_float(dtype)) return 2;
  return dtype == DType::Bool ? 0 : 1;
}

void promote_into(std::optional<DType>& group, DType dtype) { group = group ? promote_dtypes(*group, dtype) : dtype; }

/// The lower-priority operands affect the result only if their category is higher.
std::optional<DType> combine_categories(std::optional<DType> higher, std::optional<DType> lower) {
  if (!higher || !lower) return higher ? higher : lower;
  if (*higher == DType::Unknown || *lower == DType::Unknown) return DType::Unknown;
  if (get_dtype_category(*lower) <= get_dtype_category(*higher)) return higher;
  return is_float(*higher) ? to_complex_dtype(*higher) : *lower;
}

/// An unranked tensor counts as rank 0 if its bit in `scalar_mask` is set.
DType compute_result_type(const Arguments& args, unsigned scalar_mask) {
  std::optional<DType> tensors;
  std::optional<DType> scalar_tensors;
  std::optional<DType> numbers;
  for (const std::string_view name : kPointwiseOperands) {
    if (args.is_tensor(name)) {
      const Type& tensor = args.get_tensor(name);
      promote_into((tensor.shape ? tensor.shape->empty() : scalar_mask % 2 == 1) ? scalar_tensors : tensors,
                   tensor.dtype);
      scalar_mask /= 2;
    } else if (args.has(name)) {
      promote_into(numbers, get_scalar_dtype(args, name));
    }
  }
  return combine_categories(tensors, combine_categories(scalar_tensors, numbers)).value_or(DType::Unknown);
}

}  // namespace

bool is_complex(DType dtype) { return dtype == DType::Complex64 || dtype == DType::Complex128; }

DType to_complex_dtype(DType dtype) {
  if (dtype == DType::Unknown || dtype == DType::Float16) return DType::Unknown;  // DType has no complex32
  return dtype == DType::Float64 || dtype == DType::Complex128 ? DType::Complex128 : DType::Complex64;
}

DType to_real_dtype(DType dtype) {
  if (!is_complex(dtype)) return is_integer_or_bool(dtype) ? DType::Float32 : dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

DType promote_dtypes(DType a, DType b) {
  if (a == b) return a;
  if (a == DType::Unknown || b == DType::Unknown) return DType::Unknown;
  if (is_complex(a) || is_complex(b)) return to_complex_dtype(promote_dtypes(to_real_dtype(a), to_real_dtype(b)));
  if (get_dtype_category(a) != get_dtype_category(b)) return get_dtype_category(a) > get_dtype_category(b) ? a : b;
  if (bits_per_element(a) != bits_per_element(b)) return bits_per_element(a) > bits_per_element(b) ? a : b;
  return is_float(a) ? DType::Float32 : DType::Int16;  // float16 with bfloat16, or uint8 with int8
}

DType get_scalar_dtype(const Arguments& args, std::string_view name) {
  if (args.get_kind(name) == Attribute::Kind::Other) return DType::Complex64;
  const DType dtype = args.get_operand(name).dtype;
  return dtype == DType::Float64 ? DType::Float32 : dtype;
}

DType infer_promoted_dtype(const Operands& in, std::size_t /*output*/) {
  const Arguments args(in);
  const DType dtype = compute_result_type(args, 0);
  bool ranked = true;
  for (std::size_t input = 0; input < in.size(); ++input) ranked = ranked && in.is_ranked(input);
  constexpr unsigned kMaskCount = 1U << 3U;  // no operator has more than three tensor operands
  for (unsigned scalar_mask = 1; !ranked && scalar_mask < kMaskCount; ++scalar_mask) {
    if (compute_result_type(args, scalar_mask) != dtype) return DType::Unknown;
  }
  return dtype;
}

DType infer_common_dtype(const Operands& in, std::size_t /*output*/) {
  std::optional<DType> dtype;
  for (const Attribute& argument : in.operation().attributes) {
    if (argument.kind != Attribute::Kind::Input && argument.kind != Attribute::Kind::Inputs) continue;
    for (const std::int64_t input : argument.inputs) {
      if (input >= 0) promote_into(dtype, in.get_dtype(static_cast<std::size_t>(input)));
    }
  }
  return dtype.value_or(DType::Unknown);
}

DType infer_real_dtype(const Operands& in, std::size_t /*output*/) {
  return is_complex(in.get_dtype(0)) ? to_real_dtype(in.get_dtype(0)) : in.get_dtype(0);
}

DType infer_complex_dtype(const Operands& in, std::size_t /*output*/) { return to_complex_dtype(in.get_dtype(0)); }

DType infer_accumulator_dtype(const Operands& in, std::size_t /*output*/) {
  return is_integer_or_bool(in.get_dtype(0)) ? DType::Int64 : in.get_dtype(0);
}

}  // namespace symshape::aten
