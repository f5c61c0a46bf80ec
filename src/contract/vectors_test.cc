// Runs the test vectors that are shared with the TypeScript validator. SYMSHAPE_VECTORS overrides their directory.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <ranges>

#include "base/file.h"
#include "base/format.h"
#include "base/json_reader.h"
#include "contract/document.h"
#include "contract/result_json.h"

namespace symshape::contract {
namespace {

using Kind = Json::Kind;
using Integers = std::vector<std::int64_t>;

/// Returns a null value for a missing member.
const Json& get_member(const Json& object, std::string_view key) {
  static const Json kNull;
  const Json* member = object.find(key);
  return member == nullptr ? kNull : *member;
}

std::span<const Json> get_children(const Json& object, std::string_view key) {
  return get_member(object, key).children();
}

void write_tree(JsonWriter& out, const Json& value) {
  if (value.kind() == Kind::Null) return out.write_null();
  if (value.kind() == Kind::Bool) return out.write_value(value.integer() != 0);
  if (value.is_text()) return out.write_value(value.text());
  if (value.is_list()) return out.write_array(value.items(), [&](const Json& item) { write_tree(out, item); });
  if (value.kind() != Kind::Object) return out.write_raw(format_text("{}", value.real()));
  out.begin_object();
  for (const Json& member : value.members()) write_tree(out.write_key(member.key()), member);
  out.end_object();
}

std::string serialize_tree(const Json& value) {
  JsonWriter out;
  write_tree(out, value);
  return out.take_text();
}

/// An expected object may omit keys.
bool matches_expected(const Json& actual, const Json& expected) {
  if (expected.kind() != Kind::Object || actual.kind() != Kind::Object) {
    return serialize_tree(actual) == serialize_tree(expected);
  }
  return std::ranges::all_of(expected.members(), [&](const Json& member) {
    return matches_expected(get_member(actual, member.key()), member);
  });
}

void expect_result(const std::string& actual, const Json& vector) {
  EXPECT_TRUE(matches_expected(JsonDocument(actual).root(), vector["expect"]))
      << serialize_tree(vector) << "\nactual: " << actual;
}

Integers read_integers(const Json& object, std::string_view key) {
  const auto to_integer = [](const Json& item) { return static_cast<std::int64_t>(item.real()); };
  return get_children(object, key) | std::views::transform(to_integer) | std::ranges::to<std::vector>();
}

DType read_dtype(const Json& input) {
  const Json* name = input.find("dtype");
  return name == nullptr ? DType::Unknown : dtype_named(name->text()).value_or(DType::Unknown);
}

Pattern read_pattern(const Json& shapes, std::span<const Json> offered_symbols) {
  const std::string text =
      R"({"symshape":1,"methods":{"m":{"inputs":[{"name":"x","shapes":)" + serialize_tree(shapes) + "}]}}}";
  std::vector<Dims> alternatives = read_document(text).methods[0].inputs[0].shapes;
  for (Dim& dim : alternatives | std::views::join) {
    if (std::ranges::contains(offered_symbols, dim.size.text, &Json::text)) dim = offered(dim.size.text);
  }
  return Pattern(alternatives);
}

void run_call(Validator& validator, const Json& vector) {
  std::deque<Integers> storage;
  const Json& inputs = get_member(vector, "inputs");
  std::vector<Tensor> call;
  for (const Json& input : inputs.children()) {
    call.push_back({inputs.is_list() ? "" : input.key(), storage.emplace_back(read_integers(input, "shape")),
                    read_dtype(input), storage.emplace_back(read_integers(input, "values"))});
  }
  expect_result(format_result_json(validator.check(call)), vector);
}

std::string format_coverage_json(const Coverage& coverage) {
  JsonWriter out;
  out.begin_object();
  out.write_member("answer", std::array{"yes", "no", "unknown"}[static_cast<int>(coverage.answer)]);
  out.write_member("message", coverage.message);
  if (!coverage.example.empty()) write_shapes(out.write_key("example"), coverage.example);
  out.write_key("dims").begin_object();
  for (const auto& [name, domain] : coverage.dims) {
    out.write_key(name).begin_object();
    out.write_member("min", domain.min());
    out.write_member("max", domain.max() == kUnbounded ? std::nullopt : std::optional(domain.max()));
    out.end_object();
  }
  out.end_object();
  out.end_object();
  return out.take_text();
}

void run_coverage(const Method& method, const Json& vector) {
  std::vector<Expected> inputs;
  for (const Json& input : get_children(vector, "inputs")) {
    inputs.push_back({std::string(input.key()), read_pattern(input["shapes"], get_children(vector, "offered")),
                      read_dtype(input), read_integers(input, "values")});
  }
  std::vector<std::string> conditions;
  for (const Json& condition : get_children(vector, "conditions")) conditions.emplace_back(condition.text());
  expect_result(format_coverage_json(method.covers(inputs, conditions)), vector);
}

void run_match(const Json& vector) {
  Bindings<std::int64_t> given;
  for (const Json& size : get_children(vector, "given")) given.emplace_back(size.key(), size.integer());
  const Match match = read_pattern(vector["shapes"], {}).match(read_integers(vector, "sizes"), given);
  JsonWriter out;
  out.begin_object();
  out.write_member("ok", static_cast<bool>(match));
  out.write_member("message", match.message);
  write_dim_values(out.write_key("dims"), match.dims);
  out.end_object();
  expect_result(out.take_text(), vector);
}

void run_suite(const Json& suite) {
  SCOPED_TRACE(suite["name"].text());
  if (const Json* matches = suite.find("matches")) {
    for (const Json& match : matches->items()) run_match(match);
    return;
  }
  const Json* literal = suite.find("text");
  const std::string text =
      literal != nullptr ? std::string(literal->text()) : serialize_tree(get_member(suite, "contract"));
  if (const Json* error = suite.find("error")) {
    EXPECT_THAT([&] { Contract::parse(text); },
                testing::ThrowsMessage<Error>(testing::StartsWith(std::string(error->text()))));
    return;
  }
  // A round trip through the writer must not change any result.
  const Method method = Contract::parse(Contract::parse(text).json()).method();
  Validator validator(method);
  for (const Json& call : get_children(suite, "calls")) run_call(validator, call);
  for (const Json& coverage : get_children(suite, "covers")) run_coverage(method, coverage);
}

TEST(Vectors, MatchExpectedResults) {
  const char* directory = std::getenv("SYMSHAPE_VECTORS");
  int suite_count = 0;
  for (const auto& file : std::filesystem::directory_iterator(directory != nullptr ? directory : "tests/vectors")) {
    const JsonDocument vectors(std::string(MappedFile(file.path().string()).bytes()));
    for (const Json& suite : vectors.root().items()) {
      run_suite(suite);
      ++suite_count;
    }
  }
  EXPECT_GT(suite_count, 0);
}

}  // namespace
}  // namespace symshape::contract
