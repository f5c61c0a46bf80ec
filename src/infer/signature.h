// A model's inputs after the user's declarations are applied to the types in the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "expr/pool.h"
#include "graph/program.h"
#include "graph/type.h"
#include "infer/declaration.h"

namespace symshape {

/// The location of a size at run time: an axis of a value, or one of its elements.
struct SizeLocation {
  ValueId value = kNoValue;
  std::size_t index = 0;
  bool is_element = false;
};

/// Where a symbol's value comes from.
struct SymbolOrigin {
  enum class Kind : std::uint8_t { Axis, Element, Data };

  Kind kind = Kind::Data;
  /// Axis and Element: the first input that has the symbol, and the axis or row-major index in it. Data: the sequence,
  /// optional or map input that contains the size, if any.
  ValueId input = kNoValue;
  std::size_t index = 0;
  /// Data: the node that produces it (none for the contents of an input), and its bounds.
  const Node* node = nullptr;
  std::optional<Expr> lower_bound;
  std::optional<Expr> upper_bound;
  /// Data: the first node output in the top graph that had the bare symbol as a size. Later simplification may remove
  /// the symbol from that type.
  std::optional<SizeLocation> first_location;
  /// Axis: its name comes from a declaration, not from the file.
  bool is_named_by_user = false;
  /// Data: a formula whose symbols determine this one, if the rule gave it.
  std::optional<Expr> cause;
  /// Data: no tensor's contents determine the size. Inference only lacks a formula for it.
  bool is_unknown = false;
};

struct Input {
  ValueId value;
  /// Each dim, and each element of a small integer input, is a constant from the file or a bare symbol. A size that the
  /// user fixes remains a symbol, with a declared condition. Conditions cannot constrain floats, so those from
  /// `--value` are constants and are listed as trusted. A float that holds a size is a bare integer symbol.
  Type type;
  /// The shapes that the user enumerated, if any. The declared conditions contain them too.
  std::vector<Shape> alternatives;

  bool has_declared_floats() const { return type.elements && is_float(type.dtype) && !has_float_symbols(); }
  bool has_float_symbols() const {
    return is_float(type.dtype) && type.elements && !type.elements->empty() && !type.elements->front().is_constant();
  }
};

struct DeclaredCondition {
  Cond condition;
  /// The flag or the file's condition, such as `--dim seq=1..512`.
  std::string source;
};

struct Signature {
  /// The inputs that have no default value, and those for which the user declared something.
  std::vector<Input> inputs;
  /// Indexed by SymbolId.
  std::vector<SymbolOrigin> origins;
  std::vector<DeclaredCondition> conditions;
};

/// Creates the input symbols in `pool`, which must be empty. Throws Error for a declaration that conflicts with the
/// model.
Signature bind_signature(const Program& program, const DeclarationSet& declarations, ExprPool& pool);

}  // namespace symshape
