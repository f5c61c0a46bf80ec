// The records are those of section 4.3 of PKWARE's APPNOTE.TXT. zlib supplies deflate and CRC-32.
#include "formats/pt2/archive.h"

#include <zlib.h>

#include <algorithm>
#include <concepts>
#include <limits>
#include <new>
#include <optional>
#include <utility>

#include "base/format.h"
#include "base/huge_pages.h"
#include "base/text.h"
#include "formats/pt2/limits.h"

namespace symshape::pt2 {
namespace {

constexpr std::string_view kLocalHeaderSignature = "PK\3\4";
constexpr std::string_view kDirectoryHeaderSignature = "PK\1\2";
constexpr std::string_view kEndRecordSignature = "PK\5\6";
constexpr std::string_view kZip64EndRecordSignature = "PK\6\6";
constexpr std::string_view kZip64LocatorSignature = "PK\6\7";
constexpr std::size_t kEndRecordSize = 22;
constexpr std::size_t kZip64LocatorSize = 20;
constexpr std::size_t kMaxCommentSize = 0xffff;
constexpr std::uint16_t kZip64ExtraFieldId = 1;
/// A 32-bit size or offset with this value is stored in the zip64 extra field.
constexpr std::uint32_t kZip64Marker = 0xffffffff;
constexpr std::uint16_t kStoredMethod = 0;
constexpr std::uint16_t kDeflateMethod = 8;

/// Reads consecutive little-endian fields with bounds checks. `record` is the name that error messages use.
class ZipRecordReader {
 public:
  ZipRecordReader(std::string_view bytes, std::string_view record) : remaining_(bytes), record_(record) {}

  bool is_at_end() const { return remaining_.empty(); }

  std::string_view read_bytes(std::uint64_t count) {
    if (count > remaining_.size()) {
      throw_bad_file(format_text("the zip archive is damaged: {} needs {} bytes, but only {} remain", record_, count,
                                 remaining_.size()));
    }
    const std::string_view bytes = remaining_.substr(0, count);
    remaining_.remove_prefix(count);
    return bytes;
  }

  void skip_bytes(std::uint64_t count) { read_bytes(count); }

  template <std::unsigned_integral Integer>
  Integer read_integer() {
    std::uint64_t value = 0;
    const std::string_view bytes = read_bytes(sizeof(Integer));
    for (std::size_t i = 0; i < bytes.size(); ++i)
      value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << 8 * i;
    return static_cast<Integer>(value);
  }

  void expect_signature(std::string_view signature) {
    if (read_bytes(signature.size()) != signature) {
      throw_bad_file(format_text("the zip archive is damaged: {} has an invalid signature", record_));
    }
  }

