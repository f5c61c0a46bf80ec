// validate PROGRAM.pte HEIGHT WIDTH
#include <symshape/export.h>

#include <iostream>
#include <string>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  // An app that links only symshape::contract gives Contract::parse the string that get_model_schema returns.
  symshape::contract::Validator validator(symshape::load_contract(argv[1]).method("forward"));
  const auto& result = validator.check({{.name = "input", .shape = {1, 3, std::stoll(argv[2]), std::stoll(argv[3])}}});
  if (!result) {
    std::cout << result.message << '\n';
    return 1;
  }
  for (const auto size : result.outputs[0].shape) std::cout << size << ' ';
  std::cout << '\n';
}
