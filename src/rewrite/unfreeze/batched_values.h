// The layout of each value that depends on the batch, and the nodes that convert between layouts.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <vector>

#include "formats/onnx/mutable_model.h"
#include "infer/inference.h"
#include "rewrite/unfreeze/batch_layout.h"
#include "rewrite/unfreeze/node_emitter.h"

namespace symshape {

/// A value that has no layout is shared: it is the same for all rows, and keeps its shape.
class BatchedValues {
 public:
  /// `inference` has the types of the source.
  BatchedValues(NodeEmitter& emitter, const Inference& inference, BatchSize batch)
      : emitter_(emitter), inference_(inference), batch_(batch), entries_(inference.types.size()) {}

  NodeEmitter& get_emitter() const { return emitter_; }
  const BatchSize& get_batch() const { return batch_; }
  /// The type in the source. `get_shape` throws RewriteRefusal unless it is a tensor of known rank.
  const Type& get_type(ValueId value) const;
  const Shape& get_shape(ValueId value) const;

  bool is_batched(ValueId value) const { return value < entries_.size() && entries_[value].has_value(); }
  const BatchLayout& get_layout(ValueId value) const { return entries_[value]->layout; }

  /// Records that `tensor` holds the rows of `value`, reshaped to `view`, in `layout`. Reshapes it if `view` is not the
  /// value's shape.
  void define_value(ValueId value, ValueId tensor, const Shape& view, const BatchLayout& layout);
  /// Records that each item of the sequence `value` is in `layout`. A sequence is never converted.
  void define_sequence(ValueId value, const BatchLayout& layout) { entries_[value] = Entry{value, layout}; }
  /// A tensor that holds the rows of `value`, reshaped to `view`, in `layout`. A shared value is repeated for each row.
  ValueId convert_value(ValueId value, const Shape& view, const BatchLayout& layout);
  /// A shared value, reshaped to `view`.
  ValueId reshape_shared_value(ValueId value, const Shape& view);

 private:
  struct Entry {
    ValueId tensor;
    BatchLayout layout;
  };
  /// A tensor of the result.
  struct Tensor {
    ValueId id;
    Shape shape;
    /// See `count_outer_elements`.
    Dim outer_count;
  };

  Tensor repeat_shared_value(ValueId value, const Shape& view, const BatchLayout& layout);
  Tensor move_batch(Tensor tensor, Dim row_element_count, Dim outer_count);
  ValueId reshape_tensor(const Tensor& tensor, const Shape& shape);

  NodeEmitter& emitter_;
  const Inference& inference_;
  const BatchSize batch_;
  std::vector<std::optional<Entry>> entries_;
  /// The earlier results of `convert_value`.
  boost::unordered_flat_map<ValueId, std::vector<Tensor>> conversions_;
};

}  // namespace symshape
