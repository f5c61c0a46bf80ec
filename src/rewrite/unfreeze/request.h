// Interprets the `--input` flags of `unfreeze`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/mutable_model.h"
#include "infer/declaration.h"
#include "shapes/registry.h"

namespace symshape {

/// The size in the source of each dim to open, by name.
using SourceSizes = std::map<std::string, std::int64_t, std::less<>>;

struct RequestedDim {
  /// -1 if the axis is dynamic in the result.
  std::int64_t size = -1;
  std::string name;
};

struct RequestedInput {
  /// The first dynamic axis that has `name`.
  std::optional<std::size_t> find_axis(std::string_view name) const;

  ValueId value;
  DType dtype;
  std::vector<RequestedDim> dims;
};

struct UnfreezeRequest {
  /// Stores the inputs' shapes in `model`, with the dims in `fixed_sizes` at those sizes.
  void store_input_types(onnx::MutableModel& model, const SourceSizes& fixed_sizes) const;

  /// The tensor inputs that have a rank and no default value.
  std::vector<RequestedInput> inputs;
  /// Empty, or one dim.
  SourceSizes batch;
  SourceSizes other_dims;
};

/// Without flags, opens axis 0 of every input, or else the dims that the model declares dynamic but pins. Throws Error.
UnfreezeRequest build_unfreeze_request(const onnx::Model& model, const Registry& registry,
                                       const std::vector<ShapeDeclaration>& shapes);

}  // namespace symshape
