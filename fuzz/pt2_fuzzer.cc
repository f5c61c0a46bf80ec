// Takes an archive, or just its JSON: the checksum would reject nearly every mutation of the JSON in an archive.
#include <zlib.h>

#include <initializer_list>
#include <string>

#include "harness.h"

namespace symshape::fuzz {
namespace {

std::string encode_little_endian(std::size_t width, std::initializer_list<std::size_t> numbers) {
  std::string bytes;
  for (const std::size_t number : numbers) {
    for (std::size_t i = 0; i < width; ++i) bytes += static_cast<char>(number >> (8 * i));
  }
  return bytes;
}

/// A zip file with one entry, which is not compressed.
std::string build_archive(std::string_view json) {
  const std::string name = "model/models/model.json";
  const std::size_t checksum = crc32_z(0, reinterpret_cast<const Bytef*>(json.data()), json.size());
  const std::string header = encode_little_endian(2, {20, 0, 0, 0, 0}) +
                             encode_little_endian(4, {checksum, json.size(), json.size()}) +
                             encode_little_endian(2, {name.size(), 0});
  const std::string entry = "PK\3\4" + header + name + std::string(json);
  const std::string directory = "PK\1\2" + encode_little_endian(2, {20}) + header + std::string(14, '\0') + name;
  return entry + directory + "PK\5\6" + encode_little_endian(2, {0, 0, 1, 1}) +
         encode_little_endian(4, {directory.size(), entry.size()}) + encode_little_endian(2, {0});
}

}  // namespace

void fuzz_input(std::string_view bytes) {
  fuzz_model(Model::from_bytes(bytes.starts_with("PK") ? std::string(bytes) : build_archive(bytes)), bytes.size());
}

}  // namespace symshape::fuzz
