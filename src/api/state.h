// The shared state behind the public handles.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "analysis/values.h"
#include "api/analysis_options.h"
#include "formats/loader.h"
#include "infer/inference.h"
#include "symshape/symshape.h"

namespace symshape {

/// The key of an embedded contract in an ONNX model's metadata.
inline constexpr std::string_view kContractKey = "symshape.contract";

struct ModelState {
  explicit ModelState(LoadedModel model) : loaded(std::move(model)) {}
  ModelState(const ModelState&) = delete;
  ModelState& operator=(const ModelState&) = delete;

  const Program& program() const { return onnx != nullptr ? onnx->program : std::get<Program>(loaded); }
  /// Throws Error (Usage) for another format, with a message that `action` requires ONNX.
  const onnx::Model& require_onnx(std::string_view action) const;

  const LoadedModel loaded;
  /// Null for the other formats.
  const onnx::Model* const onnx = std::get_if<onnx::Model>(&loaded);
};

struct AnalysisState {
  AnalysisState(std::shared_ptr<const ModelState> model, AnalysisOptions options, bool may_assume);

  /// Runs `work(inference)` with the lock held, because even a query may add expressions to the pool.
  template <class Work>
  auto run_locked(Work work) {
    const std::scoped_lock lock(mutex);
    try {
      return work(*inference);
    } catch (const ArithmeticError& error) {
      throw Error(Error::Kind::Usage, error.what());
    }
  }

  DetailLevel get_detail_level() const { return options.rank_only ? DetailLevel::Ranks : DetailLevel::Dims; }

  // The caller must hold the lock.
  std::optional<ValueId> find_value(std::string_view tensor);
  /// Ignores case if the match is unique. Throws Error (Usage) with a suggested name.
  ValueId get_value_by_name(std::string_view tensor);

  const std::shared_ptr<const ModelState> model;
  const AnalysisOptions options;
  const Registry registry;
  const std::unique_ptr<Inference> inference;

  std::mutex mutex;
  /// Filled on first use.
  boost::unordered_flat_map<std::string_view, ValueId> values_by_name;
  boost::unordered_flat_map<const Type*, std::string> type_texts;
  std::optional<contract::Method> method_for_checks;
};

/// The same analysis without assumed guards, for results that must hold for every input that runs.
std::shared_ptr<AnalysisState> infer_without_assumptions(const std::shared_ptr<AnalysisState>& state);

/// Prefixes the message with one line for each declared size that the model rejects, and its nearest accepted sizes.
Error add_nearest_sizes(const Error& rejection, const Program& program, const Registry& registry,
                        const DeclarationSet& declarations);

/// Converts between public formulas and the engine's expressions.
struct FormulaAccess {
  static Formula make_formula(const std::shared_ptr<AnalysisState>& get_owner, Expr e);
  static Formula make_formula(const std::shared_ptr<AnalysisState>& get_owner, Cond condition);
  static Expr get_expr(const Formula& formula) { return {formula.node_, formula.offset_}; }
  /// Null for a constant.
  static const std::shared_ptr<AnalysisState>& get_owner(const Formula& formula) { return formula.owner_; }
};

}  // namespace symshape
