#include "analysis/memory.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <string>
#include <unordered_map>

#include "analysis/branch_and_bound.h"
#include "analysis/liveness.h"
#include "analysis/symbols.h"
#include "analysis/weights.h"
#include "base/format.h"
#include "base/text.h"

namespace symshape {
namespace {

/// Holds a sum of many saturated sizes without overflow.
__extension__ using Int128 = __int128;

/// Limits in evaluation steps: for the tensor capacities, for the peak, and for the search within a memory budget.
constexpr std::size_t kMaxCapacitySteps = 16'000'000;
constexpr std::size_t kMaxPeakSteps = 8'000'000;
constexpr std::size_t kMaxBudgetSteps = 50'000'000;
/// Additional steps of the budget search for each tensor and each node.
constexpr std::size_t kMaxBudgetPasses = 1'000;
/// A dim that fits the budget at this size is treated as unbounded.
constexpr std::int64_t kMaxSearchedDim = std::int64_t{1} << 48;

std::int64_t saturate_to_int64(Int128 bytes) { return static_cast<std::int64_t>(std::min<Int128>(bytes, kInfinity)); }
std::optional<std::int64_t> to_optional_bound(std::int64_t bytes) {
  return bytes == kInfinity ? std::nullopt : std::optional(bytes);
}

Shape select_factors(const ArraySize& block, bool constant) {
  Shape factors;
  for (const Expr factor : block.factors) {
    if (factor.is_constant() == constant) factors.push_back(factor);
  }
  return factors;
}

using FootprintKey = std::vector<std::pair<std::int64_t, std::int64_t>>;

/// The non-constant factors. A footprint with several blocks gets a unique key.
FootprintKey make_footprint_key(std::span<const ArraySize> blocks, std::size_t index) {
  if (blocks.size() != 1) return {{-1, index}};
  FootprintKey key;
  for (const Expr factor : select_factors(blocks[0], false)) key.emplace_back(factor.node()->id, factor.offset());
  std::ranges::sort(key);
  return key;
}

class PeakMemoryAnalysis {
 public:
  explicit PeakMemoryAnalysis(Inference& inference)
      : inference_(inference),
        liveness_(inference),
        evaluator_(inference),
        weight_bytes_(count_weight_bytes(inference.program)) {
    SymbolCollector collector(inference);
    for (const Footprint& footprint : liveness_.footprints) collect_footprint_symbols(footprint, collector);
    has_data_sizes_ = liveness_.is_upper_bound || std::ranges::any_of(collector.get_symbols(), [&](SymbolId id) {
                        return depends_on_data(inference.pool.symbol(id));
                      });
    open_symbols_ = get_open_symbols(collector);
  }

  MemoryUse compute_memory_use() {
    find_capacities();
    const MaximumBound peak =
        maximize_objective(evaluator_, open_symbols_, [&] { return find_peak(&Interval::high).bytes; }, kMaxPeakSteps);
    for (std::int64_t& capacity : capacities_) capacity = std::min(capacity, peak.value);
    evaluator_.set_box(open_symbols_, peak.ranges);
    MemoryUse usage = build_memory_use(peak.value);
    usage.is_exact = usage.peak_bytes && open_symbols_.empty() && !has_data_sizes_;
    return usage;
  }

  MemoryUse fit_to_budget(std::int64_t total_budget) {
    const std::int64_t budget = total_budget - weight_bytes_;
    if (const std::string reason = describe_unbounded_tensor(); !reason.empty())
      throw Error(Error::Kind::Rejected, reason);
    if (open_symbols_.size() != 1) {
      throw Error(Error::Kind::Usage,
                  open_symbols_.empty()
                      ? "--budget needs one dim left open, but every size is fixed"
                      : format_text("--budget needs one dim left open; fix all but one of {} with --dim",
                                    format_symbol_names(open_symbols_)));
    }
    capacities_.assign(liveness_.footprints.size(), kInfinity);
    const Interval all = evaluator_.tighten_range(open_symbols_[0], {-kMaxSearchedDim, kMaxSearchedDim});
    set_open_dim_range(Interval::point(all.high));
    const bool is_unbounded =
        !evaluator_.tighten_range(open_symbols_[0], {}).has_high() && find_peak(&Interval::high).bytes <= budget;
    const std::optional<std::int64_t> size = find_largest_within_budget(all, budget);
    if (!size) throw_budget_exceeded(total_budget, all.low);
    set_open_dim_range(Interval::point(*size));
    capacities_ = compute_max_bytes();
    MemoryUse usage = build_memory_use(find_peak(&Interval::high).bytes);
    usage.is_exact = !has_data_sizes_ && !is_unbounded;
    usage.fit = {format_symbol_names(open_symbols_), is_unbounded ? std::nullopt : size};
    return usage;
  }

