// The inferred type of a value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/small_vector.h"
#include "expr/expr.h"
#include "graph/program.h"

namespace symshape {

/// Write `Shape{a, b}` with braces: `Shape(n, d)` is `n` copies of `d`.
class Shape : public SmallVector<Dim, 5> {
 public:
  using SmallVector::SmallVector;

  std::size_t rank() const { return size(); }
  /// The axes from `first` on, and those before `end`. Both clamp to the rank.
  Shape drop_front(std::size_t first) const;
  Shape take_front(std::size_t end) const;
  Shape replace_dim(std::size_t axis, Dim dim) const;
  Shape remove_axis(std::size_t axis) const;
  /// The number of elements.
  Dim count_elements() const;
  /// The number of elements, if every dim is a constant and the product is at most `limit`.
  std::optional<std::size_t> count_elements_up_to(std::size_t limit) const;
  /// Whether some dim is 0.
  Cond is_empty() const;
  /// Structural equality of the dims' normal forms.
  bool is(const Shape& other) const;
  bool operator==(const Shape&) const = delete;
};

Shape join_shapes(std::initializer_list<Shape> parts);

/// A tensor's contents in row-major order: integers, 0 or 1 for bool, or stored Reals for float32 and float64.
using Elements = SmallVector<Expr, 5>;
/// Elements are tracked only for tensors up to this size.
inline constexpr std::size_t kMaxElements = 128;

/// The elements of a vector of any length that are all `value`, except for the last one.
struct RepeatedElements {
  Expr value;
  Expr last;
};

/// Bounds on an integer tensor's elements, or on the integers that a float tensor was cast from, if there are any.
struct ElementRange {
  Expr low;
  Expr high;
  /// Both bounds occur as elements, so a check that either violates fails with certainty.
  bool is_tight = false;
  /// The elements are `low, low + 1, ..., high` in row-major order.
  bool is_consecutive = false;
  /// One of several ranges of a matrix, which describe its rows instead of its columns.
  bool is_row = false;
  std::optional<RepeatedElements> repeated;
};

struct Composite;

struct Type {
  enum class Kind : std::uint8_t { Tensor, Sequence, Optional, Map, Cases };

  /// The unknown type: an unranked tensor of unknown dtype also represents a value of unknown kind.
  Type() = default;
  /// A tensor whose dtype the operator's dtype rule will fill in.
  Type(Shape shape) : shape(std::move(shape)) {}
  Type(DType dtype, std::optional<Shape> shape) : dtype(dtype), shape(std::move(shape)) {}
  Type(DType dtype, Shape shape, Elements elements)
      : dtype(dtype), shape(std::move(shape)), elements(std::move(elements)) {}

  bool is_tensor() const { return kind == Kind::Tensor; }
  bool has_column_ranges() const { return ranges.size() > 1 && !ranges.front().is_row; }
  bool has_row_ranges() const { return ranges.size() > 1 && ranges.front().is_row; }
  void copy_source(const Type& other) {
    source_offset = other.source_offset;
    source_input = other.source_input;
  }

  Kind kind = Kind::Tensor;
  /// The dtype of a tensor's elements (for Cases, if all cases agree) or of a map's keys.
  DType dtype = DType::Unknown;
  std::int16_t source_offset = 0;
  /// If set, the tensor is empty or holds exactly the values of this integer input of the model, each plus
  /// `source_offset`, in any order and multiplicity.
  ValueId source_input = kNoValue;
  /// Absent for an unranked tensor and for every other kind.
  std::optional<Shape> shape;
  std::optional<Elements> elements;
  /// Empty, one range for the whole tensor, or one for each index of the last axis or each row.
  std::vector<ElementRange> ranges;
  /// Set for every kind but Tensor.
  std::shared_ptr<const Composite> parts;
};

struct Composite {
  /// Sequence: each item if `has_explicit_items`, else the join of their types. Optional and Map: the value type.
  /// Cases: the type in each case, none of which has cases itself.
  std::vector<Type> members;
  /// Cases: the condition of each member. Exactly one holds for an input that passes the guards.
  std::vector<Cond> conditions;
  /// Sequence: the number of items. Optional: 1 if it holds a value, else 0.
  Expr length;
  bool has_explicit_items = false;
  /// Sequence without explicit items: bit `axis` is set if items may differ in that dim, which is then invalid in the
  /// member.
  std::uint64_t ragged_axes = 0;
};

Type make_composite(Type::Kind kind, Composite parts, DType dtype = DType::Unknown);
Type get_constant_type(const Constant& constant);
/// An int64 vector with these contents.
Type make_integer_list(Elements elements);

/// For messages: `[batch, 3]`, `float32[batch, 3]`, `sequence(int64[n])`.
std::string to_string(const Shape& shape);
std::string to_string(const Type& type);

}  // namespace symshape
