
#include <algorithm>

#include "base/format.h"
#include "base/small_vector.h"
#include "base/text.h"
#include "contract/compiled_method.h"
#include "symshape/contract.h"

namespace symshape::contract {

Dim range(Formula min, Formula max, std::int64_t step) {
  if (step < 1 || step > kMaxExactInteger) {
    throw Error(Error::Kind::Usage, format_text("step must be from 1 to {}; got {}", kMaxExactInteger, step));
  }
  return {{}, {{std::move(min), std::move(max), step}}};
}

Dim one_of(std::initializer_list<Formula> sizes) {
  if (sizes.size() == 0) throw Error(Error::Kind::Usage, "expected at least one size");
  Dim dim;
  for (const Formula& size : sizes) dim.ranges.push_back({size, size});
  return dim;
}

Dim offered(std::string symbol) {
  Dim dim(std::move(symbol));
  dim.adapts = true;
  return dim;
}

Pattern::Pattern(std::vector<std::vector<Dim>> alternatives) : alternatives_(std::move(alternatives)) {
  if (alternatives_.empty()) throw Error(Error::Kind::Usage, "expected at least one shape");
  compiled_ = std::make_shared<const CompiledMethod>(
      compile_method({.inputs = {{.shapes = alternatives_}}}, UnboundNamePolicy::TreatAsParameters));
}

Pattern Pattern::operator|(const Pattern& other) const {
  std::vector<Dims> alternatives = alternatives_;
  alternatives.insert(alternatives.end(), other.alternatives_.begin(), other.alternatives_.end());
  return Pattern(std::move(alternatives));
}

Match Pattern::match(Sizes shape, const Bindings<std::int64_t>& given) const {
  SmallVector<double, 64> registers(compiled_->program.initial_values().begin(),
                                    compiled_->program.initial_values().end());
  for (const auto& [name, reg] : compiled_->parameters) {
    if (given.find(name) == nullptr) throw Error(Error::Kind::Usage, "nothing binds " + quote_name(name));
    registers[reg] = check_exact(static_cast<double>(given[name]));
  }
  const CompiledInput& input = compiled_->inputs[0];
  registers[input.rank] = static_cast<double>(shape.size());
  for (std::size_t axis = 0; axis < input.axes.size(); ++axis) {
    registers[input.axes[axis]] = axis < shape.size() ? static_cast<double>(shape[axis]) : 0;
  }
  run_instructions(compiled_->instructions, {registers.data(), registers.size()});

  bool matches = registers[compiled_->checks[0].condition] == 1 &&
                 std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0 && size <= kMaxExactInteger; });
  Match match;
  for (const auto& [name, reg] : compiled_->symbols) {
    if (!matches) break;
    match.dims.emplace_back(name, static_cast<std::int64_t>(registers[reg]));
    matches = given.find(name) == nullptr || given[name] == match.dims.back().second;
  }
  if (matches) return match;
  std::string message = format_text("[{}] does not match {}", join_text(shape, ", "), to_string(alternatives_));
  for (const auto& entry : given) {
    message += format_text("{} {} is {}", &entry == given.data() ? ", where" : " and", entry.first, entry.second);
  }
  return {message + "."};
}

}  // namespace symshape::contract
