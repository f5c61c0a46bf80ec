// A call that the user specifies only in part, as `symshape check` allows.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "infer/declaration.h"
#include "symshape/contract.h"
#include "symshape/declarations.h"

namespace symshape {

class PartialCall {
 public:
  /// Removes from `declarations` the shapes and values that consist of integers, and makes them arguments.
  explicit PartialCall(Declarations& declarations);

  /// Matches the arguments to the inputs of `method`, and adds each omitted input whose shape the others determine.
  /// Also accepts `other_names`, because a contract omits the inputs that have defaults. Throws Error (Usage).
  void complete_inputs(const contract::Method& method, const std::vector<std::string>& other_names);

  /// The tensors are views into this object.
  std::vector<contract::Tensor> get_tensors() const;

 private:
  struct Argument {
    std::string name;
    std::optional<std::vector<std::int64_t>> shape;
    std::vector<std::int64_t> values;
  };

  Argument& get_or_add_argument(const std::string& name);
  /// Replaces each argument whose name has a `*` by one for each of the `names` that it matches.
  void expand_patterns(std::span<const std::string_view> names);

  std::vector<Argument> arguments_;
};

/// Empty unless every size is an integer. Throws Error (Usage) for a negative one.
std::optional<std::vector<std::int64_t>> get_constant_shape(const ShapeDeclaration& shape);

/// The verdict of the contract alone. The message of a valid call lists the unchecked conditions.
contract::Result validate_call(const contract::Method& method, std::span<const contract::Tensor> inputs);

}  // namespace symshape
