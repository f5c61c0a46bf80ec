#include "harness.h"

namespace symshape::fuzz {

void fuzz_input(std::string_view bytes) { fuzz_model(Model::from_view(bytes, nullptr), bytes.size()); }

}  // namespace symshape::fuzz
