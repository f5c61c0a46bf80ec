#include "infer/graph_inferencer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.h"
#include "base/scoped_override.h"
#include "infer/unknown_sizes.h"
#include "symshape/error.h"

namespace symshape {
namespace {

constexpr int kMaxNesting = 128;
// Nodes in functions and loops are visited many times. The limit is `kVisitsPerValue` for each value plus a base
// budget.
constexpr std::int64_t kVisitsPerValue = 64;
constexpr std::int64_t kBaseVisitBudget = 500'000;
constexpr std::size_t kMaxExpectedDistinctNodes = 800;
constexpr std::size_t kMaxCseEntriesPerValue = 8;
constexpr int kMaxSkippedCopies = 4;

bool has_data_dependent_dim(const Type* type) {
  return type != nullptr && type->shape &&
         std::ranges::any_of(*type->shape, [](Dim dim) { return depends_on_data(dim); });
}

void record_first_locations(Inference& inference, const Node& node) {
  for (const ValueId value : node.outputs) {
    if (value == kNoValue) continue;
    const auto record = [&](std::span<const Expr> sizes, bool are_elements) {
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        if (!is_symbol(sizes[i]) || !depends_on_data(sizes[i])) continue;
        std::optional<SizeLocation>& first_location =
            inference.signature.origins[sizes[i].node()->single_symbol].first_location;
        if (!first_location) first_location = {value, i, are_elements};
      }
    };
    const Type& type = *inference.types[value];
    if (type.shape) record(*type.shape, false);
    if (type.elements && is_integer_or_bool(type.dtype)) record(*type.elements, true);
  }
}

}  // namespace

GraphInferencer::GraphInferencer(InferenceContext& context, const Registry& registry)
    : context_(context),
      inference_(context.inference),
      types_(inference_.types),
      table_(*inference_.table),
      resolver_(inference_.program, registry),
      cache_(std::min(inference_.program.graph.nodes.size(), kMaxExpectedDistinctNodes)),
      max_visits_(kBaseVisitBudget + kVisitsPerValue * std::ssize(types_)) {}

void GraphInferencer::infer_graph(const Graph& graph) {
  for (const ValueId value : graph.initializers) {
    // In the top graph, an input that the user declared has its type already.
    if (depth_ == 0 && types_[value] != nullptr) continue;
    const Constant* constant = inference_.program.values[value].constant;
    const Type*& type = constant_types_[constant];
    if (type == nullptr) type = table_.intern(get_constant_type(*constant));
    types_[value] = type;
  }
  visit_count_ += std::ssize(graph.nodes) + 1;
  if (visit_count_ > max_visits_) {
    throw Error(Error::Kind::BadFile,
                format_text("the model's functions and subgraphs expand to more than {} nodes", max_visits_));
  }
  version_ = inference_.solver.version();
  DataDependentCseTable cse_table;
  for (const Node& node : graph.nodes) {
    if (!try_apply_cached_result(node)) visit_node(node, cse_table);
  }
}

// The fast path: leaves the input types in `inputs_`, and returns whether the cache had the results.
inline bool GraphInferencer::try_apply_cached_result(const Node& node) {
  if (inputs_.size() < node.inputs.size()) inputs_.resize(node.inputs.size());
  const Type** slot = inputs_.data();
  for (const ValueId input : node.inputs) {
    const Type* type = input == kNoValue ? nullptr : types_[input];
    *slot++ = type == nullptr ? nullptr : table_.resimplify(type, version_);
  }
  const ResultCache::Entry* cached = cache_.find({node, {inputs_.data(), node.inputs.size()}});
  if (cached == nullptr || (cached->version != version_ && !inference_.solver.is_unchanged_since(cached->version, 0)))
    return false;
  store_results(node, cached->results);
  if (cached->has_diagnostics) replay_diagnostics(node, *cached);
  return true;
}

