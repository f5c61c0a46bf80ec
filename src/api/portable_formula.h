// A Formula as plain data, so that it can move between processes.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "symshape/formula.h"

namespace symshape {

struct PortableFormula {
  /// The name, the range that normal forms rely on, the accepted range, and whether it depends on data.
  using Symbol =
      std::tuple<std::string, std::pair<std::int64_t, std::int64_t>, std::pair<std::int64_t, std::int64_t>, bool>;

  /// An index into `symbols` followed by `nodes`, or -1 for none, and the constant that is added to it.
  using Operand = std::pair<std::int64_t, std::int64_t>;
  /// The ExprOp, the payload and the operands. The printed text would not do, because parsing may regroup it.
  using Node = std::tuple<int, std::int64_t, std::vector<Operand>>;

  /// Identifies the analysis, in every process. Empty for a constant.
  std::string owner_id;
  std::vector<Symbol> symbols;
  std::vector<Node> nodes;
  Operand root;
  bool is_condition = false;
};

PortableFormula export_formula(const Formula& formula);
/// The result belongs to the original analysis if that is in this process. Otherwise the formulas of one analysis share
/// a substitute, which has only their symbols. `portable` must come from `export_formula`.
Formula import_formula(const PortableFormula& portable);

}  // namespace symshape
