// The built-in functions and methods that a rule can call. None has effects outside the executor.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "language/object.h"

namespace symshape::language {

class SymbolicExecutor;

using CallArguments = std::span<const Object>;

struct Builtin {
  bool is_variadic() const { return parameters == "*"; }
  std::vector<std::string_view> get_parameter_names() const;

  /// The qualified name, such as `math.ceil`. A method is `.append`, and its first argument is the receiver.
  std::string_view name;
  /// Space-separated names, or `*` for any number of positional arguments.
  std::string_view parameters;
  /// The number of leading parameters that are required. The others default to None.
  std::size_t required_count;
  Object (*call)(SymbolicExecutor&, CallArguments);
  bool mutates_receiver = false;
};

/// Returns null for an unknown name.
const Builtin* find_builtin(std::string_view name);

/// The shape functions of `symshape.shapes`.
std::span<const Builtin> get_shape_library();

}  // namespace symshape::language
