// Compatibility gates: whether a model or a contract accepts every call of a set.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "symshape/calls.h"
#include "symshape/symshape.h"

namespace symshape {

struct Finding {
  std::string description;
  /// A call that shows it. Empty if there is none.
  Call call;
};

struct Compatibility {
  using Answer = contract::Coverage::Answer;

  /// No if `narrowed` or `changed_outputs` has an entry, and otherwise Unknown if `undecided` has one.
  Answer answer() const;
  /// The call of the first such entry, or null.
  const Call* counterexample() const;
  explicit operator bool() const { return answer() == Answer::Yes; }

  /// Calls of the set that are rejected.
  std::vector<Finding> narrowed;
  /// For `diff`: accepted calls with another output dtype or shape, and calls that only the new version accepts.
  std::vector<Finding> changed_outputs;
  std::vector<Finding> widened;
  std::vector<Finding> undecided;
  /// What the answer does not cover.
  std::vector<std::string> notes;

  /// The text that `symshape diff` and `symshape covers` print.
  std::string summary() const;
  std::string json() const;
};

using ModelOrContract = std::variant<Model, contract::Method>;

/// Whether `new_version` accepts every call that `old_version` does, with the same output dtypes and shapes. The
/// declarations of `options` use the old version's names, and restrict the calls that are compared.
Compatibility diff(const ModelOrContract& old_version, const ModelOrContract& new_version, const Options& options = {});

/// Whether every call within the declarations of `options` is valid. A guard on undeclared dims alone is taken to hold.
/// Throws Error (Usage) if nothing is declared.
Compatibility covers(const ModelOrContract& target, const Options& options);

}  // namespace symshape