 private:
  struct Peak {
    std::int64_t bytes;
    std::size_t step;
  };

  std::vector<SymbolId> get_open_symbols(const SymbolCollector& collector) const {
    std::vector<SymbolId> symbols = collector.get_symbols();
    std::erase_if(symbols, [&](SymbolId id) {
      return depends_on_data(inference_.pool.symbol(id)) || evaluator_.tighten_range(id, {}).is_point();
    });
    return symbols;
  }

  std::string format_symbol_names(std::span<const SymbolId> symbols) const {
    constexpr std::size_t kMaxListedSymbols = 8;
    const auto names = symbols | std::views::take(kMaxListedSymbols) |
                       std::views::transform([&](SymbolId id) { return inference_.pool.name(id); });
    return format_text("{}{}", join_text(names, ", "), symbols.size() > kMaxListedSymbols ? ", ..." : "");
  }

  void set_open_dim_range(Interval range) { evaluator_.set_box(open_symbols_, {&range, 1}); }

  Interval compute_byte_range(const Footprint& footprint) {
    if (!footprint) return {0, kInfinity};
    Int128 low = 0;
    Int128 high = 0;
    for (const ArraySize& block : *footprint) {
      evaluator_.add_steps(block.factors.rank());
      Interval count = Interval::point(1);
      for (const Expr factor : block.factors) {
        // The dims of a tensor in a branch that does not run may be undefined.
        if (count.high == 0) break;
        const Interval size = evaluator_(factor);
        count = count * Interval{std::max<std::int64_t>(size.low, 0), std::max<std::int64_t>(size.high, 0)};
      }
      low += (Int128{count.low} * block.bits + 7) / 8;
      high += count.has_high() ? (Int128{count.high} * block.bits + 7) / 8 : kInfinity;
    }
    return {saturate_to_int64(low), saturate_to_int64(high)};
  }

  /// The upper bound of each footprint in the current box.
  std::vector<std::int64_t> compute_max_bytes() {
    const auto get_max_bytes = [&](const Footprint& footprint) { return compute_byte_range(footprint).high; };
    return liveness_.footprints | std::views::transform(get_max_bytes) | std::ranges::to<std::vector>();
  }

  /// The first pass bounds all footprints, and the second finds the bounds that are attained. Only the others need a
  /// search.
  void find_capacities() {
    std::vector<Interval> ranges = evaluator_.get_full_ranges(open_symbols_);
    evaluator_.set_box(open_symbols_, ranges);
    capacities_ = compute_max_bytes();
    for (Interval& range : ranges) range.low = range.has_high() ? range.high : range.low;
    evaluator_.set_box(open_symbols_, ranges);
    const std::vector<std::int64_t> reached =
        evaluator_.may_pass_guards() ? compute_max_bytes() : std::vector<std::int64_t>();
    // Footprints that differ only in constant factors have the same maximizer, so they share one search.
    std::map<FootprintKey, std::vector<std::size_t>> unattained_groups;
    for (std::size_t i = 0; i < capacities_.size(); ++i) {
      if (capacities_[i] != kInfinity && (reached.empty() || reached[i] < capacities_[i]))
        unattained_groups[make_footprint_key(*liveness_.footprints[i], i)].push_back(i);
    }
    const std::size_t limit = evaluator_.get_step_count() + kMaxCapacitySteps;
    for (std::size_t remaining_groups = unattained_groups.size(); const auto& [key, group] : unattained_groups) {
      if (evaluator_.get_step_count() < limit)
        tighten_capacities(group, (limit - evaluator_.get_step_count()) / remaining_groups--);
    }
  }

