#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "expr/real.h"
#include "shapes/operands.h"

namespace symshape {

/// A list of tensors, in which None is null.
using Tensors = SmallVector<const Type*, 4>;

/// A PyTorch operator's arguments, by their names in its schema. Each is an attribute that holds literals or
/// refers to node inputs; an argument at its default is absent. A symbolic int, bool or float is a tensor of rank 0.
/// Reading a missing argument without a default, or one of the wrong kind, throws MalformedNodeError.
class Arguments {
 public:
  explicit Arguments(const Operands& in);

  const Operands& operands() const { return in_; }
  std::string_view overload() const { return in_.operation().overload; }
  /// The tensors of a tuple or list result are separate node outputs.
  std::size_t output_count() const { return in_.output_count(); }

  /// Whether the argument is given, even as None.
  bool is_given(std::string_view name) const { return in_.has(name); }
  /// None if the argument is absent.
  Attribute::Kind get_kind(std::string_view name) const;
  bool has(std::string_view name) const { return get_kind(name) != Attribute::Kind::None; }
  bool is_tensor(std::string_view name) const { return get_kind(name) == Attribute::Kind::Input; }

  const Type& get_tensor(std::string_view name) const;
  /// Throws InsufficientInfoError if the tensor is unranked.
  const Shape& get_shape(std::string_view name) const { return Operands::get_ranked_shape(get_tensor(name)); }
  Tensors get_tensors(std::string_view name) const;
  /// A tensor, or a number as a bool, int64 or float64 tensor of rank 0.
  Type get_operand(std::string_view name) const;
  /// The same for each item of a list, or for the argument itself if it is not a list.
  std::vector<Type> operands(std::string_view name) const;

  /// An int or a bool. One without a formula is a symbol that depends on data.
  Expr get_int(std::string_view name) const;
  Expr get_int(std::string_view name, Expr default_value) const { return has(name) ? get_int(name) : default_value; }
  /// Empty if absent or None. A single int is a list of one.
  Elements get_ints(std::string_view name) const;
  /// Any number. Throws InsufficientInfoError for one without a formula.
  Real get_float(std::string_view name) const;
  std::vector<Real> get_floats(std::string_view name) const;
  /// Throws InsufficientInfoError for a bool that is not a constant.
  bool get_bool(std::string_view name, bool default_value = false) const;
  std::string_view get_string(std::string_view name, std::string_view default_value = {}) const;
  /// A ScalarType, which `get_int` gives in the numbering of DType.
  std::optional<DType> get_dtype(std::string_view name = "dtype") const;

 private:
  const Attribute& get_argument(std::string_view name) const;
  const Type& get_input(std::int64_t position) const;
  Type get_item(const Attribute& argument, std::size_t index) const;

  const Operands& in_;
  /// If any argument is overwritten: all inputs, with the element values of the overwritten ones removed.
  std::vector<Type> inputs_without_values_;
};

}  // namespace symshape
