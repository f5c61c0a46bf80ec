#include "rewrite/unfreeze/size_planner.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>

#include "base/format.h"
#include "base/text.h"
#include "expr/print.h"
#include "expr/substitute.h"
#include "rewrite/unfreeze/refusal.h"

namespace symshape {
namespace {

constexpr std::string_view kPlaceholderName = "SymshapePlannedSizes";
/// Each change that a guard requires, and each split axis, takes another inference.
constexpr std::size_t kMaxPlanInferences = 512;

struct SizeOperandEntry {
  std::string_view op_type;
  std::size_t input_index;
};

constexpr std::array kSizeOperands{SizeOperandEntry{"Reshape", 1},        SizeOperandEntry{"Expand", 1},
                                   SizeOperandEntry{"Resize", 3},         SizeOperandEntry{"Slice", 2},
                                   SizeOperandEntry{"Tile", 1},           SizeOperandEntry{"Range", 1},
                                   SizeOperandEntry{"ConstantOfShape", 0}};

/// The sizes that `target` gives at `values`, with 0 and -1 resolved. Empty if that is not known, or a size is 0.
std::vector<std::int64_t> evaluate_reshape_target(const Shape& input, const Elements& target,
                                                  const SymbolAssignment& values) {
  std::vector<std::int64_t> sizes;
  std::int64_t remaining = evaluate_at(input.count_elements(), values).value_or(0);
  for (const Expr entry : target) {
    const bool is_copied = entry.is(0) && sizes.size() < input.rank();
    const std::int64_t size = evaluate_at(is_copied ? input[sizes.size()] : entry, values).value_or(0);
    if (size == 0 || size < -1 || remaining % size != 0) return {};
    if (size > 0) remaining /= size;
    sizes.push_back(size);
  }
  std::ranges::replace(sizes, -1, remaining);
  return remaining > 0 ? sizes : std::vector<std::int64_t>();
}

/// Names the constants that may cause a pin, when none of them equals the pinned size.
std::string describe_related_constants(PinCause& cause) {
  const Inference& inference = cause.get_inference();
  DimProvenance& provenance = cause.get_provenance();
  std::string text;
  if (!cause.constant_path.empty())
    text = format_text(", given the sizes in {}",
                       quote_name(inference.program.values[cause.constant_path.back().location.value].name));
  for (const auto& [location, size] : std::views::reverse(provenance.trace_sizes(cause.symbolic_sizes))) {
    const Node* node = provenance.get_producer(location.value);
    if (node != nullptr && (node->operation->name == "Pad" || node->operation->name == "Slice"))
      return format_text("{}; the operands of {} may have been computed for the traced size", text,
                         format_node_label(*node));
  }
  return text;
}

bool is_positive_constant(Expr size) { return size.constant().value_or(0) > 0; }

}  // namespace

SizePlanner::SizePlanner(const InferredModel& source, const UnfreezeRequest& request)
    : source_program_(source.model->program),
      registry_(source.inference->registry),
      dim_names_(join_text(std::views::keys(request.other_dims), " and ")) {
  registry_.add({.name = std::string(kPlaceholderName),
                 .rule = {[this](const Operands& in, Constraints& c) { return infer_placeholder(in, c); }}});
  insert_placeholders(source, request);
  choose_traced_values(source, request);
}

void SizePlanner::insert_placeholders(const InferredModel& source, const UnfreezeRequest& request) {
  onnx::MutableModel model(*source.model);
  request.store_input_types(model, request.batch);
  remove_stored_shapes(model);
  // A placeholder reads an input with each opened dim, which gives its rule access to the symbols.
  onnx::ValueList opened_inputs;
  for (const std::string& name : std::views::keys(request.other_dims)) {
    opened_inputs.push_back(std::ranges::find_if(request.inputs, [&](const RequestedInput& input) {
                              return input.find_axis(name).has_value();
                            })->value);
  }
  for (onnx::MutableNode& node : model.top_graph().nodes()) {
    const auto* entry = std::ranges::find_if(
        kSizeOperands, [&](const SizeOperandEntry& candidate) { return node.is(candidate.op_type); });
    if (entry == kSizeOperands.end() || node.get_input(entry->input_index) == kNoValue) continue;
    const Type& type = *source.inference->types[node.inputs[entry->input_index]];
    if (!type.elements || !is_integer(type.dtype)) continue;
    onnx::ValueList inputs{node.inputs[entry->input_index], node.inputs[0]};
    inputs.insert(inputs.end(), opened_inputs.begin(), opened_inputs.end());
    const ValueId planned = model.add_node(onnx::InsertionPoint::before(node), kPlaceholderName, inputs,
                                           {{"index", static_cast<std::int64_t>(operands_.size())}});
    model.set_input(node, entry->input_index, planned);
    operands_.push_back({node.source, entry->input_index, planned});
  }
  model_ = model.build();
}

// A dim that is dynamic in the source gets a size that it accepts, and that is unlikely to equal a constant.
void SizePlanner::choose_traced_values(const InferredModel& source, const UnfreezeRequest& request) {
  ExprPool pool;
  const Signature signature = bind_signature(model_->program, {}, pool);
  traced_values_.resize(signature.origins.size());
  Solver& solver = source.inference->solver;
  const Solver::Scope scope(solver);
  for (SymbolId id = 0; id < signature.origins.size(); ++id) {
    const SymbolOrigin& origin = signature.origins[id];
    if (origin.kind != SymbolOrigin::Kind::Axis) continue;
    const RequestedDim& dim =
        std::ranges::find(request.inputs, origin.input, &RequestedInput::value)->dims[origin.index];
    if (const auto opened = request.other_dims.find(dim.name); opened != request.other_dims.end()) {
      traced_values_[id] = opened->second;
      opened_symbols_.insert(id);
      continue;
    }
    const Dim size = solver.simplify((*source.inference->types[origin.input]->shape)[origin.index]);
    if (size.is_constant()) traced_values_[id] = size.offset();
    if (!is_symbol(size)) continue;
    const SizeSet& sizes = solver.get_sizes(size.node()->single_symbol);
    const std::int64_t preferred_size = 36 + (4 * static_cast<std::int64_t>(id));
    traced_values_[id] =
        sizes.find_successor(preferred_size).or_else([&] { return sizes.find_predecessor(preferred_size + 1); });
    if (traced_values_[id]) solver.add_constraint(size == *traced_values_[id]);
  }
}

bool SizePlanner::depends_on_opened_dim(Expr size) const {
  return std::ranges::any_of(collect_symbols(size), [&](SymbolId id) { return opened_symbols_.contains(id); });
}

Outputs SizePlanner::infer_placeholder(const Operands& in, Constraints& c) {
  const std::int64_t index = in.get_int("index");
  if (index == 0) matcher_.clear_merged_dims();
  SizeOperand& operand = operands_[index];
  operand.has_traced_size = operand.splits_dynamic_axis = false;
  if (!in[0].elements || !in[0].shape) return in[0];
  Elements sizes = *in[0].elements;
  const std::string_view op_type = operand.node->operation->name;
  if (op_type == "Reshape" && in.is_ranked(1)) generalize_reshape_target(operand, in.get_shape(1), sizes, c);
  if (op_type == "Expand" && in.is_ranked(1) && changes_sizes_) {
    for (auto [size, dim] : std::views::zip(std::views::reverse(sizes), std::views::reverse(in.get_shape(1)))) {
      if (size.constant() > 1 && depends_on_opened_dim(dim) && evaluate_at(dim, traced_values_) == size.offset())
        size = dim;
    }
  }
  for (std::size_t input = 2; input < in.size() && !operand.required_sizes.empty(); ++input) {
    const Shape& shape = in.get_shape(input);
    const auto symbolic = std::ranges::find(shape, false, &Dim::is_constant);
    if (symbolic == shape.end()) continue;
    Substitution translate([pool = symbolic->node()->pool](SymbolId id) { return pool->symbol(id); });
    for (const auto& [element, size] : operand.required_sizes) sizes[element] = translate(size);
    break;
  }
  return Type(in[0].dtype, *in[0].shape, std::move(sizes));
}

void SizePlanner::generalize_reshape_target(SizeOperand& operand, const Shape& input, Elements& target,
                                            Constraints& c) {
  if (std::ranges::none_of(input, [&](Dim dim) { return depends_on_opened_dim(dim); })) return;
  const std::vector<std::int64_t> traced_sizes = evaluate_reshape_target(input, target, traced_values_);
  if (traced_sizes.empty()) return;
  const auto agrees_with_target = [&](const std::optional<ReshapeMatch>& match) {
    return match && std::ranges::equal(target, match->shape, [](Expr entry, Dim dim) {
             return !is_positive_constant(entry) || entry.is(dim);
           });
  };
  const std::optional<ReshapeMatch> match = matcher_.match_shape(c, input, traced_sizes, operand.growing_part);
  if (!match || agrees_with_target(match)) return;
  if (match->splits_dynamic_axis &&
      agrees_with_target(matcher_.match_shape(c, input, traced_sizes, GrowingPart::Inner)))
    return;
  Elements generalized = target;
  for (std::size_t axis = 0; axis < target.size(); ++axis) {
    const Dim dim = match->shape[axis];
    if (!is_positive_constant(target[axis]) || dim.is_constant()) continue;
    if (!depends_on_opened_dim(dim)) return;
    generalized[axis] = dim;
  }
  operand.has_traced_size = true;
  operand.splits_dynamic_axis = match->splits_dynamic_axis;
  if (changes_sizes_) target = std::move(generalized);
}

std::optional<SizePlanner::Pin> SizePlanner::find_first_pin(const Inference& inference) const {
  std::optional<Pin> first;
  const std::span<const Node> nodes = inference.program.graph.nodes;
  // A node in a subgraph or a function comes last, because it cannot be repaired.
  const auto get_order = [&](const Node* node) {
    return node->position < nodes.size() && &nodes[node->position] == node ? node->position : nodes.size();
  };
  for (const Guard& guard : inference.guards) {
    for (const GuardSource& source : guard.sources) {
      if (source.node == nullptr || (first && get_order(first->source->node) <= get_order(source.node))) continue;
      const auto symbol = std::ranges::find_if(
          opened_symbols_, [&](SymbolId id) { return is_pinned_by(source.condition, id, traced_values_); });
      if (symbol != opened_symbols_.end()) first = {*symbol, &source};
    }
  }
  return first;
}

const Node& SizePlanner::get_source_node(const Node& node) const {
  const auto found = std::ranges::find_if(source_program_.graph.nodes, [&](const Node& source) {
    return std::ranges::equal(source.outputs, node.outputs);
  });
  return found == source_program_.graph.nodes.end() ? node : *found;
}

void SizePlanner::remove_pin(const Inference& inference, const Pin& pin) {
  const auto make_error = [&](std::string_view reason) {
    return make_refusal_error(inference.pool.name(pin.symbol), get_source_node(*pin.source->node), reason);
  };
  const std::string requirement = format_text("it requires {}", to_string(pin.source->condition));
  std::unique_ptr<PinCause> cause = PinCause::find_cause(inference, *pin.source, traced_values_);
  if (cause == nullptr) throw make_error(requirement);
  if (!cause->is_equal_size) throw make_error(requirement + describe_related_constants(*cause));

  const Expr required_size = cause->symbolic_sizes.front().size;
  const std::optional<std::int64_t> traced_size = evaluate_at(required_size, traced_values_);
  for (const auto& [location, size] : cause->constant_path) {
    if (!traced_size || size.constant() != traced_size) break;
    const auto operand = std::ranges::find(operands_, location.value, &SizeOperand::planned_value);
    if (operand == operands_.end() || !location.is_element || operand->node->operation->name == "Reshape") continue;
    if (causes_.size() == kMaxPlanInferences)
      throw make_error(format_text("more than {} sizes would have to change", kMaxPlanInferences));
    if (!operand->required_sizes.try_emplace(location.index, required_size).second) break;
    causes_.push_back(std::move(cause));
    return;
  }
  const auto& [location, size] = cause->constant_path.back();
  const std::string constant = format_constant_location(cause->get_inference(), cause->get_provenance(), location);
  if (location.is_element)
    throw make_error(format_text("{}, because {} is {}, and no single formula can replace it", requirement, constant,
                                 to_string(size)));
  throw make_error(format_text("{}, because {} has size {}, and its contents hold only for that size", requirement,
                               constant, to_string(size)));
}

// The plan lets the outer part of each split axis grow. That is the only choice if the other one pins a dim.
void SizePlanner::require_unique_splits() {
  std::vector<SizeOperand*> splits;
  for (SizeOperand& operand : operands_) {
    if (operand.splits_dynamic_axis) splits.push_back(&operand);
  }
  for (SizeOperand* operand : splits) {
    operand->growing_part = GrowingPart::Inner;
    if (splits.size() > kMaxPlanInferences || !find_first_pin(*run_inference(model_->program, registry_, {}))) {
      const Type& target = *plan_->types[operand->node->inputs[1]];
      throw make_refusal_error(
          dim_names_, *operand->node,
          format_text("its target {} = {} splits a dynamic axis, and either part could grow with it",
                      quote_name(source_program_.values[operand->node->inputs[1]].name),
                      to_string(Shape(target.elements->begin(), target.elements->end()))));
    }
    operand->growing_part = GrowingPart::Outer;
  }
}

Inference& SizePlanner::plan_sizes() {
  while (true) {
    plan_ = run_inference(model_->program, registry_, {});
    const std::optional<Pin> pin = find_first_pin(*plan_);
    if (!pin) break;
    if (std::exchange(changes_sizes_, true)) remove_pin(*plan_, *pin);
  }
  if (!plan_->shape_losses.empty() && plan_->shape_losses.front().node != nullptr) {
    const NodeDiagnostic& loss = plan_->shape_losses.front();
    throw make_refusal_error(dim_names_, get_source_node(*loss.node), escape_for_terminal(loss.reason));
  }
  if (changes_sizes_) require_unique_splits();
  return *plan_;
}

}  // namespace symshape
