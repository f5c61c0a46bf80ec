#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "syntax/syntax.h"

namespace symshape::language {

/// An operator's name, with an optional signature in PyTorch's notation: `aten::sum.dim(Tensor self, int[1]? dim, bool
/// keepdim=False) -> Tensor`.
struct Schema {
  struct Argument {
    std::string name;
    /// As written.
    std::string type;
    /// The type without `[]`, `?` and alias annotations.
    std::string element;
    bool is_list = false;
    bool is_optional = false;
    /// The 2 of `int[2]`: a single int is repeated to this length.
    std::size_t length = 0;
    std::optional<AstNode> default_value;
  };

  /// Empty for `ai.onnx`.
  std::string domain;
  std::string name;
  /// Empty to match every overload.
  std::string overload;
  bool has_signature = false;
  std::vector<Argument> arguments;
  std::vector<Argument> results;
};

/// Throws SyntaxError at `position`.
Schema parse_schema(std::string_view text, std::uint32_t position);

}  // namespace symshape::language
