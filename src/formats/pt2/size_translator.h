#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/arena.h"
#include "expr/number.h"
#include "expr/pool.h"
#include "formats/pt2/argument_tree.h"
#include "formats/pt2/json.h"
#include "graph/program.h"

namespace symshape::pt2 {

/// One of the flattened arguments of `forward`.
struct UserInput {
  std::string_view name;
  /// As recorded: a tensor's sizes, or the value of an int. Empty for an argument that export specialized.
  std::span<const Json> sizes;
  bool is_integer = false;
};

/// Expresses the archive's symbols, ranges and guards in terms of the inputs' sizes.
class SizeTranslator {
 public:
  /// `root` is the whole of the program's JSON.
  SizeTranslator(const Json& root, std::vector<UserInput> inputs, Arena& arena);

  /// Reads a recorded size. The dim's name is a symbol for an input's size, and otherwise its formula in those symbols,
  /// if it has one.
  DeclaredDim read_dim(const Json& size);

  /// The conditions that PyTorch checks before it runs the program, in order.
  const std::vector<std::string>& conditions() const { return conditions_; }
  /// Pairs of a PyTorch symbol and the name of the input size that it denotes.
  const std::vector<std::pair<std::string, std::string>>& dim_aliases() const { return dim_aliases_; }
  /// The guards that refer to anything but sizes, or have no formula.
  const std::vector<std::string_view>& unparsed_guards() const { return unparsed_guards_; }

 private:
  /// A dynamic size of an input.
  struct DynamicSize {
    /// In PyTorch's symbols, if it can be read.
    std::optional<Expr> recorded;
    /// The symbol that represents it.
    Expr actual;
    /// Its text in the archive.
    std::string_view text;
  };

  Expr get_torch_symbol(std::string_view name);
  std::optional<Expr> parse_recorded_size(std::string_view text);
  /// Returns nullopt if the inputs do not determine some symbol.
  std::optional<Expr> substitute_input_sizes(Expr recorded) const;
  std::optional<Expr> read_formula(const Json& size);

  std::string allocate_dim_name(std::string_view input, std::size_t axis);
  Expr create_input_size(const UserInput& input, std::size_t axis);
  bool relate_derived_size(const DynamicSize& size);
  void apply_ranges(const Json& ranges);
  void add_guard(std::string_view code, const ArgumentTree& arguments);
  std::optional<Number> resolve_guard_operand(const AstNode& syntax, const ArgumentTree& arguments) const;
  void add_assertions(const Json& graph);
  void add_condition(Cond condition);

  Arena& arena_;
  ExprPool pool_;
  std::vector<UserInput> inputs_;
  /// For each input, its sizes or its value.
  std::vector<std::vector<Expr>> input_sizes_;
  std::vector<DynamicSize> dynamic_sizes_;
  std::unordered_map<std::string, Expr> torch_symbols_;
  std::unordered_map<SymbolId, Expr> symbol_definitions_;
  /// Keyed by the text that the archive records.
  std::unordered_map<std::string_view, Expr> axis_symbols_;
  std::unordered_map<std::string_view, std::string_view> dim_names_;
  std::unordered_set<std::string> used_names_;
  std::vector<std::pair<std::string, std::string>> dim_aliases_;
  std::vector<std::string> conditions_;
  std::vector<std::string_view> unparsed_guards_;
  std::size_t remaining_formula_bytes_ = kMaxFormulaBytes;
};

}  // namespace symshape::pt2
