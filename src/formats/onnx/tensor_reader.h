#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/onnx/bytes_map.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/layout.h"

namespace symshape::onnx {

struct NamedConstant {
  std::string_view name;
  const Constant* constant = nullptr;
};

/// Reads tensors into interned Constants. The contents of weights are never accessed.
class TensorReader {
 public:
  explicit TensorReader(Layout& layout) : layout_(layout), external_(layout.source.path) {}

  NamedConstant read(std::string_view message);
  /// Returns the equivalent dense tensor.
  NamedConstant read_sparse(std::string_view message);

 private:
  struct Header;

  Header read_header(std::string_view message);
  void read_external_entry(std::string_view entry, Header& header);
  std::size_t count_elements(std::string_view name) const;
  bool decode_contents(std::string_view message, const Header& header, std::size_t count);
  bool scatter_sparse_values(const Constant& values, const Constant& indices, std::size_t count);
  const Constant* intern_constant(DType dtype, bool decoded);

  Layout& layout_;
  ExternalData external_;
  BytesMap<const Constant*> constants_;
  // Scratch buffers for the current tensor.
  std::vector<std::int64_t> dims_;
  std::vector<std::int64_t> integers_;
  std::vector<double> reals_;
  std::vector<std::int64_t> key_;
};

/// Throws ParseError if `rank` exceeds kMaxRank.
void check_rank(std::size_t rank, std::string_view name);

}  // namespace symshape::onnx
