// The set of all calls, in which the checks of several methods become conditions on shared sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "calls/constraint_search.h"
#include "contract/compiled_method.h"
#include "symshape/calls.h"

namespace symshape {

using Conditions = std::vector<contract::Register>;

/// `conditions` followed by `extra`.
Conditions join_conditions(Conditions conditions, const Conditions& extra);

/// An axis or an element of an input, unless it is a constant or repeats a symbol.
struct CallDim {
  contract::Register reg;
  /// Its symbol, or else `input.index`.
  std::string name;
  std::size_t input;
  std::size_t index;
  bool is_element;
  /// A superset of the accepted sizes of an axis.
  contract::Domain domain;
};

/// A method whose registers belong to a CallSpace.
struct InlinedMethod {
  struct Check {
    contract::Register condition;
    contract::Verdict failure_verdict;
    /// Set if the check compares this axis or element with its constant, symbol or formula.
    std::optional<contract::Register> subject;
  };

  const contract::MethodSpec& spec() const { return get_spec(method); }
  Conditions list_conditions() const;
  /// Those that bind a symbol come first. Omits the axes of an input that has no unique rank.
  std::vector<CallDim> list_dims() const;
  contract::Register get_axis(std::size_t input, std::size_t axis) const {
    return registers[method.plan().inputs[input].axes[axis]];
  }

  contract::Method method;
  /// By register of the method.
  std::vector<contract::Register> registers;
  /// In the validator's order, starting with the ranks.
  std::vector<Check> checks;
};

class CallSpace {
 public:
  enum class Direction : std::int8_t { Down = -1, Up = 1 };

  /// Inputs with equal names share their sizes.
  InlinedMethod add_method(const contract::Method& method);

  /// A new variable for an element of `dtype`.
  contract::Register add_element_variable(DType dtype);
  bool has_element_registers(const std::string& input) const { return !inputs_.at(input).values.empty(); }

  contract::Register emit_range_test(const InlinedMethod& method, const contract::CompiledValueRange& range,
                                     contract::Register element);
  contract::Register emit_at_least(contract::Register size, std::int64_t bound);
  contract::Register emit_at_most(contract::Register size, std::int64_t bound);
  contract::Register emit_equal(contract::Register size, std::int64_t value);

  /// Finds a call that satisfies `premises` and violates `claim`, with small positive sizes if possible.
  SearchOutcome find_call(const Conditions& premises, contract::Register claim = contract::BytecodeProgram::kFalse);
  /// Replaces `call`, which satisfies `premises`, by such a call in which `size` is as far in `direction` as possible,
  /// up to `limit`. Returns whether no better one can exist.
  bool optimize_call(const Conditions& premises, contract::Register size, Direction direction, std::int64_t limit,
                     Assignment& call);
  /// Makes `size` the least possible value from `target` on, or else the greatest. Adds that value to `premises`.
  void fix_near_target(Conditions& premises, contract::Register size, std::int64_t target, Assignment& call);

  /// The arguments for the inputs of `method`, without the optional ones that have no shape.
  Call read_call(const InlinedMethod& method, const Assignment& call) const;

  contract::BytecodeProgram program;

 private:
  struct SharedInput {
    contract::Register rank;
    std::vector<contract::Register> axes;
    std::vector<contract::Register> values;
  };

  contract::Register add_variable(double low, double high);
  SharedInput& add_input(const contract::Parameter& spec, const contract::CompiledInput& input);

  std::map<std::string, SharedInput> inputs_;
  contract::Box variables_;
  contract::SearchBudget budget_ = {.remaining_steps = 512'000'000, .max_steps_per_claim = 16'000'000};
};

inline std::int64_t read_size(const Assignment& call, contract::Register reg) {
  return static_cast<std::int64_t>(call[reg]);
}

/// The validator's verdict.
contract::Result check_call(const contract::Method& method, const Call& call);

}  // namespace symshape
