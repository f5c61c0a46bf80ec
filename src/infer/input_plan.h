// The inputs of a model and the names of their axes: the part of the signature that precedes symbol creation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/program.h"
#include "infer/declaration.h"

namespace symshape {

struct AxisSpec {
  /// The dim in the file. An anonymous name is replaced by an empty one.
  DeclaredDim from_file;
  /// The name that the user gave this axis in every shape declared for its input, if any.
  std::string_view user_name;
};

struct InputSpec {
  ValueId value = kNoValue;
  std::string_view name;
  DeclaredType from_file;
  /// Empty for a non-tensor input, and if neither the file nor the user gives a rank.
  std::optional<std::vector<AxisSpec>> axes;
  /// The `--input` flags, validated against the file's rank and fixed sizes.
  std::vector<ShapeDeclaration> shapes;
  /// The `--value` flag.
  std::optional<ValueDeclaration> contents;
};

/// The inputs that have no default value, and those for which the user declared something. Throws Error.
std::vector<InputSpec> build_input_specs(const Program& program, const DeclarationSet& declarations);

/// One message for each `--input` that names an axis which the model fixes. Such a name only denotes the fixed size.
std::vector<std::string> describe_named_fixed_axes(const Program& program, const DeclarationSet& declarations);

/// The shape of an input that has `contents`. The element count determines one open axis; throws Error for several.
std::vector<std::int64_t> deduce_shape_from_contents(const InputSpec& input);

}  // namespace symshape
