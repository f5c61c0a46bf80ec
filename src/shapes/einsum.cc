#include "shapes/einsum.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "shapes/broadcast.h"

namespace symshape {
namespace {

/// The subscripts of one operand, or of the result.
struct EinsumTerm {
  std::string labels;
  /// How many labels come before the ellipsis, if there is one.
  std::optional<std::size_t> ellipsis;
};

struct EinsumEquation {
  std::vector<EinsumTerm> inputs;
  std::optional<EinsumTerm> output;
};

struct EinsumLabel {
  Dim size = 1;
  Dim first_size = 1;
  int use_count = 0;
};

/// Indexed by character code, which is also the label order of an implicit output.
using EinsumLabels = std::array<EinsumLabel, 128>;

bool is_uppercase(char symbol) { return symbol >= 'A' && symbol <= 'Z'; }
bool is_letter(char symbol) { return (symbol >= 'a' && symbol <= 'z') || is_uppercase(symbol); }

EinsumEquation parse_einsum_equation(Constraints& c, std::string_view text) {
  std::string compact(text);
  std::erase(compact, ' ');
  EinsumEquation equation;
  EinsumTerm* term = &equation.inputs.emplace_back();
  for (std::string_view rest = compact; !rest.empty();) {
    std::size_t length = 1;
    if (is_letter(rest[0])) {
      term->labels += rest[0];
    } else if (rest.starts_with("...") && !term->ellipsis) {
      term->ellipsis = term->labels.size();
      length = 3;
    } else if (rest.starts_with(',') && !equation.output) {
      term = &equation.inputs.emplace_back();
    } else if (rest.starts_with("->") && !equation.output) {
      term = &equation.output.emplace();
      length = 2;
    } else {
      c.fail({"the equation has a syntax error at index {}, not counting spaces", compact.size() - rest.size()});
    }
    rest.remove_prefix(length);
  }
  return equation;
}

/// Binds the labels of `term` to the dims of `shape`, and returns the dims that its ellipsis matches.
Shape bind_einsum_labels(Constraints& c, const EinsumTerm& term, const Shape& shape, EinsumLabels& labels) {
  const std::size_t label_count = term.labels.size();
  c.require(term.ellipsis ? shape.rank() >= label_count : shape.rank() == label_count,
            {"the equation has {} labels for an operand of rank {}", label_count, shape.rank()});
  const std::size_t ellipsis_index = term.ellipsis.value_or(label_count);
  const auto get_size = [&](std::size_t index) {
    return shape[index < ellipsis_index ? index : index + shape.rank() - label_count];
  };
  for (std::size_t index = 0; index < label_count; ++index) {
    EinsumLabel& label = labels[static_cast<unsigned char>(term.labels[index])];
    if (label.use_count++ == 0) label.first_size = get_size(index);
    if (const std::size_t first = term.labels.find(term.labels[index]); first < index) {
      c.unify_dims(get_size(first), get_size(index), "cannot take the diagonal of sizes {} and {}");
    } else {
      label.size = broadcast(c, label.size, get_size(index));
    }
  }
  return shape.drop_front(ellipsis_index).take_front(shape.rank() - label_count);
}

EinsumTerm make_implicit_output(const EinsumLabels& labels) {
  EinsumTerm output{.ellipsis = 0};
  for (std::size_t code = 0; code < labels.size(); ++code) {
    if (labels[code].use_count == 1) output.labels += static_cast<char>(code);
  }
  return output;
}

Shape compute_einsum_output(Constraints& c, std::string_view equation, std::span<const Shape> operands,
                            Dim EinsumLabel::* size) {
  const auto [inputs, explicit_output] = parse_einsum_equation(c, equation);
  c.require(inputs.size() == operands.size(), {"the equation has {} operands, not {}", inputs.size(), operands.size()});
  EinsumLabels labels;
  Shape batch;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    batch = broadcast(c, batch, bind_einsum_labels(c, inputs[i], operands[i], labels));

  const EinsumTerm output = explicit_output ? *explicit_output : make_implicit_output(labels);
  Shape named;
  for (const char code : output.labels) {
    EinsumLabel& label = labels[static_cast<unsigned char>(code)];
    c.require(label.use_count > 0,
              {"label {} of the equation's output is a duplicate or occurs in no operand", named.rank()});
    label.use_count = 0;
    named.push_back(label.*size);
  }
  if (!output.ellipsis) return named;
  return join_shapes({named.take_front(*output.ellipsis), batch, named.drop_front(*output.ellipsis)});
}

}  // namespace

Shape compute_einsum_shape(Constraints& c, std::string_view equation, std::span<const Shape> operands) {
  return compute_einsum_output(c, equation, operands, &EinsumLabel::size);
}

Shape compute_einsum_shape_from_first_sizes(Constraints& c, std::string_view equation,
                                            std::span<const Shape> operands) {
  return compute_einsum_output(c, equation, operands, &EinsumLabel::first_size);
}

bool is_strict_einsum(Constraints& c, std::string_view equation, std::span<const Shape> operands) {
  const auto [inputs, output] = parse_einsum_equation(c, equation);
  std::optional<std::size_t> batch_rank;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].ellipsis) continue;
    const std::size_t ellipsis_rank = operands[i].rank() - inputs[i].labels.size();
    if (batch_rank.value_or(ellipsis_rank) != ellipsis_rank) return false;
    batch_rank = ellipsis_rank;
  }
  if (output) return output->ellipsis || batch_rank.value_or(0) == 0;
  return std::ranges::none_of(equation, is_uppercase);
}

}  // namespace symshape
