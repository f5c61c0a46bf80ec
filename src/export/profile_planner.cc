#include "export/profile_planner.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>

#include "base/format.h"
#include "base/name_pattern.h"
#include "base/text.h"
#include "calls/decoder.h"
#include "export/dim_bounds.h"

namespace symshape {
namespace {

constexpr std::size_t kMaxProfiles = 8;
/// The resolution at which all dims are scaled together.
constexpr std::int64_t kScaleSteps = std::int64_t{1} << 20;

class ProfilePlanner {
 public:
  explicit ProfilePlanner(const contract::Method& method)
      : method_(space_.add_method(method)),
        valid_(method_.list_conditions()),
        decoder_(find_decoder_dims(space_, method_)) {
    if (decoder_) valid_.append_range(decoder_->growth_conditions);
    example_ = find_valid_call(space_, valid_);
    std::vector<CallDim> dims = method_.list_dims();
    // A total follows from the other dims, so they are bounded and chosen first.
    std::ranges::stable_partition(dims, [&](const CallDim& dim) {
      return !decoder_ || !std::ranges::contains(decoder_->description.total_dims, dim.name);
    });
    for (const CallDim& dim : dims) add_dim(dim);
  }

  ProfilePlan plan_profiles(const Shapes& optimum) {
    decoder_ ? add_decoder_profiles() : add_balanced_profile();
    add_profiles_for_extremes();
    apply_optimum(optimum);
    ProfilePlan plan{.notes = list_notes()};
    for (const ProfileCalls& calls : profiles_) {
      plan.profiles.push_back({space_.read_call(method_, calls.min), space_.read_call(method_, calls.opt),
                               space_.read_call(method_, calls.max)});
    }
    return plan;
  }

 private:
  using Register = contract::Register;
  using Direction = CallSpace::Direction;

  struct BoundedDim : CallDim {
    Interval bounds;
  };
  struct ProfileCalls {
    Assignment min;
    Assignment opt;
    Assignment max;
  };

  void add_dim(const CallDim& dim) {
    const auto [bounds, is_proved] = compute_dim_bounds(space_, valid_, dim, example_);
    const std::string name = escape_for_terminal(dim.name);
    if (dim.is_element && !(bounds.has_low() && bounds.has_high())) {
      throw_export_error(
          format_text("this format needs the contents of {}; give them with --value, or a range with --dim {}=1..8",
                      quote_name(method_.spec().inputs[dim.input].name), name));
    }
    if (!bounds.has_high()) throw_missing_bound_error(dim.name);
    if (!is_proved && bounds.high < dim.domain.max() / 2) {
      throw_export_error(
          format_text("the search for the largest valid {0} reached its step limit at {1}; narrow {0} with --dim", name,
                      bounds.high));
    }
    dims_.push_back({dim, bounds});
  }

  /// Moves each dim in turn to its extreme, starting with `first`.
  Assignment find_extreme_call(Conditions premises, Direction direction, Assignment call,
                               std::optional<Register> first = {}) {
    std::vector<BoundedDim> dims = dims_;
    std::ranges::stable_partition(dims, [&](const BoundedDim& dim) { return dim.reg == first; });
    const auto get_limit = [&](const BoundedDim& dim) {
      return direction == Direction::Up ? dim.bounds.high : dim.bounds.low;
    };
    for (const BoundedDim& dim : dims) {
      space_.optimize_call(premises, dim.reg, direction, get_limit(dim), call);
      premises.push_back(space_.emit_equal(dim.reg, read_size(call, dim.reg)));
    }
    return call;
  }

  /// That no dim is beyond its size in `extreme`, in `direction`.
  Conditions make_limit_conditions(const Assignment& extreme, Direction direction) {
    Conditions conditions;
    for (const BoundedDim& dim : dims_) {
      const std::int64_t size = read_size(extreme, dim.reg);
      conditions.push_back(direction == Direction::Up ? space_.emit_at_most(dim.reg, size)
                                                      : space_.emit_at_least(dim.reg, size));
    }
    return conditions;
  }

  Conditions make_box_conditions(const ProfileCalls& calls) {
    return join_conditions(make_limit_conditions(calls.min, Direction::Down),
                           make_limit_conditions(calls.max, Direction::Up));
  }

  /// Fixes each dim in turn near the middle of its range.
  Assignment choose_optimum(const ProfileCalls& calls, Conditions premises, Assignment call) {
    premises.append_range(make_box_conditions(calls));
    for (const BoundedDim& dim : dims_)
      space_.fix_near_target(premises, dim.reg,
                             std::midpoint(read_size(calls.max, dim.reg), read_size(calls.min, dim.reg)), call);
    return call;
  }

