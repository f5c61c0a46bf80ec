#pragma once

#include <vector>

#include "infer/guard_collector.h"

namespace symshape {

/// Fewer guards that accept the same inputs, in an order in which each may still rely on those before it.
///
/// Assumed bounds are hoisted to the front, one for each symbol, after only the lower bounds that are required
/// unconditionally. Any other assumed guard is a barrier: a required guard that moved before it would report an input
/// as invalid that is only not analysed. Between barriers, the guards on one symbol are merged.
std::vector<Guard> merge_guards(const ExprPool& pool, std::vector<PendingGuard> pending);

}  // namespace symshape
