#include "export/dim_bounds.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "export/axes.h"

namespace symshape {

Assignment find_valid_call(CallSpace& space, const Conditions& premises) {
  SearchOutcome outcome = space.find_call(premises);
  if (!outcome.solution) {
    throw_export_error(outcome.is_undecided
                           ? "the search for a valid call reached its step limit; narrow the sizes with --dim"
                           : "no call passes the guards");
  }
  return std::move(*outcome.solution);
}

DimBounds compute_dim_bounds(CallSpace& space, const Conditions& premises, const CallDim& dim, Assignment call) {
  const bool has_max = dim.domain.max() < contract::kMaxSearchSize;
  const std::int64_t min_limit = std::max(dim.domain.min(), -kEffectivelyUnboundedSize);
  const std::int64_t max_limit = has_max ? dim.domain.max() : kEffectivelyUnboundedSize;
  bool is_proved = space.optimize_call(premises, dim.reg, CallSpace::Direction::Down, min_limit, call);
  const std::int64_t low = read_size(call, dim.reg);
  is_proved =
      space.optimize_call(premises, dim.reg, CallSpace::Direction::Up, std::max(max_limit, low + 1), call) && is_proved;
  const std::int64_t high = read_size(call, dim.reg);
  if (is_proved && low == high) return {Interval::point(low), true};
  return {{low <= -kEffectivelyUnboundedSize ? -kInfinity : low, !has_max && high >= max_limit ? kInfinity : high},
          is_proved};
}

void require_unique_ranks(const contract::Method& method) {
  const contract::CompiledMethod& compiled = method.plan();
  for (std::size_t input = 0; input < compiled.inputs.size(); ++input) {
    if (!compiled.spec.inputs[input].kind.empty() || compiled.inputs[input].ranks.size() == 1) continue;
    throw_export_error(format_text("this format needs one rank for {}; give it with --input",
                                   quote_name(compiled.spec.inputs[input].name)));
  }
}

}  // namespace symshape
