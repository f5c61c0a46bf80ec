// Parameters and multiply-accumulates, summed over a model.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "infer/inference.h"

namespace symshape {

struct OperatorCost {
  std::int64_t parameters = 0;
  Expr macs;
};

/// See `Cost` in symshape/cost.h.
struct ModelCost {
  std::map<std::string, OperatorCost> operators;
  Expr macs;
  std::optional<std::int64_t> max_macs;
  std::vector<std::string> uncounted;
};

ModelCost analyze_cost(Inference& inference);

}  // namespace symshape
