#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace symshape {

class SizeSet;

/// The values of one symbol that pass its single-symbol guards. Guards on several symbols may exclude more.
class AcceptedSizes {
 public:
  explicit AcceptedSizes(std::shared_ptr<const SizeSet> sizes) : sizes_(std::move(sizes)) {}

  bool contains(std::int64_t size) const;
  /// The nearest members on either side.
  std::optional<std::int64_t> below(std::int64_t size) const;
  std::optional<std::int64_t> above(std::int64_t size) const;
  /// A readable form: `1..4, or 32k-3..32k`.
  std::string str() const;

 private:
  std::shared_ptr<const SizeSet> sizes_;
};

}  // namespace symshape
