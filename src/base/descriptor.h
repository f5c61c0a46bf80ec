// POSIX helpers that file.cc and output_file.cc share.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <string>
#include <string_view>
#include <system_error>

#include "base/format.h"
#include "base/text.h"
#include "symshape/error.h"

namespace symshape {

/// How much of a mapped file is resident at a time while it is streamed.
inline constexpr std::size_t kMappedSliceSize = std::size_t{1} << 22;

[[noreturn]] inline void throw_file_error(std::string_view verb, const std::string& path, int error_number) {
  throw Error(Error::Kind::BadFile, format_text("cannot {} {}: {}", verb, escape_for_terminal(path),
                                                std::generic_category().message(error_number)));
}

/// Owns a file descriptor.
struct Descriptor {
  int number;

  ~Descriptor() {
    if (number >= 0) ::close(number);
  }
};

/// Calls `consume` with each block of `file`. `path` is for error messages.
template <class Consumer>
void read_blocks(const Descriptor& file, const std::string& path, Consumer consume) {
  std::string block(std::size_t{1} << 18, '\0');
  while (const ssize_t count = ::read(file.number, block.data(), block.size())) {
    if (count < 0 && errno != EINTR) throw_file_error("read", path, errno);
    if (count > 0) consume(std::string_view(block.data(), static_cast<std::size_t>(count)));
  }
}

}  // namespace symshape
