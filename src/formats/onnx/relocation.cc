#include "formats/onnx/relocation.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "base/format.h"
#include "base/text.h"
#include "formats/onnx/external_data.h"
#include "symshape/error.h"

namespace symshape::onnx {
namespace {

namespace fs = std::filesystem;

/// A model may have one data file per tensor, which is more than a process may keep open.
constexpr std::size_t kMaxOpenCopies = 64;

fs::path get_canonical_directory(fs::path file) {
  std::error_code ignored;
  return fs::canonical(file.replace_filename("."), ignored);
}

/// Whether the existing directory entry at `path` is a loadable copy of `source`.
bool is_reusable_copy(const fs::path& path, const FileStamp& source) {
  std::error_code ignored;
  if (!fs::is_regular_file(fs::symlink_status(path, ignored)) || FileStamp(path).has_hard_links()) return false;
  try {
    return have_same_contents(path, source.path());
  } catch (const Error&) {
    return false;
  }
}

/// The names by size, and in ascending order for each size, so that the choice among equal files is deterministic.
std::multimap<std::uintmax_t, std::string> list_data_files(const fs::path& directory) {
  std::set<std::pair<std::uintmax_t, std::string>> files;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().extension() == ".data") files.emplace(entry->file_size(ignored), entry->path().filename());
  }
  return {files.begin(), files.end()};
}

/// Also checks the locations that do not resolve, such as those of a model that was not read from a file.
void check_output_is_not_data(const Layout& layout, const std::string& output_path) {
  const FileStamp output(output_path);
  if (!output.exists()) return;
  const fs::path directory = fs::path(layout.file.path().empty() ? output_path : layout.file.path()).parent_path();
  for (const auto& [location, file] : layout.data_files) {
    if (output.is_same_file(FileStamp(file.exists() ? file.path() : (directory / location).native()))) {
      throw Error(Error::Kind::Usage,
                  format_text("cannot write {}: it holds the model's weights", escape_for_terminal(output_path)));
    }
  }
}

}  // namespace

RelocationPlan::RelocationPlan(const Layout& layout, const std::string& output_path, const std::string& target_path)
    : layout_(layout), output_name_(fs::path(output_path).filename()) {
  if (layout.data_files.empty()) return;
  check_output_is_not_data(layout, output_path);
  if (!has_data_directory(output_path)) return;
  directories_ = {get_canonical_directory(output_path), get_canonical_directory(target_path)};
  for (const auto& [location, file] : layout.data_files) {
    if (!file.exists()) unresolved_locations_.insert(normalize_location(location));
  }
  std::map<std::string_view, std::string> copy_names;
  for (const auto& [location, file] : layout.data_files) {
    if (!file.exists() || can_share(location, file)) continue;
    std::string& name = copy_names[file.path()];
    if (name.empty()) name = find_existing_copy(file).value_or("");
    if (name.empty()) name = plan_copies(file);
    new_locations_[location] = name;
  }
}

bool RelocationPlan::can_share(std::string_view location, const FileStamp& file) const {
  // Both sides are canonical only if no component of `location` is a symbolic link.
  return directories_.size() == 1 && *directories_.begin() / normalize_location(location) == file.path() &&
         !file.has_hard_links();
}

/// Finds the copy that an earlier output got, so that all models from one source share it.
std::optional<std::string> RelocationPlan::find_existing_copy(const FileStamp& file) {
  if (!existing_copies_) existing_copies_ = list_data_files(*directories_.begin());
  std::error_code ignored;
  const auto [first, last] = existing_copies_->equal_range(fs::file_size(file.path(), ignored));
  for (const std::string& name : std::ranges::subrange(first, last) | std::views::values) {
    // Another user could later change their file, and with it this model's weights.
    const auto is_own_copy = [&](const fs::path& directory) {
      return FileStamp(directory / name).owner() == geteuid() && is_reusable_copy(directory / name, file);
    };
    if (name == output_name_ || unresolved_locations_.contains(name) || !std::ranges::all_of(directories_, is_own_copy))
      continue;
    for (const fs::path& directory : directories_) reused_copies_.push_back({&file, directory / name});
    return name;
  }
  return std::nullopt;
}

/// Returns the first name that is unused, or has equal contents, in every directory.
std::string RelocationPlan::plan_copies(const FileStamp& file) {
  while (true) {
    const std::size_t suffix = next_suffix_++;
    std::string name = suffix == 0 ? output_name_ + ".data" : format_text("{}.{}.data", output_name_, suffix);
    if (unresolved_locations_.contains(name)) continue;
    std::vector<Copy> existing;
    std::vector<Copy> missing;
    for (const fs::path& directory : directories_) {
      std::error_code ignored;
      (fs::exists(fs::symlink_status(directory / name, ignored)) ? existing : missing)
          .push_back({&file, directory / name});
    }
    if (!std::ranges::all_of(existing, [&](const Copy& copy) { return is_reusable_copy(copy.path, file); })) continue;
    reused_copies_.append_range(existing);
    new_copies_.append_range(missing);
    return name;
  }
}

std::vector<Replacement> RelocationPlan::get_replacements() const {
  std::vector<Replacement> replacements;
  if (new_locations_.empty()) return replacements;
  for (const std::string_view location : layout_.locations) {
    const auto found = new_locations_.find(location);
    if (found != new_locations_.end()) replacements.push_back({location, found->second});
  }
  return replacements;
}

void RelocationPlan::write_copies(bool needs_sync) {
  for (const auto& [source, path] : new_copies_) {
    OutputFile& copy = temporary_files_.emplace_back(path, *source, OutputFile::Mode::CreateNew);
    copy.copy_from(source->path());
    if (needs_sync) copy.sync();
    if (temporary_files_.size() > kMaxOpenCopies) copy.close();
  }
  // Checked after copying, to detect a change during the copy too.
  for (const auto& [location, file] : layout_.data_files) {
    if (!file.exists() || file.is_unchanged()) continue;
    throw Error(Error::Kind::BadFile,
                format_text("the external data {} has changed since the model was read; read it again",
                            escape_for_terminal(file.path())));
  }
}

bool RelocationPlan::commit_copies() {
  for (OutputFile& copy : temporary_files_) {
    if (!copy.commit()) return false;
  }
  for (const auto& [source, path] : reused_copies_) restrict_access(path, *source);
  return true;
}

}  // namespace symshape::onnx
