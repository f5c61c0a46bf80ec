#include "calls/decoder.h"

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace symshape {
namespace {

using contract::BytecodeProgram;
using contract::Opcode;
using contract::Register;

constexpr std::size_t kMinCacheRank = 3;
/// Limits the search in a model with many symbols. Those whose names suggest a cache are tried first.
constexpr std::size_t kMaxCandidateDims = 8;
/// A limit from here on comes from the precision of float32 or int32, not from the model's design.
constexpr std::int64_t kUnlimitedContext = std::int64_t{1} << 22;

bool suggests_cache(std::string_view name) { return name.contains("past") || name.contains("cache"); }

/// `past_key_values.0.key` and `present.0.key` both become `0key`.
std::string strip_cache_role(std::string name) {
  for (const std::string_view word :
       {"past_key_values", "present_key_values", "past", "present", "new", "_out", "_in"}) {
    if (const std::size_t at = name.find(word); at != std::string::npos) name.erase(at, word.size());
  }
  std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0; });
  return name;
}

class DecoderRecognizer {
 public:
  DecoderRecognizer(CallSpace& space, const InlinedMethod& method)
      : space_(space),
        method_(method),
        spec_(method.spec()),
        valid_(method.list_conditions()),
        dims_(method.list_dims()) {
    std::erase_if(dims_, [](const CallDim& dim) { return dim.is_element; });
  }

  std::optional<DecoderDims> find_decoder() {
    std::vector<CallDim> pasts = dims_;
    std::erase_if(pasts, [&](const CallDim& dim) { return get_rank(dim.input) < kMinCacheRank; });
    std::ranges::stable_partition(pasts, [&](const CallDim& dim) { return has_cache_name(dim); });
    pasts.resize(std::min(pasts.size(), kMaxCandidateDims));
    for (const CallDim& past : pasts) {
      for (const Register present : list_present_sizes(past)) {
        for (const CallDim& sequence : list_sequence_dims(past)) {
          if (std::optional<DecoderDims> decoder = try_roles(past, sequence, present)) return decoder;
        }
      }
    }
    return std::nullopt;
  }

 private:
  std::size_t get_rank(std::size_t input) const { return method_.method.plan().inputs[input].axes.size(); }
  bool has_cache_name(const CallDim& dim) const {
    return suggests_cache(dim.name) || suggests_cache(spec_.inputs[dim.input].name);
  }

  /// The distinct formulas on the axis of `past`, over the outputs with its input's dtype and rank.
  std::vector<Register> list_present_sizes(const CallDim& past) const {
    std::vector<Register> sizes;
    for (std::size_t output = 0; output < spec_.outputs.size() && sizes.size() < kMaxCandidateDims; ++output) {
      const std::vector<contract::OutputCase>& cases = method_.method.plan().outputs[output];
      if (cases.size() != 1 || cases[0].shape.size() != get_rank(past.input) ||
          spec_.outputs[output].dtype != spec_.inputs[past.input].dtype)
        continue;
      const Register size = method_.registers[cases[0].shape[past.index].size];
      if (size != past.reg && size != BytecodeProgram::kUndefinedRegister && !std::ranges::contains(sizes, size))
        sizes.push_back(size);
    }
    return sizes;
  }

  /// A dim that is fixed at 1 explains any growth by 1, so those that vary come first, and axis 0 and the constant
  /// last.
  std::vector<CallDim> list_sequence_dims(const CallDim& past) const {
    std::vector<CallDim> candidates = dims_;
    std::erase_if(candidates, [&](const CallDim& dim) { return dim.input == past.input; });
    std::ranges::stable_sort(candidates, {}, [](const CallDim& dim) {
      return std::pair(dim.domain.min() == dim.domain.max(), dim.index == 0);
    });
    candidates.resize(std::min(candidates.size(), kMaxCandidateDims));
    candidates.push_back({.reg = BytecodeProgram::kTrue, .input = spec_.inputs.size()});
    return candidates;
  }

  /// Whether `growth` can hold with a larger `varied` and the same `fixed`, unless no such call is valid at all.
  bool holds_when_varied(Register growth, const Assignment& call, Register varied, Register fixed) {
    const Conditions moved = join_conditions(valid_, {space_.emit_at_least(varied, read_size(call, varied) + 1),
                                                      space_.emit_equal(fixed, read_size(call, fixed))});
    return space_.find_call(join_conditions(moved, {growth})).solution || space_.find_call(moved).is_refuted();
  }

