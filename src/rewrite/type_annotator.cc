#include "rewrite/type_annotator.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <optional>
#include <tuple>

#include "expr/substitute.h"
#include "rewrite/declared_inputs.h"
#include "rewrite/edge_case_types.h"
#include "rewrite/metadata.h"
#include "rewrite/shape_hiding.h"
#include "rewrite/stored_types.h"
#include "rewrite/subgraph_state.h"

namespace symshape {
namespace {

using Kind = DeclaredType::Kind;

DeclaredDim make_unknown_dim(DeclaredDim /*dim*/) { return {}; }
DeclaredDim drop_dim_name(DeclaredDim dim) { return {.size = dim.size}; }

class TypeAnnotator {
 public:
  TypeAnnotator(onnx::Edit& edit, Inference& inference, Inference& unassumed, DetailLevel detail)
      : edit_(edit),
        inference_(inference),
        unassumed_(unassumed),
        program_(inference.program),
        detail_(detail),
        converter_(inference, detail, printer_) {
    for (const NodeDiagnostic& diagnostic : inference.trusted) {
      if (diagnostic.node != nullptr) trusted_nodes_.insert(diagnostic.node);
    }
  }

  void annotate_model(Solver& input_sizes) {
    edit_.drop_other_value_info();
    annotate_inputs(input_sizes);
    if (&unassumed_ != &inference_) edge_cases_.emplace(inference_, unassumed_, converter_);
    hiding_ = compute_shape_hiding(edit_, inference_);
    annotate_graph(program_.graph, kTopGraph);
    for (const ValueId output : program_.graph.outputs) annotate_output(output);
    write_metadata(edit_, inference_, printer_);
  }

 private:
  /// Each pair has the result of `inference_`, and that of `unassumed_`.
  struct GraphStates {
    GraphState assumed;
    GraphState unassumed;
  };
  struct ValueTypes {
    SubgraphTypes::Entry assumed;
    SubgraphTypes::Entry unassumed;
  };
  /// Both types, and whether the value is in the top graph.
  using TypeKey = std::tuple<const Type*, const Type*, bool>;

  static constexpr GraphStates kTopGraph{GraphState::Top, GraphState::Top};

  const DeclaredType* get_declared_type(ValueId value) const { return program_.values[value].declared; }
  void store_type(ValueId value, const DeclaredType& type) { edit_.set_type(value, edit_.encode_type(type)); }

  void annotate_inputs(Solver& input_sizes) {
    for (const Input& input : inference_.signature.inputs) {
      if (!input.type.shape || get_declared_type(input.value) == nullptr) continue;
      const DeclaredType& type = *get_declared_type(input.value);
      const auto [dims, is_changed] = compute_input_dims(inference_, input, input_sizes);
      for (std::size_t axis = 0; axis < dims.size(); ++axis) {
        const Dim dim = (*input.type.shape)[axis];
        if (!dim.is_constant()) converter_.reserve_name(dims[axis].name, dim);
      }
      if (is_changed) store_type(input.value, {Kind::Tensor, type.dtype, true, dims});
    }
    for (const ValueId input : program_.graph.inputs) {
      inputs_.insert(input);
      if (program_.values[input].constant == nullptr || get_declared_type(input) == nullptr) continue;
      const auto is_same_input = [&](const Input& bound) { return bound.value == input; };
      for (const DeclaredDim& dim : get_declared_type(input)->dims) {
        if (!dim.name.empty() && std::ranges::none_of(inference_.signature.inputs, is_same_input)) {
          converter_.reserve_name(dim.name, std::nullopt);
        }
      }
    }
  }

  void annotate_graph(const Graph& graph, GraphStates states) {
    for (const ValueId initializer : graph.initializers) {
      if (get_declared_type(initializer) != nullptr && !inputs_.contains(initializer))
        annotate_value(initializer, states);
    }
    const bool has_subgraphs = edit_.model().has_subgraphs();
    for (const Node& node : graph.nodes) {
      for (const ValueId output : node.outputs) {
        if (output != kNoValue) annotate_value(output, states);
      }
      if (!has_subgraphs) continue;
      for (const Attribute& attribute : node.operation->attributes) {
        if (attribute.graph == nullptr) continue;
        annotate_graph(*attribute.graph, {get_subgraph_state(inference_, states.assumed, node, *attribute.graph),
                                          get_subgraph_state(unassumed_, states.unassumed, node, *attribute.graph)});
        keep_body_signature(*attribute.graph);
      }
    }
  }

  ValueTypes get_value_types(ValueId value, GraphStates states) {
    const SubgraphTypes::Entry assumed = get_inferred_type(inference_, value, states.assumed);
    return {assumed, edge_cases_ ? get_inferred_type(unassumed_, value, states.unassumed) : assumed};
  }

  DeclaredType convert_types(const ValueTypes& types, GraphStates states, bool allows_suffixes = true) {
    const DeclaredType type = converter_.convert(*types.assumed.type, types.assumed.varying_axes);
    if (!edge_cases_ || (states.assumed == GraphState::Top && edge_cases_->is_stored_in_source(types.assumed.type)))
      return type;
    return edge_cases_->weaken_type(type, types.unassumed, allows_suffixes);
  }

  bool is_hidden(ValueId value) const {
    return !hiding_.empty() && hiding_[value] != ShapeHiding::None && program_.values[value].constant == nullptr;
  }