  void tighten_capacities(std::span<const std::size_t> group, std::size_t max_work) {
    const auto search = [&](const Footprint& footprint) {
      SymbolCollector collector(inference_);
      collect_footprint_symbols(footprint, collector);
      return maximize_objective(
                 evaluator_, get_open_symbols(collector), [&] { return compute_byte_range(footprint).high; }, max_work)
          .value;
    };
    const auto lower_capacity = [&](std::size_t i, std::int64_t bound) {
      capacities_[i] = std::min(capacities_[i], bound);
    };
    const Footprint& first = liveness_.footprints[group.front()];
    if (group.size() == 1) return lower_capacity(group.front(), search(first));
    const std::int64_t count = search(std::vector{ArraySize{8, select_factors(first->front(), false)}});
    for (const std::size_t i : group) {
      const ArraySize& block = liveness_.footprints[i]->front();
      lower_capacity(
          i, compute_byte_range(
                 std::vector{ArraySize{block.bits, join_shapes({select_factors(block, true), Shape{Dim(count)}})}})
                 .high);
    }
  }

  std::size_t get_steps_per_pass() const { return liveness_.activations.size() + liveness_.step_count(); }

  /// The first step with the most live bytes, taking each tensor at the given `end` of its interval.
  Peak find_peak(std::int64_t Interval::* end) {
    evaluator_.add_steps(get_steps_per_pass());
    std::vector<std::int64_t> sizes(capacities_.size());
    for (std::size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = std::min(compute_byte_range(liveness_.footprints[i]).*end, capacities_[i]);
    std::vector<Int128> live_bytes(liveness_.step_count() + 1);
    for (const Activation& activation : liveness_.activations) {
      live_bytes[activation.first_step] += sizes[activation.footprint];
      live_bytes[activation.last_step + 1] -= sizes[activation.footprint];
    }
    std::partial_sum(live_bytes.begin(), live_bytes.end(), live_bytes.begin());
    const auto upper_bound = std::ranges::max_element(live_bytes);
    return {saturate_to_int64(*upper_bound), static_cast<std::size_t>(upper_bound - live_bytes.begin())};
  }

  /// Bisection that searches the upper half first, and prunes a range if the lower bound of its peak exceeds `budget`.
  std::optional<std::int64_t> find_largest_within_budget(Interval range, std::int64_t budget) {
    range = evaluator_.tighten_range(open_symbols_[0], range);
    if (range.empty()) return std::nullopt;
    if (evaluator_.get_step_count() > kMaxBudgetSteps + kMaxBudgetPasses * get_steps_per_pass()) {
      throw Error(Error::Kind::Usage,
                  format_text("the --budget search exceeded its step limit; give {} a narrower range with --dim",
                              format_symbol_names(open_symbols_)));
    }
    set_open_dim_range(range);
    if (!evaluator_.may_pass_guards()) return std::nullopt;
    if (range.is_point()) return find_peak(&Interval::high).bytes <= budget ? std::optional(range.low) : std::nullopt;
    evaluator_.set_data_sizes_at_upper_bound(true);
    const bool exceeds_budget = find_peak(&Interval::low).bytes > budget;
    evaluator_.set_data_sizes_at_upper_bound(false);
    if (exceeds_budget) return std::nullopt;
    const std::int64_t middle = std::midpoint(range.low, range.high);
    const std::optional<std::int64_t> upper = find_largest_within_budget({middle + 1, range.high}, budget);
    return upper ? upper : find_largest_within_budget({range.low, middle}, budget);
  }

  [[noreturn]] void throw_budget_exceeded(std::int64_t budget, std::int64_t lower_bound) {
    set_open_dim_range(Interval::point(lower_bound));
    throw Error(
        Error::Kind::Rejected,
        format_text(
            "no accepted {0} fits in {1} bytes; at {0} = {2} the peak is {3} bytes, and the weights take {4} bytes",
            format_symbol_names(open_symbols_), budget, lower_bound, find_peak(&Interval::high).bytes, weight_bytes_));
  }

  /// Describes the first tensor that is unbounded even with every open dim fixed. Empty if there is none.
  std::string describe_unbounded_tensor() {
    if (!liveness_.uncounted_nodes.empty()) {
      return format_text("the tensors inside {} could not be analysed",
                         quote_name(get_node_label(*liveness_.uncounted_nodes.front())));
    }
    std::vector<Interval> lower_bound;
    for (const SymbolId id : open_symbols_) {
      const Interval range = evaluator_.tighten_range(id, {});
      lower_bound.push_back(Interval::point(std::clamp<std::int64_t>(1, range.low, std::max(range.low, range.high))));
    }
    evaluator_.set_box(open_symbols_, lower_bound);
    for (const Activation& activation : liveness_.activations) {
      if (compute_byte_range(liveness_.footprints[activation.footprint]).has_high()) continue;
      return format_text("no bound is known on the size of {}; {}", quote_name(get_tensor_name(activation)),
                         suggest_data_bound(liveness_.footprints[activation.footprint]));
    }
    return {};
  }

  /// Names the oldest unbounded data-dependent size of `footprint`, since later ones may derive their bounds from it.
  std::string suggest_data_bound(const Footprint& footprint) {
    SymbolCollector collector(inference_);
    collect_footprint_symbols(footprint, collector);
    for (const SymbolId id : collector.get_symbols()) {
      const Expr symbol = inference_.pool.symbol(id);
      if (!depends_on_data(symbol) || evaluator_(symbol).has_high()) continue;
      const Node* const node = inference_.signature.origins[id].node;
      return format_text("it depends on {0}{1}; give a bound, as in --dim {0}=0..1000", inference_.pool.name(id),
                         node == nullptr ? "" : ", which " + quote_name(get_node_label(*node)) + " computes from data");
    }
    return "`symshape explain` shows the cause";
  }

  std::string describe_unbounded_peak() {
    if (std::string tensor = describe_unbounded_tensor(); !tensor.empty()) return tensor;
    std::vector<SymbolId> unbounded_symbols = open_symbols_;
    std::erase_if(unbounded_symbols, [&](SymbolId id) { return evaluator_.tighten_range(id, {}).has_high(); });
    if (unbounded_symbols.empty()) return "the peak exceeds 2^63 bytes";
    return format_text("no upper bound is known for {}; give sizes or ranges, as in --dim {}=1..512",
                       format_symbol_names(unbounded_symbols), inference_.pool.name(unbounded_symbols.back()));
  }

  std::string get_tensor_name(const Activation& activation) const {
    const std::string_view name = inference_.program.values[activation.value].name;
    return activation.call == nullptr ? std::string(name)
                                      : format_text("{}/{}", get_node_label(*activation.call), name);
  }

  /// The evaluator's box must be the one that contains the peak.
  MemoryUse build_memory_use(std::int64_t peak_bytes) {
    if (!liveness_.uncounted_nodes.empty()) peak_bytes = kInfinity;
    MemoryUse usage{.peak_bytes = to_optional_bound(peak_bytes),
                    .weight_bytes = weight_bytes_,
                    .total_bytes = to_optional_bound(saturating_add(peak_bytes, weight_bytes_))};
    usage.has_assumptions = std::ranges::count(inference_.guards, GuardKind::Assumed, &Guard::kind) > 0;
    const std::size_t step = find_peak(&Interval::high).step;
    if (!usage.peak_bytes) usage.why_unbounded = describe_unbounded_peak();
    if (usage.peak_bytes && step < liveness_.steps.size()) usage.peak_node = get_node_label(*liveness_.steps[step]);
    // A tensor of a subgraph has one activation for each visit, and its entry covers them all.
    std::unordered_map<std::string, std::size_t> tensor_indices;
    for (const Activation& activation : liveness_.activations) {
      const auto [entry, is_new] = tensor_indices.try_emplace(get_tensor_name(activation), usage.tensors.size());
      if (is_new) usage.tensors.push_back({entry->first, 0});
      MemoryUse::Capacity& tensor = usage.tensors[entry->second];
      tensor.bytes = to_optional_bound(std::max(tensor.bytes.value_or(kInfinity), capacities_[activation.footprint]));
      tensor.at_peak |= usage.peak_bytes && activation.first_step <= step && step <= activation.last_step;
    }
    for (const Node* node : liveness_.uncounted_nodes) usage.uncounted.push_back(get_node_label(*node));
    return usage;
  }

  Inference& inference_;
  const Liveness liveness_;
  IntervalEvaluator evaluator_;
  const std::int64_t weight_bytes_;
  /// The input symbols that affect a footprint and have more than one accepted value.
  std::vector<SymbolId> open_symbols_;
  bool has_data_sizes_ = false;
  /// In bytes, indexed by footprint.
  std::vector<std::int64_t> capacities_;
};

}  // namespace

MemoryUse analyze_memory(Inference& inference, std::optional<std::int64_t> budget) {
  PeakMemoryAnalysis analysis(inference);
  return budget ? analysis.fit_to_budget(*budget) : analysis.compute_memory_use();
}

}  // namespace symshape
