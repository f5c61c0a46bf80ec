#include "operators/aten/table.h"

#include "operators/aten/conventions.h"

namespace symshape::aten {
namespace {

/// Under autocast the reader adds this argument: the dtype that the file records for each output.
constexpr std::string_view kAutocast = "autocast dtypes";

/// For an overload with `out=`. Most kernels resize an `out` tensor of another shape, but some leave it unchanged.
Outputs run_out_overload(AtenRule rule, const Arguments& args, Constraints& c) {
  const std::vector<Type> destinations = args.operands("out");
  if (destinations.empty()) throw InsufficientInfoError{"out is a list of tensors, which is not supported"};
  if (args.is_tensor("self")) assume_nonempty_or_throw(c, args.get_shape("self"));
  Outputs outputs = rule(args, c);
  outputs.resize(destinations.size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    Type& output = outputs[index] = copy_shape(outputs[index]);
    if (!output.shape) continue;
    branch_or_throw(c, are_shapes_equal(*output.shape, Operands::get_ranked_shape(destinations[index])),
                    "the kernel may resize out");
  }
  return outputs;
}

/// Whether the argument is a number that the program computes, and that the kernel converts to its result's dtype.
bool is_converted_number(const Operation& operation, const Attribute& argument) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"alpha", "beta", "fill_value", "high", "low", "max", "max_val", "min", "min_val", "s", "threshold", "value"});
  const bool is_number = argument.kind == Attribute::Kind::Integer || argument.kind == Attribute::Kind::Real;
  if (!is_number || argument.inputs.empty()) return false;
  return operation.name == "where" || std::ranges::find(kNames, argument.name) != kNames.end();
}

/// Kernels reject a scalar that overflows `dtype`, though some skip the check for an empty tensor.
void check_conversion(const Arguments& args, Constraints& c, std::string_view name, DType dtype) {
  constexpr std::int64_t kMaxFloat16 = 65504;
  if (dtype != DType::Float16 && (!is_integer(dtype) || dtype == DType::Int64)) return;
  Cond fits = false;
  if (args.get_kind(name) == Attribute::Kind::Integer) {
    const Interval dtype_range = is_integer(dtype) ? get_value_range(dtype) : Interval{-kMaxFloat16, kMaxFloat16};
    fits = args.get_int(name) >= dtype_range.low && args.get_int(name) <= dtype_range.high;
    if (dtype == DType::Int32 && c.assume(fits, "larger sizes overflow int32")) return;
  }
  report_unchecked_unless(c, fits, "a scalar argument may overflow the output dtype");
}

/// Each channels-last memory format requires one specific rank.
void check_memory_format(const Arguments& args, Constraints& c, const Type& result) {
  constexpr std::int64_t kChannelsLast = 2;
  constexpr std::int64_t kChannelsLast3d = 3;
  const Expr format = args.get_int("memory_format", 0);
  if (get_operator_name(args) == "sym_is_contiguous" || !(format.is(kChannelsLast) || format.is(kChannelsLast3d)))
    return;
  const std::size_t rank = format.is(kChannelsLast) ? 4 : 5;
  if (result.shape && result.shape->rank() != rank) {
    c.fail({format.is(kChannelsLast) ? "memory_format=channels_last requires rank {}; got rank {}"
                                     : "memory_format=channels_last_3d requires rank {}; got rank {}",
            rank, result.shape->rank()});
  }
  require_rank(c, result, rank);
}

}  // namespace

Outputs run_rule(AtenRule rule, DTypeRule dtypes, const Operands& in, Constraints& c) {
  const Arguments args(in);
  Outputs outputs = in.has("out") ? run_out_overload(rule, args, c) : rule(args, c);
  for (const Attribute& argument : in.operation().attributes) {
    if (!is_converted_number(in.operation(), argument)) continue;
    check_conversion(args, c, argument.name, run_dtype_rule(dtypes, in, 0));
  }
  if (!outputs.empty()) check_memory_format(args, c, outputs.front());
  if (in.has(kAutocast)) {
    c.report_trusted("under autocast, float dtypes are as the file records them");
    for (Type& output : outputs) {
      if (is_float(output.dtype)) output = copy_shape(output);
    }
  }
  return outputs;
}

DType run_dtype_rule(DTypeRule rule, const Operands& in, std::size_t output) {
  if (is_in_place(in.operation().name)) return in.get_dtype(0);
  if (in.has("out")) return get_out_dtype(Arguments(in), output);
  const DType dtype = rule(in, output);
  if (!in.has(kAutocast) || is_integer_or_bool(dtype)) return dtype;
  const std::span<const std::int64_t> recorded = in.get_ints(kAutocast);
  return output < recorded.size() ? get_dtype_by_number(recorded[output]) : DType::Unknown;
}

}  // namespace symshape::aten
