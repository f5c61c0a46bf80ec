#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <string_view>

#include "expr/expr.h"
#include "graph/program.h"
#include "infer/signature.h"

namespace symshape {

/// Reads the formulas that a .pt2 file records, which refer to its input dims and int arguments by name.
class RecordedFormulaReader {
 public:
  RecordedFormulaReader(const Program& program, const Signature& signature);

  /// These return nullopt if the inputs do not determine the value.
  std::optional<Dim> read_dim(const DeclaredDim& dim) const;
  std::optional<Expr> read_formula(std::string_view text) const;

 private:
  boost::unordered_flat_map<std::string_view, Expr> sizes_by_name_;
};

}  // namespace symshape
