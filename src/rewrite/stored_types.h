#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "analysis/precision.h"
#include "base/arena.h"
#include "expr/print.h"
#include "infer/inference.h"

namespace symshape {

/// Turns inferred types into those that a file can store. Runtimes take two dims with one name to be one size, so a
/// name never stands for two formulas.
class DeclaredTypeConverter {
 public:
  DeclaredTypeConverter(const Inference& inference, DetailLevel detail, Printer& printer)
      : detail_(detail), classify_(inference, DetailLevel::Dims), printer_(printer) {}

  /// Reserves an input's dim name, with the size that it denotes if there is one. Call this first.
  void reserve_name(std::string_view name, std::optional<Dim> size);

  /// Of unknown kind unless the dtype is known, which ONNX demands. It is valid for as long as this object.
  DeclaredType convert(const Type& type, std::uint64_t ragged_axes = 0);

  DeclaredDim convert(Dim dim);
  /// The size 4 becomes the name `4`.
  DeclaredDim convert_to_named_dim(Dim dim);

  /// `type` with each dim, at any depth, replaced by `transform(dim)`.
  DeclaredType map_dims(DeclaredType type, DeclaredDim (*transform)(DeclaredDim));
  DeclaredType drop_rank(DeclaredType type);

 private:
  /// The most specific type that covers all members.
  DeclaredType convert_members(const Composite& parts);
  DeclaredType join_declared_types(const DeclaredType& a, const DeclaredType& b);

  DetailLevel detail_;
  PrecisionClassifier classify_;
  Printer& printer_;
  Arena arena_;
  boost::unordered_flat_map<std::string_view, std::optional<Dim>> reserved_;
  boost::unordered_flat_map<std::pair<const ExprNode*, std::int64_t>, std::string_view> names_;
};

}  // namespace symshape
