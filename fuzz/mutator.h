// Structure-aware mutation. A file with random byte mutations rarely parses, so it rarely reaches the engine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <random>
#include <string>
#include <string_view>

namespace symshape::fuzz {

class Random {
 public:
  explicit Random(unsigned seed) : generator_(seed) {}

  std::size_t next_index(std::size_t count) { return generator_() % count; }
  bool next_one_in(std::size_t count) { return next_index(count) == 0; }

  template <class List>
  auto& choose_element(List& list) {
    return list[next_index(std::size(list))];
  }

  /// Usually a small integer; otherwise a neighbour of `old` or of the limit of a numeric type.
  std::int64_t mutate_integer(std::int64_t old);
  /// Applies libFuzzer's built-in mutation, which uses the strings that the code compares with.
  std::string mutate_bytes(std::string old);
  /// An operator that has a rule, such as `Conv` or `aten::add`.
  std::string_view choose_operator_name(bool is_aten);

 private:
  std::mt19937 generator_;
};

/// `substring` is a view into `text`.
inline std::string replace_substring(std::string_view text, std::string_view substring,
                                     const std::string& replacement) {
  return std::string(text).replace(static_cast<std::size_t>(substring.data() - text.data()), substring.size(),
                                   replacement);
}

/// Defined by each mutator. Returns `file` with one mutation, which may copy from `donor`, or "" if parsing fails.
std::string mutate_file(std::string_view file, std::string_view donor, Random& random);

}  // namespace symshape::fuzz
