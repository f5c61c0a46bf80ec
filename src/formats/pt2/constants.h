#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/arena.h"
#include "formats/pt2/archive.h"
#include "formats/pt2/json.h"
#include "graph/program.h"

namespace symshape::pt2 {

/// Reads the contents of small buffers and constants, such as a table of positions, which shapes may depend on.
class ConstantReader {
 public:
  /// `directory` ends with a slash, and `model` is the program's name in the archive.
  ConstantReader(Archive& archive, std::string directory, std::string model, Arena& arena);

  /// Excludes a tensor that the program mutates, so that it differs between calls. Call before any `decode_tensor`.
  void exclude_tensor(std::string_view qualified_name) { written_names_.push_back(qualified_name); }
  /// Leaves `constant` unchanged if it is large, pickled, not row-major, absent from the archive, or shares its storage
  /// with an excluded tensor.
  void decode_tensor(std::string_view qualified_name, Constant& constant);

 private:
  struct TensorDirectoryIndex {
    std::string directory;
    JsonIndex tensors{};
    std::unordered_set<std::string_view> written_paths;
  };

  void read_directory_indices();
  std::optional<std::string> read_tensor_bytes(std::string_view qualified_name, const Constant& constant,
                                               std::size_t count);

  Archive& archive_;
  std::string directory_;
  std::string model_;
  Arena& arena_;
  std::vector<std::string_view> written_names_;
  std::deque<JsonDocument> documents_;
  /// Filled on first use.
  std::vector<TensorDirectoryIndex> directory_indices_;
};

}  // namespace symshape::pt2
