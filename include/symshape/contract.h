// Validates tensor sizes against a model's contract. Link `symshape::contract`; the engine is not needed.
//
// A Pattern describes the shapes that an application sends, a Domain the sizes that a model accepts on one axis, and
// Sizes the actual shape of a tensor.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "symshape/dtype.h"
#include "symshape/error.h"

namespace symshape::contract {

struct Document;
struct CompiledMethod;

/// The value of a size that the input shapes do not determine.
inline constexpr std::int64_t kUnknownSize = -1;
inline constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max();

/// A non-owning view of concrete sizes. One constructed from a braced list is valid only until the end of the full
/// expression.
class Sizes : public std::span<const std::int64_t> {
 public:
  Sizes() = default;
  Sizes(std::initializer_list<std::int64_t> sizes) : span(sizes.begin(), sizes.size()) {}
  template <std::convertible_to<std::span<const std::int64_t>> Container>
  Sizes(const Container& sizes) : span(sizes) {}
};

/// One input of a call. Either name every input, or pass all of them unnamed in the contract's order.
struct Tensor {
  std::string_view name;
  Sizes shape;
  /// `Unknown` is not checked.
  DType dtype = DType::Unknown;
  /// The element values. Needed for small inputs that affect shapes, such as a sample rate. Those of an input with a
  /// value range, such as token ids, are checked if they are given.
  Sizes values;
};

enum class Verdict : std::uint8_t { Valid, Invalid, Outside, NotAnalysed };

/// `valid`, `invalid`, `outside the declaration` or `not analysed`.
std::string_view verdict_name(Verdict verdict);

/// An ordered map from symbol or input names to values.
template <typename Value>
class Bindings : public std::vector<std::pair<std::string, Value>> {
 public:
  using std::vector<std::pair<std::string, Value>>::vector;

  /// Returns null if `symbol` is absent.
  const Value* find(std::string_view symbol) const {
    for (const auto& [name, value] : *this) {
      if (name == symbol) return &value;
    }
    return nullptr;
  }

  /// Throws Error if `symbol` is absent.
  const Value& operator[](std::string_view symbol) const {
    if (const Value* value = find(symbol)) return *value;
    throw Error(Error::Kind::Usage, "there is no symbol " + std::string(symbol));
  }
};

struct Output {
  std::string name;
  DType dtype = DType::Unknown;
  bool ranked = false;
  /// `kUnknownSize` for a data-dependent size.
  std::vector<std::int64_t> shape;
  /// An upper bound on `shape`, for allocating buffers. `kUnknownSize` for an unbounded size.
  std::vector<std::int64_t> max_shape;
};

/// A valid call near a rejected one.
struct Suggestion {
  /// The new value of the rejected axis or element.
  std::int64_t size = 0;
  /// The shape of each input, with dependent axes and any other invalid sizes adjusted too.
  Bindings<std::vector<std::int64_t>> shapes;
};

struct Result {
  Verdict verdict = Verdict::Valid;

  /// Set for a valid call.
  std::vector<Output> outputs;
  Bindings<std::int64_t> dims;

  /// Why the call is rejected, or what was not checked for a valid one.
  std::string message;
  /// Set for a rejected call, where known.
  std::string input;
  std::optional<std::size_t> axis;
  std::string node;
  std::optional<Suggestion> below;
  std::optional<Suggestion> above;

  explicit operator bool() const { return verdict == Verdict::Valid; }
};

/// An integer, a symbol, or a Python expression over symbols. Empty if unspecified.
struct Formula {
  Formula() = default;
  template <std::integral Integer>
  Formula(Integer value) : text(std::to_string(value)) {}
  Formula(const char* text) : text(text) {}
  Formula(std::string text) : text(std::move(text)) {}

  bool empty() const { return text.empty(); }
  bool operator==(const Formula&) const = default;

  std::string text;
};

/// The sizes `min + k*step + i` that are at most `max`, for `k >= 0` and `0 <= i < run`.
struct Range {
  Formula min;
  Formula max;
  std::int64_t step = 1;
  std::int64_t run = 1;

  bool operator==(const Range&) const = default;
};

/// A symbolic size that equals `size` and is in one of `ranges`. Either may be empty. The first Dim whose `size` is a
/// bare symbol binds that symbol.
struct Dim {
  Dim() = default;
  template <std::convertible_to<Formula> Size>
  Dim(Size size) : size(std::move(size)) {}
  Dim(Formula size, std::vector<Range> ranges) : size(std::move(size)), ranges(std::move(ranges)) {}

  Dim named(std::string symbol) const { return {std::move(symbol), ranges}; }
  bool operator==(const Dim&) const = default;

