// validate_llm PROGRAM.pte TOKEN_COUNT INPUT_POS
#include <symshape/export.h>

#include <iostream>
#include <string>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  symshape::contract::Validator validator(symshape::load_contract(argv[1]).method("forward"));
  const auto& result = validator.check({
      {.name = "tokens", .shape = {1, std::stoll(argv[2])}},
      {.name = "input_pos", .shape = {1}, .values = {std::stoll(argv[3])}},
  });
  if (!result) {
    std::cout << result.message << '\n';
    return 1;
  }
  for (const auto size : result.outputs[0].shape) std::cout << size << ' ';
  std::cout << '\n';
}
