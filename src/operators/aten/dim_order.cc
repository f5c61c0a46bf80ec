// The operators that replace `_to_copy`, `clone` and `empty` in ExecuTorch's edge dialect.
#include <array>

#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/layout.h"

namespace symshape::aten {
namespace {

constexpr DTypeRule kCopyDType = infer_requested_dtype_or<same_dtype_as_input<0>>;

void check_dim_order(const Arguments& args, Constraints& c, const Shape& shape) {
  report_unchecked_unless(c, !args.has("dim_order") || args.get_ints("dim_order").size() == shape.rank(),
                          "the length of dim_order differs from the rank");
}

Outputs infer_dim_order_copy(const Arguments& args, Constraints& c) {
  check_dim_order(args, c, args.get_shape("self"));
  return convert_to_dtype(c, args.get_tensor("self"), kCopyDType(args.operands(), 0));
}

Outputs infer_dim_order_empty(const Arguments& args, Constraints& c) {
  const Shape shape = make_checked_shape(c, args.get_ints("size"));
  check_dim_order(args, c, shape);
  return shape;
}

constexpr std::array kDimOrderRows{
    make_rule_row<infer_dim_order_copy, kCopyDType>("_to_dim_order_copy _clone_dim_order"),
    make_rule_row<infer_dim_order_empty, infer_requested_dtype_or<fixed_dtype<DType::Float32>>>("_empty_dim_order"),
};

}  // namespace

std::span<const BuiltinRule> get_dim_order_rules() { return build_rule_table<kDimOrderRows>(); }

}  // namespace symshape::aten
