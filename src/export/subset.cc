#include "export/subset.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/checked.h"
#include "base/format.h"
#include "base/text.h"
#include "export/dim_bounds.h"
#include "export/inner_box.h"

namespace symshape {
namespace {

using contract::Domain;
using contract::kMaxSearchSize;

constexpr std::size_t kMaxListLength = 1024;

/// An arithmetic progression within `piece`, of multiples of its step if it contains them.
StridedRange get_progression(const Domain::Piece& piece, std::int64_t min_size) {
  const std::int64_t step = piece.run == piece.step ? 1 : piece.step;
  const std::int64_t to_multiple = floor_remainder(-piece.min, step);
  std::int64_t start = piece.min + (to_multiple < piece.run && piece.min + to_multiple <= piece.max ? to_multiple : 0);
  if (start < min_size) start += (min_size - start + step - 1) / step * step;
  return {.start = start, .step = step, .last = floor_quotient(std::min(piece.max, kMaxSearchSize) - start, step)};
}

struct InitialRange {
  StridedRange range;
  /// Whether it contains every size of the domain.
  bool covers_domain;
};

InitialRange find_widest_range(const Domain& domain, FormatCapabilities capabilities) {
  StridedRange best{.last = -1};
  for (const Domain::Piece& piece : domain.pieces) {
    if (const StridedRange range = get_progression(piece, capabilities.min_size); range.last > best.last) best = range;
  }
  const bool satisfies_min_size = domain.min() >= capabilities.min_size;
  if (domain.pieces.size() == 1 && domain.pieces[0].run == 1) return {best, satisfies_min_size};
  const std::vector<std::int64_t> members = list_domain_members(domain, capabilities.min_size, domain.max());
  if (members.size() < 2 || std::ssize(members) == best.last + 1) return {best, satisfies_min_size && !members.empty()};
  if (capabilities.has_lists)
    return {{.first = members.front(), .last = members.back(), .is_list = true}, satisfies_min_size};
  StridedRange spaced{.start = members[0], .step = members[1] - members[0]};
  while (spaced.last + 1 < std::ssize(members) && spaced.size_at(spaced.last + 1) == members[spaced.last + 1])
    ++spaced.last;
  return {spaced.last > best.last ? spaced : best, spaced.last + 1 == std::ssize(members)};
}

/// Restricts `range` to `indices`.
StridedRange narrow_range(StridedRange range, const contract::Variable& indices, const Domain& domain) {
  range.first = static_cast<std::int64_t>(indices.low);
  range.last = static_cast<std::int64_t>(indices.high);
  if (!range.is_list) return range;
  const std::vector<std::int64_t> members = list_domain_members(domain, range.first, range.last);
  return {.first = members.front(), .last = members.back(), .is_list = true};
}

[[noreturn]] void throw_no_valid_subset(const ExportAxes& axes, const std::vector<StridedRange>& ranges) {
  const auto min_sizes = ranges | std::views::transform(&StridedRange::min) | std::ranges::to<std::vector>();
  throw_export_error("found no range of valid sizes for this format; narrow them with --dim.\n" +
                     axes.validate_call(min_sizes).message);
}

/// Whether `kept_count` of `valid_count` sizes are so few that the result would mislead.
bool is_collapsed(std::int64_t kept_count, std::int64_t valid_count) {
  return valid_count >= 32 && kept_count <= std::max<std::int64_t>(2, valid_count / 128);
}

/// Throws if the subset has almost none of the valid sizes in a bounded range.
void reject_collapsed_range(const ExportAxes& axes, std::size_t root, StridedRange initial, StridedRange kept) {
  const std::int64_t kept_count = kept.last - kept.first + 1;
  if (initial.is_unbounded() || initial.is_list || !is_collapsed(kept_count, initial.last - initial.first + 1)) return;
  CallSpace space;
  const InlinedMethod method = space.add_method(axes.method());
  const Conditions valid = method.list_conditions();
  for (const CallDim& dim : method.list_dims()) {
    if (dim.is_element || axes.inputs()[dim.input][dim.index] != AffineDim{root, 1, 0}) continue;
    const Interval sizes = compute_dim_bounds(space, valid, dim, find_valid_call(space, valid)).attained;
    if (!is_collapsed(kept_count, ((std::min(sizes.high, initial.max()) - sizes.low) / initial.step) + 1)) return;
    throw_export_error(
        format_text("this format cannot express how the dims are related, so {}; fix a related dim with --dim",
                    axes.format_narrowing_note(root, {kept.min(), kept.max(), kept.step})));
  }
}

}  // namespace

std::vector<std::int64_t> list_domain_members(const Domain& domain, std::int64_t min_size, std::int64_t max_size) {
  std::set<std::int64_t> members;
  for (const auto& [min, max, step, run] : domain.pieces) {
    for (std::int64_t size = min; size <= std::min(max, max_size);
         size += (size - min) % step + 1 < run ? 1 : step - run + 1) {
      if (size >= min_size) members.insert(size);
      if (members.size() > kMaxListLength || size > kMaxSearchSize) return {};
    }
  }
  return {members.begin(), members.end()};
}

ValidSubset find_valid_subset(const ExportAxes& axes, FormatCapabilities capabilities) {
  ValidSubset subset;
  std::vector<InitialRange> initial_ranges;
  for (const FreeAxis& root : axes.free_axes()) {
    subset.ranges.push_back(initial_ranges.emplace_back(find_widest_range(root.domain, capabilities)).range);
    if (initial_ranges.back().range.last < 0)
      throw_export_error(format_text("this format supports sizes from {} to {}, and {} has no valid size in that range",
                                     capabilities.min_size, kMaxSearchSize, escape_for_terminal(root.name)));
  }
  StridedRegion region(axes, subset.ranges);
  if (!fit_inner_box(region)) throw_no_valid_subset(axes, subset.ranges);
  for (std::size_t root = 0; root < initial_ranges.size(); ++root) {
    const auto& [initial, covers_domain] = initial_ranges[root];
    const StridedRange kept = subset.ranges[root] =
        narrow_range(initial, region.get_index_variable(root), axes.free_axes()[root].domain);
    // For example, with `past + seq <= total` and no bounds, `total` would have to exceed every realistic size.
    if (initial.is_unbounded() && initial.min() < kEffectivelyUnboundedSize && kept.min() >= kEffectivelyUnboundedSize)
      throw_missing_bound_error(axes.free_axes()[root].name);
    reject_collapsed_range(axes, root, initial, kept);
    if (covers_domain && kept.first == initial.first &&
        (kept.last == initial.last || kept.max() >= kEffectivelyUnboundedSize))
      continue;
    subset.notes.push_back(axes.format_narrowing_note(
        root, {kept.min(), kept.is_unbounded() ? contract::Formula() : kept.max(), kept.step}));
  }
  return subset;
}

}  // namespace symshape
