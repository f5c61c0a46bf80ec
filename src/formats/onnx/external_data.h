#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace symshape::onnx {

/// False for a device, a pipe, `/dev/stdin` and `/dev/stdout`: no external data can be in their directory.
bool has_data_directory(const std::filesystem::path& path);

/// `location` in normal form, or an empty path if it is absolute, invalid or starts with `..`.
std::filesystem::path normalize_location(std::string_view location);

/// Resolves the locations of a model's external data. It never opens a file outside the model's directory.
class ExternalData {
 public:
  /// With an empty `model_path`, no location resolves.
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  /// The canonical path of the regular file at `location`, if it is within the model's directory.
  std::optional<std::filesystem::path> resolve_location(std::string_view location);
  /// Empty if the file is missing or unreadable. Valid until the next call.
  std::string_view map_contents(std::string_view location);

 private:
  std::string model_path_;
  /// Canonical, and computed on first use. They differ if the model is a symbolic link.
  std::optional<std::filesystem::path> directory_;
  std::filesystem::path target_directory_;
  /// Only the last file stays mapped: tensors of one file are usually adjacent, and the number of mappings is limited.
  std::string open_location_;
  std::optional<MappedFile> open_file_;
};

}  // namespace symshape::onnx
