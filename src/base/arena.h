#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <type_traits>

namespace symshape {

/// A monotonic allocator for trivially destructible objects.
class Arena {
 public:
  Arena() = default;
  explicit Arena(std::size_t initial_block_size) : memory_(initial_block_size, &heap_) {}

  /// Returns uninitialized storage for `count` objects.
  template <class T>
  std::span<T> allocate(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    if (count == 0) return {};
    return {std::pmr::polymorphic_allocator<T>(&memory_).allocate(count), count};
  }

  template <class T>
  T* make(const T& object) {
    return std::construct_at(allocate<T>(1).data(), object);
  }

  template <class List, class T = List::value_type>
  std::span<const T> copy(const List& list) {
    const std::span<T> items = allocate<T>(list.size());
    std::uninitialized_copy_n(list.data(), list.size(), items.data());
    return items;
  }

  std::string_view copy_string(std::string_view text) { return {copy(text).data(), text.size()}; }

 private:
  /// The upstream allocator. It requests huge pages, because page faults would double the time on a large graph.
  class HugePageResource final : public std::pmr::memory_resource {
    void* do_allocate(std::size_t bytes, std::size_t alignment) override;
    void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override;
    bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
  };

  HugePageResource heap_;
  std::pmr::monotonic_buffer_resource memory_{std::size_t{1} << 13, &heap_};
};

}  // namespace symshape
