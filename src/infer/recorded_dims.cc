#include "infer/recorded_dims.h"

#include <ranges>

#include "expr/read.h"

namespace symshape {

RecordedFormulaReader::RecordedFormulaReader(const Program& program, const Signature& signature) {
  for (const Input& input : signature.inputs) {
    const Value& value = program.values[input.value];
    if (value.declared == nullptr || !input.type.shape) continue;
    for (const auto& [declared, size] : std::views::zip(value.declared->dims, *input.type.shape))
      sizes_by_name_.emplace(declared.name, size);
    if (is_integer(input.type.dtype) && input.type.elements && input.type.elements->size() == 1)
      sizes_by_name_.emplace(value.name, input.type.elements->front());
  }
  sizes_by_name_.erase("");
}

std::optional<Dim> RecordedFormulaReader::read_dim(const DeclaredDim& dim) const {
  if (dim.size >= 0) return Dim(dim.size);
  return dim.name.empty() ? std::nullopt : read_formula(dim.name);
}

std::optional<Expr> RecordedFormulaReader::read_formula(std::string_view text) const {
  const NameResolver resolve = [this](const AstNode& syntax) -> std::optional<Number> {
    const auto found = sizes_by_name_.find(get_dotted_name(syntax));
    return found == sizes_by_name_.end() ? std::nullopt : std::optional<Number>(found->second);
  };
  try {
    return read_integer(parse_expression(text), resolve);
  } catch (const SyntaxError&) {
    return std::nullopt;
  }
}

}  // namespace symshape
