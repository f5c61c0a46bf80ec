// Every target checks the same invariants for any input: only symshape::Error is thrown, output has no terminal control
// characters, and symshape can read what it writes. A violation throws std::logic_error.
#pragma once

#include <cstddef>
#include <string_view>

#include "symshape/symshape.h"

namespace symshape::fuzz {

/// Defined by each fuzz target.
void fuzz_input(std::string_view bytes);

/// Checks a few calls, and writes the contract back, also in the formats of other tools.
void fuzz_contract(const contract::Contract& contract, bool with_exports = true);
/// Runs inference and the commands that use it. `selector` selects the declarations and a third of the commands.
void fuzz_model(const Model& model, std::size_t selector, Options options = {});

void assert_no_control_characters(std::string_view text);

template <class Callback>
void call_ignoring_errors(Callback callback) {
  try {
    callback();
  } catch (const Error&) {
    return;
  }
}

}  // namespace symshape::fuzz
