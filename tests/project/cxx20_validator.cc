// Mobile apps include the validator's header from C++20, so this program is compiled as strict C++20.
#include "symshape/contract.h"

static_assert(__cplusplus == 202002L, "symshape::contract must not raise the C++ standard of its users");

int main() {
  using namespace symshape::contract;
  const Contract contract = Contract::parse(R"({"symshape": 1, "methods": {"forward": {
      "inputs": [{"name": "x", "shape": ["n"]}], "guards": ["n % 4 == 0"]}}})");
  Validator validator(contract.method());
  if (!validator.check({{.name = "x", .shape = {8}}})) return 1;
  if (validator.check({{.name = "x", .shape = {9}}})) return 1;
  return contract.method().covers({{"x", {range(4, 64, 4)}}}) ? 0 : 1;
}
