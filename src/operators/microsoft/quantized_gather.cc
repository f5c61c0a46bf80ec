// Gathers that dequantize the selected rows of a table. An index that is out of range is not an error in them.
#include <algorithm>

#include "base/format.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"

namespace symshape {
namespace {

/// For float8 and float4 data, `block_size` 0 makes the whole axis one block, and the scales broadcast on other axes.
void require_float_block_scales(const Operands& in, Constraints& c, const Shape& data, std::size_t quantize_axis) {
  c.require(!in.has(3), "zero_points is given, but data has a float dtype");
  const bool is_single_block = in.get_int("block_size", 128) == 0;
  const Dim length = data[quantize_axis];
  const Dim block_count =
      is_single_block ? min(length, 1) : ceil_div(length, get_positive_attribute(in, "block_size", 128));
  const Shape expected = data.replace_dim(quantize_axis, block_count);
  const Shape scales = require_rank(c, in[2], data.rank());
  for (std::size_t axis = 0; axis < data.rank(); ++axis) {
    c.require(scales[axis] == expected[axis] || (Cond(axis != quantize_axis) && scales[axis] == 1),
              {"scales has size {} on axis {}, but data needs {}", scales[axis], axis, expected[axis]});
  }
}

Outputs infer_gather_block_quantized(const Operands& in, Constraints& c) {
  Shape data = in.get_shape(0);
  if (in.get_dtype(0) == DType::Unknown) throw InsufficientInfoError{"the dtype of data"};
  require_min_rank(c, data, 2);
  const std::size_t gather_axis = resolve_axis(c, in.get_int("gather_axis", 0), data.rank());
  const std::size_t quantize_axis = resolve_axis(c, in.get_int("quantize_axis", 1), data.rank());
  if (is_float(in.get_dtype(0))) {
    require_float_block_scales(in, c, data, quantize_axis);
  } else {
    // A uint8 packs several elements of the last axis. The shape of an int4 tensor already counts elements.
    const bool is_packed = in.get_dtype(0) == DType::UInt8;
    c.require(!is_packed || (gather_axis == 0 && quantize_axis + 1 == data.rank()),
              {"gather_axis is {} and quantize_axis is {}, but uint8 data needs 0 and {}", gather_axis, quantize_axis,
               data.rank() - 1});
    const std::int64_t bits = is_packed ? get_positive_attribute(in, "bits", 4) : 8;
    c.require(bits <= 8, {"bits is {}, but must be at most 8", bits});
    const Dim elements_per_byte = 8 / bits;
    data.back() *= elements_per_byte;
    const Dim block_count = ceil_div(data[quantize_axis], get_positive_attribute(in, "block_size", 128));
    require_shape(in, c, 2, data.replace_dim(quantize_axis, block_count));
    require_shape(in, c, 3, data.replace_dim(quantize_axis, ceil_div(block_count, elements_per_byte)));
  }
  return join_shapes({data.take_front(gather_axis), in.get_shape(1), data.drop_front(gather_axis + 1)});
}

/// A GGML block format: `element_count` weights are stored in `byte_count` bytes.
struct PackedFormat {
  std::int64_t id;
  std::int64_t element_count;
  std::int64_t byte_count;
};

// The formats that the CPU kernel supports.
constexpr PackedFormat kPackedFormats[] = {
    {0, 1, 4},      {1, 1, 2},      {2, 32, 18},    {6, 32, 22},   {8, 32, 34},
    {13, 256, 176}, {14, 256, 210}, {16, 256, 66},  {17, 256, 74}, {18, 256, 98},
    {20, 32, 18},   {22, 256, 82},  {23, 256, 136}, {30, 1, 2},    {42, 64, 18},
};

Outputs infer_gather_packed(const Operands& in, Constraints& c) {
  const Shape data = require_rank(c, in[0], 2);
  const Shape& indices = in.get_shape(1);
  const Dim width = get_positive_attribute(in, "K");
  const std::int64_t id = in.get_int("packed_type");
  if (const auto* format = std::ranges::find(kPackedFormats, id, &PackedFormat::id);
      format != std::end(kPackedFormats)) {
    c.require(width % format->element_count == 0,
              {"K is {}, but packed_type {} needs a multiple of {}", width, id, format->element_count});
    require_shape(in, c, 0, {data[0], floor_div(width, format->element_count) * format->byte_count});
  } else {
    report_unsupported(c, format_text("packed_type {}", id));
  }
  c.require(data[0] > 0 || indices.is_empty(), {"data has {} rows, but indices is not empty", data[0]});
  return join_shapes({indices, {width}});
}

DType get_gather_packed_dtype(const Operands& in, std::size_t /*output*/) {
  return in.has("output_dtype") ? get_dtype_by_number(in.get_int("output_dtype")) : DType::BFloat16;
}

constexpr BuiltinRule kQuantizedGatherRules[] = {
    {"GatherBlockQuantized", infer_gather_block_quantized, same_dtype_as_input<2>},
    {"GatherPacked", infer_gather_packed, get_gather_packed_dtype},
};

}  // namespace

std::span<const BuiltinRule> get_microsoft_quantized_gather_rules() { return kQuantizedGatherRules; }

}  // namespace symshape
