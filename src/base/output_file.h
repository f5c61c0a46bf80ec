// Atomic file output. Every failure throws Error (BadFile) with the path and the operating system's message.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/file.h"

namespace symshape {

/// Writes a temporary file and renames it at `commit`, so the output appears completely or not at all. A MappedFile of
/// the replaced file stays valid. A device or a pipe is written directly.
///
/// A symbolic link is followed, unless it leads to the source or into a content-addressed store such as a Hugging Face
/// cache. Other links may share such a target, so the link itself is replaced.
class OutputFile {
 public:
  enum class Mode : std::uint8_t { Replace, CreateNew };

  /// `source` is the file that the contents come from. Users who cannot read it get no access to the output.
  explicit OutputFile(std::string path, const FileStamp& source = {}, Mode mode = Mode::Replace);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// The path that `commit` creates or replaces. Empty for a device or a pipe.
  const std::string& target_path() const { return target_path_; }
  bool replaces_file() const { return replaces_file_; }

  void write(std::string_view bytes);
  /// Writes in slices and releases each from `source`, so that memory use stays constant.
  void write(std::string_view bytes, const MappedFile& source);
  /// Appends the contents of the file at `source_path`.
  void copy_from(const std::string& source_path);
  /// Waits until the bytes written so far are on the disk.
  void sync();
  /// Releases the descriptor before `commit`. If the process is killed after this, the temporary file remains.
  void close();
  /// Returns false, and writes nothing, only if the mode is CreateNew and the path exists.
  bool commit();

 private:
  void open_temporary_file(const FileStamp& replaced, const FileStamp& source);
  bool rename_without_replacing();
  void flush();
  void write_unbuffered(std::string_view bytes);
  [[noreturn]] void throw_write_error() const;

  std::string path_;
  Mode mode_;
  std::string target_path_;
  /// Empty while the temporary file is anonymous.
  std::string temporary_path_;
  std::string buffer_;
  int descriptor_ = -1;
  bool replaces_file_ = false;
};

void write_file(const std::string& path, std::string_view bytes);

/// Revokes access to the file at `path` from users who cannot read `source`, if the caller may change its mode.
void restrict_access(const std::string& path, const FileStamp& source);

}  // namespace symshape
