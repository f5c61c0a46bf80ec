// The changes that an Edit records and the writer applies.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "formats/onnx/edit.h"
#include "formats/onnx/layout.h"

namespace symshape::onnx {

struct Edit::Changes {
  explicit Changes(const Model& model) : source(model) {}

  const Model& get_model() const { return built_models.empty() ? source : *built_models.back(); }

  const Model& source;
  std::vector<std::shared_ptr<const Model>> built_models;
  Arena arena;

  /// An entry without a value is removed.
  std::map<std::string, std::optional<std::string>, std::less<>> metadata;
  /// Indexed by ValueId. Empty if no type is set.
  std::vector<std::string_view> types;
  bool drops_other_value_info = false;
  /// Reused for each type that is encoded.
  std::string scratch;
};

}  // namespace symshape::onnx
