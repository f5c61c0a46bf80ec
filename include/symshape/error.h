#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace symshape {

/// The only exception type that the library throws, apart from `std::bad_alloc`.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    Usage,     ///< A declaration or an option is invalid.
    BadFile,   ///< A file cannot be read or written, is malformed, or exceeds a documented limit.
    Rejected,  ///< The model cannot run on the given sizes, or on any.
  };

  Error(Kind kind, const std::string& message, std::string node = {})
      : std::runtime_error(message), kind_(kind), node_(std::move(node)) {}

  Kind kind() const { return kind_; }
  /// The node that caused the error, or empty.
  const std::string& node() const { return node_; }

 private:
  Kind kind_;
  std::string node_;
};

}  // namespace symshape
