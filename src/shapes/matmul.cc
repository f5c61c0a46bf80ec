#include "shapes/matmul.h"

#include <algorithm>

#include "shapes/axes.h"
#include "shapes/broadcast.h"

namespace symshape {
namespace {

constexpr std::string_view kInnerSizesDiffer = "cannot multiply {} columns by {} rows";

Shape get_batch_dims(const Shape& operand) { return operand.take_front(std::max<std::size_t>(operand.rank(), 2) - 2); }

}  // namespace

Shape compute_matmul_shape(Constraints& c, const Shape& a, const Shape& b) {
  require_min_rank(c, a, 1);
  require_min_rank(c, b, 1);
  c.unify_dims(a.back(), b.rank() == 1 ? b[0] : b[b.rank() - 2], kInnerSizesDiffer);
  Shape result = b.rank() <= 2 ? get_batch_dims(a) : broadcast(c, get_batch_dims(a), get_batch_dims(b));
  if (a.rank() > 1) result.push_back(a[a.rank() - 2]);
  if (b.rank() > 1) result.push_back(b.back());
  return result;
}

Shape compute_gemm_shape(Constraints& c, const Shape& a, const Shape& b, bool transpose_a, bool transpose_b) {
  c.require(a.rank() == 2 && b.rank() == 2, {"both operands must have rank 2; got {} and {}", a.rank(), b.rank()});
  c.unify_dims(a[transpose_a ? 0 : 1], b[transpose_b ? 1 : 0], kInnerSizesDiffer);
  return {a[transpose_a ? 1 : 0], b[transpose_b ? 0 : 1]};
}

}  // namespace symshape
