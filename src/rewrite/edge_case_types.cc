#include "rewrite/edge_case_types.h"

#include <algorithm>
#include <span>
#include <string>

#include "base/format.h"

namespace symshape {

EdgeCaseTypes::EdgeCaseTypes(const Inference& inference, Inference& unassumed, DeclaredTypeConverter& converter)
    : unassumed_converter_(unassumed, DetailLevel::Dims, printer_), converter_(converter) {
  // Both inferences bind the same signature, so an input's symbol has the same id in both.
  for (const Input& input : inference.signature.inputs) {
    for (const Dim dim : input.type.shape.value_or(Shape())) {
      if (!is_symbol(dim)) continue;
      const std::string_view name = converter.convert(dim).name;
      input_names_[unassumed_converter_.convert(unassumed.pool.symbol(dim.node()->single_symbol)).name] = name;
      size_counts_[name] = 1;
    }
  }
  find_consumers(inference.program);
  find_source_types(inference);
}

void EdgeCaseTypes::find_consumers(const Program& program) {
  has_consumer_.resize(program.values.size());
  const auto mark_values = [this](std::span<const ValueId> values) {
    for (const ValueId value : values) {
      if (value != kNoValue) has_consumer_[value] = true;
    }
  };
  for (const Node& node : program.graph.nodes) {
    mark_values(node.inputs);
    for (const Attribute& attribute : node.operation->attributes) {
      if (attribute.graph != nullptr) mark_values(attribute.graph->captures);
    }
  }
}

void EdgeCaseTypes::find_source_types(const Inference& inference) {
  const Program& program = inference.program;
  const auto has_stored_shape = [&](const Node& node) {
    const ValueId value = node.outputs.empty() ? kNoValue : node.outputs.front();
    return value != kNoValue && program.values[value].declared != nullptr && has_consumer(value);
  };
  if (std::ranges::none_of(program.graph.nodes, has_stored_shape)) return;

  const auto is_same_dim = [](DeclaredDim a, DeclaredDim b) { return a.size == b.size && a.name == b.name; };
  boost::unordered_flat_set<std::pair<const Type*, const DeclaredType*>> visited;
  boost::unordered_flat_set<std::string> new_shapes;
  for (const Node& node : program.graph.nodes) {
    for (const ValueId value : node.outputs) {
      const Type* const type = value == kNoValue ? nullptr : inference.types[value];
      if (type == nullptr || !type->shape) continue;
      const DeclaredType* const declared = program.values[value].declared;
      if (!visited.emplace(type, declared).second) continue;
      if (declared != nullptr && declared->is_ranked &&
          std::ranges::equal(declared->dims, converter_.convert(*type).dims, is_same_dim)) {
        source_types_.insert(type);
      } else {
        new_shapes.insert(to_string(*type->shape));
      }
    }
  }
  boost::unordered::erase_if(source_types_,
                             [&](const Type* type) { return new_shapes.contains(to_string(*type->shape)); });
}

DeclaredType EdgeCaseTypes::weaken_type(const DeclaredType& assumed, SubgraphTypes::Entry unassumed,
                                        bool allows_suffixes) {
  if (unassumed.type == nullptr) return converter_.drop_rank(assumed);
  return weaken_type(assumed, unassumed_converter_.convert(*unassumed.type, unassumed.varying_axes), allows_suffixes);
}

DeclaredType EdgeCaseTypes::weaken_type(const DeclaredType& assumed, const DeclaredType& unassumed,
                                        bool allows_suffixes) {
  DeclaredType type = assumed;
  if (assumed.member != nullptr && unassumed.member != nullptr) {
    type.member = arena_.make(weaken_type(*assumed.member, *unassumed.member, allows_suffixes));
    return type;
  }
  if (!unassumed.is_ranked || unassumed.dims.size() != assumed.dims.size()) return converter_.drop_rank(assumed);
  const std::span<DeclaredDim> dims = arena_.allocate<DeclaredDim>(assumed.dims.size());
  std::ranges::transform(assumed.dims, unassumed.dims, dims.begin(),
                         [&](DeclaredDim a, DeclaredDim b) { return weaken_dim(a, b, allows_suffixes); });
  type.dims = dims;
  return type;
}

DeclaredDim EdgeCaseTypes::weaken_dim(DeclaredDim assumed, DeclaredDim unassumed, bool allows_suffixes) {
  if (unassumed.size >= 0) return unassumed;
  if (const auto input = input_names_.find(unassumed.name); input != input_names_.end()) return {.name = input->second};
  const std::string_view name = assumed.size >= 0 ? converter_.convert_to_named_dim(assumed.size).name : assumed.name;
  if (!allows_suffixes) return {.name = name};
  if (name.empty() || unassumed.name.empty()) return {};
  const auto [entry, is_new] = stored_names_.try_emplace({name, unassumed.name}, name);
  if (is_new) {
    // Hiding stores a number that always holds as its plain name, so here that name is taken.
    int& size_count = size_counts_.try_emplace(name, assumed.size >= 0 ? 1 : 0).first->second;
    if (++size_count > 1) entry->second = arena_.copy_string(format_text("{} #{}", name, size_count));
  }
  return {.name = entry->second};
}

}  // namespace symshape
