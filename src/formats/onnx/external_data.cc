#include "formats/onnx/external_data.h"

#include <algorithm>
#include <system_error>

#include "symshape/error.h"

namespace symshape::onnx {
namespace {

namespace fs = std::filesystem;

/// A `directory` that could not be resolved is empty, and contains nothing.
bool contains_file(const fs::path& directory, const fs::path& file) {
  return !directory.empty() && std::ranges::mismatch(directory, file).in1 == directory.end();
}

}  // namespace

bool has_data_directory(const fs::path& path) {
  std::error_code ignored;
  const fs::path directory = path.parent_path();
  return !path.empty() && !fs::is_other(fs::status(path, ignored)) && directory != "/dev" && directory != "/dev/fd";
}

fs::path normalize_location(std::string_view location) {
  if (location.empty() || location.contains('\0')) return {};
  const fs::path relative = fs::path(location).lexically_normal();
  return relative.is_absolute() || *relative.begin() == ".." ? fs::path() : relative;
}

std::optional<fs::path> ExternalData::resolve_location(std::string_view location) {
  std::error_code ignored;
  if (!directory_) {
    directory_.emplace();
    if (!has_data_directory(model_path_)) return std::nullopt;
    directory_ = fs::canonical(fs::path(model_path_).replace_filename("."), ignored);
    target_directory_ = fs::canonical(model_path_, ignored).parent_path();
  }
  const fs::path relative = normalize_location(location);
  if (directory_->empty() || relative.empty()) return std::nullopt;

  fs::path file = *directory_ / relative;
  const fs::file_status status = fs::symlink_status(file, ignored);
  // The common case needs no `canonical`, which makes one system call per path component.
  if (fs::is_regular_file(status) && !relative.has_parent_path()) return file;
  if (!fs::exists(status) && !target_directory_.empty()) file = target_directory_ / relative;
  file = fs::canonical(file, ignored);
  // A download cache links the model and its data into one directory of blobs.
  const bool is_within = contains_file(*directory_, file) || contains_file(target_directory_, file);
  return is_within && fs::is_regular_file(file, ignored) ? std::optional(std::move(file)) : std::nullopt;
}

std::string_view ExternalData::map_contents(std::string_view location) {
  if (location != open_location_) {
    open_location_ = location;
    open_file_.reset();
    try {
      if (const std::optional<fs::path> file = resolve_location(location)) open_file_.emplace(*file);
    } catch (const Error&) {
      return {};
    }
  }
  return open_file_ ? open_file_->bytes() : std::string_view();
}

}  // namespace symshape::onnx
