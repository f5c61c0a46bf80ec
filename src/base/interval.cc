#include "base/interval.h"

#include "base/checked.h"

namespace symshape {
namespace {

std::int64_t saturating_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product < -kInfinity)
    return (a < 0) != (b < 0) ? -kInfinity : kInfinity;
  return product;
}

}  // namespace

Interval operator*(Interval a, Interval b) {
  if (a.low >= 0 && b.low >= 0) return {saturating_mul(a.low, b.low), saturating_mul(a.high, b.high)};
  const auto [low, high] = std::minmax({saturating_mul(a.low, b.low), saturating_mul(a.low, b.high),
                                        saturating_mul(a.high, b.low), saturating_mul(a.high, b.high)});
  return {low, high};
}

Interval floor_div(Interval a, Interval b) {
  if (b.low < 0) {
    const Interval by_negative = floor_div(-a, {std::max<std::int64_t>(-b.high, 1), -b.low});
    return b.high > 0 ? compute_interval_hull(by_negative, floor_div(a, {1, b.high})) : by_negative;
  }
  const std::int64_t min_divisor = std::max<std::int64_t>(b.low, 1);
  const std::int64_t max_divisor = std::max(b.high, min_divisor);
  Interval quotient;
  if (a.has_low())
    quotient.low =
        a.low >= 0 && max_divisor == kInfinity ? 0 : floor_quotient(a.low, a.low < 0 ? min_divisor : max_divisor);
  if (a.has_high()) quotient.high = floor_quotient(a.high, a.high < 0 ? max_divisor : min_divisor);
  return quotient;
}

}  // namespace symshape
