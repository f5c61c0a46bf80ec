#pragma once

#include <optional>
#include <span>
#include <string>

#include "contract/compiled_method.h"
#include "contract/nearest.h"

namespace symshape::contract {

/// An axis or an element of an input that makes a call fail, with the nearest accepted sizes on either side.
struct RejectedSize {
  Verdict verdict;
  std::string input;
  bool is_element;
  std::size_t index;
  std::int64_t size;
  std::optional<std::int64_t> below;
  std::optional<std::int64_t> above;
  /// The result of `format_advice`.
  std::string advice;
};

/// The first cause of `failed` that applies. Computes the registers of all its causes.
const CompiledCause& find_failed_cause(const CompiledMethod& compiled, std::span<double> registers,
                                       const CompiledCheck& failed);

/// `nearest` is the result of `find_nearest_shapes` for `failed`, and must name an input register.
RejectedSize describe_rejected_size(const CompiledMethod& compiled, std::span<const double> registers,
                                    const CompiledCheck& failed, const NearestShapeResult& nearest);
/// `x: axis 2 is 375, which the model does not accept. Nearest accepted sizes: 368 and 376.`
std::string format_rejected_size(const RejectedSize& rejected);

/// Builds the result for a call whose first failing check is `failed`.
Result build_rejection(const CompiledMethod& compiled, std::span<double> registers, const CompiledCheck& failed);

}  // namespace symshape::contract