  /// Completes a profile from its extreme call in `direction`, with an opposite extreme that satisfies `premises`.
  ProfileCalls& add_profile(const Conditions& premises, const Assignment& extreme, Direction direction) {
    const Direction opposite = direction == Direction::Up ? Direction::Down : Direction::Up;
    const Assignment other =
        find_extreme_call(join_conditions(premises, make_limit_conditions(extreme, direction)), opposite, extreme);
    ProfileCalls calls{.min = direction == Direction::Up ? other : extreme,
                       .max = direction == Direction::Up ? extreme : other};
    calls.opt = choose_optimum(calls, valid_, calls.min);
    return profiles_.emplace_back(std::move(calls));
  }

  /// Raises all dims by the same fraction of their ranges, so that none is sacrificed to another.
  void add_balanced_profile() {
    Assignment call = example_;
    std::int64_t low = 0;
    for (std::int64_t high = kScaleSteps, scale = high; low < high; scale = std::midpoint(high, low)) {
      Conditions scaled = valid_;
      for (const BoundedDim& dim : dims_)
        scaled.push_back(
            space_.emit_at_least(dim.reg, dim.bounds.low + ((dim.bounds.high - dim.bounds.low) * scale / kScaleSteps)));
      if (std::optional<Assignment> found = space_.find_call(scaled).solution) {
        call = std::move(*found);
        low = scale;
      } else {
        high = scale - 1;
      }
    }
    const Conditions not_lower = join_conditions(valid_, make_limit_conditions(call, Direction::Down));
    add_profile(valid_, find_extreme_call(not_lower, Direction::Up, call), Direction::Up);
  }

  void add_decoder_profiles() {
    const auto sequence = std::ranges::find(dims_, decoder_->sequence, &BoundedDim::reg);
    Conditions decode = valid_;
    Assignment call = example_;
    if (sequence != dims_.end() && !sequence->bounds.is_point()) {
      ProfileCalls& prefill =
          add_profile(valid_, find_extreme_call(valid_, Direction::Up, call, sequence->reg), Direction::Up);
      const Register has_no_past = space_.emit_equal(decoder_->past, read_size(prefill.min, decoder_->past));
      prefill.opt = choose_optimum(prefill, join_conditions(valid_, {has_no_past}), prefill.min);
      space_.fix_near_target(decode, sequence->reg, 1, call);
    }
    add_profile(decode, find_extreme_call(decode, Direction::Up, call, decoder_->past), Direction::Up);
    decode_profile_index_ = profiles_.size() - 1;
  }

  /// The hull of the ranges of `dim` over all profiles.
  Interval get_covered_range(const BoundedDim& dim) const {
    Interval range{kInfinity, -kInfinity};
    for (const ProfileCalls& calls : profiles_)
      range = compute_interval_hull(range, {read_size(calls.min, dim.reg), read_size(calls.max, dim.reg)});
    return range;
  }

  void add_profiles_for_extremes() {
    for (const Direction direction : {Direction::Up, Direction::Down}) {
      for (const BoundedDim& dim : dims_) {
        const Interval covered = get_covered_range(dim);
        // An empty tensor does not justify a profile of its own.
        if (direction == Direction::Up ? covered.high >= dim.bounds.high
                                       : covered.low <= std::max<std::int64_t>(dim.bounds.low, 1))
          continue;
        if (profiles_.size() == kMaxProfiles) {
          throw_export_error(
              format_text("the dims limit each other so that more than {} profiles are needed, one for {}; "
                          "narrow them with --dim",
                          kMaxProfiles, escape_for_terminal(dim.name)));
        }
        add_profile(valid_, find_extreme_call(valid_, direction, example_, dim.reg), direction);
      }
    }
  }

  void apply_optimum(const Shapes& optimum) {
    if (optimum.empty()) return;
    const contract::CompiledMethod& compiled = method_.method.plan();
    std::vector<std::string_view> names;
    names.reserve(compiled.spec.inputs.size());
    for (const contract::Parameter& input : compiled.spec.inputs) names.push_back(input.name);
    Conditions requested;
    for (const auto& [name, shape] : optimum) {
      const std::vector<std::size_t> inputs = match_names(name, names);
      const auto has_rank = [&](std::size_t input) { return compiled.inputs[input].axes.size() == shape.size(); };
      if (inputs.empty() || !std::ranges::all_of(inputs, has_rank))
        throw_export_error(format_text("--opt: no input of rank {} is named {}", shape.size(), quote_name(name)));
      for (const std::size_t input : inputs) {
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
          requested.push_back(space_.emit_equal(method_.get_axis(input, axis), shape[axis]));
      }
    }
    const Conditions premises = join_conditions(valid_, requested);
    bool is_applied = false;
    for (ProfileCalls& calls : profiles_) {
      const std::optional<Assignment> call =
          space_.find_call(join_conditions(premises, make_box_conditions(calls))).solution;
      if (call) calls.opt = choose_optimum(calls, premises, *call);
      is_applied = is_applied || call;
    }
    if (!is_applied) throw_export_error("--opt: " + describe_invalid_optimum(requested));
  }

