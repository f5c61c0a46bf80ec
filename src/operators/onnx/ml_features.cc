// The operators of ai.onnx.ml that prepare features or label results.
#include <algorithm>

#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/indexing.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"
#include "shapes/sequence.h"

namespace symshape {
namespace {

/// A vector is one row.
Dim count_rows(const Shape& x) { return x.rank() == 1 ? 1 : x[0]; }

Outputs infer_ml_elementwise(const Operands& in, Constraints& /*c*/) { return copy_input_shape(in); }

Outputs infer_imputer(const Operands& in, Constraints& c) {
  require_min_rank(c, in.get_shape(0), 1);
  return in.get_shape(0);
}

Outputs infer_normalizer(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  c.require(x.rank() == 1 || x.rank() == 2, {"X must have rank 1 or 2; got {}", x.rank()});
  return x;
}

Outputs infer_scaler(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_min_rank(c, x, 1);
  const std::size_t scales = in.get_floats("scale").size();
  if (scales != 1) c.unify_dims(x[x.rank() == 1 ? 0 : 1], scales, "X has {} features, but scale has {} elements");
  return x;
}

Outputs infer_array_feature_extractor(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const Dim count = in.get_shape(1).count_elements();
  require_min_rank(c, x, 1);
  c.require(count > 0, {"Y must not be empty; got {} indices", count});
  require_indices(c, in[1], 0, x.back());
  return x.rank() == 1 ? Shape{1, count} : x.replace_dim(x.rank() - 1, count);
}

Outputs infer_feature_vectorizer(const Operands& in, Constraints& c) {
  const std::span<const std::int64_t> widths = in.get_ints("inputdimensions");
  c.unify_dims(in.size(), widths.size(), "there are {} inputs, but inputdimensions has {} elements");
  Dim total = 0;
  for (std::size_t input = 0; input < in.size(); ++input) {
    require_min_rank(c, in.get_shape(input), 1);
    c.require(widths[input] >= 0, {"inputdimensions must not be negative; got {}", widths[input]});
    c.require(count_rows(in.get_shape(input)) == count_rows(in.get_shape(0)),
              {"input {} has {} rows, but input 0 has {}", input, count_rows(in.get_shape(input)),
               count_rows(in.get_shape(0))});
    total += widths[input];
  }

  // With several inputs, the kernel aborts the process for 0 rows.
  if (in.size() > 1) assume_nonempty_shape(c, {count_rows(in.get_shape(0))});
  return Shape{count_rows(in.get_shape(0)), total};
}

Outputs infer_one_hot_encoder(const Operands& in, Constraints& c) {
  if (!in.get_bool("zeros", true)) c.report_unchecked("with zeros=0, every element of X must be a known category");
  return join_shapes(
      {in.get_shape(0), {std::max(in.get_ints("cats_int64s").size(), in.get_strings("cats_strings").size())}});
}

DType infer_category_dtype(const Operands& in, std::size_t /*output*/) {
  if (in.get_dtype(0) == DType::Unknown) return DType::Unknown;
  return in.get_dtype(0) == DType::String ? DType::Int64 : DType::String;
}

DType infer_label_dtype(const Operands& in, std::size_t output) {
  if (const Constant* values = in.get_tensor("values_tensor")) return values->dtype;
  if (in.has("values_strings")) return DType::String;
  if (in.has("values_int64s")) return DType::Int64;
  return in.has("values_floats") ? DType::Float32 : infer_category_dtype(in, output);
}

Outputs infer_cast_map(const Operands& in, Constraints& c) {
  if (in.get_string("map_form", "DENSE") == "DENSE") return Shape{1, c.create_unknown_dim()};
  c.report_unchecked("with map_form=SPARSE, the keys of X must not be negative");
  return Shape{1, get_positive_attribute(in, "max_map", 1)};
}

DType infer_cast_map_dtype(const Operands& in, std::size_t /*output*/) {
  const std::string_view target = in.get_string("cast_to", "TO_FLOAT");
  if (target == "TO_FLOAT") return DType::Float32;
  return target == "TO_STRING" ? DType::String : DType::Int64;
}

Outputs infer_dict_vectorizer(const Operands& in, Constraints& /*c*/) {
  return Shape{1, std::max(in.get_ints("int64_vocabulary").size(), in.get_strings("string_vocabulary").size())};
}

DType infer_map_value_dtype(const Operands& in, std::size_t /*output*/) {
  return in.has(0) && in[0].kind == Type::Kind::Map ? in[0].parts->members.front().dtype : DType::Unknown;
}

Outputs infer_zip_map(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  const std::size_t names = in.get_strings("classlabels_strings").size();
  c.require(x.rank() == 1 || x.rank() == 2, {"X must have rank 1 or 2; got {}", x.rank()});
  c.unify_dims(x.back(), std::max(names, in.get_ints("classlabels_int64s").size()),
               "X has {} scores per row, but there are {} class labels");
  const Type row = make_composite(Type::Kind::Map, {.members = {Type(DType::Float32, Shape{})}},
                                  names > 0 ? DType::String : DType::Int64);
  return make_uniform_sequence(row, count_rows(x));
}

constexpr BuiltinRule kMlFeaturesRules[] = {
    {"ArrayFeatureExtractor", infer_array_feature_extractor},
    {"Binarizer", infer_ml_elementwise},
    {"CastMap", infer_cast_map, infer_cast_map_dtype},
    {"CategoryMapper", infer_ml_elementwise, infer_category_dtype},
    {"DictVectorizer", infer_dict_vectorizer, infer_map_value_dtype},
    {"FeatureVectorizer", infer_feature_vectorizer, fixed_dtype<DType::Float32>},
    {"Imputer", infer_imputer},
    {"LabelEncoder", infer_ml_elementwise, infer_label_dtype},
    {"Normalizer", infer_normalizer, fixed_dtype<DType::Float32>},
    {"OneHotEncoder", infer_one_hot_encoder, fixed_dtype<DType::Float32>},
    {"Scaler", infer_scaler, fixed_dtype<DType::Float32>},
    {"ZipMap", infer_zip_map, fixed_dtype<DType::Unknown>},
};

}  // namespace

std::span<const BuiltinRule> get_ml_feature_rules() { return kMlFeaturesRules; }

}  // namespace symshape
