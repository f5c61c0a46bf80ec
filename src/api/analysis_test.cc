#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "symshape/symshape.h"

namespace symshape {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Analysis infer_segmenter(Declarations declarations = {}) {
  return infer(Model::open("examples/segmenter.onnx"), {.declarations = std::move(declarations)});
}

Formula get_dim(const Analysis& analysis, std::string_view tensor, std::size_t axis) {
  return *analysis.type(tensor).shape->at(axis);
}

TEST(Analysis, ListsValuesSymbolsAndGuards) {
  const Analysis analysis = infer_segmenter({.dims = {"batch=1..4"}});
  EXPECT_THAT(analysis.inputs(), ElementsAre("image"));
  EXPECT_THAT(analysis.outputs(), ElementsAre("mask", "tokens"));
  EXPECT_EQ(analysis.type("mask").text, "float32[batch, 1, height, width]");
  EXPECT_THAT(*analysis.type("flat").elements, ElementsAre(0, 8, -1));
  EXPECT_EQ(analysis.symbols().at(1).name, "height");
  EXPECT_EQ(analysis.symbols().at(1).index, 2);
  EXPECT_EQ(analysis.guards().front().kind, GuardInfo::Kind::Declared);
  EXPECT_EQ(analysis.guards().front().condition.str(), "1 <= batch <= 4");
  EXPECT_EQ(analysis.tally().unknown, 0);
  EXPECT_FALSE(analysis.has("masc"));
  EXPECT_THAT([&] { analysis.type("masc"); }, ThrowsMessage<Error>(HasSubstr("did you mean 'mask'?")));
}

TEST(Analysis, ClaimsNoDimForRankOnly) {
  const Analysis analysis = infer(Model::open("examples/segmenter.onnx"), {.rank_only = true});
  EXPECT_THAT(*analysis.type("tokens").shape, ElementsAre(std::nullopt, std::nullopt, std::nullopt));
}

TEST(Analysis, RejectionsCarryTheirKindAndNode) {
  try {
    infer_segmenter({.inputs = {"image=1,3,375,512"}});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::Rejected);
    EXPECT_EQ(error.node(), "skip");
    EXPECT_THAT(error.what(), HasSubstr("368 and 376"));
  }
}

TEST(Analysis, ARewrittenModelOutlivesItAndReadsBack) {
  const Rewritten frozen = infer_segmenter({.inputs = {"image=1,3,64,32"}}).freeze();
  std::string copied(frozen.size(), '\0');
  frozen.copy_to(copied.data());
  EXPECT_EQ(copied, frozen.bytes());
  EXPECT_EQ(infer(Model::from_bytes(copied)).type("tokens").text, "float32[1, 8, 32]");
}

TEST(Formula, OutlivesItsAnalysisAndDoesArithmetic) {
  const Formula height = get_dim(infer_segmenter({.dims = {"height=8..64"}}), "mask", 2);
  EXPECT_EQ((2 * height + 1).str(), "2*height + 1");
  EXPECT_EQ(height + height - height, height);
  EXPECT_EQ((height - height).constant(), 0);
  EXPECT_EQ(floor_divide(-height, 5).evaluate({{"height", 16}}), -4);
  EXPECT_EQ(maximum(height % 7, 3).evaluate({{"height", 40}}), 5);
  EXPECT_EQ(height.lower_bound(), 8);
  EXPECT_EQ((height * 3).upper_bound(), 192);
}

TEST(Formula, IsEvaluatedInSteps) {
  const Formula tokens = get_dim(infer_segmenter(), "tokens", 2);
  EXPECT_THAT(tokens.symbols(), ElementsAre("height", "width"));
  EXPECT_EQ(tokens.substitute({{"height", 16}}).evaluate({{"width", 24}}), 6);
  EXPECT_THAT([&] { tokens.evaluate({{"height", 16}}); }, ThrowsMessage<Error>(HasSubstr("needs a value for width")));
  EXPECT_THAT([&] { tokens.substitute({{"height", -8}}); }, ThrowsMessage<Error>(HasSubstr("height cannot be -8")));
}

TEST(Formula, RefusesWhatHasNoValue) {
  const Formula batch = get_dim(infer_segmenter(), "mask", 0);
  EXPECT_THROW(floor_divide(batch, 0), Error);
  EXPECT_THROW(Formula(INT64_MAX) + 1, Error);
  EXPECT_THROW((batch * batch).evaluate({{"batch", INT64_MAX}}), Error);
  EXPECT_THAT([&] { batch + get_dim(infer_segmenter(), "mask", 0); },
              ThrowsMessage<Error>(HasSubstr("two different analyses")));
}

TEST(Analysis, IsSafeToShareBetweenThreads) {
  const Analysis analysis = infer_segmenter({.dims = {"batch=1", "height=8..64", "width=8..64"}});
  const std::string json = analysis.json();
  const std::string frozen = analysis.freeze().bytes();
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int i = 2; i < 30; ++i) {
        const Formula rows = floor_divide(get_dim(analysis, "mask", 2) + thread, i);
        EXPECT_EQ(rows.evaluate({{"height", 64}}), (64 + thread) / i);
        EXPECT_EQ(analysis.json(), json);
      }
      EXPECT_EQ(analysis.freeze().bytes(), frozen);
      EXPECT_TRUE(analysis.memory().peak_bytes);
    });
  }
}

}  // namespace
}  // namespace symshape
