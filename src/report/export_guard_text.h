// What `infer` and `explain --guard` say about the guards of a .pt2 file.
#pragma once

#include <optional>
#include <string>

#include "analysis/export_guards.h"

namespace symshape {

class ExportGuardExplainer {
 public:
  explicit ExportGuardExplainer(const Inference& inference) : inference_(inference) {}

  /// Indented lines: whether an operator requires a guard of the file, and the source line of the node concerned.
  /// Empty if there is nothing to add.
  std::string explain_guard(const Guard& guard);

 private:
  const Inference& inference_;
  /// Built on first use, because it runs inference again.
  std::optional<ExportGuardAuditor> auditor_;
};

/// Names sizes that the operators accept and a guard of the file rejects. Empty if none are found.
std::string format_export_guard_summary(const Inference& inference);

}  // namespace symshape
