// Queries on the operators that change only the shape of a tensor.
#pragma once

#include <cstddef>

#include "rewrite/passes/pass_context.h"

namespace symshape {

inline bool is_reshape(const onnx::MutableNode& node) {
  return node.is("Reshape") || node.is("Unsqueeze") || node.is("Squeeze") || node.is("Flatten");
}

/// True also if `allowzero` refers to an attribute of the enclosing function.
inline bool may_allow_zero(const onnx::MutableNode& node) {
  const Attribute* const attribute = node.operation->find_attribute("allowzero");
  return attribute != nullptr && (attribute->kind != Attribute::Kind::Integer || attribute->integers[0] != 0);
}

inline bool have_same_shape(const PassContext& context, ValueId a, ValueId b) {
  const Shape* const first = context.get_shape(a);
  const Shape* const second = context.get_shape(b);
  return first != nullptr && second != nullptr && first->is(*second);
}

/// The values that `value` is a reshape of, directly or through other reshapes, starting with the earliest.
inline onnx::ValueList find_reshape_chain(const PassContext& context, ValueId value) {
  constexpr std::size_t kMaxLength = 4;
  onnx::ValueList chain;
  while (chain.size() < kMaxLength) {
    const onnx::MutableNode* const producer = context.model().value(value).producer;
    if (producer == nullptr || !is_reshape(*producer) || producer->get_input(0) == kNoValue) break;
    value = producer->inputs[0];
    chain.insert(chain.begin(), value);
  }
  return chain;
}

}  // namespace symshape