  Formula size;
  std::vector<Range> ranges;
  /// See `offered`.
  bool adapts = false;
};

Dim range(Formula min, Formula max = {}, std::int64_t step = 1);
Dim one_of(std::initializer_list<Formula> sizes);
/// For `covers`: an axis on which the application sends only sizes from the model's Domain.
Dim offered(std::string symbol);

struct Match {
  /// Empty if the sizes match.
  std::string message;
  /// The symbols that every alternative binds.
  Bindings<std::int64_t> dims;

  explicit operator bool() const { return message.empty(); }
};

/// The shapes that an application expects, such as `Pattern{1, "H", 64} | Pattern{1, "H", 128}`.
class Pattern {
 public:
  /// Throws Error if a formula cannot be parsed.
  explicit Pattern(std::vector<std::vector<Dim>> alternatives);
  Pattern(std::initializer_list<Dim> dims) : Pattern(std::vector<std::vector<Dim>>(1, dims)) {}
  /// A scalar.
  Pattern() : Pattern(std::initializer_list<Dim>{}) {}

  Pattern operator|(const Pattern& other) const;
  const std::vector<std::vector<Dim>>& alternatives() const { return alternatives_; }

  /// The first matching alternative binds the symbols, which must equal their values in `given`. Throws Error if the
  /// pattern uses a symbol that neither it nor `given` binds.
  Match match(Sizes shape, const Bindings<std::int64_t>& given = {}) const;

 private:
  std::vector<std::vector<Dim>> alternatives_;
  std::shared_ptr<const CompiledMethod> compiled_;
};

/// The sizes that a model accepts on one axis. Guards that also involve other axes may exclude some of them.
struct Domain {
  /// A Range with constant bounds. `min` and `max` are members, except that `max` may be `kUnbounded`.
  struct Piece {
    std::int64_t min = 0;
    std::int64_t max = kUnbounded;
    std::int64_t step = 1;
    std::int64_t run = 1;
  };

  std::int64_t min() const;
  std::int64_t max() const;
  bool contains(std::int64_t size) const;

  std::vector<Piece> pieces;
};

/// The dtype and sizes that a model accepts for one input.
struct Offer {
  std::string name;
  DType dtype = DType::Unknown;
  /// One shape, or each shape of an enumeration. Empty if the contract does not constrain the shape.
  std::vector<std::vector<Domain>> shapes;
};

/// The shapes, dtype and values that an application sends as one input.
struct Expected {
  std::string name;
  Pattern shape;
  DType dtype = DType::Unknown;
  std::vector<std::int64_t> values;
};

struct Coverage {
  enum class Answer : std::uint8_t { Yes, No, Unknown };

  Answer answer = Answer::Yes;
  std::string message;
  /// A counterexample: shapes that match the patterns and are not valid. Always set if `answer` is No.
  Bindings<std::vector<std::int64_t>> example;
  /// For each symbol of the patterns, the model's Domain on the first axis that has that symbol.
  Bindings<Domain> dims;

  explicit operator bool() const { return answer == Answer::Yes; }
};

/// One entry point of a model. Immutable and cheap to copy; it may outlive its Contract.
class Method {
 public:
  explicit Method(std::shared_ptr<const CompiledMethod> compiled) : compiled_(std::move(compiled)) {}

  const std::string& name() const;
  std::vector<Offer> inputs() const;
  /// The names of the inputs whose `Tensor::values` a Validator reads.
  std::vector<std::string> get_content_inputs() const;

  /// Decides whether every call that matches the patterns and satisfies `conditions` is valid. The patterns share their
  /// symbols. A size without declared bounds ranges from 0 to 2^31-1.
  Coverage covers(const std::vector<Expected>& inputs, const std::vector<std::string>& conditions = {}) const;

  const CompiledMethod& plan() const { return *compiled_; }

 private:
  std::shared_ptr<const CompiledMethod> compiled_;
};

/// Owns the buffers for validation, so a valid call does not allocate. Not thread-safe: use one per thread.
class Validator {
 public:
  explicit Validator(Method method);

  /// The returned reference is valid until the next call.
  const Result& check(std::span<const Tensor> inputs);
  const Result& check(std::initializer_list<Tensor> inputs) { return check(std::span(inputs.begin(), inputs.size())); }

 private:
  Method method_;
  std::vector<double> registers_;
  std::vector<const Tensor*> arguments_;
  Result accepted_;
  Result rejected_;
};

class Contract {
 public:
  /// Parses a contract, or the `get_model_schema` JSON of react-native-executorch. Throws Error (BadFile).
  static Contract parse(std::string_view json);
  /// Merges the methods of `contracts`. Throws Error if two have the same name.
  static Contract join(std::span<const Contract> contracts);
  explicit Contract(Document document);

  const std::vector<Method>& methods() const { return methods_; }
  /// If `name` is empty, returns the only method, or else `forward`. Throws Error if there is no such method.
  Method method(std::string_view name = {}) const;

  std::string json() const;

 private:
  std::vector<Method> methods_;
};

}  // namespace symshape::contract
