// Printed subexpressions, and their combination with minimal parentheses.
#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory_resource>
#include <string_view>

#include "base/small_vector.h"

namespace symshape {

/// Operator precedence, lowest first. Python gives `//` and `*` the same precedence, but `a*(b // 2)` and `(a // 2)*b`
/// are both more readable with parentheses.
enum class Precedence : std::uint8_t { Conditional, Or, And, Comparison, Sum, Quotient, Product, Atom };

struct PrintedExpr {
  std::string_view text;
  Precedence precedence = Precedence::Atom;
  std::uint32_t operation_count = 0;
  /// The number of references to symbols and definitions.
  std::uint32_t reference_count = 0;
};

class PrintedExprBuilder {
 public:
  explicit PrintedExprBuilder(std::pmr::memory_resource& arena) : arena_(arena) {}

  PrintedExprBuilder& append_text(std::string_view text) {
    buffer_.insert(buffer_.end(), text.begin(), text.end());
    return *this;
  }

  PrintedExprBuilder& append_operator(std::string_view spelling) {
    ++operation_count_;
    return append_text(spelling);
  }

  PrintedExprBuilder& append_number(std::int64_t value) {
    std::array<char, 20> digits;
    return append_text({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr});
  }

  /// Adds parentheses if the operand's precedence is below `min_precedence`.
  PrintedExprBuilder& append_operand(const PrintedExpr& printed, Precedence min_precedence = Precedence::Conditional) {
    operation_count_ += printed.operation_count;
    reference_count_ += printed.reference_count;
    return printed.precedence < min_precedence ? append_text("(").append_text(printed.text).append_text(")")
                                               : append_text(printed.text);
  }

  PrintedExpr build(Precedence precedence) {
    char* stored = static_cast<char*>(arena_.allocate(buffer_.size(), 1));
    std::memcpy(stored, buffer_.data(), buffer_.size());
    return {{stored, buffer_.size()}, precedence, operation_count_, reference_count_};
  }

 private:
  std::pmr::memory_resource& arena_;
  SmallVector<char, 96> buffer_;
  std::uint32_t operation_count_ = 0;
  std::uint32_t reference_count_ = 0;
};

}  // namespace symshape
