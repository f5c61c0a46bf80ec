#include "calls/comparison.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/interval.h"
#include "base/text.h"
#include "calls/call_space.h"
#include "calls/output_comparison.h"

namespace symshape {
namespace {

using contract::Parameter;
using contract::Register;
using contract::Verdict;

/// One difference decides the answer, so a long list is cut short.
constexpr std::size_t kMaxFindings = 32;

/// An AcceptedCalls within a CallSpace. The checks of `inlined` include the embedded declarations.
struct Version {
  const AcceptedCalls& calls;
  InlinedMethod inlined;
};

Version add_version(CallSpace& space, const AcceptedCalls& calls) {
  Version version{calls, space.add_method(calls.method)};
  if (!calls.embedded) return version;
  for (const InlinedMethod::Check& check : space.add_method(*calls.embedded).checks) {
    if (check.failure_verdict == Verdict::Outside) version.inlined.checks.push_back(check);
  }
  return version;
}

contract::Result check_version(const Version& version, const Call& call) {
  if (version.calls.embedded) {
    contract::Result declared = check_call(*version.calls.embedded, call);
    if (declared.verdict == Verdict::Outside) return declared;
  }
  return check_call(version.calls.method, call);
}

std::string flatten_message(std::string message) {
  for (std::size_t at = message.find("\n "); at != std::string::npos; at = message.find("\n ", at))
    message.erase(at, 2);
  return message;
}

const Parameter* find_input(const Version& version, const std::string& name) {
  const auto& indices = version.calls.method.plan().input_index_by_name;
  const auto found = indices.find(name);
  return found == indices.end() ? nullptr : &version.inlined.spec().inputs[found->second];
}

/// The accepted sizes of an axis, or an empty string if the input has no single shape.
std::string format_axis_sizes(const Version& version, const std::string& input, std::size_t axis) {
  for (const contract::Offer& offer : version.calls.method.inputs()) {
    if (offer.name != input || offer.shapes.size() != 1 || axis >= offer.shapes[0].size()) continue;
    return to_string(contract::Dim({}, to_ranges(offer.shapes[0][axis])));
  }
  return {};
}

struct Rejections {
  std::vector<Finding> certain;
  std::vector<Finding> undecided;
};

/// For each of `claims`, finds a call of `caller` that satisfies `premises` and the earlier claims, but not this one.
template <class Describe>
Rejections find_rejected_calls(CallSpace& space, Conditions premises, const Version& caller, const Version& callee,
                               std::span<const InlinedMethod::Check> claims, Describe describe) {
  Rejections rejections;
  bool has_exhausted_budget = false;
  for (const InlinedMethod::Check& claim : claims) {
    const SearchOutcome outcome = space.find_call(premises, claim.condition);
    premises.push_back(claim.condition);
    has_exhausted_budget = has_exhausted_budget || outcome.is_undecided;
    if (!outcome.solution) continue;
    const contract::Result result = check_version(callee, space.read_call(callee.inlined, *outcome.solution));
    const bool is_certain = result.verdict == Verdict::Invalid || result.verdict == Verdict::Outside;
    std::vector<Finding>& findings = is_certain ? rejections.certain : rejections.undecided;
    if (findings.size() < kMaxFindings)
      findings.push_back({describe(result), space.read_call(caller.inlined, *outcome.solution)});
    if (rejections.certain.size() == kMaxFindings) break;
  }
  if (has_exhausted_budget)
    rejections.undecided.push_back({"the search reached its step limit; give the dims narrower ranges with --dim"});
  return rejections;
}

Finding describe_missing_call(const SearchOutcome& outcome) {
  return {outcome.is_undecided ? "the search for a first call reached its step limit; give narrower ranges with --dim"
                               : "there is no call to test, because the conditions contradict each other"};
}

void add_unchecked_note(const Version& version, std::vector<std::string>& notes) {
  if (std::string note = format_unchecked_note(version.inlined.spec()); !note.empty()) notes.push_back(std::move(note));
}

/// A call lists every element of a small tensor, and the first of any other.
std::size_t count_listed_elements(const std::vector<std::int64_t>& shape) {
  constexpr std::int64_t kMaxListedElements = 128;
  Interval count = Interval::point(1);
  for (const std::int64_t size : shape) count = count * Interval::point(size);
  return count.high <= kMaxListedElements ? static_cast<std::size_t>(count.high) : 1;
}

class VersionComparison {
 public:
  VersionComparison(const AcceptedCalls& old_calls, const AcceptedCalls& new_calls,
                    const std::optional<contract::Method>& scope)
      : scope_(scope ? space_.add_method(*scope).list_conditions() : Conditions()),
        old_(add_version(space_, old_calls)),
        new_(add_version(space_, new_calls)) {}