 private:
  std::string_view remaining_;
  std::string_view record_;
};

/// Only the archive's comment may follow the record.
std::size_t find_end_record(std::string_view bytes) {
  for (std::size_t comment_size = 0; comment_size <= kMaxCommentSize; ++comment_size) {
    if (kEndRecordSize + comment_size > bytes.size()) break;
    const std::size_t offset = bytes.size() - comment_size - kEndRecordSize;
    if (!bytes.substr(offset).starts_with(kEndRecordSignature)) continue;
    ZipRecordReader size_field(bytes.substr(offset + kEndRecordSize - 2), "the end record");
    if (size_field.read_integer<std::uint16_t>() <= comment_size) return offset;
  }
  throw_bad_file("the zip archive is damaged or truncated: it has no end-of-central-directory record");
}

std::string_view find_central_directory(std::string_view bytes) {
  const std::size_t end_offset = find_end_record(bytes);
  std::uint64_t size = 0;
  std::uint64_t offset = 0;
  if (end_offset >= kZip64LocatorSize &&
      bytes.substr(end_offset - kZip64LocatorSize).starts_with(kZip64LocatorSignature)) {
    ZipRecordReader locator(bytes.substr(end_offset - kZip64LocatorSize), "the zip64 locator");
    locator.skip_bytes(8);  // signature, disk number
    ZipRecordReader record(bytes, "the zip64 end record");
    record.skip_bytes(locator.read_integer<std::uint64_t>());
    record.expect_signature(kZip64EndRecordSignature);
    record.skip_bytes(36);  // record size, versions, disk numbers, entry counts
    size = record.read_integer<std::uint64_t>();
    offset = record.read_integer<std::uint64_t>();
  } else {
    ZipRecordReader record(bytes.substr(end_offset), "the end record");
    record.skip_bytes(12);  // signature, disk numbers, entry counts
    size = record.read_integer<std::uint32_t>();
    offset = record.read_integer<std::uint32_t>();
  }
  ZipRecordReader directory(bytes, "the central directory");
  directory.skip_bytes(offset);
  return directory.read_bytes(size);
}

/// The extra field holds only those of the three values whose 32-bit field is kZip64Marker.
void apply_zip64_extra_field(std::string_view extra_fields, Archive::Entry& entry) {
  if (entry.size != kZip64Marker && entry.compressed_size != kZip64Marker && entry.header_offset != kZip64Marker)
    return;
  for (ZipRecordReader fields(extra_fields, "an extra field"); !fields.is_at_end();) {
    const auto id = fields.read_integer<std::uint16_t>();
    ZipRecordReader values(fields.read_bytes(fields.read_integer<std::uint16_t>()), "a zip64 extra field");
    if (id != kZip64ExtraFieldId) continue;
    for (std::uint64_t* value : {&entry.size, &entry.compressed_size, &entry.header_offset}) {
      if (*value == kZip64Marker) *value = values.read_integer<std::uint64_t>();
    }
    return;
  }
}

std::pair<std::string, Archive::Entry> read_directory_header(ZipRecordReader& directory) {
  Archive::Entry entry;
  directory.expect_signature(kDirectoryHeaderSignature);
  directory.skip_bytes(4);  // versions
  entry.is_encrypted = (directory.read_integer<std::uint16_t>() & 1) != 0;
  entry.compression_method = directory.read_integer<std::uint16_t>();
  directory.skip_bytes(4);  // modification time
  entry.checksum = directory.read_integer<std::uint32_t>();
  entry.compressed_size = directory.read_integer<std::uint32_t>();
  entry.size = directory.read_integer<std::uint32_t>();
  const auto name_size = directory.read_integer<std::uint16_t>();
  const auto extra_size = directory.read_integer<std::uint16_t>();
  const auto comment_size = directory.read_integer<std::uint16_t>();
  directory.skip_bytes(8);  // disk number, file attributes
  entry.header_offset = directory.read_integer<std::uint32_t>();
  const std::string_view name = directory.read_bytes(name_size);
  apply_zip64_extra_field(directory.read_bytes(extra_size), entry);
  directory.skip_bytes(comment_size);
  return {std::string(name), entry};
}

/// Sizes come from the central directory, because a streaming writer leaves those of the local header at 0.
std::string_view find_entry_data(std::string_view bytes, const Archive::Entry& entry) {
  ZipRecordReader local(bytes, "an entry");
  local.skip_bytes(entry.header_offset);
  local.expect_signature(kLocalHeaderSignature);
  local.skip_bytes(22);  // fields that the central directory repeats
  const std::size_t name_size = local.read_integer<std::uint16_t>();
  local.skip_bytes(name_size + local.read_integer<std::uint16_t>());
  return local.read_bytes(entry.compressed_size);
}

/// Returns false unless `compressed` is a deflate stream of exactly `output.size()` bytes.
bool inflate_into(std::string_view compressed, std::string& output) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(compressed.data()));
  stream.avail_in = static_cast<uInt>(std::min<std::size_t>(compressed.size(), std::numeric_limits<uInt>::max()));
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = static_cast<uInt>(output.size());
  const bool is_complete = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  return is_complete;
}

/// Returns nothing if the contents differ from the entry's size or checksum.
std::optional<std::string> extract_entry(std::string_view data, const Archive::Entry& entry) {
  std::string contents;
  contents.reserve(entry.size);
  request_huge_pages(contents.data(), entry.size);
  if (entry.compression_method == kStoredMethod) {
    if (data.size() != entry.size) return std::nullopt;
    contents = data;
  } else {
    contents.resize(entry.size);
    if (!inflate_into(data, contents)) return std::nullopt;
  }
  if (crc32_z(0, reinterpret_cast<const Bytef*>(contents.data()), contents.size()) != entry.checksum)
    return std::nullopt;
  return contents;
}

}  // namespace

Archive::Archive(std::string_view bytes) : bytes_(bytes) {
  ZipRecordReader directory(find_central_directory(bytes), "a central directory header");
  while (!directory.is_at_end()) entries_.insert(read_directory_header(directory));
}

std::string Archive::read(std::string_view name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) throw_bad_file(format_text("the archive has no {}", quote_name(name)));
  const Entry& entry = found->second;
  if (entry.is_encrypted) throw_bad_file(format_text("{} is encrypted, which is not supported", quote_name(name)));
  if (entry.compression_method != kStoredMethod && entry.compression_method != kDeflateMethod) {
    throw_bad_file(format_text("{} has zip compression method {}; expected {} (stored) or {} (deflate)",
                               quote_name(name), entry.compression_method, kStoredMethod, kDeflateMethod));
  }
  if (entry.size > kMaxEntryBytes) {
    throw_bad_file(
        format_text("{} has {} bytes, which is past the limit of {}", quote_name(name), entry.size, kMaxEntryBytes));
  }
  bytes_read_ += entry.size;
  if (bytes_read_ / kMaxExpansion > bytes_.size()) {
    throw_bad_file(format_text("with {}, the archive expands past the limit of {} times its size", quote_name(name),
                               kMaxExpansion));
  }
  std::optional<std::string> contents = extract_entry(find_entry_data(bytes_, entry), entry);
  if (!contents) {
    throw_bad_file(format_text("{} is damaged: its contents do not match its size ({} bytes) and CRC-32 ({:08x})",
                               quote_name(name), entry.size, entry.checksum));
  }
  return std::move(*contents);
}

}  // namespace symshape::pt2
