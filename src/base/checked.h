// Checked integer arithmetic with Python's rounding. Overflow throws instead of wrapping.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace symshape {

/// A result does not fit in 64 bits, or a divisor is 0.
class ArithmeticError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_overflow();
[[noreturn]] void throw_division_by_zero();

inline std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw_overflow();
  return sum;
}

inline std::int64_t checked_sub(std::int64_t a, std::int64_t b) {
  std::int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference)) throw_overflow();
  return difference;
}

inline std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw_overflow();
  return product;
}

inline std::int64_t checked_abs(std::int64_t a) { return a < 0 ? checked_sub(0, a) : a; }

/// Python's `a // b`.
inline std::int64_t floor_quotient(std::int64_t a, std::int64_t b) {
  if (b == 0) throw_division_by_zero();
  if (b == -1) return checked_sub(0, a);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// Python's `a % b`.
inline std::int64_t floor_remainder(std::int64_t a, std::int64_t b) {
  if (b == 0) throw_division_by_zero();
  if (b == -1) return 0;
  const std::int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

}  // namespace symshape
