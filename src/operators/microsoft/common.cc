#include "operators/microsoft/common.h"

#include <algorithm>

#include "base/format.h"
#include "operators/builtin.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"

namespace symshape {

Outputs infer_standard_operator(std::string_view name, const Operands& in, Constraints& c) {
  const std::optional<Rule> rule = Registry(get_builtin_domains()).find({.version = 1, .name = name});
  if (!rule) throw InsufficientInfoError{"the rule of the standard operator"};
  return rule->shapes(in, c);
}

Outputs infer_standard_operator(const Operands& in, Constraints& c) {
  return infer_standard_operator(in.operation().name, in, c);
}

Outputs infer_same_shape(const Operands& in, Constraints& /*c*/) {
  Outputs outputs;
  outputs.resize(in.output_count(), copy_shape_of_input(in));
  return outputs;
}

Outputs infer_same_shape_without_kernel(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return infer_same_shape(in, c);
}

Shape get_leading_dims(Constraints& c, const Type& tensor, std::size_t rank) {
  if (!tensor.shape || tensor.shape->rank() <= rank) return require_rank(c, tensor, rank);
  c.report_unchecked(format_text("an input has rank {}, but the schema specifies {}", tensor.shape->rank(), rank));
  return tensor.shape->take_front(rank);
}

Shape replace_last_dim(Constraints& c, const Shape& shape, Dim last) {
  require_min_rank(c, shape, 1);
  return shape.replace_dim(shape.rank() - 1, last);
}

Dim get_last_dim(Constraints& c, const Shape& shape) {
  require_min_rank(c, shape, 1);
  return shape.back();
}

Shape move_channels_first(Constraints& c, Shape shape, bool is_channels_last) {
  require_min_rank(c, shape, 3);
  if (is_channels_last) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

Shape move_channels_last(Shape shape, bool is_channels_last) {
  if (is_channels_last) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

void require_element_count(const Operands& in, Constraints& c, std::size_t input, Dim count) {
  if (const Shape* shape = get_optional_shape(in, c, input)) {
    const Dim actual = shape->count_elements();
    c.require(actual == count, {"input {} has {} elements, but needs {}", input, actual, count});
  }
}

Dim require_sequence_offsets(const Operands& in, Constraints& c, std::size_t input, Dim token_count, Dim min_length) {
  const Dim offset_count = require_rank(c, in[input], 1)[0];
  c.require(offset_count >= 2, {"input {} has {} cumulative lengths, but needs at least 2", input, offset_count});
  const std::optional<Elements>& offsets = in[input].elements;
  if (!offsets || offsets->empty()) {
    c.report_unchecked(
        format_text("the cumulative lengths in input {} must increase from 0 to the number of tokens", input));
    return offset_count - 1;
  }
  c.unify_dims(offsets->front(), 0, "the first cumulative length is {}, but must be {}");
  c.unify_dims(offsets->back(), token_count, "the last cumulative length is {}, but there are {} tokens");
  for (std::size_t index = 1; index < offsets->size(); ++index) {
    const Expr length = (*offsets)[index] - (*offsets)[index - 1];
    c.require(length >= min_length,
              {"sequence {} has {} tokens, but needs at least {}", index - 1, length, min_length});
  }
  return offset_count - 1;
}

Dim require_capture_count(const Operands& in, Constraints& c, std::size_t input, Dim batch) {
  const std::int64_t capacity = get_count_attribute(in, "state_update_capacity");
  c.require(in.has(input) == (capacity > 0),
            {"state_update_capacity is {}, and capture_count must be given exactly if it is positive", capacity});
  require_shape(in, c, input, {batch});
  return capacity;
}

}  // namespace symshape
