#include "shapes/split.h"

#include "shapes/slice.h"

namespace symshape {
namespace {

Outputs slice_into_parts(Constraints& c, const Type& tensor, std::size_t axis, std::span<const Expr> sizes) {
  Outputs parts;
  Expr first = 0;
  for (const Expr size : sizes) {
    parts.push_back(slice_tensor(c, tensor, axis, {first, size}));
    first += size;
  }
  return parts;
}

}  // namespace

Outputs split_tensor(Constraints& c, const Type& tensor, std::size_t axis, std::span<const Expr> sizes) {
  Expr total = 0;
  for (const Expr size : sizes) {
    c.require(size >= 0, {"a split size must not be negative; got {}", size});
    total += size;
  }
  c.unify_dims(Operands::get_ranked_shape(tensor)[axis], total,
               "cannot split a size of {} into parts that add up to {}");
  return slice_into_parts(c, tensor, axis, sizes);
}

Outputs split_into_chunks(Constraints& c, const Type& tensor, std::size_t axis, Dim chunk, std::size_t count) {
  Elements sizes(count, chunk);
  sizes.back() = Operands::get_ranked_shape(tensor)[axis] - chunk * (count - 1);
  return slice_into_parts(c, tensor, axis, sizes);
}

}  // namespace symshape
