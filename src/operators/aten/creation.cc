// Factory operators, which create tensors from sizes.
#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/broadcast.h"
#include "shapes/layout.h"
#include "shapes/reduce.h"
#include "shapes/rounding.h"

namespace symshape::aten {
namespace {

constexpr DTypeRule kFloatByDefault = infer_requested_dtype_or<fixed_dtype<DType::Float32>>;
constexpr DTypeRule kIntegerByDefault = infer_requested_dtype_or<fixed_dtype<DType::Int64>>;
constexpr DTypeRule kSelfDTypeByDefault = infer_requested_dtype_or<same_dtype_as_input<0>>;

Shape read_requested_shape(const Arguments& args, Constraints& c) {
  return args.is_given("size") ? make_checked_shape(c, args.get_ints("size")) : args.get_shape("self");
}

/// For `zeros`, `new_zeros` and `zeros_like` alike.
DType infer_factory_dtype(const Operands& in, std::size_t output) {
  const Arguments args(in);
  if (args.has("self")) return kSelfDTypeByDefault(in, output);
  return args.get_dtype().value_or(args.has("fill_value") ? get_scalar_dtype(args, "fill_value") : DType::Float32);
}

Outputs infer_empty(const Arguments& args, Constraints& c) { return read_requested_shape(args, c); }

Outputs infer_empty_strided(const Arguments& args, Constraints& c) {
  Shape shape = read_requested_shape(args, c);
  read_strides(args, c, shape.rank());
  return shape;
}

Outputs infer_randint(const Arguments& args, Constraints& c) {
  if (args.is_tensor("high")) {
    c.report_unchecked("high depends on tensor data");
  } else {
    const Expr low = args.get_int("low", 0);
    c.require(low < args.get_int("high"), {"low ({}) must be less than high ({})", low, args.get_int("high")});
  }
  return read_requested_shape(args, c);
}

/// An absent `dtype` means int64, but an explicit None means float32.
DType infer_randint_dtype(const Operands& in, std::size_t output) {
  return in.has("dtype") ? kFloatByDefault(in, output) : DType::Int64;
}

Type make_filled_type(const Arguments& args, Constraints& c, const Type& value) {
  return make_filled_tensor(read_requested_shape(args, c),
                            convert_to_dtype(c, value, infer_factory_dtype(args.operands(), 0)));
}

template <int Value>
Outputs infer_constant_fill(const Arguments& args, Constraints& c) {
  return make_filled_type(args, c, make_integer_scalar(Value));
}

Outputs infer_full(const Arguments& args, Constraints& c) {
  return make_filled_type(args, c, args.get_operand("fill_value"));
}

Outputs infer_scalar_tensor(const Arguments& args, Constraints& c) {
  return convert_to_dtype(c, args.get_operand("s"), kFloatByDefault(args.operands(), 0));
}

Outputs infer_normal(const Arguments& args, Constraints& c) {
  if (args.has("size") || args.has("self")) return read_requested_shape(args, c);
  return broadcast(c, Operands::get_ranked_shape(args.get_operand("mean")),
                   Operands::get_ranked_shape(args.get_operand("std")));
}

DType infer_normal_dtype(const Operands& in, std::size_t output) {
  return Arguments(in).has("size") ? kFloatByDefault(in, output) : in.get_dtype(0);
}

bool has_integer_bounds(const Arguments& args) {
  return std::ranges::all_of(std::array{"start", "end", "step"}, [&](const char* name) {
    return !args.has(name) || is_integer_or_bool(args.get_operand(name).dtype);
  });
}

DType infer_arange_dtype(const Operands& in, std::size_t /*output*/) {
  const Arguments args(in);
  if (args.has("out")) return get_out_dtype(args, 0);
  return args.get_dtype().value_or(has_integer_bounds(args) ? DType::Int64 : DType::Float32);
}

Outputs infer_arange(const Arguments& args, Constraints& c) {
  const DType dtype = infer_arange_dtype(args.operands(), 0);
  if (has_integer_bounds(args)) {
    const Expr start = args.get_int("start", 0);
    const Expr end = args.get_int("end");
    const Expr step = args.get_int("step", 1);
    c.require((step > 0 && end >= start) || (step < 0 && end <= start),
              {"step ({}) must be nonzero and have the sign of end ({}) - start ({})", step, end, start});
    return convert_to_dtype(
        c, make_range_tensor(c, make_integer_scalar(start), make_integer_scalar(end), make_integer_scalar(step)),
        dtype);
  }
  for (const char* name : {"start", "end", "step"}) {
    if (dtype != DType::Int64 || !args.has(name)) continue;
    const Real bound = args.get_float(name);
    branch_or_throw(c, to_integer(c, bound, Rounding::Floor) == to_integer(c, bound, Rounding::Ceil),
                    "start, end or step may be fractional with dtype int64, which PyTorch versions round differently");
  }
  const Real distance = args.has("start") ? args.get_float("end") - args.get_float("start") : args.get_float("end");
  const Real steps = args.has("step") ? distance / args.get_float("step") : distance;
  const Expr whole_steps = to_integer(c, steps, Rounding::Floor);
  c.require(whole_steps >= 0,
            {"step must have the sign of end - start; floor((end - start) / step) is {}", whole_steps});
  return Shape{to_integer(c, steps, Rounding::Ceil)};
}

DType infer_linspace_dtype(const Operands& in, std::size_t /*output*/) {
  const Arguments args(in);
  const DType ends = promote_dtypes(get_scalar_dtype(args, "start"), get_scalar_dtype(args, "end"));
  if (ends == DType::Unknown) return ends;
  return is_complex(ends) ? DType::Complex64 : DType::Float32;
}

Outputs infer_linspace(const Arguments& args, Constraints& c) { return make_checked_shape(c, args.get_ints("steps")); }
Outputs infer_window_function(const Arguments& args, Constraints& c) {
  return make_checked_shape(c, args.get_ints("window_length"));
}

Outputs infer_eye(const Arguments& args, Constraints& c) {
  return make_checked_shape(c, Elements{args.get_int("n"), args.get_int("m", args.get_int("n"))});
}

Outputs infer_randperm(const Arguments& args, Constraints& c) {
  const Type positions = make_index_tensor(args.get_int("n"), make_checked_shape(c, args.get_ints("n")));
  const DType dtype = kIntegerByDefault(args.operands(), 0);
  if (dtype != DType::Int64) report_unchecked_unless(c, args.get_int("n") <= 128, "n may be too large for dtype");
  return convert_to_dtype(c, positions, dtype);
}

Outputs infer_resize_as(const Arguments& args, Constraints& /*c*/) { return args.get_shape("the_template"); }

constexpr std::array kCreationRows{
    make_rule_row<infer_empty, infer_factory_dtype>(
        "empty empty_like empty_permuted new_empty rand rand_like randn randn_like resize_"),
    make_rule_row<infer_empty_strided, infer_factory_dtype>("empty_strided new_empty_strided"),
    make_rule_row<infer_randint, infer_randint_dtype>("randint"),
    make_rule_row<infer_randint, kSelfDTypeByDefault>("randint_like"),
    make_rule_row<infer_constant_fill<0>, infer_factory_dtype>("zeros zeros_like new_zeros zero_"),
    make_rule_row<infer_constant_fill<1>, infer_factory_dtype>("ones ones_like new_ones"),
    make_rule_row<infer_full, infer_factory_dtype>("full full_like new_full"),
    make_rule_row<infer_scalar_tensor, kFloatByDefault>("scalar_tensor"),
    make_rule_row<infer_normal, infer_normal_dtype>("normal_"),
    make_rule_row<infer_arange, infer_arange_dtype>("arange"),
    make_rule_row<infer_linspace, infer_requested_dtype_or<infer_linspace_dtype>>("linspace logspace"),
    make_rule_row<infer_window_function, kFloatByDefault>(
        "bartlett_window blackman_window hamming_window hann_window kaiser_window"),
    make_rule_row<infer_eye, kFloatByDefault>("eye"),
    make_rule_row<infer_randperm, kIntegerByDefault>("randperm"),
    make_rule_row<infer_resize_as>("resize_as_"),
};

}  // namespace

std::span<const BuiltinRule> get_creation_rules() { return build_rule_table<kCreationRows>(); }

}  // namespace symshape::aten
