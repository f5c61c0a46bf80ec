#include "symshape/contract.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <new>

#include "contract/document.h"

namespace {
thread_local std::size_t allocation_count = 0;
}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocation_count;
  if (void* memory = std::malloc(size == 0 ? 1 : size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace symshape::contract {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view kText = R"json({"symshape": 1, "methods": {"forward": {
  "inputs": [{"name": "image", "shape": [1, 3, {"symbol": "height", "min": 32, "max": 960, "step": 32}, 640]}],
  "outputs": [{"name": "map", "cases": [{"when": "height == 32", "shape": []}], "shape": ["height // 4", 160]}]}}})json";

TEST(Validator, AllocatesNothingForAValidCall) {
  Validator validator(Contract::parse(kText).method());
  std::size_t before = allocation_count;
  EXPECT_FALSE(validator.check({{"image", {1, 3, 33, 640}}}));
  EXPECT_GT(allocation_count, before);

  before = allocation_count;
  const bool first = static_cast<bool>(validator.check({{"image", {1, 3, 32, 640}}}));
  const Result& result = validator.check({{.shape = {1, 3, 64, 640}}});
  EXPECT_EQ(allocation_count, before);
  EXPECT_TRUE(first);
  EXPECT_THAT(result.outputs[0].shape, ElementsAre(16, 160));
  EXPECT_EQ(result.dims["height"], 64);
}

TEST(Pattern, MatchesShapesAndBindsSymbols) {
  const Pattern features = Pattern{1, "H", 64} | Pattern{1, "H", 128};
  EXPECT_EQ(features.match({1, 7, 128}).dims["H"], 7);
  EXPECT_TRUE((Pattern{1, "H", range(1, "W", 4)}.match({1, 7, 9}, {{"W", 10}})));
  EXPECT_THAT([] { Pattern{range(1, "W")}.match({1}); }, ThrowsMessage<Error>(HasSubstr("nothing binds \"W\"")));

  const Coverage coverage = Contract::parse(kText).method().covers({{"image", {1, 3, offered("H"), one_of({640})}}});
  EXPECT_TRUE(coverage);
  EXPECT_EQ(coverage.dims["H"].max(), 960);
  EXPECT_FALSE(coverage.dims["H"].contains(48));
}

TEST(Contract, RejectsInputsThatExceedItsLimits) {
  EXPECT_THAT([] { Contract::parse(std::string(5 << 20, ' ')); }, ThrowsMessage<Error>(HasSubstr("limit of 4 MiB")));
  EXPECT_THAT([] { Contract::parse(std::string(1 << 20, '[')); }, ThrowsMessage<Error>(HasSubstr("limit of 32")));
  const Contract too_long(Document{{{.name = "forward", .description = std::string(kMaxContractBytes, 'x')}}});
  EXPECT_THAT([&] { too_long.json(); }, ThrowsMessage<Error>(HasSubstr("no validator could read it")));
  EXPECT_THAT([] { Contract::parse(kText).method("decode"); }, ThrowsMessage<Error>(HasSubstr("only \"forward\"")));
}

}  // namespace
}  // namespace symshape::contract