  std::optional<DecoderDims> try_roles(const CallDim& past, const CallDim& sequence, Register present) {
    const Register sum = space_.program.emit(Opcode::Add, past.reg, sequence.reg);
    const Register growth = space_.program.emit(Opcode::Equal, present, sum);
    const Conditions with_past = join_conditions(valid_, {space_.emit_at_least(past.reg, 1)});
    // A size that is independent of the past can equal the sum by coincidence.
    if (!space_.program.compute_backward_slice({&present, 1}).contains(past.reg) &&
        !space_.find_call(with_past, growth).is_refuted())
      return std::nullopt;
    Conditions probe = join_conditions(with_past, {growth});
    std::optional<Assignment> call = space_.find_call(probe).solution;
    if (!call || !holds_when_varied(growth, *call, past.reg, sequence.reg) ||
        !holds_when_varied(growth, *call, sequence.reg, past.reg))
      return std::nullopt;

    // At uncommon sizes, other axes do not equal the past or the sum by coincidence.
    space_.fix_near_target(probe, sequence.reg, 2, *call);
    space_.fix_near_target(probe, past.reg, 11, *call);
    DecoderDims decoder{{.past_dim = past.name, .sequence_dim = sequence.name}, past.reg, sequence.reg, {growth}};
    pair_caches(past, sequence, *call, decoder.description);
    if (decoder.description.caches.size() < (has_cache_name(past) ? 1 : 2)) return std::nullopt;
    find_total_dims(probe, sum, *call, decoder);
    decoder.description.context_limit = find_context_limit(decoder, sum, *call);
    return decoder;
  }

  /// Appends as few tokens as possible, because a long chunk can pass a position table by an accidental broadcast.
  std::optional<std::int64_t> find_context_limit(const DecoderDims& decoder, Register sum, Assignment call) {
    Conditions step = join_conditions(valid_, decoder.growth_conditions);
    space_.fix_near_target(step, decoder.sequence, 1, call);
    const bool is_proved = space_.optimize_call(step, decoder.past, CallSpace::Direction::Up, kUnlimitedContext, call);
    return is_proved && read_size(call, sum) < kUnlimitedContext ? std::optional(read_size(call, sum)) : std::nullopt;
  }

  /// A total dim is one whose least accepted size is the sum.
  void find_total_dims(const Conditions& probe, Register sum, Assignment& call, DecoderDims& decoder) {
    const std::int64_t total = read_size(call, sum);
    Conditions tied = probe;
    for (const CallDim& dim : dims_) {
      if (dim.reg == decoder.past || dim.reg == decoder.sequence || dim.domain.min() >= total) continue;
      space_.optimize_call(tied, dim.reg, CallSpace::Direction::Down, total - 1, call);
      if (read_size(call, dim.reg) != total) continue;
      decoder.description.total_dims.push_back(dim.name);
      tied.push_back(decoder.growth_conditions.emplace_back(space_.program.emit(Opcode::Equal, dim.reg, sum)));
    }
  }

  void pair_caches(const CallDim& past, const CallDim& sequence, const Assignment& call, Decoder& decoder) const {
    const Call arguments = space_.read_call(method_, call);
    const std::vector<contract::Output> outputs = check_call(method_.method, arguments).outputs;
    for (const bool by_name : {true, false}) {
      decoder.caches.clear();
      decoder.is_paired_by_name = by_name;
      std::set<const contract::Output*> paired;
      bool is_complete = true;
      for (Argument argument : arguments) {
        const bool holds_tokens =
            sequence.input < spec_.inputs.size() && argument.name == spec_.inputs[sequence.input].name;
        if (holds_tokens || argument.shape.size() != get_rank(past.input) ||
            argument.shape[past.index] != read_size(call, past.reg))
          continue;
        argument.shape[past.index] += read_size(call, sequence.reg);
        const auto is_extension = [&](const contract::Output& output) {
          return output.dtype == argument.dtype && output.shape == argument.shape && !paired.contains(&output);
        };
        const std::string stem = strip_cache_role(argument.name);
        const auto present = std::ranges::find_if(outputs, [&](const contract::Output& output) {
          return is_extension(output) && (!by_name || strip_cache_role(output.name) == stem);
        });
        if (present != outputs.end()) {
          paired.insert(&*present);
          decoder.caches.push_back({argument.name, present->name, past.index});
        } else if (std::ranges::any_of(outputs, is_extension)) {
          is_complete = false;
        }
      }
      if (is_complete) return;
    }
  }

  CallSpace& space_;
  const InlinedMethod& method_;
  const contract::MethodSpec& spec_;
  const Conditions valid_;
  std::vector<CallDim> dims_;
};

}  // namespace

std::optional<DecoderDims> find_decoder_dims(CallSpace& space, const InlinedMethod& method) {
  return DecoderRecognizer(space, method).find_decoder();
}

std::optional<Decoder> find_decoder(const contract::Method& method) {
  CallSpace space;
  std::optional<DecoderDims> dims = find_decoder_dims(space, space.add_method(method));
  return dims ? std::optional(std::move(dims->description)) : std::nullopt;
}

}  // namespace symshape
