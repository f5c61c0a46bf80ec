// An output's affine relation is interpolated from a few calls, and then proved over the whole subset.
#include "export/axis_relations.h"

#include <map>

#include "base/checked.h"
#include "base/text.h"
#include "contract/compiled_method.h"

namespace symshape {
namespace {

using contract::Box;
using contract::Register;
using contract::Variable;

class AxisRelationAnalysis {
 public:
  AxisRelationAnalysis(const ExportAxes& axes, const std::vector<StridedRange>& ranges)
      : ranges_(ranges), region_(axes, ranges) {}

  AxisRelation analyze_input_axis(AffineDim axis) const {
    if (!axis.root) return make_relation(axis);
    const StridedRange& range = ranges_[*axis.root];
    return make_relation({axis.root, checked_mul(axis.scale, range.step),
                          checked_add(checked_mul(axis.scale, range.start), axis.shift)});
  }

  AxisRelation analyze_output_axis(contract::OutputCase::OutputDim output_dim) {
    const Register size = region_[output_dim.size];
    const auto [affine_relation, is_new] = affine_relations_.try_emplace(size);
    if (is_new) affine_relation->second = prove_affine_relation(size);
    if (affine_relation->second) return make_relation(*affine_relation->second);
    const contract::AffineInterval sizes = region_.search.evaluate_interval(size);
    const double high =
        std::isnan(sizes.max) ? region_.search.evaluate_interval(region_[output_dim.upper_bound]).max : sizes.max;
    return {.bounds = {static_cast<std::int64_t>(std::fmax(sizes.min, 0)),
                       std::isnan(high) ? kInfinity : static_cast<std::int64_t>(high)}};
  }

 private:
  AxisRelation make_relation(AffineDim affine_relation) const {
    if (!affine_relation.root) return {affine_relation, Interval::point(affine_relation.shift)};
    const StridedRange& range = ranges_[*affine_relation.root];
    const auto at = [&](std::int64_t position) {
      return checked_add(checked_mul(affine_relation.scale, position), affine_relation.shift);
    };
    if (range.first == range.last) return make_relation({.shift = at(range.first)});
    return {affine_relation, {at(range.first), at(range.last)}};
  }

  /// Interpolates between the call with every free axis at its minimum and one with a single axis at its maximum.
  std::optional<AffineDim> guess_affine_relation(Register size) {
    const Box box = region_.search.get_variable_box({&size, 1});
    Box point = box;
    for (Variable& position : point) position.high = position.low;
    const double base = region_.search.evaluate_interval(point, size).min;
    if (std::isnan(base) || base < 0) return std::nullopt;
    for (std::size_t i = 0; i < box.size(); ++i) {
      const auto [at, first, last] = box[i];
      point[i] = {at, last, last};
      const double rise = region_.search.evaluate_interval(point, size).min - base;
      point[i] = {at, first, first};
      if (rise == 0) continue;
      const double scale = std::floor(rise / (last - first));
      const double shift = contract::check_exact(base - contract::check_exact(scale * first));
      if (std::isnan(shift) || scale <= 0) return std::nullopt;
      return AffineDim{region_.find_free_axis(box[i]), static_cast<std::int64_t>(scale),
                       static_cast<std::int64_t>(shift)};
    }
    return AffineDim{.shift = static_cast<std::int64_t>(base)};
  }

  std::optional<AffineDim> prove_affine_relation(Register size) {
    const std::optional<AffineDim> affine_relation = guess_affine_relation(size);
    if (!affine_relation) return std::nullopt;
    const Register position = affine_relation->root ? region_.get_index_variable(*affine_relation->root).reg
                                                    : contract::BytecodeProgram::kFalse;
    const Register value = region_.emit_affine(affine_relation->scale, position, affine_relation->shift);
    const Register claim = region_.search.program.emit(contract::Opcode::Equal, size, value);
    return region_.find_counterexample(claim, budget_).is_proved() ? affine_relation : std::nullopt;
  }

  const std::vector<StridedRange>& ranges_;
  StridedRegion region_;
  contract::SearchBudget budget_ = {.remaining_steps = 128'000'000, .max_steps_per_claim = 8'000'000};
  std::map<Register, std::optional<AffineDim>> affine_relations_;
};

}  // namespace

AxisRelations compute_axis_relations(const ExportAxes& axes, const std::vector<StridedRange>& ranges) {
  AxisRelationAnalysis analysis(axes, ranges);
  AxisRelations all;
  for (const std::vector<AffineDim>& input : axes.inputs()) {
    std::vector<AxisRelation>& shape = all.inputs.emplace_back();
    for (const AffineDim& axis : input) shape.push_back(analysis.analyze_input_axis(axis));
  }
  const contract::CompiledMethod& plan = axes.method().plan();
  for (std::size_t output = 0; output < plan.outputs.size(); ++output) {
    const contract::Parameter& spec = plan.spec.outputs[output];
    std::vector<AxisRelation>& shape = all.outputs.emplace_back();
    if (!spec.kind.empty()) continue;
    if (!spec.shape || !spec.cases.empty())
      throw_export_error("this format needs one rank for the output " + quote_name(spec.name));
    for (const auto& output_dim : plan.outputs[output].back().shape)
      shape.push_back(analysis.analyze_output_axis(output_dim));
  }
  return all;
}

}  // namespace symshape
