#include <algorithm>

#include "api/call.h"
#include "base/format.h"
#include "base/text.h"
#include "base/text_layout.h"
#include "commands.h"
#include "contract_source.h"

namespace symshape::cli {
namespace {

using contract::Result;
using contract::Verdict;

Result check_contract(const contract::Method& method, PartialCall& call) {
  call.complete_inputs(method, {});
  return validate_call(method, call.get_tensors());
}

/// The graph determines the verdict. An embedded contract adds only the declarations that it was built with.
Result check_model(const ContractSource& source, PartialCall& call) {
  const Analysis analysis = source.arguments.run_analysis(*source.model);
  call.complete_inputs(analysis.contract().method(), analysis.tensors());
  if (const std::optional<contract::Contract> embedded = source.model->embedded_contract()) {
    Result declared = contract::Validator(embedded->method(source.method)).check(call.get_tensors());
    if (declared.verdict == Verdict::Outside && (declared.below || declared.above)) return declared;
  }
  return analysis.check(call.get_tensors());
}

std::string format_output_type(const contract::Output& output) {
  std::vector<std::string> dims;
  for (std::size_t axis = 0; axis < output.shape.size(); ++axis) {
    const std::int64_t upper_bound = output.max_shape[axis];
    const bool is_exact = output.shape[axis] != contract::kUnknownSize;
    dims.push_back(
        upper_bound == contract::kUnknownSize ? "?" : format_text("{}{}", is_exact ? "" : "at most ", upper_bound));
  }
  return format_text("{}[{}]", output.dtype == DType::Unknown ? "?" : dtype_name(output.dtype),
                     output.ranked ? join_text(dims, ", ") : "...");
}

/// Lists the input shapes that `suggestion` changes. Empty if it changes only the rejected size.
std::string format_suggestion(const std::optional<contract::Suggestion>& suggestion,
                              const std::vector<contract::Tensor>& given) {
  constexpr std::size_t kMaxListedInputs = 4;
  std::vector<std::string> inputs;
  std::size_t changed_axis_count = 0;
  for (const contract::Tensor& tensor : given) {
    const std::vector<std::int64_t>* shape = suggestion ? suggestion->shapes.find(tensor.name) : nullptr;
    if (shape == nullptr || std::ranges::equal(*shape, tensor.shape)) continue;
    for (std::size_t axis = 0; axis < shape->size(); ++axis)
      changed_axis_count += (*shape)[axis] != tensor.shape[axis] ? 1 : 0;
    inputs.push_back(format_text("{}={}", escape_for_terminal(tensor.name), join_text(*shape, ",")));
  }
  if (changed_axis_count < 2) return "";
  if (inputs.size() > kMaxListedInputs + 1) {
    inputs[kMaxListedInputs] = format_text("and {} more", inputs.size() - kMaxListedInputs);
    inputs.resize(kMaxListedInputs + 1);
  }
  return format_text("  With {}: {}\n", suggestion->size, join_text(inputs, " "));
}

std::string format_check_result(const Result& result, const PartialCall& call) {
  std::string text = result ? "valid\n" : "";
  std::vector<NamedRow> rows;
  rows.reserve(result.outputs.size());
  for (const contract::Output& output : result.outputs)
    rows.push_back({escape_for_terminal(output.name), format_output_type(output)});
  rows = merge_numbered_rows(std::move(rows));
  std::size_t width = 0;
  for (const NamedRow& row : rows) width = std::max(width, std::min<std::size_t>(row.name.size(), 40));
  for (const NamedRow& row : rows) text += format_text("  {:{}}  {}\n", row.name, width, row.text);
  for (std::string_view rest = result.message; !rest.empty();) {
    const std::size_t end = std::min(rest.find("\n  "), rest.size());
    text += escape_for_terminal(rest.substr(0, end)) + '\n';
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return text + format_suggestion(result.below, call.get_tensors()) +
         format_suggestion(result.above, call.get_tensors());
}

}  // namespace

ExitStatus run_check(CommandLine& line) {
  ContractSource source(line);
  bool json = false;
  line.add_flag("--json", json, "Print the verdict as JSON");
  line.parse();
  PartialCall call(source.arguments.declarations);
  source.load_source();

  const Result result =
      source.stored ? check_contract(source.stored->method(source.method), call) : check_model(source, call);
  print_output(json ? to_json(result) + '\n' : format_check_result(result, call));
  if (result) return kSuccess;
  return result.verdict == Verdict::NotAnalysed ? kNotAnalysed : kRejected;
}

}  // namespace symshape::cli
