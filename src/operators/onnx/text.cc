#include <algorithm>

#include "operators/onnx/common.h"
#include "shapes/broadcast.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

Outputs infer_regex_full_match(const Operands& in, Constraints& /*c*/) { return copy_input_shape(in); }

Outputs infer_string_concat(const Operands& in, Constraints& c) {
  return broadcast(c, in.get_shape(0), in.get_shape(1));
}

Outputs infer_string_split(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const std::int64_t splits = in.get_int("maxsplit", -1);
  const Dim pieces =
      c.create_data_dependent_dim(0, splits >= 0 && splits < kInfinity ? std::optional<Dim>(splits + 1) : std::nullopt);
  return {join_shapes({x, {pieces}}), x};
}

Outputs infer_string_normalizer(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  c.require(x.rank() == 1 || x.rank() == 2, {"X must have rank 1 or 2; got {}", x.rank()});
  if (x.rank() == 2) c.unify_dims(x[0], 1, "X has batch size {}; expected {}");
  c.require(x.back() > 0, {"X must not be empty; got {} strings", x.back()});
  if (in.get_strings("stopwords").empty()) return x;
  // If every string is a stop word, the result is one empty string.
  return x.replace_dim(x.rank() - 1, c.create_data_dependent_dim(1, x.back()));
}

Outputs infer_tf_idf_vectorizer(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const std::span<const std::int64_t> columns = in.get_ints("ngram_indexes");
  if (columns.empty()) throw MalformedNodeError{"attribute ngram_indexes is missing"};
  const Dim width = Expr(*std::ranges::max_element(columns)) + 1;
  c.require(width > 0, {"the maximum of ngram_indexes must not be negative; got {}", width - 1});
  c.require(x.rank() <= 2, {"X must have at most rank 2; got {}", x.rank()});
  if (x.rank() < 2) return Shape{width};
  c.require(x[0] > 0, {"the batch size of X must be positive; got {}", x[0]});
  return Shape{x[0], width};
}

constexpr BuiltinRule kTextRules[] = {
    {"RegexFullMatch", infer_regex_full_match, fixed_dtype<DType::Bool>},
    {"StringConcat", infer_string_concat},
    {"StringNormalizer", infer_string_normalizer},
    {"StringSplit", infer_string_split, per_output_dtype<same_dtype_as_input<0>, fixed_dtype<DType::Int64>>},
    {"TfIdfVectorizer", infer_tf_idf_vectorizer, fixed_dtype<DType::Float32>},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_text_rules() { return kTextRules; }

}  // namespace symshape
