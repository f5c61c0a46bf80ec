#include "harness.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "symshape/export.h"

namespace symshape::fuzz {
namespace {

using contract::Contract;

template <class Callback>
void assert_no_error(Callback callback) {
  try {
    callback();
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

/// Calls `check` with inputs in which every dynamic dim is `size`.
template <class Check>
void check_uniform_call(const contract::Method& method, std::int64_t size, Check check) {
  const std::vector<contract::Offer> offers = method.inputs();
  std::vector<std::vector<std::int64_t>> shapes(offers.size());
  std::vector<contract::Tensor> tensors;
  for (std::size_t i = 0; i < offers.size(); ++i) {
    for (const contract::Domain& domain :
         offers[i].shapes.empty() ? std::span<const contract::Domain>() : std::span(offers[i].shapes[0])) {
      const bool is_fixed = !domain.pieces.empty() && domain.min() == domain.max();
      shapes[i].push_back(is_fixed ? domain.min() : size);
    }
    tensors.push_back({offers[i].name, shapes[i], DType::Unknown, std::span(&size, 1)});
  }
  call_ignoring_errors([&] { assert_no_control_characters(to_json(check(tensors))); });
}

void query_coverage(const contract::Method& method) {
  std::vector<contract::Expected> expected;
  for (const contract::Offer& offer : method.inputs()) {
    const std::size_t rank = offer.shapes.empty() ? 0 : offer.shapes[0].size();
    std::vector<contract::Dim> dims;
    for (std::size_t axis = 0; axis < rank; ++axis) dims.push_back(contract::offered(format_text("s{}", axis)));
    expected.push_back({offer.name, contract::Pattern(std::vector(1, dims))});
  }
  method.covers(expected);
}

void fuzz_exports(const Contract& contract) {
  call_ignoring_errors([&] { assert_no_control_characters(to_executorch(contract).text); });
  for (const contract::Method& method : contract.methods()) {
    call_ignoring_errors([&] { assert_no_control_characters(to_torch(method).text); });
    call_ignoring_errors([&] { assert_no_control_characters(to_tensorrt(method).text); });
    call_ignoring_errors([&] { query_coverage(method); });
  }
}

void fuzz_reports(const Analysis& analysis) {
  assert_no_control_characters(analysis.json());
  assert_no_control_characters(analysis.summary(true));
  assert_no_control_characters(analysis.summary(false));
  call_ignoring_errors([&] { assert_no_control_characters(analysis.explain_guards()); });
  for (const std::string& output : analysis.outputs()) {
    call_ignoring_errors([&] { assert_no_control_characters(analysis.explain(output) + analysis.type(output).text); });
  }
  call_ignoring_errors([&] { assert_no_control_characters(analysis.memory().summary(true)); });
  call_ignoring_errors([&] { assert_no_control_characters(analysis.memory(1 << 20).json()); });
  call_ignoring_errors([&] { analysis.report(); });
}

void fuzz_checks(const Analysis& analysis, std::size_t selector) {
  const Contract contract = analysis.contract();
  // An export searches for valid sizes, which would take most of the time. The contract fuzzer always exports.
  fuzz_contract(contract, selector % 32 == 0);
  check_uniform_call(contract.method(), static_cast<std::int64_t>(selector % 5),
                     [&](const auto& call) { return analysis.check(call); });
}

void fuzz_rewrites(const Analysis& analysis) {
  for (const auto rewrite : {&Analysis::annotate, &Analysis::guard, &Analysis::freeze}) {
    std::optional<std::string> bytes;
    call_ignoring_errors([&] { bytes = (analysis.*rewrite)().bytes(); });
    if (bytes) assert_no_error([&] { Model::from_bytes(*bytes); });
  }
}

}  // namespace

void assert_no_control_characters(std::string_view text) {
  std::string line(text);
  std::ranges::replace(line, '\n', ' ');
  if (escape_for_terminal(line) != line)
    throw std::logic_error("the output contains control characters: " + escape_for_terminal(line));
}

void fuzz_contract(const Contract& contract, bool with_exports) {
  if (with_exports) fuzz_exports(contract);
  const std::string json = contract.json();
  assert_no_control_characters(json);
  assert_no_error([&] { Contract::parse(json); });
  for (const contract::Method& method : contract.methods()) {
    contract::Validator validator(method);
    for (const std::int64_t size : {std::int64_t{0}, std::int64_t{33}, contract::kUnbounded}) {
      check_uniform_call(method, size, [&](const auto& call) { return validator.check(call); });
    }
  }
}

void fuzz_model(const Model& model, std::size_t selector, Options options) {
  constexpr std::array<std::string_view, 7> kSizes = {"", "", "", "1..512", "0..4294967296:32", "6", "1,4"};
  options.rank_only = selector % 11 == 0;
  Analysis analysis = infer(model, options);
  if (const std::string_view sizes = kSizes.at(selector % kSizes.size()); !sizes.empty()) {
    for (const SymbolInfo& symbol : analysis.symbols()) {
      if (symbol.kind != SymbolInfo::Kind::Axis) continue;
      options.declarations.dims.push_back(format_text("{}={}", symbol.name, sizes));
    }
    analysis = infer(model, options);
  }
  if (selector % 3 == 0) fuzz_reports(analysis);
  if (selector % 3 == 1) fuzz_checks(analysis, selector);
  if (selector % 3 == 2) fuzz_rewrites(analysis);
}

}  // namespace symshape::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  symshape::fuzz::call_ignoring_errors(
      [&] { symshape::fuzz::fuzz_input({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
