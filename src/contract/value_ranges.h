// Checks the elements of a call's inputs against the value ranges of a method.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "contract/compiled_method.h"

namespace symshape::contract {

/// The rejection for the first element that is outside its range, if any. `arguments` has one entry for each input of
/// `compiled`, whose instructions must have been run on `registers`.
std::optional<Result> find_value_range_violation(const CompiledMethod& compiled, std::span<const double> registers,
                                                 std::span<const Tensor* const> arguments);
/// Replaces `note` by a sentence that names the inputs whose elements were not all given, or clears it.
void write_missing_contents_note(const CompiledMethod& compiled, std::span<const Tensor* const> arguments,
                                 std::string& note);
/// The capacity with which `write_missing_contents_note` does not allocate.
std::size_t compute_max_note_length(const CompiledMethod& compiled);

}  // namespace symshape::contract
