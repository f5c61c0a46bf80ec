#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <random>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/suggest.h"
#include "base/text.h"
#include "calls/call_space.h"
#include "calls/decoder.h"

namespace symshape {
namespace {

/// How far a sample may exceed the least positive size: on axis 0, which is usually the batch, and on the others.
constexpr std::uint64_t kBatchSpread = 4;
constexpr std::uint64_t kSizeSpread = 32;

void require_known_ranks(const contract::MethodSpec& spec) {
  for (const contract::Parameter& input : spec.inputs) {
    if (input.shape || !input.shapes.empty() || input.kind == "optional") continue;
    if (!input.kind.empty())
      throw Error(Error::Kind::Usage,
                  format_text("only tensors can be sampled, and {} is none", quote_name(input.name)));
    throw Error(Error::Kind::Usage,
                format_text("the rank of {} is unknown; declare its shape", quote_name(input.name)));
  }
}

void add_value_ranges(const InlinedMethod& method, const Assignment& call, Call& arguments) {
  const auto read_bound = [&](std::optional<contract::Register> bound) -> std::optional<std::int64_t> {
    if (!bound || std::isnan(call[method.registers[*bound]])) return std::nullopt;
    return read_size(call, method.registers[*bound]);
  };
  for (const contract::CompiledValueRange& range : method.method.plan().value_ranges) {
    const auto argument = std::ranges::find(arguments, method.spec().inputs[range.input].name, &Argument::name);
    if (argument == arguments.end()) continue;
    argument->min_value = std::max(argument->min_value, read_bound(range.min));
    const std::optional<std::int64_t> max = read_bound(range.max);
    if (max) argument->max_value = std::min(argument->max_value.value_or(*max), *max);
  }
}

}  // namespace

Call sample_call(const contract::Method& method, const contract::Bindings<std::int64_t>& sizes, std::uint64_t seed) {
  require_known_ranks(get_spec(method));
  CallSpace space;
  const InlinedMethod inlined = space.add_method(method);
  const std::vector<CallDim> dims = inlined.list_dims();
  const auto names = dims | std::views::transform(&CallDim::name) | std::ranges::to<std::vector<std::string_view>>();
  Conditions premises = inlined.list_conditions();
  for (const auto& [name, size] : sizes) {
    const std::optional<std::size_t> index = find_name(name, names);
    if (!index)
      throw Error(Error::Kind::Usage,
                  format_text("no dim is named {}; {}", quote_name(name), suggest_name(name, names)));
    premises.push_back(space.emit_equal(dims[*index].reg, size));
  }
  SearchOutcome outcome = space.find_call(premises);
  if (!outcome.solution) {
    throw Error(Error::Kind::Rejected, outcome.is_undecided
                                           ? "the search for a valid call reached its step limit; fix more dims"
                                           : "no call with these sizes passes the guards");
  }
  Assignment call = std::move(*outcome.solution);
  const auto try_add_premises = [&](const Conditions& preferred) {
    std::optional<Assignment> found = space.find_call(join_conditions(premises, preferred)).solution;
    if (!found) return;
    premises.append_range(preferred);
    call = std::move(*found);
  };
  if (const std::optional<DecoderDims> decoder = find_decoder_dims(space, inlined))
    try_add_premises(decoder->growth_conditions);
  for (const CallDim& dim : dims) try_add_premises({space.emit_at_least(dim.reg, 1)});

  std::mt19937_64 random(seed);
  for (const CallDim& dim : dims) {
    const std::uint64_t offset = dim.is_element ? 0 : random() % (dim.index == 0 ? kBatchSpread : kSizeSpread);
    space.optimize_call(premises, dim.reg, CallSpace::Direction::Down, 1, call);
    space.fix_near_target(premises, dim.reg,
                          std::max<std::int64_t>(read_size(call, dim.reg), 1) + static_cast<std::int64_t>(offset),
                          call);
  }
  Call arguments = space.read_call(inlined, call);
  add_value_ranges(inlined, call, arguments);
  return arguments;
}

}  // namespace symshape
