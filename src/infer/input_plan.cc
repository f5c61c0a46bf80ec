#include "infer/input_plan.h"

#include <algorithm>
#include <utility>

#include "base/axis_move.h"
#include "base/format.h"
#include "base/name_pattern.h"
#include "base/suggest.h"
#include "graph/type.h"

namespace symshape {
namespace {

constexpr Error::Kind kRejected = Error::Kind::Rejected;

bool may_be_tensor(const DeclaredType& type) {
  return type.kind == DeclaredType::Kind::Tensor || type.kind == DeclaredType::Kind::Unknown;
}

InputSpec read_input_spec(const Program& program, ValueId id) {
  const Value& value = program.values[id];
  InputSpec input{.value = id, .name = value.name};
  if (value.declared != nullptr) input.from_file = *value.declared;
  if (!may_be_tensor(input.from_file) || !input.from_file.is_ranked) return input;
  input.axes.emplace().reserve(input.from_file.dims.size());
  for (const DeclaredDim& dim : input.from_file.dims) {
    const bool named = dim.size < 0 && !is_anonymous(dim.name);
    input.axes->push_back({.from_file = {dim.size, named ? dim.name : std::string_view()}});
  }
  return input;
}

/// Empty unless moving one axis of a constant shape gives the sizes that the file fixes.
std::string suggest_transposed_shape(const InputSpec& input, const ShapeDeclaration& shape) {
  std::vector<std::int64_t> sizes;
  sizes.reserve(shape.sizes.size());
  for (const SizeSpec& size : shape.sizes) sizes.push_back(get_constant_size(size).value_or(-1));
  if (std::ranges::min(sizes) < 0) return "";
  const auto moved = find_fitting_axis_move(sizes, [&](const std::vector<std::int64_t>& candidate) {
    return std::ranges::equal(candidate, *input.axes, [](std::int64_t size, const auto& axis) {
      return axis.from_file.size < 0 || axis.from_file.size == size;
    });
  });
  return moved ? format_text("; transposed to [{}], it has the expected sizes", join_text(*moved, ", ")) : "";
}

void validate_axis_size(const InputSpec& input, const ShapeDeclaration& shape, std::size_t axis) {
  const std::int64_t fixed = (*input.axes)[axis].from_file.size;
  const std::optional<std::int64_t> size = get_constant_size(shape.sizes[axis]);
  if (!size || is_unconstrained(shape.sizes[axis])) return;
  if (*size < 0) shape.throw_error(format_text("axis {} is {}, but a size cannot be negative", axis, *size));
  if (fixed >= 0 && *size != fixed) {
    shape.throw_error(format_text("axis {} is {}, but the model fixes it at {}{}", axis, *size, fixed,
                                  suggest_transposed_shape(input, shape)),
                      kRejected);
  }
}

void add_shape(InputSpec& input, ShapeDeclaration shape) {
  const std::size_t rank = shape.sizes.size();
  if (rank > kMaxRank)
    shape.throw_error(format_text("the rank is {}, but a rank above {} is not supported", rank, kMaxRank));
  if (!input.axes) input.axes.emplace(rank);
  if (rank != input.axes->size()) {
    if (!input.from_file.is_ranked)
      shape.throw_error(format_text("the shapes given for one input must have the same rank; got {} and {}",
                                    input.axes->size(), rank));
    shape.throw_error(format_text("the model's input has rank {}, not {}", input.axes->size(), rank), kRejected);
  }
  for (std::size_t axis = 0; axis < rank; ++axis) validate_axis_size(input, shape, axis);
  input.shapes.push_back(std::move(shape));
}

void add_contents(InputSpec& input, ValueDeclaration contents) {
  const DType dtype = input.from_file.dtype;
  if (input.contents) contents.throw_error("its contents are given twice; for a choice of values use --dim NAME=1,2");
  if (!is_integer_or_bool(dtype) && dtype != DType::Float32 && dtype != DType::Float64) {
    contents.throw_error(format_text("the contents of a {} input cannot be given", dtype_name(dtype)));
  }
  if (contents.elements.size() > kMaxElements) {
    contents.throw_error(
        format_text("at most {} elements can be given; got {}", kMaxElements, contents.elements.size()));
  }
  if (!input.axes) contents.throw_error("the model states no rank for this input; give its shape with --input");
  input.contents = std::move(contents);
}

void assign_user_names(InputSpec& input) {
  for (std::size_t axis = 0; axis < input.axes->size(); ++axis) {
    const std::string_view name = get_size_name(input.shapes[0].sizes[axis]);
    const auto has_same_name = [&](const ShapeDeclaration& shape) { return get_size_name(shape.sizes[axis]) == name; };
    if (std::ranges::all_of(input.shapes, has_same_name)) (*input.axes)[axis].user_name = name;
  }
}

}  // namespace

std::vector<InputSpec> build_input_specs(const Program& program, const DeclarationSet& declarations) {
  std::vector<InputSpec> inputs;
  std::vector<std::string_view> names;
  inputs.reserve(program.graph.inputs.size());
  names.reserve(program.graph.inputs.size());
  for (const ValueId id : program.graph.inputs) names.push_back(inputs.emplace_back(read_input_spec(program, id)).name);

  const auto find_declared_inputs = [&](const Declaration& declaration) {
    std::vector<std::size_t> indices = match_names(declaration.name, names);
    if (indices.empty())
      declaration.throw_error(
          format_text("no input is named '{}'; {}", declaration.name, suggest_name(declaration.name, names)));
    for (const std::size_t index : indices) {
      if (!may_be_tensor(inputs[index].from_file)) declaration.throw_error("that input is not a tensor");
    }
    return indices;
  };
  for (const ShapeDeclaration& shape : declarations.inputs) {
    for (const std::size_t index : find_declared_inputs(shape)) add_shape(inputs[index], shape);
  }
  for (const ValueDeclaration& contents : declarations.values) {
    for (const std::size_t index : find_declared_inputs(contents)) add_contents(inputs[index], contents);
  }

  std::erase_if(inputs, [&](const InputSpec& input) {
    return program.values[input.value].constant != nullptr && input.shapes.empty() && !input.contents;
  });
  for (InputSpec& input : inputs) {
    if (!input.shapes.empty()) assign_user_names(input);
  }
  return inputs;
}

std::vector<std::string> describe_named_fixed_axes(const Program& program, const DeclarationSet& declarations) {
  std::vector<std::string> messages;
  if (declarations.inputs.empty()) return messages;
  for (const InputSpec& input : build_input_specs(program, declarations)) {
    for (const ShapeDeclaration& shape : input.shapes) {
      std::vector<std::string> fixed_sizes;
      for (std::size_t axis = 0; axis < shape.sizes.size(); ++axis) {
        const std::string_view name = get_size_name(shape.sizes[axis]);
        const std::int64_t size = (*input.axes)[axis].from_file.size;
        if (!name.empty() && size >= 0) fixed_sizes.push_back(format_text("{} at {}", name, size));
      }
      if (fixed_sizes.empty()) continue;
      messages.push_back(format_text(
          "{}: the model fixes {}; {} to make a fixed axis dynamic", shape.source, join_text(fixed_sizes, ", "),
          program.format == Program::Format::Onnx ? "use symshape unfreeze" : "export it again"));
    }
  }
  return messages;
}

std::vector<std::int64_t> deduce_shape_from_contents(const InputSpec& input) {
  const ValueDeclaration& contents = *input.contents;
  std::vector<std::int64_t> sizes;
  auto remaining_count = static_cast<std::int64_t>(contents.elements.size());
  for (const AxisSpec& axis : *input.axes) {
    std::int64_t size = axis.from_file.size;
    if (size < 0 && input.shapes.size() == 1)
      size = get_constant_size(input.shapes[0].sizes[sizes.size()]).value_or(-1);
    if (size >= 0) remaining_count = size > 0 && remaining_count % size == 0 ? remaining_count / size : 0;
    sizes.push_back(std::max<std::int64_t>(size, -1));
  }
  const auto open = std::ranges::count(sizes, -1);
  if (remaining_count == 0 || (open == 0 && remaining_count != 1)) {
    contents.throw_error(format_text("the input's shape does not hold {} elements", contents.elements.size()),
                         kRejected);
  }
  if (open > 1 && remaining_count != 1)
    contents.throw_error("several axes of this input are open; give its shape with --input");
  std::ranges::replace(sizes, -1, remaining_count);
  return sizes;
}

}  // namespace symshape
