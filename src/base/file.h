// File input and output. Every failure throws Error (BadFile) with the path and the operating system's message.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace symshape {

/// A memory-mapped file, so only the accessed pages are read. A pipe is read into memory instead.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return mapping_ == nullptr ? piped_ : std::string_view(mapping_, size_); }
  /// Evicts the resident pages of `part` if it lies in the mapping. They remain readable.
  void release_pages(std::string_view part) const;

 private:
  char* mapping_ = nullptr;
  std::size_t size_ = 0;
  std::string piped_;
};

/// A snapshot of a regular file's identity, version and ownership. Symbolic links are followed.
class FileStamp {
 public:
  FileStamp() = default;
  explicit FileStamp(const std::string& path);

  /// Absolute, so it is independent of the working directory.
  const std::string& path() const { return path_; }
  /// Whether the path named a regular file.
  bool exists() const { return link_count_ > 0; }
  bool has_hard_links() const { return link_count_ > 1; }
  bool is_same_file(const FileStamp& other) const { return exists() && identity_ == other.identity_; }
  std::uint32_t mode() const { return mode_; }
  std::uint32_t owner() const { return owner_; }
  std::uint32_t group() const { return group_; }

  /// Whether the file was since modified in place, after which accessing a MappedFile of it may raise SIGBUS.
  /// Removing or replacing the file leaves a mapping intact and does not count.
  bool is_overwritten() const;
  /// Whether the path still names the same file with the same contents.
  bool is_unchanged() const;

 private:
  std::string path_;
  /// Device and inode.
  std::array<std::int64_t, 2> identity_{};
  /// Size and modification time.
  std::array<std::int64_t, 3> version_{};
  std::uint64_t link_count_ = 0;
  std::uint32_t mode_ = 0;
  std::uint32_t owner_ = 0;
  std::uint32_t group_ = 0;
};

/// Holds only a few megabytes in memory at a time.
bool have_same_contents(const std::string& first_path, const std::string& second_path);

}  // namespace symshape
