// Recognizes a decoder by its shapes: outputs that are inputs extended by the size of another input's axis.
#pragma once

#include <optional>

#include "calls/call_space.h"

namespace symshape {

struct DecoderDims {
  Decoder description;
  contract::Register past;
  /// The constant 1 if each call appends one token.
  contract::Register sequence;
  /// That the cache grows by the new tokens, and that each total dim spans both.
  Conditions growth_conditions;
};

std::optional<DecoderDims> find_decoder_dims(CallSpace& space, const InlinedMethod& method);

}  // namespace symshape
