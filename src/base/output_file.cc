#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "base/descriptor.h"
#include "base/format.h"

namespace symshape {
namespace {

constexpr std::size_t kBufferSize = std::size_t{1} << 16;
constexpr auto kSameOwner = static_cast<uid_t>(-1);

/// The end of a chain of symbolic links, which need not exist. `stat` has already shown that there is no cycle.
std::filesystem::path follow_links(std::filesystem::path path) {
  for (std::error_code not_a_link;;) {
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
}

/// Whether the file name contains a hexadecimal digest. DVC's is the shortest: an MD5 without its first two digits.
bool is_content_addressed(const std::filesystem::path& path) {
  constexpr int kMinDigestLength = 30;
  const auto is_hex_digit = [](char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); };
  const std::string name = path.filename();
  return !std::ranges::search_n(name, kMinDigestLength, true, {}, is_hex_digit).empty();
}

/// `/dev/stdout` and `/dev/fd/3` are links that name a descriptor, and must never be replaced.
bool is_descriptor_link(const std::filesystem::path& path) {
  const std::filesystem::path directory = path.parent_path();
  return directory == "/dev" || directory == "/dev/fd" || path.native().starts_with("/proc/");
}

std::string make_temporary_path(const std::string& target_path) {
  std::random_device random;
  return std::filesystem::path(target_path).replace_filename(format_text(".symshape-{:08x}{:08x}", random(), random()));
}

/// The permission bits of the classes of users who can read `source`.
mode_t get_permitted_bits(const FileStamp& source) {
  if (!source.exists()) return 0777U;
  return S_IRWXU | ((source.mode() & S_IRGRP) != 0 ? S_IRWXG : 0U) | ((source.mode() & S_IROTH) != 0 ? S_IRWXO : 0U);
}

/// Failures are ignored, because some file systems have no permissions.
void restrict_descriptor_access(int descriptor, const FileStamp& source) {
  struct stat status{};
  mode_t permitted = get_permitted_bits(source);
  if (permitted == 0777U || ::fstat(descriptor, &status) != 0) return;
  // The group bits of `source` say nothing about another group.
  if ((status.st_mode & permitted & S_IRWXG) != 0 && status.st_gid != source.group() &&
      ::fchown(descriptor, kSameOwner, source.group()) != 0) {
    permitted &= ~mode_t{S_IRWXG};
  }
  ::fchmod(descriptor, status.st_mode & permitted);
}

}  // namespace

OutputFile::OutputFile(std::string path, const FileStamp& source, Mode mode) : path_(std::move(path)), mode_(mode) {
  if (mode == Mode::CreateNew) {
    target_path_ = path_;
    open_temporary_file({}, source);
    return;
  }
  struct stat status{};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (!exists && (errno != ENOENT || path_.empty())) throw_write_error();
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) throw_write_error();
    return;
  }
  const FileStamp replaced(path_);
  const std::filesystem::path link_target = follow_links(path_);
  const bool replaces_link = link_target != path_ && !is_descriptor_link(path_) &&
                             (replaced.is_same_file(source) || is_content_addressed(link_target));
  if (exists && !replaces_link && ::access(path_.c_str(), W_OK) != 0) throw_write_error();
  target_path_ = replaces_link ? path_ : link_target.native();
  replaces_file_ = exists;
  open_temporary_file(replaces_link ? FileStamp() : replaced, source);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
}

