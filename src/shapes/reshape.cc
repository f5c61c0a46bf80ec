#include "shapes/reshape.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "expr/node.h"
#include "shapes/broadcast.h"
#include "shapes/empty.h"
#include "shapes/operands.h"
#include "shapes/value_propagation.h"

namespace symshape {
namespace {

// Each branching axis may double the number of cases.
constexpr std::size_t kMaxBranchingAxes = 5;

// The dim that `entry` of a target shape specifies, or nullopt for -1.
std::optional<Dim> resolve_target_dim(Constraints& c, const Type& tensor, std::size_t axis, Expr entry,
                                      ZeroDimMode zero) {
  if (c.get_bounds(entry).low > 0) return entry;
  if (entry.is(-1)) return std::nullopt;
  if (!c.can_prove(entry >= 0)) {
    if (depends_on_data(entry) && !c.can_prove(entry < 0)) {
      c.report_unchecked("the target shape depends on data");
      return c.create_unknown_dim();
    }
    c.require(entry >= -1, {"a target size must be at least -1; got {}", entry});
    if (c.branch(entry == -1)) return std::nullopt;
  }
  if (zero != ZeroDimMode::CopyInput) return entry;
  const bool has_source = tensor.shape && axis < tensor.shape->rank();
  if (has_source && (entry.is(0) || entry.is((*tensor.shape)[axis]))) return (*tensor.shape)[axis];
  if (tensor.shape && !has_source)
    c.require(entry != 0,
              {"the target shape has 0 at index {}, but the input has rank {}", axis, tensor.shape->rank()});
  if (c.assume_nonzero(entry)) return entry;
  // A quotient is 0 only for a small input, and then the copied size rarely matches, so that branch becomes a guard.
  if (has_source && axis < kMaxBranchingAxes && has_op(entry, ExprOp::FloorDiv) && !depends_on_data(entry))
    return c.branch(entry == 0) ? (*tensor.shape)[axis] : entry;
  return select(entry == 0, has_source ? (*tensor.shape)[axis] : c.create_unknown_dim(), entry);
}

// Two shapes with their common symbolic dims canceled.
struct CanceledShapes {
  CanceledShapes(Shape source, const Shape& target) : from(std::move(source)) {
    for (const Dim dim : target) {
      const auto match =
          dim.is_constant() ? from.end() : std::ranges::find_if(from, [&](Dim other) { return other.is(dim); });
      if (match == from.end()) {
        to.push_back(dim);
      } else {
        shared.push_back(dim);
        from.erase(match);
      }
    }
  }

