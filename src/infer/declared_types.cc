#include "infer/declared_types.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "base/format.h"
#include "base/text.h"
#include "expr/read.h"
#include "infer/declaration.h"

namespace symshape {
namespace {

std::string format_dims(const DeclaredType& type) {
  std::string dims;
  for (const DeclaredDim& dim : type.dims) {
    dims += dims.empty() ? "" : ", ";
    dims += dim.size >= 0 ? std::to_string(dim.size) : std::string(dim.name.empty() ? "?" : dim.name);
  }
  return type.is_ranked ? dims : "...";
}

/// A declared size must hold for every accepted input. One that could hold for all data is accepted.
bool may_differ(Inference& inference, Dim first, Dim second) {
  if (first.is(second)) return false;
  try {
    const Cond agrees = inference.solver.simplify_by_cases(first == second);
    if (agrees.node() == nullptr || depends_on_data(agrees)) return agrees.is_false();
    if (const std::optional<SizeSet> counterexamples = inference.solver.solve(!agrees))
      return !counterexamples->empty();
    // PyTorch's formulas are usually correct, but in forms that the solver may not prove equal.
    return inference.program.format != Program::Format::Pt2;
  } catch (const ArithmeticError&) {
    return true;
  }
}

/// ONNX Runtime reuses a tensor's memory for another of the same stored shape and element size, and fails if it is too
/// small. It does not reuse the memory of the graph's outputs.
std::optional<NodeDiagnostic> find_stored_shape_conflict(Inference& inference) {
  const Program& program = inference.program;
  const boost::unordered_flat_set<ValueId> outputs(program.graph.outputs.begin(), program.graph.outputs.end());
  const auto is_specified = [](const DeclaredDim& dim) { return dim.size >= 0 || !dim.name.empty(); };
  boost::unordered_flat_set<std::pair<const DeclaredType*, const Type*>> visited;
  boost::unordered_flat_map<std::string, ValueId> first_by_stored_shape;
  for (const Node& node : program.graph.nodes) {
    for (const ValueId id : node.outputs) {
      const DeclaredType* const declared = id == kNoValue ? nullptr : program.values[id].declared;
      if (declared == nullptr || declared->dims.empty() || outputs.contains(id)) continue;
      const Type* const type = inference.types[id];
      if (!visited.emplace(declared, type).second || !type->shape || !std::ranges::all_of(declared->dims, is_specified))
        continue;
      const std::string key = format_text("{} {}", bits_per_element(declared->dtype), format_dims(*declared));
      const ValueId first = first_by_stored_shape.try_emplace(key, id).first->second;
      const Shape& first_shape = *inference.types[first]->shape;
      const auto is_equal = [&](Dim a, Dim b) { return !may_differ(inference, a, b); };
      if (std::ranges::equal(first_shape, *type->shape, is_equal) ||
          is_equal(first_shape.count_elements(), type->shape->count_elements()))
        continue;
      return NodeDiagnostic{
          &node, format_text("{} and {} have one stored shape but can differ in size, so the runtime may fail when "
                             "it reuses memory; `symshape infer -o` corrects the stored shapes",
                             quote_name(program.values[first].name), quote_name(program.values[id].name))};
    }
  }
  return std::nullopt;
}

class DeclaredTypeVerifier {
 public:
  explicit DeclaredTypeVerifier(Inference& inference) : inference_(inference) {
    for (const Input& input : inference.signature.inputs) {
      const DeclaredType* declared = inference.program.values[input.value].declared;
      if (declared == nullptr || !input.type.shape || declared->dims.size() != input.type.shape->rank()) continue;
      for (std::size_t axis = 0; axis < declared->dims.size(); ++axis) {
        if (!is_anonymous(declared->dims[axis].name))
          dims_by_name_.emplace(declared->dims[axis].name, (*input.type.shape)[axis]);
      }
    }
  }

  bool is_contradicted(const DeclaredType& declared, const Type& type) {
    if (declared.kind != DeclaredType::Kind::Tensor || !type.is_tensor()) return false;
    if (declared.dtype != DType::Unknown && type.dtype != DType::Unknown && declared.dtype != type.dtype) return true;
    if (!declared.is_ranked || !type.shape) return false;
    if (declared.dims.size() != type.shape->rank()) return true;
    for (std::size_t axis = 0; axis < declared.dims.size(); ++axis) {
      if (is_contradicted(declared.dims[axis], (*type.shape)[axis])) return true;
    }
    return false;
  }

  /// Whether a name such as `None` occurs. It asserts nothing, but the runtime compares it like any other name.
  bool has_anonymous_name() const { return has_anonymous_name_; }

 private:
  // In ONNX a name stands for the first dim that has it. PyTorch records formulas in the names of the inputs' dims.
  std::optional<Dim> resolve_dim_name(std::string_view name, Dim dim) {
    if (const auto found = dims_by_name_.find(name); found != dims_by_name_.end()) return found->second;
    if (name.empty()) return std::nullopt;
    if (inference_.program.format != Program::Format::Pt2) {
      has_anonymous_name_ |= is_anonymous(name);
      dims_by_name_.emplace(name, is_anonymous(name) ? std::nullopt : std::optional(dim));
      return std::nullopt;
    }
    const NameResolver resolve = [this](const AstNode& syntax) -> std::optional<Number> {
      const auto found = dims_by_name_.find(get_dotted_name(syntax));
      return found == dims_by_name_.end() || !found->second ? std::nullopt : std::optional<Number>(*found->second);
    };
    std::optional<Dim> formula;
    try {
      formula = inference_.solver.simplify(read_integer(parse_expression(name), resolve));
    } catch (const SyntaxError&) {
      formula.reset();  // it refers to an int argument
    }
    dims_by_name_.emplace(name, formula);
    return formula;
  }

  bool is_contradicted(const DeclaredDim& declared, Dim dim) {
    const std::optional<Dim> declared_dim =
        declared.size >= 0 ? Dim(declared.size) : resolve_dim_name(declared.name, dim);
    return declared_dim && may_differ(inference_, *declared_dim, dim);
  }

  Inference& inference_;
  boost::unordered_flat_map<std::string_view, std::optional<Dim>> dims_by_name_;
  bool has_anonymous_name_ = false;
};

}  // namespace

void verify_declared_types(Inference& inference) {
  DeclaredTypeVerifier verifier(inference);
  for (const Node& node : inference.program.graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (id == kNoValue) continue;
      const Value& value = inference.program.values[id];
      if (value.declared == nullptr || !verifier.is_contradicted(*value.declared, *inference.types[id])) continue;
      inference.contradictions.push_back(
          {&node, format_text("{} is declared as {}[{}] but is {}", value.name, dtype_name(value.declared->dtype),
                              format_dims(*value.declared), to_string(*inference.types[id]))});
    }
  }
  if (inference.program.format != Program::Format::Onnx ||
      (inference.contradictions.empty() && !verifier.has_anonymous_name()))
    return;
  inference.stored_shape_conflict = find_stored_shape_conflict(inference);
  if (inference.stored_shape_conflict) inference.unchecked.push_back(*inference.stored_shape_conflict);
}

}  // namespace symshape