  /// Adds the checks to `requested` for as long as they can hold, so that the message concerns the requested sizes.
  std::string describe_invalid_optimum(Conditions requested) {
    std::optional<Assignment> call;
    for (const InlinedMethod::Check& check : method_.checks) {
      requested.push_back(check.condition);
      if (std::optional<Assignment> found = space_.find_call(requested).solution) {
        call = std::move(found);
      } else {
        requested.pop_back();
      }
    }
    const contract::Result result = check_call(method_.method, space_.read_call(method_, call.value_or(example_)));
    return result ? "the shapes are not between the minShapes and maxShapes of any profile" : result.message;
  }

  std::optional<std::string> format_invalid_sizes_note() {
    std::optional<std::string> unproved_note;
    for (const ProfileCalls& calls : profiles_) {
      Conditions premises = make_box_conditions(calls);
      for (const InlinedMethod::Check& check : method_.checks) {
        if (check.subject) premises.push_back(check.condition);
      }
      for (const InlinedMethod::Check& check : method_.checks) {
        const SearchOutcome outcome = space_.find_call(premises, check.condition);
        premises.push_back(check.condition);
        if (!outcome.is_refuted()) unproved_note = "the profile may hold invalid sizes too, so check each call.";
        if (!outcome.solution) continue;
        const contract::Result result = check_call(method_.method, space_.read_call(method_, *outcome.solution));
        if (result || result.verdict == contract::Verdict::NotAnalysed) return *unproved_note + ' ' + result.message;
        return "the profile holds invalid sizes too, so check each call. " + result.message;
      }
    }
    return unproved_note;
  }

  std::string format_profile_ranges(const ProfileCalls& calls) const {
    constexpr std::size_t kMaxListedDims = 8;
    std::vector<std::string> ranges;
    for (const BoundedDim& dim : dims_) {
      if (dim.bounds.is_point() || ranges.size() == kMaxListedDims) continue;
      const contract::Range range{read_size(calls.min, dim.reg), read_size(calls.max, dim.reg)};
      ranges.push_back(format_text("{}={}", escape_for_terminal(dim.name), to_string(contract::Dim({}, {range}))));
    }
    return join_text(ranges, ", ");
  }

  /// The hull of the constant ranges that the input's shape declares for `dim`.
  std::optional<Interval> get_declared_range(const CallDim& dim) const {
    const contract::Parameter& input = method_.spec().inputs[dim.input];
    if (dim.is_element || !input.shape || (*input.shape)[dim.index].ranges.empty()) return std::nullopt;
    Interval declared{kInfinity, -kInfinity};
    for (const contract::Range& range : (*input.shape)[dim.index].ranges)
      declared = compute_interval_hull(
          declared, {try_parse_integer(range.min).value_or(0), try_parse_integer(range.max).value_or(0)});
    return declared;
  }

  std::vector<std::string> list_notes() {
    std::vector<std::string> notes;
    if (decoder_) {
      const Decoder& decoder = decoder_->description;
      notes.push_back(
          format_text("the model is a decoder with {} caches{}", decoder.caches.size(),
                      decoder.context_limit ? format_text(" and a context limit of {}", *decoder.context_limit) : ""));
    }
    for (std::size_t i = 0; i < profiles_.size() && (decoder_ || profiles_.size() > 1); ++i) {
      const std::string_view role =
          !decoder_ || i > decode_profile_index_ ? "" : (i < decode_profile_index_ ? " (prefill)" : " (decode)");
      notes.push_back(format_text("profile {}{}: {}", i, role, format_profile_ranges(profiles_[i])));
    }
    if (profiles_.size() > 1) notes.emplace_back("a call must fit within one profile");
    for (const BoundedDim& dim : dims_) {
      const Interval covered = get_covered_range(dim);
      const std::optional<Interval> declared = get_declared_range(dim);
      if (!declared || (covered.low <= declared->low && covered.high >= declared->high)) continue;
      notes.push_back(
          format_text("{} keeps only {}..{} of its declared range, so that minShapes and maxShapes are valid",
                      escape_for_terminal(dim.name), covered.low, covered.high));
    }
    if (std::optional<std::string> note = format_invalid_sizes_note()) notes.push_back(std::move(*note));
    return notes;
  }

  CallSpace space_;
  const InlinedMethod method_;
  Conditions valid_;
  const std::optional<DecoderDims> decoder_;
  Assignment example_;
  std::vector<BoundedDim> dims_;
  std::vector<ProfileCalls> profiles_;
  std::size_t decode_profile_index_ = 0;
};

}  // namespace

ProfilePlan plan_profiles(const contract::Method& method, const Shapes& optimum) {
  require_unique_ranks(method);
  return ProfilePlanner(method).plan_profiles(optimum);
}

}  // namespace symshape