void GraphInferencer::visit_node(const Node& node, DataDependentCseTable& cse_table) {
  const ResultTypes inputs(inputs_.begin(), inputs_.begin() + std::ssize(node.inputs));
  const ResolvedOperation& resolved = resolver_(*node.operation);
  const bool is_cse_candidate = resolved.is_deterministic && !node.inputs.empty();
  if (is_cse_candidate && !cse_table.empty() && reuse_equivalent_node(node, cse_table)) return;
  const std::size_t symbols = inference_.pool.symbol_count();
  const std::size_t unchecked = inference_.unchecked.size();
  const std::size_t trusted = inference_.trusted.size();
  const std::size_t deviation_count = context_.deviations.size();
  const std::size_t value_range_count = context_.value_ranges.size();
  const std::size_t run_count = runs_->size();
  const ResultTypes results = infer_node(node, resolved, inputs);
  version_ = inference_.solver.version();
  store_results(node, results);
  if (resolved.function != nullptr) {
    for (Deviation& deviation : std::span(context_.deviations).subspan(deviation_count)) deviation.call_node = &node;
  }
  // A result with new symbols is not cached, because another node's data gives other sizes.
  if (inference_.pool.symbol_count() == symbols) {
    if (resolved.is_cacheable && context_.deviations.size() == deviation_count &&
        context_.value_ranges.size() == value_range_count && !context_.ignores_overflow)
      cache_result({node, inputs}, results, unchecked, trusted, run_count);
    return;
  }
  if (depth_ == 0) record_first_locations(inference_, node);
  if (depth_ > 0 && is_cse_candidate) record_symbol_causes(inference_, node, inputs, symbols);
  if (is_cse_candidate && std::ranges::any_of(results, has_data_dependent_dim)) {
    if (auto& others = cse_table[find_original_value(node.inputs.front())]; others.size() < kMaxCseEntriesPerValue)
      others.push_back(&node);
  }
}

// Skips the nodes that return their input unchanged, such as an Expand to the same shape.
ValueId GraphInferencer::find_original_value(ValueId value) {
  if (!producers_) producers_.emplace(inference_.program);
  for (int step = 0; step < kMaxSkippedCopies; ++step) {
    const Node* node = producers_->find_producer(value);
    if (node == nullptr || node->inputs.empty() || node->inputs.front() == kNoValue ||
        !is_onnx_operator(*node, {"Identity", "Expand", "Reshape", "Cast"}))
      break;
    const Type* input = types_[node->inputs.front()];
    if (input == nullptr || types_[value] == nullptr) break;
    input = table_.resimplify(input, version_);
    const Type* output = table_.resimplify(types_[value], version_);
    if (!input->shape || !output->shape || input->dtype != output->dtype || !input->shape->is(*output->shape)) break;
    value = node->inputs.front();
  }
  return value;
}

// Common-subexpression elimination. PyTorch exports `a[mask] + b[mask]` with a NonZero for each operand, and both must
// get the same symbol.
bool GraphInferencer::reuse_equivalent_node(const Node& node, const DataDependentCseTable& cse_table) {
  const auto candidates = cse_table.find(find_original_value(node.inputs.front()));
  if (candidates == cse_table.end()) return false;
  const auto are_equal = [this](ValueId a, ValueId b) { return find_original_value(a) == find_original_value(b); };
  const auto have_same_presence = [](ValueId a, ValueId b) { return (a == kNoValue) == (b == kNoValue); };
  for (const Node* equivalent : candidates->second) {
    if (equivalent->operation != node.operation || !std::ranges::equal(equivalent->inputs, node.inputs, are_equal) ||
        !std::ranges::equal(equivalent->outputs, node.outputs, have_same_presence))
      continue;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) types_[node.outputs[i]] = types_[equivalent->outputs[i]];
    }
    return true;
  }
  return false;
}

void GraphInferencer::replay_diagnostics(const Node& node, const ResultCache::Entry& entry) {
  for (const std::string_view reason : entry.unchecked) inference_.unchecked.push_back({&node, std::string(reason)});
  for (const std::string_view reason : entry.trusted) inference_.trusted.push_back({&node, std::string(reason)});
  for (const SubgraphRun& run : entry.runs) runs_->emplace_back(run).node = &node;
}