  /// What the source already stores is not hidden, because the runtime may derive a result from it.
  void store_hidden_type(ValueId value, const DeclaredType& type) {
    const DeclaredType* const declared = get_declared_type(value);
    const bool has_declared_rank =
        declared != nullptr && declared->is_ranked && declared->dims.size() == type.dims.size();
    if (hiding_[value] == ShapeHiding::WholeShape && !has_declared_rank &&
        !std::ranges::contains(program_.graph.outputs, value))
      return store_type(value, converter_.drop_rank(type));
    std::vector<DeclaredDim> dims(type.dims.begin(), type.dims.end());
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].size >= 0 && !(has_declared_rank && declared->dims[axis].size == dims[axis].size))
        dims[axis] = converter_.convert_to_named_dim(dims[axis].size);
    }
    store_type(value, {Kind::Tensor, type.dtype, type.is_ranked, dims});
  }

  void annotate_value(ValueId value, GraphStates states) {
    const ValueTypes types = get_value_types(value, states);
    const Type* const type = types.assumed.type;
    if (type == nullptr) return remove_shape(value);
    if (is_hidden(value) && type->shape && type->dtype != DType::Unknown)
      return store_hidden_type(value, convert_types(types, states));
    const bool is_top_graph = states.assumed == GraphState::Top;
    if ((types.assumed.varying_axes | types.unassumed.varying_axes) != 0)
      return store_type(value, convert_types(types, states));
    if (const TypeKey key{type, types.unassumed.type, is_top_graph}; key != last_key_) {
      const auto [entry, is_new] = encoded_.try_emplace(key);
      if (is_new) entry->second = edit_.encode_type(convert_types(types, states));
      last_key_ = key;
      last_encoded_ = entry->second;
    }
    edit_.set_type(value, last_encoded_);
    if (!is_top_graph && last_encoded_.bytes.empty()) remove_shape(value);
    if (!trusted_nodes_.empty() && get_declared_type(value) != nullptr)
      keep_declared_dims(value, *type, convert_types(types, states));
  }

  /// Downstream of an operator with no rule, the file's declared type is the only information, so it is kept.
  void keep_declared_dims(ValueId value, const Type& inferred, DeclaredType type) {
    const DeclaredType& declared = *get_declared_type(value);
    if (!inferred.is_tensor()) return;
    if (!inferred.shape || inferred.dtype == DType::Unknown) return store_type(value, declared);
    if (detail_ == DetailLevel::Ranks || !type.is_ranked || declared.dims.size() != type.dims.size()) return;
    std::vector<DeclaredDim> dims(type.dims.begin(), type.dims.end());
    const auto is_trusted = [&](SymbolId id) { return trusted_nodes_.contains(inference_.signature.origins[id].node); };
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const bool is_unknown = dims[axis].size < 0 && dims[axis].name.empty();
      if (is_unknown && std::ranges::any_of(collect_symbols((*inferred.shape)[axis]), is_trusted))
        dims[axis] = declared.dims[axis];
    }
    type.dims = dims;
    store_type(value, type);
  }

  /// ONNX's checker demands that each output of the top graph has a rank. The runtime shares no buffer with an output,
  /// so one that no node reads needs no suffixes.
  void annotate_output(ValueId output) {
    const ValueTypes types = get_value_types(output, kTopGraph);
    const Type* const inferred = types.assumed.type;
    if (inputs_.contains(output) || inferred == nullptr) return;
    const DeclaredType type = convert_types(types, kTopGraph, edge_cases_ && edge_cases_->has_consumer(output));
    if (type.is_ranked || type.member != nullptr) {
      if (!edge_cases_ || is_hidden(output)) return annotate_value(output, kTopGraph);
      store_type(output, type);
      if (!trusted_nodes_.empty() && get_declared_type(output) != nullptr) keep_declared_dims(output, *inferred, type);
    } else if (get_declared_type(output) != nullptr && (trusted_nodes_.empty() || !inferred->is_tensor())) {
      store_type(output, converter_.map_dims(*get_declared_type(output), make_unknown_dim));
    }
  }

  /// The runtime derives results from the sizes that a body declares for its inputs and outputs, so those stay. The
  /// names are removed, because they may clash with the stored formulas.
  void keep_body_signature(const Graph& graph) {
    if (graph.inputs.empty()) return;
    for (const std::span<const ValueId> values : {graph.inputs, graph.outputs}) {
      for (const ValueId value : values) {
        if (get_declared_type(value) != nullptr && !std::ranges::binary_search(graph.captures, value))
          store_type(value, converter_.map_dims(*get_declared_type(value), drop_dim_name));
      }
    }
  }

  void remove_shape(ValueId value) {
    if (get_declared_type(value) == nullptr) return;
    const auto [entry, is_new] = rankless_.try_emplace(get_declared_type(value));
    if (is_new) entry->second = edit_.encode_type(converter_.drop_rank(*get_declared_type(value)));
    edit_.set_type(value, entry->second);
  }

  onnx::Edit& edit_;
  Inference& inference_;
  Inference& unassumed_;
  const Program& program_;
  DetailLevel detail_;
  Printer printer_;
  DeclaredTypeConverter converter_;
  std::optional<EdgeCaseTypes> edge_cases_;
  boost::unordered_flat_set<const Node*> trusted_nodes_;
  boost::unordered_flat_set<ValueId> inputs_;
  boost::unordered_flat_map<TypeKey, onnx::EncodedType> encoded_;
  boost::unordered_flat_map<const DeclaredType*, onnx::EncodedType> rankless_;
  std::vector<ShapeHiding> hiding_;
  TypeKey last_key_;
  onnx::EncodedType last_encoded_;
};

}  // namespace

void store_types(onnx::Edit& edit, Inference& inference, Inference& unassumed, DetailLevel detail,
                 Solver& input_sizes) {
  TypeAnnotator(edit, inference, unassumed, detail).annotate_model(input_sizes);
}

}  // namespace symshape
