// The classifiers and regressors of ai.onnx.ml. Their weights are attributes, whose lengths give their sizes.
#include <algorithm>

#include "operators/onnx/trees.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

struct SampleDims {
  Dim count;
  Dim features;
};

SampleDims get_sample_dims(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  c.require(x.rank() == 1 || x.rank() == 2, {"X must have rank 1 or 2; got {}", x.rank()});
  return {x.rank() == 1 ? 1 : x[0], x.back()};
}

/// String labels take precedence over integer labels.
std::size_t count_labels(const Operands& in) {
  if (const std::size_t names = in.get_strings("classlabels_strings").size()) return names;
  return std::max(in.get_ints("classlabels_ints").size(), in.get_ints("classlabels_int64s").size());
}

DType infer_classifier_dtype(const Operands& in, std::size_t output) {
  if (output > 0) return DType::Float32;
  return in.get_strings("classlabels_strings").empty() ? DType::Int64 : DType::String;
}

/// Requires that an attribute holds `rows` rows of one weight for each feature.
void require_weights(const Operands& in, Constraints& c, std::string_view attribute, Dim rows, const SampleDims& x) {
  c.require(rows > 0, {"the class or support vector count must be positive; got {}", rows});
  c.unify_dims(x.features, floor_div(in.get_floats(attribute).size(), rows), "X has {} features; expected {}");
}

/// The same for a linear model, whose kernel reads as many weights as the features need and ignores the rest.
void require_coefficients(const Operands& in, Constraints& c, Dim rows, const SampleDims& x) {
  const Dim count = in.get_floats("coefficients").size();
  c.require(rows > 0 && x.features * rows <= count,
            {"X has {} features for each of {} targets, but coefficients has {} elements", x.features, rows, count});
}

Outputs infer_linear_classifier(const Operands& in, Constraints& c) {
  const SampleDims x = get_sample_dims(in, c);
  const std::size_t classes = in.get_floats("intercepts").size();
  require_coefficients(in, c, classes, x);
  assume_precondition(c, count_labels(in) >= classes, "each class has a label");
  return {Shape{x.count}, Shape{x.count, classes == 1 && count_labels(in) == 2 ? 2 : classes}};
}

Outputs infer_linear_regressor(const Operands& in, Constraints& c) {
  const SampleDims x = get_sample_dims(in, c);
  const std::int64_t targets = get_positive_attribute(in, "targets", 1);
  require_coefficients(in, c, targets, x);
  return Shape{x.count, targets};
}

Outputs infer_svm_classifier(const Operands& in, Constraints& c) {
  const SampleDims x = get_sample_dims(in, c);
  const Dim classes = count_labels(in);
  Dim vectors = 0;
  for (const std::int64_t count : in.get_ints("vectors_per_class")) vectors += count;
  const bool linear = vectors.is(0);
  require_weights(in, c, linear ? "coefficients" : "support_vectors", linear ? classes : vectors, x);
  // Without probabilities, each pair of classes gets a score.
  const bool pairwise = !linear && in.get_floats("prob_a").empty();
  return {Shape{x.count}, Shape{x.count, pairwise ? max(2, floor_div(classes * (classes - 1), 2)) : classes}};
}

Outputs infer_svm_regressor(const Operands& in, Constraints& c) {
  const SampleDims x = get_sample_dims(in, c);
  const std::int64_t vectors = in.get_int("n_supports", 0);
  require_weights(in, c, vectors > 0 ? "support_vectors" : "coefficients", std::max<std::int64_t>(vectors, 1), x);
  return Shape{x.count, 1};
}

/// The number of samples. Requires that each has the features that the trees test.
Dim count_tree_samples(const Operands& in, Constraints& c) {
  const SampleDims x = get_sample_dims(in, c);
  const std::int64_t last = find_max_feature_index(in);
  if (in.get_shape(0).rank() == 1) {
    c.require(last == 0, {"a tree tests feature {}, but ONNX Runtime reads 1 feature from an X of rank 1", last});
    assume_nonempty_shape(c, {x.features});
  } else {
    c.require(x.features > last, {"a tree tests feature {}, but X has {} features", last, x.features});
  }
  return x.count;
}

Outputs infer_tree_classifier(const Operands& in, Constraints& c) {
  const Dim count = count_tree_samples(in, c);
  return {Shape{count}, Shape{count, count_labels(in)}};
}

Outputs infer_tree_regressor(const Operands& in, Constraints& c) {
  return Shape{count_tree_samples(in, c), get_positive_attribute(in, "n_targets")};
}

constexpr BuiltinRule kMlPredictorsRules[] = {
    {"LinearClassifier", infer_linear_classifier, infer_classifier_dtype},
    {"LinearRegressor", infer_linear_regressor, fixed_dtype<DType::Float32>},
    {"SVMClassifier", infer_svm_classifier, infer_classifier_dtype},
    {"SVMRegressor", infer_svm_regressor, fixed_dtype<DType::Float32>},
    {"TreeEnsemble", infer_tree_regressor},
    {"TreeEnsembleClassifier", infer_tree_classifier, infer_classifier_dtype},
    {"TreeEnsembleRegressor", infer_tree_regressor, fixed_dtype<DType::Float32>},
};

}  // namespace

std::span<const BuiltinRule> get_ml_predictor_rules() { return kMlPredictorsRules; }

}  // namespace symshape
