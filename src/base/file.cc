#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/descriptor.h"

namespace symshape {
namespace {

/// Bounds the reading of an infinite stream. No supported format may be larger.
constexpr std::size_t kMaxPipedSize = std::size_t{1} << 31;

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct stat status{};
  if (file.number < 0 || ::fstat(file.number, &status) != 0) throw_file_error("read", path, errno);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) {
    read_blocks(file, path, [&](std::string_view block) {
      if (piped_.size() >= kMaxPipedSize) throw_file_error("read", path, EFBIG);
      piped_ += block;
    });
    return;
  }
  size_ = static_cast<std::size_t>(status.st_size);
  void* const mapping = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (mapping == MAP_FAILED) throw_file_error("read", path, errno);
  mapping_ = static_cast<char*>(mapping);
}

MappedFile::~MappedFile() {
  if (mapping_ != nullptr) ::munmap(mapping_, size_);
}

void MappedFile::release_pages(std::string_view part) const {
  const auto offset = reinterpret_cast<std::uintptr_t>(part.data()) - reinterpret_cast<std::uintptr_t>(mapping_);
  if (mapping_ == nullptr || offset >= size_) return;
  const std::size_t start = offset - (offset % static_cast<std::size_t>(::getpagesize()));
  ::madvise(mapping_ + start, std::min(offset + part.size(), size_) - start, MADV_DONTNEED);
}

FileStamp::FileStamp(const std::string& path) {
  std::error_code ignored;
  path_ = path.starts_with('/') ? path : std::filesystem::absolute(path, ignored).native();
  struct stat status{};
  if (::stat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
#ifdef __APPLE__
  const timespec& modified = status.st_mtimespec;
#else
  const timespec& modified = status.st_mtim;
#endif
  identity_ = {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino)};
  version_ = {status.st_size, modified.tv_sec, modified.tv_nsec};
  // An unlinked file that is reached through a descriptor has a link count of 0.
  link_count_ = std::max<std::uint64_t>(status.st_nlink, 1);
  mode_ = status.st_mode & 0777U;
  owner_ = status.st_uid;
  group_ = status.st_gid;
}

bool FileStamp::is_overwritten() const {
  if (!exists()) return false;
  const FileStamp current(path_);
  return is_same_file(current) && current.version_ != version_;
}

bool FileStamp::is_unchanged() const {
  const FileStamp current(path_);
  return current.identity_ == identity_ && current.version_ == version_;
}

bool have_same_contents(const std::string& first_path, const std::string& second_path) {
  const MappedFile first(first_path);
  const MappedFile second(second_path);
  if (first.bytes().size() != second.bytes().size()) return false;
  for (std::size_t start = 0; start < first.bytes().size(); start += kMappedSliceSize) {
    const std::string_view first_slice = first.bytes().substr(start, kMappedSliceSize);
    const std::string_view second_slice = second.bytes().substr(start, kMappedSliceSize);
    if (first_slice != second_slice) return false;
    first.release_pages(first_slice);
    second.release_pages(second_slice);
  }
  return true;
}

}  // namespace symshape
