// Keeps external data reachable from the path that a model is saved to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/output_file.h"
#include "formats/onnx/layout.h"
#include "formats/onnx/splicer.h"

namespace symshape::onnx {

/// Copies a model's data files to `OUT.data`, `OUT.1.data` and so on, unless the output can share them. It can share a
/// file only if ONNX would open it: below the output's directory, with no symbolic link and no second hard link.
/// A `.data` file in that directory with equal contents is used instead of a new copy.
///
/// A committed copy is never overwritten or removed, so concurrent writers cannot change each other's weights.
class RelocationPlan {
 public:
  /// `target_path` is `output_path` with its symbolic links followed. Throws Error if the output is a data file.
  RelocationPlan(const Layout& layout, const std::string& output_path, const std::string& target_path);

  /// The new locations. They are views into this object.
  std::vector<Replacement> get_replacements() const;
  /// Writes temporary files. Throws Error if a data file has changed since the model was read.
  void write_copies(bool needs_sync);
  /// Returns false if a concurrent writer has taken the name of a copy.
  bool commit_copies();

 private:
  struct Copy {
    const FileStamp* source;
    std::string path;
  };

  bool can_share(std::string_view location, const FileStamp& file) const;
  std::optional<std::string> find_existing_copy(const FileStamp& file);
  std::string plan_copies(const FileStamp& file);

  const Layout& layout_;
  std::string output_name_;
  /// Canonical. A model behind a symbolic link has two, because runtimes start from the path that they are given.
  std::set<std::filesystem::path> directories_;
  /// Locations that stay unchanged although they do not resolve. A copy must not take their names.
  std::set<std::filesystem::path> unresolved_locations_;
  /// The names of the `.data` files in the first directory, by size. Listed on first use.
  std::optional<std::multimap<std::uintmax_t, std::string>> existing_copies_;
  std::size_t next_suffix_ = 0;
  std::map<std::string_view, std::string> new_locations_;
  std::vector<Copy> new_copies_;
  std::vector<Copy> reused_copies_;
  /// Parallel to `new_copies_`.
  std::deque<OutputFile> temporary_files_;
};

}  // namespace symshape::onnx