void GraphInferencer::cache_result(ResultCache::Key key, TypeList results, std::size_t first_unchecked,
                                   std::size_t first_trusted, std::size_t first_run) {
  if (results.size() > ResultCache::kMaxOutputs) return;
  Arena& arena = cache_.arena();
  const auto copy_reasons_since = [&arena](const std::vector<NodeDiagnostic>& diagnostics, std::size_t first) {
    SmallVector<std::string_view, 2> reasons;
    for (const NodeDiagnostic& diagnostic : std::span(diagnostics).subspan(first)) {
      if (std::ranges::find(reasons, diagnostic.reason) == reasons.end())
        reasons.push_back(arena.copy_string(diagnostic.reason));
    }
    return arena.copy(reasons);
  };
  key.inputs = arena.copy(key.inputs);
  ResultCache::Entry entry{key, arena.copy(results), version_};
  entry.has_diagnostics = inference_.unchecked.size() > first_unchecked || inference_.trusted.size() > first_trusted;
  if (entry.has_diagnostics) {
    entry.unchecked = copy_reasons_since(inference_.unchecked, first_unchecked);
    entry.trusted = copy_reasons_since(inference_.trusted, first_trusted);
  }
  if (runs_->size() > first_run) {
    entry.has_diagnostics = true;
    entry.runs = arena.copy(std::span<const SubgraphRun>(*runs_).subspan(first_run));
  }
  cache_.add(entry);
}

void GraphInferencer::record_subgraph_types(const Graph& graph) {
  const bool is_first_visit = inference_.subgraphs.add_visit(graph);
  const auto record = [&](std::span<const ValueId> values) {
    for (const ValueId value : values) {
      if (value == kNoValue) continue;
      const Type* type = types_[value] == nullptr ? nullptr : table_.resimplify(types_[value], version_);
      inference_.subgraphs.add_type(value, type, is_first_visit);
    }
  };
  record(graph.initializers);
  for (const Node& node : graph.nodes) record(node.outputs);
}

void GraphInferencer::record_graph_visit(const Graph& graph) {
  GraphVisit& visit = inference_.rewrite_records.graph_visits.emplace_back(&graph);
  const auto record = [&](std::span<const ValueId> values) {
    for (const ValueId value : values) {
      if (value != kNoValue) visit.types.emplace_back(value, types_[value]);
    }
  };
  record(graph.inputs);
  record(graph.initializers);
  for (const Node& node : graph.nodes) record(node.outputs);
}

void GraphInferencer::record_run(SubgraphVisit visit) {
  const Graph& graph = *visit.graph;
  if (call_.function != nullptr && call_.function->body == &graph) visit.function = call_.function;
  const auto record = [&](std::span<const ValueId> values) {
    for (const ValueId value : values) visit.types.push_back(value == kNoValue ? nullptr : types_[value]);
  };
  visit.types.reserve(graph.inputs.size() + graph.initializers.size() + graph.nodes.size());
  record(graph.inputs);
  record(graph.initializers);
  for (const Node& node : graph.nodes) record(node.outputs);
  runs_->push_back({node_, inference_.subgraphs.store_visit(std::move(visit)), true, repetition_});
}

Outputs GraphInferencer::infer_nested_graph(const Graph& graph) {
  if (depth_ >= kMaxNesting) {
    throw Error(Error::Kind::BadFile,
                format_text("functions and subgraphs nest more than {} deep, or a function calls itself", kMaxNesting));
  }
  const ScopedOverride depth_override(depth_, depth_ + 1);
  const bool is_for_rewrite = inference_.options.rewrite_mode.has_value();
  SubgraphVisit visit{&graph};
  try {
    const ScopedOverride runs_override(runs_, &visit.runs);
    infer_graph(graph);
  } catch (const InfeasiblePathError&) {
    if (is_for_rewrite) inference_.rewrite_records.aborted_graphs.push_back(&graph);
    throw;
  }
  record_run(std::move(visit));
  if (!is_speculative_ && call_.function == nullptr) record_subgraph_types(graph);
  if (!is_speculative_ && call_.function != nullptr) inference_.subgraphs.add_visit(graph);
  // A speculative call of a function counts too, because a real call may reuse its cached result.
  if (is_for_rewrite && (!is_speculative_ || call_.function != nullptr)) record_graph_visit(graph);
  Outputs outputs;
  for (const ValueId value : graph.outputs)
    outputs.push_back(value == kNoValue || types_[value] == nullptr ? Type() : *types_[value]);
  return outputs;
}

