#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/empty.h"
#include "shapes/indexing.h"
#include "shapes/operand_checks.h"
#include "shapes/pad.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

bool is_zero(const AxisPadding& padding) { return padding.before.is(0) && padding.after.is(0); }

Elements get_pads(const Operands& in) { return in.get_int_list(1, in.version() < 2 ? "paddings" : "pads"); }

AxisList get_padded_axes(const Operands& in, Constraints& c, std::size_t rank) {
  require_vector(in, c, 3);
  const std::optional<Elements> listed = in.find_int_list(3);
  return listed ? resolve_axes(c, *listed, rank) : make_all_axes(rank);
}

/// Returns nullopt if `pads` depends on data.
std::optional<Paddings> read_paddings(const Operands& in, Constraints& c, const AxisList& axes) {
  if (in.has(1) && require_elements(in, c, 1, 2 * axes.size()) == nullptr) return std::nullopt;
  if (in.has(1)) {
    const Shape& list = in.get_shape(1);
    c.require(list.rank() == 1 || (list.rank() == 2 && list[0].is(1)),
              {"pads must be a vector or a single row; got rank {}", list.rank()});
    c.report_nonportable_input(list.rank() == 1, "ONNX's inference requires that pads has rank 1; got rank 2");
  }
  const Elements pads = get_pads(in);
  c.require(pads.size() == 2 * axes.size(), {"pads has {} elements for {} axes", pads.size(), axes.size()});
  Paddings paddings(in.get_shape(0).rank());
  for (std::size_t i = 0; i < axes.size(); ++i) paddings[axes[i]] = {pads[i], pads[axes.size() + i]};
  return paddings;
}

/// Modes that copy from the input require a nonempty axis after cropping, and `reflect` an axis longer than the
/// padding. The kernel skips this check for an empty input if its empty axes stay empty.
void require_enough_source_elements(Constraints& c, const Shape& x, const Paddings& paddings, bool reflects) {
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = paddings[axis];
    if (is_zero(paddings[axis])) continue;
    const Dim remaining = x[axis] + min(before, 0) + min(after, 0);
    const Cond is_sufficient = reflects ? remaining >= 1 && remaining > before && remaining > after : remaining >= 1;
    if (c.can_prove(is_sufficient)) continue;
    const Cond skipped =
        (x[axis] >= 1 && get_empty_condition(c, x.remove_axis(axis))) || (x[axis] == 0 && before + after == 0);
    c.require(is_sufficient || skipped,
              {"cannot pad a size of {} by {} and {} with its own elements", x[axis], before, after});
  }
}

Outputs infer_pad(const Operands& in, Constraints& c) {
  if (!in.is_ranked(0) && !in.has(3)) return require_rank(c, in[0], get_pads(in).size() / 2);
  Shape x = in.get_shape(0);
  require_min_rank(c, x, 1);
  if (const Shape* value = get_optional_shape(in, c, 2))
    c.require(value->count_elements() == 1, {"constant_value must have 1 element; got {}", value->count_elements()});
  const AxisList axes = get_padded_axes(in, c, x.rank());
  const std::optional<Paddings> paddings = read_paddings(in, c, axes);
  if (!paddings) {
    for (const std::size_t axis : axes) x[axis] = c.create_unknown_dim();
    return x;
  }
  const std::string_view mode = in.get_string("mode", "constant");
  if (mode == "constant") {
    const bool zero = !in.has(2) && in.get_float("value", 0) == 0;
    return pad_tensor(c, in[0], *paddings, in.has(2) ? in[2] : zero ? Type(in.get_dtype(0), Shape{}, {0}) : Type());
  }
  if (mode == "wrap")
    c.require(!x.is_empty(), {"mode=wrap requires a nonempty input; got {} elements", x.count_elements()});
  Shape result = compute_padded_shape(c, x, *paddings);
  require_enough_source_elements(c, x, *paddings, mode == "reflect");
  return propagate_value_range(in[0], std::move(result));
}

Outputs infer_center_crop_pad(const Operands& in, Constraints& c) {
  Shape result = in.get_shape(0);
  const std::optional<Elements> listed = in.find_int_list(in.size(), "axes");
  const AxisList axes = listed ? resolve_axes(c, *listed, result.rank()) : make_all_axes(result.rank());
  // ONNX Runtime runs the function body, which broadcasts a single size to all axes.
  const bool is_broadcast = axes.size() > 1 && in[1].shape && c.branch(in[1].shape->count_elements() == 1);
  if (is_broadcast) c.report_nonportable_input(false, "only ONNX Runtime accepts a shape of one size for several axes");
  const std::optional<Elements> sizes = require_integer_elements(in, c, 1, is_broadcast ? 1 : axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    result[axes[i]] = sizes ? (*sizes)[is_broadcast ? 0 : i] : c.create_unknown_dim();
    if (!c.can_prove(result[axes[i]] >= 0) && !c.assume(result[axes[i]] >= 0, "the values of shape are not negative")) {
      c.report_unchecked("the values of shape must not be negative");
      result[axes[i]] = c.create_unknown_dim();
    }
  }
  return result;
}

constexpr BuiltinRule kPaddingRules[] = {
    {"CenterCropPad", infer_center_crop_pad},
    {"Pad", infer_pad},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_padding_rules() { return kPaddingRules; }

}  // namespace symshape
