// Tells which guards of a .pt2 file its operators require, and which only record how it was traced.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "infer/inference.h"

namespace symshape {

struct ExportGuardAudit {
  /// The operator's guard that completes the proof of the file's guard. Null if there is no proof.
  const Guard* implied_by = nullptr;
  /// Sizes that pass the operators' guards and fail the file's guard, by symbol name. Empty if none were found.
  std::vector<std::pair<std::string, std::int64_t>> counterexample;
  /// The first node with an output dim that the guard only keeps from being 0 or 1, as tracing does.
  const Node* specialized_node = nullptr;
};

/// Infers the program again without its guards and assertions. The nodes in its results belong to that copy.
class ExportGuardAuditor {
 public:
  /// Whether `guard` comes from the file's own conditions.
  static bool is_export_guard(const Guard& guard);

  explicit ExportGuardAuditor(const Inference& inference);

  /// `guard` is an export guard of the original inference.
  ExportGuardAudit audit_guard(const Guard& guard);
  const Program& program() const { return program_; }

 private:
  Cond read_guard(const Guard& guard) const;
  const Guard* find_implying_guard(Cond condition);
  std::vector<std::pair<std::string, std::int64_t>> find_counterexample(Cond condition);
  const Node* find_specialized_node(Cond condition);

  Program program_;
  std::vector<Node> nodes_;
  /// Null if the program cannot be inferred without its guards.
  std::unique_ptr<Inference> relaxed_;
  /// The first node that has each distinct symbolic dim, in graph order. Built on first use.
  std::optional<std::vector<std::pair<Dim, const Node*>>> first_nodes_;
};

/// The innermost frame outside PyTorch that the file records for `node`, as `model.py:12: code`. Empty if there is
/// none.
std::string find_source_line(const Program& program, const Node& node);

}  // namespace symshape
