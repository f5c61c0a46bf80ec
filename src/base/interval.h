#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace symshape {

inline constexpr std::int64_t kInfinity = std::numeric_limits<std::int64_t>::max();

/// The integers from `low` to `high`. A `low` of `-kInfinity` and a `high` of `kInfinity` mean "no bound", and
/// arithmetic saturates towards them, so an interval never excludes a true value.
struct Interval {
  std::int64_t low = -kInfinity;
  std::int64_t high = kInfinity;

  static Interval point(std::int64_t value) { return {std::max(value, -kInfinity), std::max(value, -kInfinity)}; }

  bool has_low() const { return low > -kInfinity; }
  bool has_high() const { return high < kInfinity; }
  bool empty() const { return low > high; }
  bool is_point() const { return low == high && has_low() && has_high(); }
  bool contains(std::int64_t value) const { return (!has_low() || low <= value) && value <= high; }
  bool operator==(const Interval&) const = default;
};

inline Interval intersect(Interval a, Interval b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }
inline Interval compute_interval_hull(Interval a, Interval b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}
inline Interval operator-(Interval a) { return {-a.high, -a.low}; }

inline std::int64_t saturating_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? -kInfinity : kInfinity) : std::max(sum, -kInfinity);
}

inline Interval operator+(Interval a, Interval b) {
  return {a.has_low() && b.has_low() ? saturating_add(a.low, b.low) : -kInfinity,
          a.has_high() && b.has_high() ? saturating_add(a.high, b.high) : kInfinity};
}

Interval operator*(Interval a, Interval b);

/// Bounds on `a // b` wherever `b` is not 0.
Interval floor_div(Interval a, Interval b);

}  // namespace symshape
