#pragma once

#include <utility>

namespace symshape {

/// Assigns `value` to `variable` and restores the previous value on destruction.
template <class T>
class ScopedOverride {
 public:
  ScopedOverride(T& variable, T value) : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  ScopedOverride(const ScopedOverride&) = delete;
  ScopedOverride& operator=(const ScopedOverride&) = delete;
  ~ScopedOverride() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

}  // namespace symshape
