#include "harness.h"
#include "symshape/export.h"

namespace symshape::fuzz {

void fuzz_input(std::string_view bytes) {
  if (const std::optional<contract::Contract> contract = contract_in(bytes)) fuzz_contract(*contract);
}

}  // namespace symshape::fuzz
