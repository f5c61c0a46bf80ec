#include "harness.h"

namespace symshape::fuzz {

void fuzz_input(std::string_view bytes) { fuzz_contract(contract::Contract::parse(bytes)); }

}  // namespace symshape::fuzz
