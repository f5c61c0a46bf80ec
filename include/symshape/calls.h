// Questions about the calls that a contract accepts: valid samples, and the structure of a decoder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symshape/contract.h"

namespace symshape {

/// One input of a concrete call.
struct Argument {
  std::string name;
  DType dtype = DType::Unknown;
  std::vector<std::int64_t> shape;
  /// The elements of a small input, if they matter.
  std::vector<std::int64_t> values;
  /// In a sample: the bounds that every element must be within, if the contract has them.
  std::optional<std::int64_t> min_value;
  std::optional<std::int64_t> max_value;
};

using Call = std::vector<Argument>;

/// A valid call with small sizes that depend on `seed`, except for the symbols that `sizes` fixes. For a decoder, the
/// cache grows by the new tokens. Throws Error: Usage for an unknown symbol or rank, Rejected if no call is found.
Call sample_call(const contract::Method& method, const contract::Bindings<std::int64_t>& sizes = {},
                 std::uint64_t seed = 0);

/// A model that appends its new tokens to a cache, which the caller feeds back.
struct Decoder {
  struct Cache {
    std::string past;
    std::string present;
    /// The axis that grows.
    std::size_t axis = 0;
  };

  std::vector<Cache> caches;
  /// If false, the names did not correspond, and inputs were paired in order with outputs of the matching shape.
  bool is_paired_by_name = false;
  std::string past_dim;
  /// Empty if each call appends one token.
  std::string sequence_dim;
  /// The input dims that span the past and the new tokens, such as the length of the attention mask.
  std::vector<std::string> total_dims;
  /// The largest accepted sum of past and new tokens in a decode step. Empty if the shapes impose no known limit.
  std::optional<std::int64_t> context_limit;

  /// The text that `symshape decoder` prints.
  std::string summary() const;
  std::string json() const;
};

std::optional<Decoder> find_decoder(const contract::Method& method);

}  // namespace symshape
