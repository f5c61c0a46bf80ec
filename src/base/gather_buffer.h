#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/huge_pages.h"

namespace symshape {

/// A byte sequence stored as non-owning views, so that a large file can be assembled without copying it.
class GatherBuffer {
 public:
  void reserve(std::size_t segment_count) {
    segments_.reserve(segment_count);
    request_huge_pages(segments_.data(), segment_count * sizeof(std::string_view));
  }

  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    size_ += bytes.size();
    if (!segments_.empty() && segments_.back().data() + segments_.back().size() == bytes.data()) {
      segments_.back() = {segments_.back().data(), segments_.back().size() + bytes.size()};
    } else {
      segments_.push_back(bytes);
    }
  }

  /// Reserves a segment for bytes that depend on later ones, such as a length prefix. Returns its index.
  std::size_t append_placeholder() {
    segments_.emplace_back();
    return segments_.size() - 1;
  }

  void fill_placeholder(std::size_t placeholder_index, std::string_view bytes) {
    segments_[placeholder_index] = bytes;
    size_ += bytes.size();
  }

  std::size_t size() const { return size_; }
  std::span<const std::string_view> segments() const { return segments_; }

  /// `destination` must have capacity for `size()` bytes.
  void copy_to(char* destination) const {
    request_huge_pages(destination, size_);
    for (const std::string_view segment : segments_)
      destination = std::copy(segment.begin(), segment.end(), destination);
  }

  std::string str() const {
    std::string bytes;
    bytes.reserve(size_);
    request_huge_pages(bytes.data(), size_);
    for (const std::string_view segment : segments_) bytes += segment;
    return bytes;
  }

 private:
  std::vector<std::string_view> segments_;
  std::size_t size_ = 0;
};

}  // namespace symshape
