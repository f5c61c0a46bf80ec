#include "export/pte_contract.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/interval.h"
#include "base/text.h"
#include "contract/document.h"

namespace symshape {
namespace {

using contract::Contract;
using contract::kUnbounded;
using Dynamism = pte::Parameter::Dynamism;

constexpr std::string_view kSchemaMethodName = "get_model_schema";
constexpr std::size_t kMaxListedMismatches = 20;

std::vector<contract::Parameter> convert_parameters(std::span<const pte::Parameter> stored, std::string_view side) {
  std::vector<contract::Parameter> parameters;
  for (const pte::Parameter& source : stored) {
    contract::Parameter parameter{.name = format_text("{}{}", side, parameters.size()), .dtype = source.dtype};
    if (source.kind == "Tensor") {
      parameter.shape.emplace();
    } else {
      parameter.kind = source.kind;
    }
    for (const std::int64_t size : source.sizes) {
      const std::string symbol = format_text("{}_{}", parameter.name, parameter.shape->size());
      const contract::Formula max_size = source.dynamism == Dynamism::Bounded ? size : contract::Formula();
      parameter.shape->push_back(source.dynamism == Dynamism::Static ? size
                                                                     : contract::range(0, max_size).named(symbol));
    }
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

void add_dim_order_notes(std::string_view side, std::span<const contract::Parameter> declared,
                         std::span<const pte::Parameter> stored, std::vector<contract::NodeNote>& notes) {
  for (const auto& [in_contract, in_program] : std::views::zip(declared, stored)) {
    if (std::ranges::is_sorted(in_program.dim_order)) continue;
    notes.push_back({"", format_text("the {} {} is not contiguous: its dim order is [{}]", side,
                                     quote_name(in_contract.name), join_text(in_program.dim_order, ", "))});
  }
}

/// Adds what only the lowered program records: the traced values of scalar inputs, and memory layouts.
contract::MethodSpec add_lowered_constraints(contract::MethodSpec spec, const pte::Method& stored) {
  std::vector<contract::NodeNote> notes;
  add_dim_order_notes("input", spec.inputs, stored.inputs, notes);
  add_dim_order_notes("output", spec.outputs, stored.outputs, notes);
  for (const auto& [input, in_program] : std::views::zip(spec.inputs, stored.inputs)) {
    if (!input.values.empty() || (!in_program.integer && !in_program.real)) continue;
    constexpr Interval kExactIntegers{-contract::kMaxExactInteger, contract::kMaxExactInteger};
    if (in_program.integer && kExactIntegers.contains(*in_program.integer)) {
      input.values.emplace_back(*in_program.integer);
    } else {
      const std::string value =
          in_program.integer ? std::to_string(*in_program.integer) : format_text("{}", *in_program.real);
      notes.push_back({"", format_text("the input {} must be {}, its traced value", quote_name(input.name), value)});
    }
  }
  // A verdict quotes only the first note.
  spec.unchecked.insert(spec.unchecked.begin(), notes.begin(), notes.end());
  return spec;
}

contract::MethodSpec build_spec_from_bounds(const pte::Method& method) {
  contract::MethodSpec spec{
      .name = method.name,
      .inputs = convert_parameters(method.inputs, "input"),
      .outputs = convert_parameters(method.outputs, "output"),
  };
  // Upper bounds alone do not prove a dynamic input valid, so only the call at those bounds is; any other is not
  // analysed.
  if (std::ranges::any_of(method.inputs,
                          [](const pte::Parameter& input) { return input.dynamism != Dynamism::Static; })) {
    std::string largest;
    for (const contract::Parameter& input : spec.inputs) {
      for (const contract::Dim& dim : input.shape.value_or(contract::Dims())) {
        if (dim.ranges.empty()) continue;
        const std::string& max_size = dim.ranges[0].max.text;
        largest += (largest.empty() ? "" : " and ") + (max_size.empty() ? "False" : dim.size.text + " == " + max_size);
      }
    }
    const contract::CauseSpec reason{.text = "the program has no contract, and records only upper bounds"};
    if (!largest.empty()) spec.guards.push_back({largest, {}, contract::Verdict::NotAnalysed, {reason}});
  }
  return spec;
}

/// Compares one method's contract with the metadata stored in the program.
class PteContractVerifier {
 public:
  PteContractVerifier(const contract::Method& declared, const pte::Method& stored, std::vector<std::string>& mismatches)
      : declared_(declared), spec_(get_spec(declared)), stored_(stored), mismatches_(mismatches) {}

  void verify_method() {
    const std::size_t before = mismatches_.size();
    compare_kinds("input", spec_.inputs, stored_.inputs);
    compare_kinds("output", spec_.outputs, stored_.outputs);
    if (mismatches_.size() > before) return;
    compare_input_sizes();
    compare_output_sizes();
  }

 private:
  void report_mismatch(const std::string& subject, const std::string& contract, const std::string& program) {
    mismatches_.push_back(format_text("{}: {} is {} in the contract and {} in the program",
                                      escape_for_terminal(stored_.name), subject, contract, program));
  }

  void compare_kinds(std::string_view side, std::span<const contract::Parameter> declared,
                     std::span<const pte::Parameter> stored) {
    if (declared.size() != stored.size()) {
      return report_mismatch(format_text("the number of {}s", side), std::to_string(declared.size()),
                             std::to_string(stored.size()));
    }
    for (std::size_t index = 0; index < stored.size(); ++index) {
      const contract::Parameter& in_contract = declared[index];
      const pte::Parameter& in_program = stored[index];
      const std::string subject = format_text("{} {}", side, index);
      const std::string kind = in_contract.kind.empty() ? "Tensor" : escape_for_terminal(in_contract.kind);
      if (kind != in_program.kind) report_mismatch(subject, kind, std::string(in_program.kind));
      if (kind != "Tensor" || in_program.kind != "Tensor") continue;
      if (in_contract.dtype != in_program.dtype && in_contract.dtype != DType::Unknown &&
          in_program.dtype != DType::Unknown) {
        report_mismatch(subject, std::string(dtype_name(in_contract.dtype)), std::string(dtype_name(in_program.dtype)));
      }
      for (const contract::Dims& shape :
           in_contract.shape ? std::vector<contract::Dims>(1, *in_contract.shape) : in_contract.shapes) {
        if (shape.size() != in_program.sizes.size()) {
          report_mismatch("the rank of " + subject, std::to_string(shape.size()),
                          std::to_string(in_program.sizes.size()));
        }
      }
    }
  }

  void compare_size(const std::string& subject, const pte::Parameter& stored, std::size_t axis, std::int64_t min_size,
                    std::int64_t max_size) {
    const std::int64_t size = stored.sizes[axis];
    const bool is_static = stored.dynamism == Dynamism::Static;
    if (stored.dynamism == Dynamism::Unbounded || (max_size <= size && (!is_static || min_size == size))) return;
    std::string declared = std::to_string(min_size);
    if (min_size != max_size) declared += max_size == kUnbounded ? " or more" : format_text("..{}", max_size);
    report_mismatch(format_text("axis {} of {}", axis, subject), declared,
                    format_text("{}{}", is_static ? "" : "at most ", size));
  }

  void compare_input_sizes() {
    const std::vector<contract::Offer> offers = declared_.inputs();
    for (std::size_t index = 0; index < offers.size(); ++index) {
      for (const std::vector<contract::Domain>& shape : offers[index].shapes) {
        for (std::size_t axis = 0; axis < std::min(shape.size(), stored_.inputs[index].sizes.size()); ++axis) {
          if (shape[axis].pieces.empty()) continue;
          compare_size(format_text("input {}", index), stored_.inputs[index], axis, shape[axis].min(),
                       shape[axis].max());
        }
      }
    }
  }

  /// Output sizes are formulas, so they are compared at the largest input sizes, if that call is valid.
  void compare_output_sizes() {
    const auto to_tensor = [](const pte::Parameter& input) { return contract::Tensor{.shape = input.sizes}; };
    const auto largest = stored_.inputs | std::views::transform(to_tensor) | std::ranges::to<std::vector>();
    contract::Validator validator(declared_);
    const contract::Result& result = validator.check(largest);
    for (std::size_t index = 0; result && index < result.outputs.size(); ++index) {
      const std::vector<std::int64_t>& shape = result.outputs[index].shape;
      for (std::size_t axis = 0; axis < std::min(shape.size(), stored_.outputs[index].sizes.size()); ++axis) {
        if (shape[axis] == contract::kUnknownSize) continue;
        compare_size(format_text("output {}", index), stored_.outputs[index], axis, shape[axis], shape[axis]);
      }
    }
  }

  const contract::Method& declared_;
  const contract::MethodSpec& spec_;
  const pte::Method& stored_;
  std::vector<std::string>& mismatches_;
};

[[noreturn]] void throw_bad_pte(const std::string& message) { throw Error(Error::Kind::BadFile, message); }

Contract read_schema_method(const pte::Method& schema_method) {
  if (!schema_method.text)
    throw_bad_pte(format_text("the method {} does not return a constant string", kSchemaMethodName));
  try {
    return Contract::parse(*schema_method.text);
  } catch (const Error& error) {
    throw_bad_pte(format_text("in the method {}: {}", kSchemaMethodName, error.what()));
  }
}

void throw_if_mismatched(std::vector<std::string> mismatches) {
  if (mismatches.empty()) return;
  if (mismatches.size() > kMaxListedMismatches) {
    mismatches[kMaxListedMismatches] = format_text("and {} more", mismatches.size() - kMaxListedMismatches);
    mismatches.resize(kMaxListedMismatches + 1);
  }
  throw_bad_pte(format_text("the contract in {} disagrees with the program:\n  {}", kSchemaMethodName,
                            join_text(mismatches, "\n  ")));
}

}  // namespace

Contract build_pte_contract(std::span<const pte::Method> methods) {
  std::map<std::string_view, const pte::Method*> uncovered;
  for (const pte::Method& method : methods) uncovered.emplace(method.name, &method);

  contract::Document document;
  if (const auto schema_method = uncovered.extract(kSchemaMethodName)) {
    std::vector<std::string> mismatches;
    const Contract embedded = read_schema_method(*schema_method.mapped());
    for (const contract::Method& declared : embedded.methods()) {
      if (const auto stored = uncovered.extract(declared.name())) {
        PteContractVerifier(declared, *stored.mapped(), mismatches).verify_method();
        document.methods.push_back(add_lowered_constraints(get_spec(declared), *stored.mapped()));
      } else {
        mismatches.push_back(format_text("the program has no method {}", quote_name(declared.name())));
      }
    }
    throw_if_mismatched(std::move(mismatches));
  }
  for (const auto& [name, method] : uncovered) {
    // Constant methods hold metadata. Including them would force callers to select a method by name.
    if (!method->is_constant)
      document.methods.push_back(add_lowered_constraints(build_spec_from_bounds(*method), *method));
  }
  if (document.methods.empty()) throw_bad_pte("the program has only constant methods");
  return Contract(std::move(document));
}

}  // namespace symshape
