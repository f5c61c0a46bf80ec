#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace symshape::pt2 {

/// A zip or zip64 archive in memory. Only the central directory and the requested entries are accessed.
class Archive {
 public:
  struct Entry {
    /// Uncompressed, in bytes.
    std::uint64_t size = 0;
    std::uint64_t compressed_size = 0;
    std::uint64_t header_offset = 0;
    std::uint32_t checksum = 0;
    std::uint16_t compression_method = 0;
    bool is_encrypted = false;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  /// `bytes` must outlive the archive. Throws Error (BadFile) if the central directory is malformed.
  explicit Archive(std::string_view bytes);

  const Entries& entries() const { return entries_; }
  /// Throws Error (BadFile) if the entry is missing, is malformed or exceeds a limit.
  std::string read(std::string_view name);

 private:
  std::string_view bytes_;
  Entries entries_;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace symshape::pt2
