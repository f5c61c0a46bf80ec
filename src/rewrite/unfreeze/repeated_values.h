// An exporter expands initial states and class tokens to the traced batch size. These functions recognize the results.
#pragma once

#include <cstddef>

#include "formats/onnx/mutable_model.h"
#include "infer/inference.h"

namespace symshape {

/// Whether all elements of `value` are known to be equal.
bool is_filled(const onnx::MutableModel& model, ValueId value);

/// Whether all slices of `value` along `axis` are known to be equal.
bool is_repeated_along(const onnx::MutableModel& model, const Inference& inference, ValueId value, std::size_t axis);

}  // namespace symshape
