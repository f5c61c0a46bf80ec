// Decides which constant sizes become formulas when axes other than the batch are opened.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/pinned_sizes.h"
#include "rewrite/unfreeze/request.h"
#include "rewrite/unfreeze/reshape_matcher.h"
#include "rewrite/unfreeze/rewritten_model.h"

namespace symshape {

/// An input that is a list of sizes, such as the target of a Reshape.
struct SizeOperand {
  /// A node of the source's top graph.
  const Node* node;
  std::size_t input_index;
  /// The value that has the planned sizes as its elements.
  ValueId planned_value = kNoValue;
  /// The sizes that later nodes require, by index. They belong to an earlier inference.
  std::map<std::size_t, Expr> required_sizes;
  GrowingPart growing_part = GrowingPart::Outer;
  /// Reshape: the last inference found that the target does not follow the input's dynamic axes.
  bool has_traced_size = false;
  bool splits_dynamic_axis = false;
};

/// Infers a copy of the model in which a placeholder node computes each SizeOperand. Its rule passes the source's sizes
/// through, except for those that have to change. Each remaining guard that pins an opened dim adds such a change.
class SizePlanner {
 public:
  /// `source` has the dims to open at their original sizes.
  SizePlanner(const InferredModel& source, const UnfreezeRequest& request);
  SizePlanner(const SizePlanner&) = delete;
  SizePlanner& operator=(const SizePlanner&) = delete;

  /// Returns the inference of the planned model, in which the source's values keep their ids. Throws Error (Rejected)
  /// if a dim stays pinned, or several plans are possible.
  Inference& plan_sizes();
  const std::vector<SizeOperand>& get_operands() const { return operands_; }
  bool changes_sizes() const { return changes_sizes_; }
  const std::string& get_dim_names() const { return dim_names_; }
  const SymbolAssignment& get_traced_values() const { return traced_values_; }
  bool depends_on_opened_dim(Expr size) const;

 private:
  struct Pin {
    SymbolId symbol;
    const GuardSource* source;
  };

  void insert_placeholders(const InferredModel& source, const UnfreezeRequest& request);
  void choose_traced_values(const InferredModel& source, const UnfreezeRequest& request);
  Outputs infer_placeholder(const Operands& in, Constraints& c);
  void generalize_reshape_target(SizeOperand& operand, const Shape& input, Elements& target, Constraints& c);
  std::optional<Pin> find_first_pin(const Inference& inference) const;
  void remove_pin(const Inference& inference, const Pin& pin);
  void require_unique_splits();
  const Node& get_source_node(const Node& node) const;

  const Program& source_program_;
  Registry registry_;
  std::shared_ptr<const onnx::Model> model_;
  std::vector<SizeOperand> operands_;
  SymbolAssignment traced_values_;
  std::set<SymbolId> opened_symbols_;
  std::string dim_names_;
  ReshapeMatcher matcher_{traced_values_};
  /// False until the source's sizes are found to pin a dim.
  bool changes_sizes_ = false;
  /// They own the expressions in `required_sizes`.
  std::vector<std::unique_ptr<PinCause>> causes_;
  std::unique_ptr<Inference> plan_;
};

}  // namespace symshape
