// Operators on sequences and optionals.
#include <vector>

#include "base/format.h"
#include "expr/node.h"
#include "operators/onnx/common.h"
#include "shapes/indexing.h"
#include "shapes/registry.h"
#include "shapes/reshape.h"
#include "shapes/sequence.h"
#include "shapes/split.h"
#include "shapes/value_propagation.h"

namespace symshape {
namespace {

Expr get_sequence_position(const Operands& in, std::size_t input) {
  const Elements elements = in.get_int_list(input);
  if (elements.empty()) throw InsufficientInfoError{format_text("position (input {}) has 0 elements", input)};
  return elements.front();
}

/// Sequences do not nest.
const Type& get_tensor_input(const Operands& in, std::size_t input) {
  if (!in[input].is_tensor()) throw MalformedNodeError{format_text("input {} must be a tensor", input)};
  return in[input];
}

Outputs infer_sequence_empty(const Operands& in, Constraints& c) {
  return make_sequence(c, {}, get_dtype_attribute(in, DType::Float32));
}

Outputs infer_sequence_construct(const Operands& in, Constraints& c) {
  std::vector<Type> items;
  items.reserve(in.size());
  for (std::size_t i = 0; i < in.size(); ++i) items.push_back(get_tensor_input(in, i));
  return make_sequence(c, std::move(items));
}

Outputs infer_sequence_length(const Operands& in, Constraints& c) {
  const Expr length = in[0].kind == Type::Kind::Sequence ? in[0].parts->length : c.create_unknown_dim();
  return Type(DType::Int64, Shape{}, {length});
}

Outputs infer_sequence_at(const Operands& in, Constraints& c) {
  return get_sequence_item(c, in[0], get_sequence_position(in, 1));
}

Outputs infer_sequence_insert(const Operands& in, Constraints& c) {
  return insert_item(c, in[0], get_tensor_input(in, 1),
                     in.has(2) ? get_sequence_position(in, 2) : require_sequence(c, in[0]).length);
}

Outputs infer_sequence_erase(const Operands& in, Constraints& c) {
  return erase_item(c, in[0], in.has(1) ? get_sequence_position(in, 1) : -1);
}

/// Splits `tensor` into chunks of size 1 and removes `axis`.
Type unstack_tensor(Constraints& c, const Type& tensor, std::size_t axis) {
  const Shape& shape = *tensor.shape;
  const std::optional<std::size_t> count = Shape{shape[axis]}.count_elements_up_to(kMaxListedItems);
  if (count.value_or(0) == 0) return make_uniform_sequence(Type(tensor.dtype, shape.remove_axis(axis)), shape[axis]);
  std::vector<Type> items;
  for (const Type& chunk : split_into_chunks(c, tensor, axis, 1, *count)) {
    items.push_back(reshape_unchecked(chunk, shape.remove_axis(axis)));
  }
  return make_sequence(c, std::move(items));
}

/// `chunk` appends a remainder to its sizes only if there is one, so their sum is a product of conditionals.
bool is_sum_proved_by_cases(Constraints& c, SubgraphInferencer& subgraphs, Dim count, const RepeatedElements& sizes,
                            Dim total) {
  if (!has_op(count, ExprOp::Select)) return false;
  const Cond has_remainder = Cond::from_integer(count.node()->operands[0]);
  const auto is_sum_proved = [&](Cond when) {
    bool is_proved = true;
    subgraphs.run_speculatively(when, false, [&] {
      is_proved = c.can_prove(c.simplify(sizes.value) * (c.simplify(count) - 1) + c.simplify(sizes.last) == total);
    });
    return is_proved;
  };
  return is_sum_proved(has_remainder) && is_sum_proved(!has_remainder);
}

/// Splits input 0 by a list of sizes, as `repeat_interleave` and `chunk` export it.
Type split_by_repeated_sizes(const Operands& in, Constraints& c, std::size_t axis, const RepeatedElements& sizes) {
  const Type& tensor = in[0];
  const Dim count = in.get_shape(1).front();
  const Shape& shape = *tensor.shape;
  // ONNX Runtime treats an empty list as an omitted input.
  if (!c.assume_nonzero(count) && c.branch(count == 0)) return make_chunk_sequence(c, tensor, axis, 1);
  c.require(count == 1 || sizes.value >= 0, {"a split size must not be negative; got {}", sizes.value});
  c.require(sizes.last >= 0, {"a split size must not be negative; got {}", sizes.last});
  if (!is_sum_proved_by_cases(c, in.subgraphs(), count, sizes, shape[axis]))
    c.unify_dims(shape[axis], sizes.value * (count - 1) + sizes.last,
                 "cannot split a size of {} into parts that add up to {}");
  return make_chunk_sequence(c, propagate_value_range(tensor, shape.replace_dim(axis, sizes.value)), count, axis,
                             sizes.last);
}

Outputs infer_split_to_sequence(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const std::size_t axis = resolve_axis_attribute(in, c, x.rank(), 0);
  if (in.has(1) && !in.get_shape(1).empty()) {
    if (const std::optional<RepeatedElements> sizes = in[1].elements ? std::nullopt : get_repeated_elements(in[1]))
      return split_by_repeated_sizes(in, c, axis, *sizes);
    if (!in[1].elements) {
      c.report_unchecked("the values of input split depend on data");
      const Dim length = select(in.get_shape(1).is_empty(), x[axis], in.get_shape(1).count_elements());
      return make_uniform_sequence(Type(in.get_dtype(0), x.replace_dim(axis, 0)), length, std::uint64_t{1} << axis);
    }
    if (in[1].elements->empty()) return make_chunk_sequence(c, in[0], axis, 1);
    const Outputs parts = split_tensor(c, in[0], axis, in.get_int_list(1));
    return make_sequence(c, {parts.begin(), parts.end()});
  }
  const Dim chunk = in.has(1) ? in.get_int_list(1).front() : 1;
  c.require(chunk >= 1, {"a scalar split must be positive; got {}", chunk});
  if (in.get_bool("keepdims", true)) return make_chunk_sequence(c, in[0], axis, chunk);
  // ONNX Runtime removes the axis even if `split_tensor` is given, which succeeds only for chunks of size 1.
  c.report_nonportable_shape(!in.has(1),
                             "ONNX Runtime applies keepdims=0 with a split input, and the specification does not");
  if (c.can_prove(chunk == 1 || x[axis] <= 1)) return unstack_tensor(c, in[0], axis);
  c.require(chunk == 1 || x[axis] <= 1 || x.is_empty(), {"keepdims=0 cannot remove an axis of size {}", chunk});
  return make_uniform_sequence(Type(in.get_dtype(0), x.remove_axis(axis)), ceil_div(x[axis], chunk));
}

Outputs infer_concat_from_sequence(const Operands& in, Constraints& c) {
  const Composite& sequence = require_sequence(c, in[0]);
  const Expr axis = in.get_int("axis");
  if (!sequence.has_explicit_items) return concatenate_uniform_sequence(c, in[0], axis, in.get_bool("new_axis"));
  c.require(sequence.length >= 1, {"input_sequence must not be empty; got length {}", sequence.length});
  std::vector<Type> items = sequence.members;
  std::vector<const Type*> parts;
  for (Type& part : items) {
    if (in.get_bool("new_axis")) part = unsqueeze(c, part, Elements{axis});
    parts.push_back(&part);
  }
  return concatenate_skipping_empty(c, parts, axis);
}

DType infer_item_dtype(const Operands& in, std::size_t /*output*/) {
  return in.has(0) ? get_item_dtype(in[0]) : DType::Unknown;
}

Outputs infer_optional(const Operands& in, Constraints& /*c*/) {
  if (!in.has(0)) return make_optional_type(Type(), false);
  if (in[0].kind == Type::Kind::Optional)
    throw MalformedNodeError{"input 0 must be a tensor or a sequence; got an optional"};
  return make_optional_type(in[0], true);
}

/// Whether the value may be an optional or anything else.
bool is_of_unknown_kind(const Type& value) {
  return value.is_tensor() && value.dtype == DType::Unknown && !value.shape;
}

/// Any other value counts as an optional that holds it.
Outputs infer_optional_has_element(const Operands& in, Constraints& c) {
  Expr present = in.has(0) ? 1 : 0;
  if (in.has(0) && in[0].kind == Type::Kind::Optional) present = in[0].parts->length;
  if (in.has(0) && is_of_unknown_kind(in[0])) present = c.create_data_dependent_dim(0, 1);
  return Type(DType::Bool, Shape{}, {present});
}

Outputs infer_optional_get_element(const Operands& in, Constraints& c) {
  if (is_of_unknown_kind(in[0])) throw InsufficientInfoError{"the type of input 0 is not known"};
  if (in[0].kind != Type::Kind::Optional) return in[0];
  c.require(in[0].parts->length == 1, {"input 0 must have an element; got {}", in[0].parts->length});
  return in[0].parts->members.front();
}

constexpr DTypeRule kNoDType = fixed_dtype<DType::Unknown>;

constexpr BuiltinRule kContainersRules[] = {
    {"ConcatFromSequence", infer_concat_from_sequence, infer_item_dtype},
    {"Optional", infer_optional, kNoDType},
    {"OptionalGetElement", infer_optional_get_element, kNoDType},
    {"OptionalHasElement", infer_optional_has_element, fixed_dtype<DType::Bool>},
    {"SequenceAt", infer_sequence_at, infer_item_dtype},
    {"SequenceConstruct", infer_sequence_construct, kNoDType},
    {"SequenceEmpty", infer_sequence_empty, kNoDType},
    {"SequenceErase", infer_sequence_erase, kNoDType},
    {"SequenceInsert", infer_sequence_insert, kNoDType},
    {"SequenceLength", infer_sequence_length, fixed_dtype<DType::Int64>},
    {"SplitToSequence", infer_split_to_sequence, kNoDType},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_container_rules() { return kContainersRules; }

}  // namespace symshape
