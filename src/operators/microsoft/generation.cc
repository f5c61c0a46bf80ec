// Text operators, and the search operators that generate token sequences.
#include "operators/microsoft/common.h"
#include "shapes/axes.h"
#include "shapes/empty.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// The shape `[batch, max_length]` of the generated sequences. The decoder subgraph is not analysed.
Shape compute_generated_shape(const Operands& in, Constraints& c) {
  c.report_unchecked("the decoder subgraph must accept input_ids and every length up to max_length");
  require_min_rank(c, in.get_shape(0), 2);
  const Dim length = require_single_element(in, c, 1);
  c.require(length > 0, {"max_length is {}, but must be positive", length});
  return {in.get_shape(0)[0], length};
}

Outputs infer_greedy_search(const Operands& in, Constraints& c) {
  const Shape sequences = compute_generated_shape(in, c);
  return {sequences, Shape{sequences[0], c.create_unknown_dim()}};
}

Outputs infer_beam_search(const Operands& in, Constraints& c) {
  const Shape sequences = compute_generated_shape(in, c);
  const Dim batch = sequences[0];
  const Dim beam_count = require_single_element(in, c, 3);
  const Dim return_count = require_single_element(in, c, 4);
  c.require(return_count >= 1 && return_count <= beam_count,
            {"num_return_sequences is {}, but must be from 1 to num_beams {}", return_count, beam_count});
  Outputs outputs{Shape{batch, return_count, sequences[1]}, Shape{batch, return_count}, Type(), Type(), Shape{batch}};
  if (in.has_output(2))
    outputs[2] = Shape{c.create_data_dependent_dim(0, sequences[1]), batch, beam_count, c.create_unknown_dim()};
  if (in.has_output(3)) outputs[3] = join_shapes({{batch, return_count}, c.create_unknown_shape(3)});
  return outputs;
}

/// The dtype of `length_penalty`, or else of `repetition_penalty`.
DType get_score_dtype(const Operands& in, std::size_t /*output*/) {
  return in.has(5) ? in.get_dtype(5) : in.get_dtype(6);
}

Outputs infer_ngram_repeat_block(const Operands& in, Constraints& c) {
  c.report_unchecked("the values of input_ids must be less than the vocabulary size");
  const Shape scores = require_rank(c, in[1], 2);
  c.unify_dims(require_rank(c, in[0], 2)[0], scores[0], "input_ids has batch size {}, but scores has {}");
  return scores;
}

Outputs infer_bifurcation_detector(const Operands& in, Constraints& c) {
  const Dim source_length = require_rank(c, in[0], 1)[0];
  const Dim current_length = require_rank(c, in[1], 1)[0];
  require_element_count(in, c, 2, 1);
  if (!in.has(3)) return {Shape{current_length}, copy_shape_of_input(in, 2)};
  const Dim predicted_length = require_rank(c, in[3], 1)[0];
  const Expr match_index = require_single_element(in, c, 2);
  c.require(match_index >= 0 && match_index <= source_length,
            {"prev_suffix_match_idx is {}, outside 0..{}", match_index, source_length});
  c.unify_dims(predicted_length, source_length + 1 - match_index, "pred_tokens has length {}, but needs {}");
  return {Shape{c.create_data_dependent_dim(current_length + 1, current_length + predicted_length)},
          copy_shape_of_input(in, 2)};
}

Outputs infer_speculative_prefix_commit(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  const Shape& next_tokens = in.get_shape(0);
  return {Shape{next_tokens.rank() > 1 ? next_tokens[0] : Dim(1)}, copy_shape_of_input(in, 3),
          copy_shape_of_input(in, 4)};
}

Outputs infer_tokenizer(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  c.require(x.rank() == 1 || x.rank() == 2, {"X has rank {}, but must have rank 1 or 2", x.rank()});
  if (c.branch(get_empty_condition(c, x))) return x.replace_dim(x.rank() - 1, 0);
  return join_shapes({x, {c.create_unknown_dim()}});
}

Outputs infer_word_conv_embedding(const Operands& in, Constraints& c) {
  c.report_unchecked("the filters W must match the word length and the character embeddings C");
  require_min_rank(c, in.get_shape(0), 2);
  require_min_rank(c, in.get_shape(1), 4);
  require_shape(in, c, 2, {in.get_shape(1)[0]});
  return Shape{in.get_shape(0)[0], in.get_shape(1)[0]};
}

/// The output is a monotonic path from the first element of a matrix to the last, as two rows of coordinates.
Outputs infer_dynamic_time_warping(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  c.require(x.rank() == 2 || (Cond(x.rank() == 3) && x.take_front(1).count_elements() == 1),
            {"input has rank {}, but must have rank 2, or rank 3 with batch size 1", x.rank()});
  assume_nonempty_shape(c, x);
  return Shape{2, c.create_data_dependent_dim(0, x[x.rank() - 2] + x.back())};
}

constexpr BuiltinRule kGenerationRules[] = {
    {"BeamSearch", infer_beam_search, per_output_dtype<fixed_dtype<DType::Int32>, get_score_dtype>},
    {"BifurcationDetector", infer_bifurcation_detector},
    {"DynamicTimeWarping", infer_dynamic_time_warping, fixed_dtype<DType::Int32>},
    {"GreedySearch", infer_greedy_search, fixed_dtype<DType::Int32>},
    {"NGramRepeatBlock", infer_ngram_repeat_block, same_dtype_as_input<1>},
    {"Sampling", infer_greedy_search, per_output_dtype<fixed_dtype<DType::Int32>, same_dtype_as_input<3>>},
    {"SpeculativePrefixCommit", infer_speculative_prefix_commit,
     per_output_dtype<fixed_dtype<DType::Int32>, same_dtype_as_input<3>>},
    {"Tokenizer", infer_tokenizer},
    {"WhisperBeamSearch", infer_beam_search,
     per_output_dtype<fixed_dtype<DType::Int32>, get_score_dtype, get_score_dtype, fixed_dtype<DType::Float32>,
                      get_score_dtype>},
    {"WordConvEmbedding", infer_word_conv_embedding, same_dtype_as_input<1>},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_generation_rules() { return kGenerationRules; }

}  // namespace symshape
