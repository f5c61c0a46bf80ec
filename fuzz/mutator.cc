#include "mutator.h"

#include <array>
#include <vector>

#include "symshape/rules.h"

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

namespace symshape::fuzz {

std::int64_t Random::mutate_integer(std::int64_t old) {
  constexpr std::array<unsigned, 10> kBits = {6, 7, 8, 16, 24, 31, 32, 53, 62, 63};
  if (!next_one_in(3)) return static_cast<std::int64_t>(next_index(13)) - 4;
  const std::uint64_t base =
      next_one_in(2) ? static_cast<std::uint64_t>(old) : std::uint64_t{1} << choose_element(kBits);
  const std::uint64_t neighbour = base + next_index(3) - 1;
  return static_cast<std::int64_t>(next_one_in(4) ? -neighbour : neighbour);
}

std::string Random::mutate_bytes(std::string old) {
  const std::size_t size = old.size();
  old.resize(size + 1 + next_index(24));
  old.resize(LLVMFuzzerMutate(old.data(), size, old.size()));
  return old;
}

std::string_view Random::choose_operator_name(bool is_aten) {
  static const std::vector<OperatorInfo> kOperators = list_operators();
  while (true) {
    const std::string& name = choose_element(kOperators).name;
    if (name.starts_with("aten::") == is_aten) return name;
  }
}

}  // namespace symshape::fuzz

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const char* data, std::size_t size, const char* donor,
                                                 std::size_t donor_size, char* result, std::size_t max_size,
                                                 unsigned seed) {
  symshape::fuzz::Random random(seed);
  const std::string mutant = symshape::fuzz::mutate_file({data, size}, {donor, donor_size}, random);
  return mutant.size() > max_size ? 0 : mutant.copy(result, max_size);
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size, unsigned seed) {
  // The readers need malformed files too.
  const std::size_t mutant =
      seed % 8 == 0 ? 0 : LLVMFuzzerCustomCrossOver(data, size, data, size, data, max_size, seed);
  return mutant != 0 ? mutant : LLVMFuzzerMutate(data, size, max_size);
}
