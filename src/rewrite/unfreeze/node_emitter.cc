#include "rewrite/unfreeze/node_emitter.h"

#include <algorithm>

#include "base/format.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {
namespace {

constexpr int kAllowZeroOpset = 14;

}  // namespace

NodeEmitter::NodeEmitter(onnx::MutableModel& model, std::vector<SymbolOrigin> origins)
    : model_(model),
      origins_(std::move(origins)),
      point_(onnx::InsertionPoint::at_start(model.top_graph())),
      formulas_(model, point_,
                [this](Expr e) { return is_symbol(e) ? read_symbol(e.node()->single_symbol) : kNoValue; }) {}

void NodeEmitter::set_insertion_point(onnx::InsertionPoint point) {
  point_ = point;
  formulas_.move_to(point);
}

ValueId NodeEmitter::read_symbol(SymbolId symbol) {
  const SymbolOrigin& origin = origins_[symbol];
  const ValueId list =
      origin.kind == SymbolOrigin::Kind::Axis
          ? formulas_.emit_node("Shape", {origin.input})
          : formulas_.emit_cast(formulas_.emit_node("Reshape", {origin.input, formulas_.emit_integer_constant({-1})}),
                                DType::Int64);
  return formulas_.emit_node("Gather",
                             {list, formulas_.emit_integer_constant({static_cast<std::int64_t>(origin.index)})});
}

ValueId NodeEmitter::emit_sizes(const Shape& sizes) {
  std::vector<std::pair<const ExprNode*, std::int64_t>> key;
  for (const Dim size : sizes) {
    if (depends_on_data(size)) throw RewriteRefusal{format_text("the sizes {} depend on data", to_string(sizes))};
    key.emplace_back(size.node(), size.offset());
  }
  if (const auto found = size_vectors_.find(key); found != size_vectors_.end()) return found->second;
  onnx::ValueList parts;
  std::vector<std::int64_t> constants;
  for (const Dim size : sizes) {
    if (size.is_constant()) {
      constants.push_back(size.offset());
      continue;
    }
    if (!constants.empty()) parts.push_back(formulas_.emit_integer_constant(std::exchange(constants, {})));
    parts.push_back(formulas_.emit_integer(size));
  }
  if (!constants.empty() || parts.empty()) parts.push_back(formulas_.emit_integer_constant(constants));
  if (parts.size() == 1) return size_vectors_[key] = parts.front();
  return size_vectors_[key] = add_node("Concat", parts, {{"axis", std::int64_t{0}}});
}

NodeEmitter::ReshapeTarget NodeEmitter::emit_reshape_target(const Shape& shape) {
  const auto is_symbolic = [](Dim size) { return !size.is_constant(); };
  const bool is_empty = shape.count_elements().is(0);
  if (!is_empty && std::ranges::count_if(shape, is_symbolic) <= 1) {
    Shape target = shape;
    std::ranges::replace_if(target, is_symbolic, Dim(-1));
    return {emit_sizes(target)};
  }
  if (get_opset() >= kAllowZeroOpset) return {emit_sizes(shape), {{"allowzero", std::int64_t{1}}}};
  if (is_empty) throw RewriteRefusal{format_text("reshaping to {} needs opset {}", to_string(shape), kAllowZeroOpset)};
  return {emit_sizes(shape)};
}

ValueId NodeEmitter::add_reshape(ValueId tensor, const Shape& shape) {
  const ReshapeTarget target = emit_reshape_target(shape);
  return add_node("Reshape", {tensor, target.sizes}, target.attributes);
}

void NodeEmitter::replace_by_reshape(onnx::MutableNode& node, ValueId tensor, const Shape& shape) {
  const ReshapeTarget target = emit_reshape_target(shape);
  model_.replace_operator(node, "Reshape", {tensor, target.sizes}, target.attributes);
}

}  // namespace symshape
