#include <mutex>
#include <optional>

#include "analysis/node_count.h"
#include "api/declaration_parser.h"
#include "api/registry.h"
#include "api/state.h"
#include "base/format.h"
#include "formats/onnx/edit.h"
#include "report/summary.h"
#include "rewrite/annotate.h"
#include "rewrite/guard.h"
#include "rewrite/metadata.h"
#include "rewrite/runtime_checks.h"
#include "rewrite/simplify.h"
#include "rewrite/unfreeze/unfreeze.h"

namespace symshape {

struct RewriteState {
  RewriteState(std::shared_ptr<const ModelState> source, std::string_view action)
      : source(std::move(source)), edit(this->source->require_onnx(action)) {}
  RewriteState(const std::shared_ptr<AnalysisState>& analysis, std::string_view action)
      : RewriteState(analysis->model, action) {}

  const GatherBuffer& get_serialized() {
    const std::scoped_lock lock(mutex);
    if (buffer) edit.model().check_file_unchanged();
    if (!buffer) buffer = edit.serialize();
    return *buffer;
  }

  const std::shared_ptr<const ModelState> source;
  std::mutex mutex;
  onnx::Edit edit;
  std::optional<GatherBuffer> buffer;
};

void Model::save(const std::string& path) const { onnx::Edit(state_->require_onnx("saved")).save(path); }

void Rewritten::save(const std::string& path) const {
  const std::scoped_lock lock(state_->mutex);
  state_->edit.save(path);
}

std::string Rewritten::bytes() const { return state_->get_serialized().str(); }
void Rewritten::copy_to(char* destination) const { state_->get_serialized().copy_to(destination); }
std::size_t Rewritten::size() const { return state_->get_serialized().size(); }

NodeCounts Rewritten::node_counts() const {
  return {count_nodes(state_->source->program()), count_nodes(state_->edit.model().program)};
}

std::vector<std::string> Rewritten::checks() const { return list_check_conditions(state_->edit.model().program); }

Rewritten Analysis::annotate() const {
  Rewritten result;
  result.state_ = std::make_shared<RewriteState>(state_, "annotated");
  state_->run_locked(
      [&](Inference& inference) { symshape::annotate(result.state_->edit, inference, state_->get_detail_level()); });
  return result;
}

Rewritten Analysis::embed_contract(std::string_view method) const {
  Rewritten result;
  result.state_ = std::make_shared<RewriteState>(state_, "given a contract");
  result.state_->edit.set_metadata(std::string(kContractKey), contract(method).json());
  return result;
}

Rewritten Analysis::guard() const {
  Rewritten result;
  result.state_ = std::make_shared<RewriteState>(state_, "guarded");
  state_->run_locked([&](Inference& inference) { add_guards(result.state_->edit, inference); });
  return result;
}

Rewritten Analysis::simplify() const {
  Rewritten result;
  result.state_ = std::make_shared<RewriteState>(state_, "simplified");
  state_->run_locked([&](Inference& inference) { symshape::simplify(result.state_->edit, inference); });
  return result;
}

Rewritten Analysis::freeze() const {
  if (const std::optional<Error>& failure = state_->inference->error_under_assumptions) {
    throw add_nearest_sizes(*failure, state_->model->program(), state_->registry, state_->options.declarations);
  }
  Rewritten result;
  result.state_ = std::make_shared<RewriteState>(state_, "frozen");
  state_->run_locked([&](Inference& inference) { symshape::freeze(result.state_->edit, inference); });
  return result;
}

Unfrozen AnalysisAccess::unfreeze(const Model& model, const AnalysisOptions& options) {
  Unfrozen unfrozen;
  unfrozen.model.state_ = std::make_shared<RewriteState>(model.state_, "unfrozen");
  onnx::Edit& edit = unfrozen.model.state_->edit;
  const Registry registry = build_registry(options.rules);
  try {
    UnfreezeResult result = unfreeze_model(edit.model(), registry, options.declarations.inputs);
    edit.replace_model(result.unfrozen.model);
    unfrozen.summary = format_summary(*result.unfrozen.inference, DetailLevel::Dims, false);
    unfrozen.changes = std::move(result.changes);
    unfrozen.kept = std::move(result.kept);
  } catch (const ArithmeticError& error) {
    throw Error(Error::Kind::BadFile, format_text("the model's sizes exceed the limits: {}", error.what()));
  }
  edit.remove_metadata(std::string(kContractKey));
  remove_metadata(edit);
  return unfrozen;
}

Unfrozen unfreeze(const Model& model, const UnfreezeOptions& options) {
  return AnalysisAccess::unfreeze(model, {parse_declarations({.inputs = options.inputs}), false, options.rules});
}

}  // namespace symshape
