// TensorRT's optimization profiles: boxes of sizes whose min, opt and max shapes are valid calls.
#pragma once

#include <string>
#include <vector>

#include "export/axes.h"
#include "symshape/calls.h"

namespace symshape {

struct OptimizationProfile {
  Call min;
  Call opt;
  Call max;
};

struct ProfilePlan {
  std::vector<OptimizationProfile> profiles;
  std::vector<std::string> notes;
};

/// Every dim reaches its least and its greatest valid size in some profile. A decoder gets one for prefill and one for
/// decode. `optimum` overrides the opt shapes of each profile that contains it. Throws Error (Usage).
ProfilePlan plan_profiles(const contract::Method& method, const Shapes& optimum);

}  // namespace symshape