void OutputFile::open_temporary_file(const FileStamp& replaced, const FileStamp& source) {
  const mode_t mode = replaced.exists() ? 0600U : 0666U & get_permitted_bits(source);
#ifdef O_TMPFILE
  // An anonymous file leaves nothing behind, even if the process is killed.
  if (::access("/proc/self/fd", X_OK) == 0) {
    const std::string directory = std::filesystem::path(target_path_).replace_filename(".");
    descriptor_ = ::open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  }
#endif
  if (descriptor_ < 0) {
    temporary_path_ = make_temporary_path(target_path_);
    descriptor_ = ::open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor_ < 0) throw_write_error();
  }
  if (replaced.exists()) {
    // Only root may keep another owner. Without the replaced file's group, its members count as other users.
    const bool keeps_group = ::fchown(descriptor_, replaced.owner(), replaced.group()) == 0 ||
                             ::fchown(descriptor_, kSameOwner, replaced.group()) == 0;
    const mode_t group_bits = keeps_group ? S_IRWXG : (replaced.mode() & S_IRWXO) << 3U;
    ::fchmod(descriptor_, replaced.mode() & (S_IRWXU | group_bits | S_IRWXO) & get_permitted_bits(source));
  }
  restrict_descriptor_access(descriptor_, source);
}

void OutputFile::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kBufferSize) flush();
  if (bytes.size() > kBufferSize) {
    write_unbuffered(bytes);
  } else {
    buffer_ += bytes;
  }
}

void OutputFile::write(std::string_view bytes, const MappedFile& source) {
  if (bytes.size() <= kBufferSize) return write(bytes);
  for (std::size_t start = 0; start < bytes.size(); start += kMappedSliceSize) {
    write(bytes.substr(start, kMappedSliceSize));
    source.release_pages(bytes.substr(start, kMappedSliceSize));
  }
}

void OutputFile::copy_from(const std::string& source_path) {
  const Descriptor source{::open(source_path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (source.number < 0) throw_file_error("read", source_path, errno);
  flush();
  // Reading into a block that stays in the CPU cache is faster than the page faults of a mapping.
  read_blocks(source, source_path, [&](std::string_view block) { write_unbuffered(block); });
}

void OutputFile::sync() {
  flush();
  if (::fsync(descriptor_) != 0) throw_write_error();
}

void OutputFile::close() {
  if (descriptor_ < 0) return;
  flush();
  if (target_path_.empty()) return;
  // A power failure must leave either the old contents or the new.
  if (replaces_file_) sync();
  if (temporary_path_.empty()) {
    temporary_path_ = make_temporary_path(target_path_);
    const std::string descriptor_path = format_text("/proc/self/fd/{}", descriptor_);
    if (::linkat(AT_FDCWD, descriptor_path.c_str(), AT_FDCWD, temporary_path_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      throw_write_error();
    }
  }
  if (::close(std::exchange(descriptor_, -1)) != 0) throw_write_error();
}

bool OutputFile::commit() {
  close();
  if (target_path_.empty()) return true;
  if (mode_ == Mode::CreateNew) return rename_without_replacing();
  if (::rename(temporary_path_.c_str(), target_path_.c_str()) != 0) throw_write_error();
  temporary_path_.clear();
  return true;
}

bool OutputFile::rename_without_replacing() {
  int result = -1;
#ifdef __GLIBC__
  result = ::renameat2(AT_FDCWD, temporary_path_.c_str(), AT_FDCWD, target_path_.c_str(), RENAME_NOREPLACE);
#endif
  if (result != 0) {
    // Where that call is unsupported, as on NFS, an empty file reserves the name.
    const Descriptor reservation{::open(target_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600)};
    if (reservation.number < 0 && errno == EEXIST) return false;
    if (reservation.number < 0 || ::rename(temporary_path_.c_str(), target_path_.c_str()) != 0) throw_write_error();
  }
  temporary_path_.clear();
  return true;
}

void OutputFile::flush() {
  write_unbuffered(buffer_);
  buffer_.clear();
}

void OutputFile::write_unbuffered(std::string_view bytes) {
  constexpr std::size_t kMaxWriteSize = std::size_t{1} << 30;
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), std::min(bytes.size(), kMaxWriteSize));
    if (count < 0 && errno != EINTR) throw_write_error();
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void OutputFile::throw_write_error() const { throw_file_error("write", path_, errno); }

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void restrict_access(const std::string& path, const FileStamp& source) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  restrict_descriptor_access(file.number, source);
}

}  // namespace symshape
