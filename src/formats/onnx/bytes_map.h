#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace symshape::onnx {

/// Hashes 16 bytes per multiplication. Exporters write long names, so hashing is a large share of the reading time.
struct BytesHash {
  using is_avalanching = void;

  std::size_t operator()(std::string_view bytes) const {
    const char* next = bytes.data();
    const char* const end = next + bytes.size();
    const std::uint64_t seed = bytes.size() * 0xa0761d6478bd642fU;
    if (bytes.size() > 16) {
      std::uint64_t state = seed;
      for (; end - next > 16; next += 16) state = multiply_and_fold(load_word<8>(next), load_word<8>(next + 8) ^ state);
      return finalize_hash(load_word<8>(end - 16), load_word<8>(end - 8) ^ state);
    }
    if (bytes.size() >= 8) return finalize_hash(load_word<8>(next), load_word<8>(end - 8) ^ seed);
    if (bytes.size() >= 4) return finalize_hash(load_word<4>(next), load_word<4>(end - 4) ^ seed);
    if (bytes.empty()) return 0;
    return finalize_hash(load_word<1>(next) | load_word<1>(next + bytes.size() / 2) << 8U,
                         load_word<1>(end - 1) ^ seed);
  }

 private:
  static std::uint64_t multiply_and_fold(std::uint64_t a, std::uint64_t b) {
    const __uint128_t product = __uint128_t{a ^ 0x9e3779b97f4a7c15U} * (b ^ 0xd1b54a32d192ed03U);
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
  }

  static std::uint64_t finalize_hash(std::uint64_t a, std::uint64_t b) {
    return multiply_and_fold(multiply_and_fold(a, b), 0);
  }

  template <std::size_t Size>
  static std::uint64_t load_word(const char* bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes, Size);
    return word;
  }
};

template <class T>
using BytesMap = boost::unordered_flat_map<std::string_view, T, BytesHash>;

}  // namespace symshape::onnx
