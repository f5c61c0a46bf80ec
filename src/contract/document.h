// The serialized form of a contract. docs/contract-format.md specifies each field.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_writer.h"
#include "symshape/contract.h"

namespace symshape::contract {

/// Version 2 adds `value_ranges`. A contract without them is written as version 1.
inline constexpr std::int64_t kFormatVersion = 2;
inline constexpr std::size_t kMaxContractBytes = std::size_t{4} << 20;
/// Validators compute in doubles, so that every language gives the same results. Larger integers are rejected.
inline constexpr std::int64_t kMaxExactInteger = (std::int64_t{1} << 53) - 1;
/// The upper bound that searches and exporters use for a size without a declared one.
inline constexpr std::int64_t kMaxSearchSize = 2147483647;
/// An upper bound of at least this size is a limit of the analysis, not of the model, and counts as unbounded.
inline constexpr std::int64_t kEffectivelyUnboundedSize = std::int64_t{1} << 20;

using Dims = std::vector<Dim>;

/// An input or an output of a method.
struct Parameter {
  struct Case {
    std::string when;
    Dims shape;
  };

  std::string name;
  /// Empty for a tensor.
  std::string kind;
  DType dtype = DType::Unknown;
  std::optional<Dims> shape;
  /// Inputs only: an enumeration of complete shapes, and one Dim per element value.
  std::vector<Dims> shapes;
  Dims values;
  /// Outputs only.
  std::vector<Case> cases;
};

/// An explanation of a failed guard. The first one whose `condition` is false or empty is reported.
struct CauseSpec {
  std::string condition;
  std::string node;
  std::string op;
  /// Each `{}` is replaced by the next of `sizes`.
  std::string text;
  std::vector<Formula> sizes;
};

struct GuardSpec {
  /// If empty, the guard is that `membership.size` is in `membership.ranges`.
  std::string condition;
  Dim membership;
  Verdict failure_verdict = Verdict::Outside;
  std::vector<CauseSpec> causes;
};

struct NamedFormula {
  std::string name;
  std::string formula;
};

/// An entry of `unchecked` or `trusted`.
struct NodeNote {
  std::string node;
  std::string reason;
};

/// Bounds on every element of an input. Either may be empty.
struct ValueRangeSpec {
  std::string input;
  Formula min;
  Formula max;
  std::string node;
};

struct MethodSpec {
  std::string name;
  std::string description;
  std::vector<Parameter> inputs;
  std::vector<NamedFormula> definitions;
  std::vector<GuardSpec> guards;
  std::vector<Parameter> outputs;
  std::vector<NodeNote> unchecked;
  std::vector<NodeNote> trusted;
  std::vector<ValueRangeSpec> value_ranges;
};

struct Document {
  std::vector<MethodSpec> methods;
};

/// Reads either format that `Contract::parse` accepts. Formulas are not parsed.
Document read_document(std::string_view json);
void write_document(JsonWriter& out, std::span<const Method> methods);

const MethodSpec& get_spec(const Method& method);

/// Summarizes `method.unchecked` in one sentence. Empty if that list is empty.
std::string format_unchecked_note(const MethodSpec& method);

/// `required`, `declared` or `assumed`.
std::string_view get_guard_kind_name(Verdict failure);

/// The value of `formula` if it is an integer literal with a magnitude of at most `kMaxExactInteger`.
std::optional<std::int64_t> try_parse_integer(const Formula& formula);
/// The identifier if `formula` consists of one, and otherwise an empty string.
std::string_view try_parse_name(const Formula& formula);

/// Whether `range.min` is specified and equals `range.max`.
inline bool is_single_size(const Range& range) { return !range.min.empty() && range.min == range.max; }
std::vector<Range> to_ranges(const Domain& domain);

/// For messages: `3`, `height=32..960:32`, `[1, H, 64] or [1, H, 128]`.
std::string to_string(const Dim& dim);
std::string to_string(const std::vector<Dims>& alternatives);

}  // namespace symshape::contract