Outputs GraphInferencer::infer_function_call(const Operation& operation, const Function& function, TypeList inputs) {
  const std::span<const ValueId> parameters = function.body->inputs;
  if (inputs.size() > parameters.size())
    throw MalformedNodeError{format_text("the function takes {} inputs", parameters.size())};
  for (std::size_t i = 0; i < parameters.size(); ++i) types_[parameters[i]] = i < inputs.size() ? inputs[i] : nullptr;
  const ScopedOverride call_override(call_, CallFrame{&operation, &function});
  return infer_nested_graph(*function.body);
}

Outputs GraphInferencer::infer_subgraph(const Graph& graph, std::span<const Type> inputs) {
  const auto has_default = [this](ValueId value) { return inference_.program.values[value].constant != nullptr; };
  std::size_t input_count = 0;
  for (const ValueId parameter : graph.inputs) {
    if (inputs.size() < graph.inputs.size() && has_default(parameter)) continue;
    if (input_count < inputs.size()) types_[parameter] = finalize_output_type(*node_, Type(inputs[input_count]));
    ++input_count;
  }
  if (input_count != inputs.size())
    throw MalformedNodeError{format_text("its subgraph takes {} inputs, not {}", input_count, inputs.size())};
  return infer_nested_graph(graph);
}

// Leaves the path pushed, unless it throws.
std::optional<Outputs> GraphInferencer::push_path_and_infer(Cond when, const Graph& graph,
                                                            std::span<const Type> inputs) {
  if (!context_.guard_collector.push_path(when)) return std::nullopt;
  try {
    return infer_subgraph(graph, inputs);
  } catch (const InfeasiblePathError&) {
    return std::nullopt;
  } catch (...) {
    context_.guard_collector.discard_path();
    throw;
  }
}

std::optional<Outputs> GraphInferencer::infer_subgraph_if(Cond when, const Graph& graph, std::span<const Type> inputs) {
  std::optional<Outputs> outputs = push_path_and_infer(when, graph, inputs);
  if (!context_.guard_collector.pop_path()) throw InfeasiblePathError{};
  return outputs;
}

std::optional<Outputs> GraphInferencer::infer_speculatively(Cond when, const Graph& graph,
                                                            std::span<const Type> inputs) {
  std::optional<Outputs> outputs;
  run_speculatively(when, false, [&] { outputs = infer_subgraph(graph, inputs); });
  return outputs;
}

void GraphInferencer::run_speculatively(Cond when, bool ignores_overflow, const std::function<void()>& function) {
  const std::array sizes{inference_.unchecked.size(), inference_.trusted.size(), inference_.shape_losses.size(),
                         context_.deviations.size(), context_.value_ranges.size()};
  const ScopedOverride speculative(is_speculative_, true);
  std::vector<SubgraphRun> discarded_runs;
  const ScopedOverride runs_override(runs_, &discarded_runs);
  const ScopedOverride overflow(context_.ignores_overflow, context_.ignores_overflow || ignores_overflow);
  const auto roll_back = [&] {
    context_.guard_collector.discard_path();
    inference_.unchecked.resize(sizes[0]);
    inference_.trusted.resize(sizes[1]);
    inference_.shape_losses.resize(sizes[2]);
    context_.deviations.erase(context_.deviations.begin() + sizes[3], context_.deviations.end());
    context_.value_ranges.erase(context_.value_ranges.begin() + sizes[4], context_.value_ranges.end());
  };
  try {
    if (context_.guard_collector.push_path(when)) function();
  } catch (const InfeasiblePathError&) {
    return roll_back();
  } catch (...) {
    roll_back();
    throw;
  }
  roll_back();
}

}  // namespace symshape