  Compatibility compare_versions() {
    Compatibility result;
    Rejections narrowed = find_lost_calls(old_, new_);
    result.narrowed = std::move(narrowed.certain);
    result.undecided = std::move(narrowed.undecided);
    compare_outputs(
        space_, old_.inlined, new_.inlined,
        join_conditions(join_conditions(scope_, old_.inlined.list_conditions()), new_.inlined.list_conditions()),
        result);
    result.widened.insert_range(result.widened.begin(), find_lost_calls(new_, old_).certain);
    if (std::ranges::contains(old_.inlined.checks, Verdict::NotAnalysed, &InlinedMethod::Check::failure_verdict))
      result.notes.emplace_back("Not compared: calls outside the assumed guards of the old version.");
    add_unchecked_note(new_, result.notes);
    return result;
  }

 private:
  std::string_view get_version_name(const Version& version) const { return &version == &old_ ? "old" : "new"; }

  /// The calls that `caller` accepts and `callee` does not.
  Rejections find_lost_calls(const Version& caller, const Version& callee) {
    const Conditions premises = join_conditions(scope_, caller.inlined.list_conditions());
    const SearchOutcome first = space_.find_call(premises);
    if (!first.solution) return {.undecided = {describe_missing_call(first)}};
    Rejections rejections{compare_input_lists(caller, callee, space_.read_call(caller.inlined, *first.solution))};
    // The checks on an input that the caller lacks say nothing about its calls.
    const auto is_shared = [&](const Parameter& input) {
      return find_input(caller, input.name) != nullptr || (!input.shape && input.shapes.empty());
    };
    if (!std::ranges::all_of(callee.inlined.spec().inputs, is_shared)) return rejections;
    Rejections by_size =
        find_rejected_calls(space_, premises, caller, callee, callee.inlined.checks,
                            [&](const contract::Result& result) { return describe_rejection(result, callee); });
    rejections.certain.append_range(by_size.certain);
    rejections.undecided = std::move(by_size.undecided);
    compare_value_ranges(caller, callee, join_conditions(premises, callee.inlined.list_conditions()), rejections);
    return rejections;
  }

  /// Looks for a call in which one element is within the caller's value range and outside the callee's.
  void compare_value_ranges(const Version& caller, const Version& callee, const Conditions& valid,
                            Rejections& rejections) {
    const contract::CompiledMethod& compiled = callee.calls.method.plan();
    for (const contract::CompiledValueRange& range : compiled.value_ranges) {
      const std::string& name = compiled.spec.inputs[range.input].name;
      const Parameter* const input = find_input(caller, name);
      if (input == nullptr || space_.has_element_registers(name)) continue;
      const Register element = space_.add_element_variable(input->dtype);
      Conditions premises = valid;
      for (std::size_t axis = 0; axis < compiled.inputs[range.input].axes.size(); ++axis)
        premises.push_back(space_.emit_at_least(callee.inlined.get_axis(range.input, axis), 1));
      bool has_own_range = false;
      for (const contract::CompiledValueRange& own : caller.calls.method.plan().value_ranges) {
        if (&caller.inlined.spec().inputs[own.input] != input) continue;
        premises.push_back(space_.emit_range_test(caller.inlined, own, element));
        has_own_range = true;
      }
      const SearchOutcome outcome = space_.find_call(premises, space_.emit_range_test(callee.inlined, range, element));
      if (outcome.is_refuted()) continue;
      // An unchecked node of the caller may reject the same values.
      if (!outcome.solution || (!has_own_range && !caller.inlined.spec().unchecked.empty())) {
        rejections.undecided.push_back({format_text("the value range of {} may be narrower in the {} version",
                                                    quote_name(name), get_version_name(callee))});
        continue;
      }
      const std::int64_t value = read_size(*outcome.solution, element);
      Call call = space_.read_call(caller.inlined, *outcome.solution);
      for (Argument& argument : call) {
        if (argument.name == name) argument.values.assign(count_listed_elements(argument.shape), value);
      }
      rejections.certain.push_back({format_text("the {} version does not accept the value {} in {}",
                                                get_version_name(callee), value, quote_name(name)),
                                    std::move(call)});
    }
  }

  std::string describe_rejection(const contract::Result& result, const Version& callee) const {
    const std::string before = result.axis ? format_axis_sizes(old_, result.input, *result.axis) : "";
    const std::string after = result.axis ? format_axis_sizes(new_, result.input, *result.axis) : "";
    std::string reason = format_text("{} version: {}", get_version_name(callee), flatten_message(result.message));
    if (before.empty() || after.empty() || before == after) return reason;
    return format_text("axis {} of {} was {} and is now {}; {}", *result.axis, quote_name(result.input), before, after,
                       reason);
  }

