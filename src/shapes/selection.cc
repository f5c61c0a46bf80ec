#include "shapes/selection.h"

#include <algorithm>

#include "expr/node.h"
#include "shapes/coordinates.h"
#include "shapes/indexing.h"
#include "shapes/operands.h"

namespace symshape {
namespace {

bool has_integer_elements(const Type& tensor) { return tensor.elements && is_integer_or_bool(tensor.dtype); }

/// For a tensor with integer elements. Nullopt unless all of them are constants.
std::optional<Elements> list_nonzero_coordinates(const Type& tensor) {
  Elements listed;
  for (std::size_t position = 0; position < tensor.elements->size(); ++position) {
    const Expr element = (*tensor.elements)[position];
    if (!element.is_constant() || listed.size() + tensor.shape->rank() > kMaxElements) return std::nullopt;
    if (element.is(0)) continue;
    for (const std::int64_t coordinate : unravel_index(position, *tensor.shape)) listed.push_back(coordinate);
  }
  return listed;
}

}  // namespace

Dim count_nonzero(Constraints& c, const Type& tensor) {
  const Dim element_count = Operands::get_ranked_shape(tensor).count_elements();
  if (element_count.is(0)) return 0;
  if (has_integer_elements(tensor) &&
      std::ranges::none_of(*tensor.elements, [](Expr e) { return depends_on_data(e); })) {
    Dim count = 0;
    for (const Expr element : *tensor.elements) count += (element != 0).as_integer();
    return count;
  }
  if (const auto range = is_integer_or_bool(tensor.dtype) ? get_element_range(tensor) : std::nullopt) {
    if (c.can_prove(range->low > 0 || range->high < 0)) return element_count;
    if (range->low.is(0) && range->high.is(0)) return 0;
  }
  return c.create_data_dependent_dim(0, element_count);
}

Dim count_distinct(Constraints& c, Dim count) {
  return c.can_prove(count <= 1) ? count : c.create_data_dependent_dim(c.simplify(min(count, 1)), count);
}

Type compute_nonzero_coordinates(Constraints& c, const Type& tensor) {
  const Shape& shape = Operands::get_ranked_shape(tensor);
  const Dim count = count_nonzero(c, tensor);
  Type result(DType::Int64, Shape{count, shape.rank()});
  if (has_integer_elements(tensor)) result.elements = list_nonzero_coordinates(tensor);
  if (result.elements) return result;
  const bool is_all_nonzero = count.is(shape.count_elements());
  for (const Dim dim : shape)
    result.ranges.push_back({0, dim - 1, is_all_nonzero, is_all_nonzero && shape.rank() == 1});
  return result;
}

}  // namespace symshape
