// The user's declarations as typed values. api/declaration_parser.h builds them from text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "symshape/error.h"
#include "syntax/syntax.h"

namespace symshape {

/// `?` in a shape, which leaves the axis unconstrained.
struct AnySize {};

/// An identifier in a shape, which names or renames the axis.
struct SizeName {
  std::string name;
};

/// `lower_bound..upper_bound:step`, inclusive. Steps count from `lower_bound`, or from 0 if it is absent.
struct SizeRange {
  std::optional<AstNode> lower_bound;
  std::optional<AstNode> upper_bound;
  std::int64_t step = 1;
};

/// The sizes declared for an axis or a dim. A syntax tree is a formula in the names of dims.
using SizeSpec = std::variant<AnySize, std::int64_t, SizeName, SizeRange, AstNode>;
using ElementValue = std::variant<bool, std::int64_t, double>;

struct Declaration {
  /// The equivalent flag, such as `--dim seq=1..512`. It appears in messages and guards and is never parsed.
  std::string source;
  /// The input or the dim. Empty for a condition.
  std::string name;

  /// Throws Error with `source` before `message`.
  [[noreturn]] void throw_error(std::string_view message, Error::Kind kind = Error::Kind::Usage) const;
};

/// `--input`. Several for one input enumerate its shapes.
struct ShapeDeclaration : Declaration {
  /// One for each axis.
  std::vector<SizeSpec> sizes;
};

/// `--dim`: the dim matches at least one of `sizes`, none of which is `AnySize`.
struct DimDeclaration : Declaration {
  std::vector<SizeSpec> sizes;
};

/// `--value`.
struct ValueDeclaration : Declaration {
  /// In row-major order.
  std::vector<ElementValue> elements;
  /// If set, an integer or bool input gets only the element count, and its elements remain symbolic.
  bool keeps_integers_symbolic = false;
};

/// `--assume`.
struct ConditionDeclaration : Declaration {
  AstNode condition;
};

struct DeclarationSet {
  bool empty() const { return inputs.empty() && dims.empty() && values.empty() && assumptions.empty(); }

  std::vector<ShapeDeclaration> inputs;
  std::vector<DimDeclaration> dims;
  std::vector<ValueDeclaration> values;
  std::vector<ConditionDeclaration> assumptions;
};

/// Whether a dim name means "any size": empty, `?`, `None` or `-1`.
bool is_anonymous(std::string_view name);

/// Whether an item of a shape is `AnySize` or -1.
bool is_unconstrained(const SizeSpec& size);
std::optional<std::int64_t> get_constant_size(const SizeSpec& size);
/// Empty unless `size` is a `SizeName`.
std::string_view get_size_name(const SizeSpec& size);

}  // namespace symshape