  /// `example` is a valid call of `caller`.
  std::vector<Finding> compare_input_lists(const Version& caller, const Version& callee, const Call& example) const {
    std::vector<Finding> findings;
    const std::string_view version = get_version_name(callee);
    for (const Parameter& input : caller.inlined.spec().inputs) {
      const Parameter* const other = find_input(callee, input.name);
      const std::string name = quote_name(input.name);
      Call call;
      const auto copy_argument = [&]() -> Argument& {
        call = example;
        const auto found = std::ranges::find(call, input.name, &Argument::name);
        return found != call.end() ? *found : call.emplace_back(input.name);
      };
      if (other == nullptr) {
        copy_argument();
        findings.push_back({format_text("the {} version has no input {}", version, name), call});
      } else if (other->kind != input.kind && other->kind != "optional") {
        findings.push_back({format_text("the {} version takes {} as kind {}, not {}", version, name,
                                        other->kind.empty() ? "tensor" : escape_for_terminal(other->kind),
                                        input.kind.empty() ? "tensor" : escape_for_terminal(input.kind)),
                            example});
      } else if (other->dtype != DType::Unknown && other->dtype != input.dtype) {
        DType& dtype = copy_argument().dtype;
        if (dtype == DType::Unknown) dtype = other->dtype == DType::Float32 ? DType::Float64 : DType::Float32;
        findings.push_back({format_text("the {} version takes {} as {}, not {}", version, name,
                                        dtype_name(other->dtype), dtype_name(dtype)),
                            call});
      }
      if (findings.size() >= kMaxFindings) return findings;
    }
    for (const Parameter& input : callee.inlined.spec().inputs) {
      const bool is_optional = input.kind == "optional" && !input.shape && input.shapes.empty();
      if (is_optional || find_input(caller, input.name) != nullptr || findings.size() >= kMaxFindings) continue;
      findings.push_back({format_text("the {} version needs the input {}", version, quote_name(input.name)), example});
    }
    return findings;
  }

  CallSpace space_;
  const Conditions scope_;
  const Version old_;
  const Version new_;
};

/// The input registers that the declarations in `scope` constrain, with the other axes that have their symbols.
std::set<Register> find_declared_registers(const CallSpace& space, const InlinedMethod& scope) {
  Conditions declarations;
  for (const InlinedMethod::Check& check : scope.checks) {
    if (!check.subject) declarations.push_back(check.condition);
  }
  std::set<Register> declared;
  for (const Register reg : space.program.compute_backward_slice(declarations).registers) {
    if (space.program.instructions()[reg].op == contract::Opcode::Input) declared.insert(reg);
  }
  for (const auto& slot : scope.method.plan().input_registers) {
    if (slot.expected_size && declared.contains(scope.registers[*slot.expected_size]))
      declared.insert(scope.registers[slot.reg]);
  }
  return declared;
}

}  // namespace

Compatibility compare_versions(const AcceptedCalls& old_version, const AcceptedCalls& new_version,
                               const std::optional<contract::Method>& scope) {
  return VersionComparison(old_version, new_version, scope).compare_versions();
}

Compatibility decide_coverage(const AcceptedCalls& target, const contract::Method& scope,
                              const contract::Method& reference) {
  CallSpace space;
  const InlinedMethod declarations = space.add_method(scope);
  const Version version = add_version(space, target);
  const std::set<Register> declared = find_declared_registers(space, declarations);
  if (declared.empty()) throw Error(Error::Kind::Usage, "declare the sizes to cover, as in --dim batch=1..8");
  const auto is_claim = [&](const InlinedMethod::Check& check) {
    if (check.subject) return declared.contains(*check.subject);
    return std::ranges::any_of(space.program.compute_backward_slice({&check.condition, 1}).registers,
                               [&](Register reg) { return declared.contains(reg); });
  };

  Conditions premises = declarations.list_conditions();
  std::vector<InlinedMethod::Check> claims;
  for (const InlinedMethod::Check& check : version.inlined.checks)
    is_claim(check) ? claims.push_back(check) : premises.push_back(check.condition);
  for (const InlinedMethod::Check& check : space.add_method(reference).checks) {
    if (!is_claim(check)) premises.push_back(check.condition);
  }
  if (const SearchOutcome first = space.find_call(premises); !first.solution)
    return {.undecided = {describe_missing_call(first)}};

  Rejections rejections =
      find_rejected_calls(space, premises, version, version, claims,
                          [](const contract::Result& result) { return flatten_message(result.message); });
  Compatibility result{.narrowed = std::move(rejections.certain), .undecided = std::move(rejections.undecided)};
  std::vector<std::string> undeclared;
  for (const CallDim& dim : version.inlined.list_dims()) {
    if (!declared.contains(dim.reg)) undeclared.push_back(escape_for_terminal(dim.name));
  }
  if (!undeclared.empty()) {
    result.notes.push_back(
        format_text("Not declared: {}. Guards on these alone are taken to hold.", join_text(undeclared, ", ")));
  }
  add_unchecked_note(version, result.notes);
  return result;
}

}  // namespace symshape
