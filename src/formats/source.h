#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/file.h"

namespace symshape {

/// The serialized bytes of a model in any format.
struct Source {
  std::string_view bytes;
  /// Keeps `bytes` alive. If null, they must outlive the model.
  std::shared_ptr<const void> owner;
  /// The file that holds the bytes, if any. Messages name it, and external data is resolved relative to it.
  std::string path;
  /// Set if `bytes` are a mapping that `owner` keeps alive, so that saving can release the pages it has written.
  const MappedFile* mapping = nullptr;
  /// The program to read from a .pt2 package of several. Empty for the default.
  std::string program;
};

}  // namespace symshape
