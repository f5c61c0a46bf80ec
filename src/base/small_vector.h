#pragma once

#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <span>

namespace symshape {

/// A vector whose first `N` elements need no allocation. Unlike Boost's own, it converts to a span.
template <class T, std::size_t N>
class SmallVector : public boost::container::small_vector<T, N> {
 public:
  using boost::container::small_vector<T, N>::small_vector;

  operator std::span<const T>() const { return {this->data(), this->size()}; }
};

}  // namespace symshape
