#include "contract/executorch.h"

#include <set>

#include "base/format.h"

namespace symshape::contract {
namespace {

Dim read_dim(const JsonNode& node) {
  const std::string kind = node["kind"].as_string();
  if (kind == "constant") return node["value"].as_integer(1);
  if (kind == "range") {
    const JsonNode bounds = node["range"];
    const std::int64_t min = bounds["min"].as_integer(1);
    const std::int64_t max = bounds["max"].as_integer(min);
    return range(min, max, bounds["step"].as_integer(1));
  }
  if (kind != "enum") node["kind"].throw_error("expected constant, range or enum");
  Dim dim({}, node["choices"].read_list(
                  [](const JsonNode& size) { return Range{size.as_integer(1), size.as_integer(1)}; }));
  if (dim.ranges.empty()) node["choices"].throw_error("expected at least one size");
  return dim;
}

/// The inputs or the outputs.
struct ParameterList {
  ParameterList(const JsonNode& list, const std::string& prefix) {
    for (const JsonNode& node : list.items()) {
      Parameter parameter{.name = prefix + std::to_string(parameters.size()), .kind = node["kind"].as_string()};
      if (parameter.kind == "Tensor") {
        parameter.kind.clear();
        parameter.dtype = node["dtype"].as_dtype();
        parameter.shape = node["shape"].read_axes(read_dim);
        for (std::size_t axis = 0; axis < parameter.shape->size(); ++axis) {
          Dim& dim = (*parameter.shape)[axis];
          if (dim.size.empty()) dim.size = format_text("{}_{}", parameter.name, axis);
        }
        tensor_indices.push_back(parameters.size());
      }
      parameters.push_back(std::move(parameter));
    }
  }

  std::vector<Parameter> parameters;
  /// The indices in `parameters` of the tensors, because `tensorIdx` counts only tensors.
  std::vector<std::size_t> tensor_indices;
};

/// Constraints among inputs become guards. A constraint that involves an output is not enforced; it defines the
/// output's size.
class MethodReader {
 public:
  explicit MethodReader(const JsonNode& node) : inputs_(node["inputs"], "input"), outputs_(node["outputs"], "output") {
    for (const JsonNode& constraint : node["runtimeConstraints"].items()) {
      const std::string kind = constraint["kind"].as_string();
      if (kind == "equality") {
        read_equality(constraint["dims"]);
      } else if (kind == "linear") {
        read_linear(constraint);
      } else {
        constraint["kind"].throw_error("expected equality or linear");
      }
    }
  }

  MethodSpec take_spec(const std::string& name) && {
    spec_.name = name;
    spec_.inputs = std::move(inputs_.parameters);
    spec_.outputs = std::move(outputs_.parameters);
    return std::move(spec_);
  }

 private:
  struct Axis {
    bool is_input;
    /// A constant or a symbol.
    std::string size;
  };

  Axis read_axis(const JsonNode& node) const {
    const std::string side_name = node["paramSide"].as_string();
    if (side_name != "input" && side_name != "output") node["paramSide"].throw_error("expected input or output");
    const ParameterList& parameter_list = side_name == "input" ? inputs_ : outputs_;
    const std::int64_t tensor = node["tensorIdx"].as_integer(0);
    const std::int64_t axis = node["dimIdx"].as_integer(0);
    if (tensor >= std::ssize(parameter_list.tensor_indices) ||
        axis >= std::ssize(*parameter_list.parameters[parameter_list.tensor_indices[tensor]].shape)) {
      node.throw_error("there is no such axis");
    }
    return {side_name == "input",
            (*parameter_list.parameters[parameter_list.tensor_indices[tensor]].shape)[axis].size.text};
  }

  void add_equality(const Axis& axis, const std::string& formula) {
    if (axis.is_input) {
      spec_.guards.push_back({.condition = axis.size + " == " + formula});
    } else if (!try_parse_integer(axis.size) && defined_.insert(axis.size).second) {
      spec_.definitions.push_back({axis.size, formula});
    }
  }

  void read_equality(const JsonNode& dims) {
    const std::vector<Axis> axes = dims.read_list([this](const JsonNode& item) { return read_axis(item); });
    if (axes.size() < 2) dims.throw_error("expected at least two axes");
    for (const Axis& source : axes) {
      if (!source.is_input) continue;
      for (const Axis& axis : axes) {
        if (&axis != &source) add_equality(axis, source.size);
      }
      return;
    }
  }

  void read_linear(const JsonNode& node) {
    const Axis left = read_axis(node["dimLhs"]);
    const Axis right = read_axis(node["dimRhs"]);
    const auto terms =
        node["coefficients"].read_list([](const JsonNode& item) { return item.as_integer(-kMaxExactInteger); });
    if (terms.size() != 2) node["coefficients"].throw_error("expected two integers");
    if (right.is_input) {
      add_equality(left, format_text("{}*{} + {}", terms[0], right.size, terms[1]));
    } else if (left.is_input) {
      // If no integer satisfies the constraint, the division by 0 makes the size unknown.
      add_equality(right,
                   format_text("({0} - {2}) // ({1} if ({0} - {2}) % {1} == 0 else 0)", left.size, terms[0], terms[1]));
    }
  }

  ParameterList inputs_;
  ParameterList outputs_;
  MethodSpec spec_;
  std::set<std::string> defined_;
};

}  // namespace

MethodSpec read_executorch_method(const std::string& name, const JsonNode& node) {
  return MethodReader(node).take_spec(name);
}

}  // namespace symshape::contract
