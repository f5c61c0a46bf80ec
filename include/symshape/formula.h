#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace symshape {

struct AnalysisState;
struct ExprNode;

/// Values by symbol name.
using SymbolValues = std::map<std::string, std::int64_t, std::less<>>;

/// A dim, or a condition with the value 0 or 1, over the symbols of one Analysis, which it keeps alive. It is immutable
/// and thread-safe. Overflow, division by 0 and mixing two analyses throw Error.
class Formula {
 public:
  /// A Python expression, and the definitions of its long subexpressions. Each definition may use earlier ones.
  struct Spelling {
    std::string text;
    std::vector<std::pair<std::string, std::string>> definitions;
  };

  Formula(std::int64_t value = 0) : offset_(value) {}

  std::optional<std::int64_t> constant() const { return node_ == nullptr ? std::optional(offset_) : std::nullopt; }
  bool is_condition() const { return is_condition_; }
  /// The names of its symbols.
  std::vector<std::string> symbols() const;
  /// Sound bounds for the inputs that pass the guards. They are not always tight.
  std::optional<std::int64_t> lower_bound() const;
  std::optional<std::int64_t> upper_bound() const;

  /// A Python expression for display, truncated after a few hundred characters.
  std::string str() const;
  /// The complete expression, never truncated.
  Spelling spell() const;

  /// The formula with some of its symbols fixed.
  Formula substitute(const SymbolValues& values) const;
  /// The value with all symbols fixed. It is the actual size only if `values` pass the guards.
  std::int64_t evaluate(const SymbolValues& values) const;

  /// Whether both have the same normal form. Equal formulas have equal hashes.
  bool operator==(const Formula& other) const { return node_ == other.node_ && offset_ == other.offset_; }
  std::size_t hash() const;

 private:
  friend struct FormulaAccess;

  std::shared_ptr<AnalysisState> owner_;
  const ExprNode* node_ = nullptr;
  std::int64_t offset_ = 0;
  bool is_condition_ = false;
};

// Division rounds as in Python.
Formula operator+(const Formula& a, const Formula& b);
Formula operator-(const Formula& a, const Formula& b);
Formula operator-(const Formula& a);
Formula operator*(const Formula& a, const Formula& b);
Formula operator%(const Formula& a, const Formula& b);
Formula floor_divide(const Formula& a, const Formula& b);
Formula minimum(const Formula& a, const Formula& b);
Formula maximum(const Formula& a, const Formula& b);

}  // namespace symshape
