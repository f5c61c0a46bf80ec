// The interface of batching rules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "rewrite/unfreeze/batched_values.h"

namespace symshape {

/// A set of axes of a shape in the source.
class AxisSet {
 public:
  AxisSet() = default;
  AxisSet(std::initializer_list<std::int64_t> axes) : AxisSet(std::span(axes)) {}
  explicit AxisSet(std::span<const std::int64_t> axes) {
    for (const std::int64_t axis : axes) add(axis);
  }
  /// The axes from `first` on.
  static AxisSet make_suffix(std::int64_t first) {
    AxisSet axes;
    for (; first < static_cast<std::int64_t>(kMaxRank); ++first) axes.add(first);
    return axes;
  }

  void add(std::int64_t axis) { bits_ |= get_bit(axis); }
  bool contains(std::int64_t axis) const { return (bits_ & get_bit(axis)) != 0; }

 private:
  static std::uint64_t get_bit(std::int64_t axis) { return axis >= 0 && axis < 64 ? std::uint64_t{1} << axis : 0; }

  std::uint64_t bits_ = 0;
};

/// A node with a batched input. Its rule converts inputs to layouts in which the operator keeps the rows apart, and
/// states the layouts of the outputs. Shapes and axes are those of the source. Every method may throw RewriteRefusal.
class BatchedNode {
 public:
  BatchedNode(BatchedValues& values, onnx::MutableNode& node);

  BatchedValues& get_values() const { return values_; }
  NodeEmitter& get_emitter() const { return values_.get_emitter(); }
  const BatchSize& get_batch() const { return values_.get_batch(); }
  const Operation& get_operation() const { return operation_; }

  std::size_t count_inputs() const { return inputs_.size(); }
  bool has_input(std::size_t input) const { return input < inputs_.size() && inputs_[input] != kNoValue; }
  bool is_batched(std::size_t input) const { return has_input(input) && values_.is_batched(inputs_[input]); }
  const BatchLayout& get_layout(std::size_t input) const { return values_.get_layout(inputs_[input]); }
  const Type& get_type(std::size_t input) const { return values_.get_type(get_source_input(input)); }
  const Shape& get_shape(std::size_t input) const { return values_.get_shape(get_source_input(input)); }
  std::int64_t get_rank(std::size_t input) const { return static_cast<std::int64_t>(get_shape(input).rank()); }
  bool has_output(std::size_t output) const;
  const Type& get_output_type(std::size_t output = 0) const;
  const Shape& get_output_shape(std::size_t output = 0) const;

  std::int64_t get_int(std::string_view attribute, std::int64_t default_value) const;
  std::string_view get_string(std::string_view attribute) const;
  /// The attribute `axis`, made nonnegative for `rank`.
  std::int64_t get_axis(std::int64_t default_axis, std::int64_t rank) const;
  /// A list that is `attribute` in old opsets, and `input` in new ones. Nullopt if both are absent.
  std::optional<Shape> find_sizes(std::size_t input, std::string_view attribute = {}) const;
  /// The same for constant axes, made nonnegative for `rank`.
  std::optional<std::vector<std::int64_t>> find_axes(std::size_t input, std::string_view attribute,
                                                     std::int64_t rank) const;

  /// Throws unless `input` is the same for all rows.
  void require_shared(std::size_t input) const;
  /// The layout of the first batched one of `inputs` that avoids `excluded_axes`, or else a new axis.
  BatchLayout choose_layout(std::span<const std::size_t> inputs, AxisSet excluded_axes) const;
  /// Converts input 0 to a layout that avoids `excluded_axes`, and returns that layout.
  BatchLayout convert_first_input(AxisSet excluded_axes);
  /// Makes the node read `input` in `layout`, optionally reshaped to `view`. Returns the new input.
  ValueId convert_input(std::size_t input, const BatchLayout& layout) {
    return convert_input(input, layout, get_shape(input));
  }
  ValueId convert_input(std::size_t input, const BatchLayout& layout, const Shape& view);
  /// Leaves a batched input as it is, and returns its layout.
  const BatchLayout& keep_sequence_input(std::size_t input);
  /// Makes the node read a shared input reshaped to `view`.
  ValueId reshape_shared_input(std::size_t input, const Shape& view);

  void set_input(std::size_t input, ValueId value);
  void set_attribute(const onnx::NewAttribute& attribute);
  /// Sets `attribute` if the opset is below `input_version`, and else `input`.
  void set_sizes(std::size_t input, std::string_view attribute, int input_version, const Shape& sizes);
  /// Updates the attribute `axis` if `layout` has a new axis.
  void remap_axis(const BatchLayout& layout, std::int64_t axis);
  void replace_operator(std::string_view op_type, const onnx::ValueList& inputs,
                        const std::vector<onnx::NewAttribute>& attributes = {});
  void replace_by_reshape(ValueId tensor, const Shape& shape);

  /// States that `output` is in `layout`, optionally relative to `view` instead of its own shape.
  void set_output(std::size_t output, const BatchLayout& layout, std::optional<Shape> view = {});
  void set_all_outputs(const BatchLayout& layout);
  /// States that the output is the same for all rows.
  void set_output_shared() { is_output_shared_ = true; }

  /// Checks that the rule covered every batched input and every output, and records the layouts.
  void finish_rewrite();

 private:
  struct Output {
    BatchLayout layout;
    std::optional<Shape> view;
  };

  ValueId get_source_input(std::size_t input) const;

  BatchedValues& values_;
  onnx::MutableNode& node_;
  const Operation& operation_;
  const onnx::ValueList inputs_;
  SmallVector<bool, 8> is_converted_;
  SmallVector<std::optional<Output>, 1> outputs_;
  bool is_output_shared_ = false;
};

using BatchingRule = void (*)(BatchedNode& node);

struct BatchingRuleEntry {
  /// Separated by spaces. An operator of `com.microsoft` has the prefix `ms.`, and one of `ai.onnx.ml` has `ml.`.
  std::string_view names;
  BatchingRule rule;
};

std::span<const BatchingRuleEntry> get_axis_batching_rules();
std::span<const BatchingRuleEntry> get_broadcast_batching_rules();
std::span<const BatchingRuleEntry> get_indexing_batching_rules();
std::span<const BatchingRuleEntry> get_layer_batching_rules();
std::span<const BatchingRuleEntry> get_layout_batching_rules();

/// `shape` with leading axes of size 1 up to `rank`.
Shape pad_to_rank(const Shape& shape, std::size_t rank);
/// The indices in the result of `axes`.
Shape map_axes(const BatchLayout& layout, std::span<const std::int64_t> axes);

}  // namespace symshape