  Shape from;
  Shape to;
  Shape shared;
};

// The part of each dim that the target covers, if the target only splits dims into windows, as from `[h, w]` to
// `[h // 7, 7, w // 7, 7]`. No axis can gain elements, so the counts match only if no axis loses any.
std::optional<Shape> find_window_coverage(const CanceledShapes& parts) {
  Shape covered = parts.from;
  for (Dim& dim : covered) {
    const auto is_window = [&](Dim window) {
      return !dim.is_constant() && window.is_constant() && window.offset() > 1 &&
             std::ranges::any_of(parts.to, [windows = floor_div(dim, window)](Dim size) { return size.is(windows); });
    };
    const auto window = std::ranges::find_if(parts.to, is_window);
    if (window != parts.to.end()) dim -= dim % *window;
  }
  return covered.count_elements().is(parts.to.count_elements()) ? std::optional(covered) : std::nullopt;
}

void require_same_count(Constraints& c, const Shape& source, const Shape& target) {
  const CanceledShapes parts(source, target);
  const Cond is_equal = make_dim_equality(c, parts.from.count_elements(), parts.to.count_elements());
  if (c.can_prove(is_equal)) return;
  const GuardMessage reason("would have to reshape {} elements into {}", source.count_elements(),
                            target.count_elements());
  const std::optional<Shape> covered = find_window_coverage(parts);
  if (!covered) return c.require(get_empty_condition(c, parts.shared) || is_equal, reason);
  for (std::size_t axis = 0; axis < covered->rank(); ++axis)
    require_unless_empty(c, source, (*covered)[axis] == parts.from[axis], reason);
}

Dim compute_inferred_dim(Constraints& c, const Shape& source, const Shape& others) {
  for (const Dim dim : others) {
    if (c.get_bounds(dim).low <= 0)
      c.require(dim != 0, {"cannot infer the -1 in a target shape with a size of {}", dim});
  }
  const CanceledShapes parts(source, others);
  const Dim count = parts.from.count_elements();
  const Dim block = parts.to.count_elements();
  if (const std::optional<Dim> exact = exact_div(count, block)) return *exact;
  const Dim size = floor_div(count, block);
  c.require(size * block == count,
            {"would have to divide {} elements into blocks of {}", source.count_elements(), others.count_elements()});
  return size;
}

Shape replace_zeros_with_ones(Shape shape) {
  for (Dim& dim : shape) dim = max(dim, 1);
  return shape;
}

// `compute_inferred_dim` for `ZeroDimMode::EmptyExcludedFromCount`. The ONNX specification forbids a 0 in `others`.
Dim compute_remaining_size_without_zeros(Constraints& c, const Shape& source, const Shape& others) {
  for (const Dim dim : others) {
    // A quotient is 0 only for an input smaller than one window.
    if (!c.assume_nonzero(dim) && has_op(dim, ExprOp::FloorDiv) && !c.can_prove(dim == 0))
      c.assume(dim != 0, "with allowzero=1, the target shape does not contain both 0 and -1");
  }
  const Cond has_zero = get_empty_condition(c, others);
  if (has_zero.is_false()) return compute_inferred_dim(c, source, others);
  if (has_zero.is_true()) c.report_unchecked("ONNX Runtime does not load a constant target shape with both 0 and -1");
  c.report_nonportable_input(!has_zero,
                             "with allowzero=1, only ONNX Runtime accepts both 0 and -1 in the target shape");
  if (!c.branch(has_zero)) return compute_inferred_dim(c, source, others);
  c.require(source.is_empty(), {"would have to reshape {} elements into 0", source.count_elements()});
  return compute_inferred_dim(c, replace_zeros_with_ones(source), replace_zeros_with_ones(others));
}

}  // namespace

Type reshape_unchecked(const Type& tensor, Shape shape) {
  Type result(tensor.dtype, std::move(shape));
  result.copy_source(tensor);
  const Shape& target = *result.shape;
  if (tensor.elements && target.count_elements_up_to(kMaxElements) == tensor.elements->size()) {
    result.elements = tensor.elements;
  } else if (tensor.elements || !tensor.ranges.empty()) {
    result.ranges =
        propagate_rearranged_ranges(tensor, !target.empty() && target.back().is(tensor.ranges.size()), true);
  }
  return result;
}

Type reshape(Constraints& c, const Type& tensor, std::span<const Expr> target, ZeroDimMode zero) {
  Shape shape;
  std::optional<std::size_t> inferred_axis;
  for (std::size_t axis = 0; axis < target.size(); ++axis) {
    if (const std::optional<Dim> size = resolve_target_dim(c, tensor, axis, target[axis], zero)) {
      shape.push_back(*size);
    } else {
      if (inferred_axis) c.fail({"the target shape has -1 at both index {} and index {}", *inferred_axis, axis});
      inferred_axis = axis;
    }
  }
  if (!tensor.shape) c.report_unchecked("the rank of an input is not known");
  if (inferred_axis) {
    const auto compute_size =
        zero == ZeroDimMode::EmptyExcludedFromCount ? compute_remaining_size_without_zeros : compute_inferred_dim;
    const Dim size = tensor.shape ? compute_size(c, *tensor.shape, shape) : c.create_unknown_dim();
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(*inferred_axis), size);
  } else if (tensor.shape) {
    require_same_count(c, *tensor.shape, shape);
  }
  return reshape_unchecked(tensor, std::move(shape));
}

Type squeeze(Constraints& c, const Type& tensor, const AxisList& axes) {
  const Shape& source = Operands::get_ranked_shape(tensor);
  Shape shape;
  for (std::size_t axis = 0; axis < source.rank(); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) {
      shape.push_back(source[axis]);
    } else if (!source[axis].is(1)) {
      c.require(source[axis] == 1, {"would have to squeeze an axis of size {}", source[axis]});
    }
  }
  return reshape_unchecked(tensor, std::move(shape));
}

Type squeeze_all(Constraints& c, const Type& tensor) {
  Shape shape;
  for (const Dim dim : Operands::get_ranked_shape(tensor)) {
    if (!c.branch(dim == 1)) shape.push_back(dim);
  }
  return reshape_unchecked(tensor, std::move(shape));
}

Type unsqueeze(Constraints& c, const Type& tensor, std::span<const Expr> axes) {
  Shape shape = Operands::get_ranked_shape(tensor);
  if (axes.size() > kMaxRank) throw InsufficientInfoError{format_text("the rank exceeds the limit of {}", kMaxRank)};
  AxisList added = resolve_axes(c, axes, shape.rank() + axes.size());
  if (has_duplicates(added)) c.fail({"the {} axes to insert must be distinct", added.size()});
  std::ranges::sort(added);
  for (const std::size_t axis : added) shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), Dim(1));
  return reshape_unchecked(tensor, std::move(shape));
}

}  // namespace symshape
