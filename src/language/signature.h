// The mapping between a registered function and its operator's operands and results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/interval.h"
#include "language/annotation.h"
#include "language/schema.h"

namespace symshape::language {

/// The source of a parameter's value. For a PyTorch node, `role` only tells tensors from other arguments.
struct ParameterBinding {
  enum class Role : std::uint8_t { Input, RemainingInputs, Attribute, AttributeOrInput };

  std::string name;
  Role role = Role::AttributeOrInput;
  Annotation type;
  /// The index of the function that computes the default value.
  std::optional<std::uint32_t> default_function;
  /// Without a schema, a PyTorch argument of another name may be passed to this parameter by position.
  bool is_positional = false;
  /// The schema's default has no representation here, such as the name of a device.
  bool has_opaque_default = false;
  /// The length of the list that a single int expands to.
  std::size_t repeat_count = 0;
};

struct EntryPoint {
  std::uint32_t function_index = 0;
  /// One for each parameter.
  std::vector<ParameterBinding> parameters;
};

struct DTypeSource {
  DType fixed = DType::Unknown;
  /// If `fixed` is Unknown: the parameter whose tensor has the dtype, or whose integer encodes it.
  std::size_t parameter_index = 0;
};

struct RuleSignature {
  Schema schema;
  std::uint32_t position = 0;
  Interval versions;
  /// Computes the shapes, or their lower bounds if `upper` is set.
  EntryPoint entry;
  std::optional<EntryPoint> upper;
  /// One for each output. The last also applies to all later outputs.
  std::vector<DTypeSource> dtypes;
};

/// Throws SyntaxError if the function does not match the schema.
RuleSignature build_signature(Compiler& compiler, const Registration& registration);

}  // namespace symshape::language
