#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/arena.h"
#include "graph/program.h"

namespace symshape::pt2 {

/// `torch.ops.aten.add.Tensor` has the domain `aten`, the name `add` and the overload `Tensor`. Python's own functions,
/// such as `_operator.add` and `torch.sym_max`, have the domain `python`.
Operation parse_target(std::string_view target);
/// Whether it is an ATen overload that writes its results into arguments, as `torch.add(a, b, out=c)` does.
bool has_out_arguments(const Operation& operation);

/// Interns operations, so that nodes with equal operators and arguments share one Operation.
class OperationTable {
 public:
  explicit OperationTable(Arena& arena) : arena_(arena) {}

  const Operation* intern(Operation operation, std::span<const Attribute> arguments);
  std::uint32_t size() const { return static_cast<std::uint32_t>(operations_.size()); }

 private:
  Arena& arena_;
  std::string key_;
  boost::unordered_flat_map<std::string, const Operation*> operations_;
};

}  // namespace symshape::pt2
