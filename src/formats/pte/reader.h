// Reads the method signatures of an ExecuTorch program. Lowering has erased the symbols, so there is no graph to infer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "symshape/dtype.h"

namespace symshape::pte {

/// An input or an output.
struct Parameter {
  enum class Dynamism : std::uint8_t { Static, Bounded, Unbounded };

  /// `Tensor`, `Int`, `Double`, `Bool`, `String`, `None`, `ListInt`, ...
  std::string_view kind;
  DType dtype = DType::Unknown;
  /// Exact if static, and upper bounds if bounded. The file does not say which axes vary.
  std::vector<std::int64_t> sizes;
  Dynamism dynamism = Dynamism::Static;
  /// The axes from the outermost to the innermost in memory.
  std::vector<std::int64_t> dim_order;
  /// The traced value of an Int or a Bool, and of a Double. The runtime rejects an input with another value.
  std::optional<std::int64_t> integer;
  std::optional<double> real;
};

struct Method {
  std::string name;
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  /// The size in bytes of each buffer that the runtime allocates for the planned tensors.
  std::vector<std::int64_t> planned_buffers;
  /// The method has no inputs and no instructions.
  bool is_constant = false;
  /// The result of a constant method, if it is a string.
  std::optional<std::string> text;
};

bool is_program(std::string_view bytes);
/// Never reads weights or delegates. Throws Error (BadFile).
std::vector<Method> read_methods(std::string_view bytes);

}  // namespace symshape::pte
