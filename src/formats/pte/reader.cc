#include "formats/pte/reader.h"

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/format.h"
#include "graph/program.h"
#include "symshape/error.h"

namespace symshape::pte {
namespace {

using flatbuffers::Table;
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;
using Integers = flatbuffers::Vector<std::int32_t>;

// The field ids that are read, from ExecuTorch's `program.fbs`.
constexpr int kProgramPlans = 1;
constexpr int kPlanName = 0;
constexpr int kPlanValues = 2;
constexpr int kPlanInputs = 3;
constexpr int kPlanOutputs = 4;
constexpr int kPlanChains = 5;
constexpr int kPlanBufferSizes = 8;
constexpr int kChainInstructions = 2;
constexpr int kValueTag = 0;
constexpr int kValueContents = 1;
constexpr int kScalarValue = 0;
constexpr int kStringText = 0;
constexpr int kTensorScalarType = 0;
constexpr int kTensorSizes = 2;
constexpr int kTensorDimOrder = 3;
constexpr int kTensorDynamism = 8;

/// Indexed by the union tag of a value.
constexpr std::array<std::string_view, 12> kKinds{"",           "None",     "Int",        "Bool",
                                                  "Double",     "Tensor",   "String",     "ListInt",
                                                  "ListDouble", "ListBool", "ListTensor", "ListTensor"};

/// A FlatBuffer's tables may be shared, so a small file could describe an arbitrarily large program.
constexpr std::size_t kMaxItems = std::size_t{1} << 26;

[[noreturn]] void throw_bad_file(const std::string& message) { throw Error(Error::Kind::BadFile, message); }

void check_well_formed(bool condition) {
  if (!condition) throw_bad_file("the ExecuTorch program is corrupt or truncated");
}

/// Converts a `c10::ScalarType`.
DType convert_scalar_type(std::uint8_t number) {
  using enum DType;
  constexpr std::array kDTypes{UInt8,        Int8,           Int16,          Int32,     Int64,      Float16,
                               Float32,      Float64,        Unknown,        Complex64, Complex128, Bool,
                               Unknown,      Unknown,        Unknown,        BFloat16,  Unknown,    Unknown,
                               Unknown,      Unknown,        Unknown,        Unknown,   Unknown,    Float8E5M2,
                               Float8E4M3FN, Float8E5M2FNUZ, Float8E4M3FNUZ, UInt16,    UInt32,     UInt64};
  return number < kDTypes.size() ? kDTypes[number] : Unknown;
}

/// Verifies each table on access, since most of the buffer is never read.
class ProgramReader {
 public:
  explicit ProgramReader(std::string_view bytes)
      : start_(reinterpret_cast<const std::uint8_t*>(bytes.data())),
        verifier_(start_, std::min<std::size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)) {}

  std::vector<Method> read_all_methods() {
    check_well_formed(verifier_.VerifyOffset(std::size_t{0}) != 0);
    const Tables* plans = read_vector<Tables>(verify_table(flatbuffers::GetRoot<Table>(start_)), kProgramPlans);
    count_items(std::size_t{get_size(plans)} * kMaxRank);
    std::vector<Method> methods;
    methods.reserve(get_size(plans));
    for (std::uint32_t index = 0; index < get_size(plans); ++index)
      methods.push_back(read_method(read_item(plans, index)));
    return methods;
  }

 private:
  static flatbuffers::voffset_t get_field_offset(int field) {
    return static_cast<flatbuffers::voffset_t>(4 + 2 * field);
  }

  template <class Vector>
  static std::uint32_t get_size(const Vector* items) {
    return items == nullptr ? 0 : items->size();
  }

  void count_items(std::size_t items) {
    item_count_ += items;
    if (item_count_ > kMaxItems)
      throw_bad_file(format_text("the methods' descriptions are past the limit of {} items", kMaxItems));
  }

  const Table& verify_table(const Table* table) {
    check_well_formed(table != nullptr && table->VerifyTableStart(verifier_) && verifier_.EndTable());
    return *table;
  }

  template <class T>
  const T* read_pointer(const Table& table, int field) {
    check_well_formed(table.VerifyOffset(verifier_, get_field_offset(field)));
    return table.GetPointer<const T*>(get_field_offset(field));
  }

  template <class Vector>
  const Vector* read_vector(const Table& table, int field) {
    const auto* items = read_pointer<Vector>(table, field);
    check_well_formed(verifier_.VerifyVector(items));
    return items;
  }

  const Table& read_item(const Tables* tables, std::uint32_t index) {
    check_well_formed(index < get_size(tables));
    return verify_table(tables->Get(index));
  }

  template <class Scalar>
  Scalar read_scalar(const Table& table, int field) {
    check_well_formed(table.VerifyField<Scalar>(verifier_, get_field_offset(field), sizeof(Scalar)));
    return table.GetField<Scalar>(get_field_offset(field), 0);
  }

  std::uint8_t read_byte(const Table& table, int field) { return read_scalar<std::uint8_t>(table, field); }

  /// Index 0 is reserved for constants.
  std::vector<std::int64_t> read_planned_buffers(const Table& plan) {
    const auto* stored = read_vector<flatbuffers::Vector<std::int64_t>>(plan, kPlanBufferSizes);
    count_items(get_size(stored));
    std::vector<std::int64_t> sizes;
    for (std::size_t index = 1; index < get_size(stored); ++index) {
      // The verifier checks only the alignment of a vector's length.
      std::int64_t size = 0;
      std::memcpy(&size, stored->Data() + index * sizeof size, sizeof size);
      sizes.push_back(flatbuffers::EndianScalar(size));
      check_well_formed(sizes.back() >= 0);
    }
    return sizes;
  }

  std::string read_string(const Table& table, int field) {
    const auto* string = read_pointer<flatbuffers::String>(table, field);
    check_well_formed(verifier_.VerifyString(string));
    count_items(get_size(string));
    return flatbuffers::GetString(string);
  }

  const Table& read_value_contents(const Table& value) {
    return verify_table(read_pointer<Table>(value, kValueContents));
  }

  Parameter read_parameter(const Table& value) {
    const std::uint8_t tag = read_byte(value, kValueTag);
    check_well_formed(tag > 0 && tag < kKinds.size());
    Parameter parameter{.kind = kKinds[tag]};
    if (parameter.kind == "Int")
      parameter.integer = read_scalar<std::int64_t>(read_value_contents(value), kScalarValue);
    if (parameter.kind == "Bool") parameter.integer = read_byte(read_value_contents(value), kScalarValue) != 0 ? 1 : 0;
    if (parameter.kind == "Double") parameter.real = read_scalar<double>(read_value_contents(value), kScalarValue);
    if (parameter.kind != "Tensor") return parameter;
    const Table& tensor = read_value_contents(value);
    const std::uint8_t dynamism = read_byte(tensor, kTensorDynamism);
    const auto* sizes = read_vector<Integers>(tensor, kTensorSizes);
    check_well_formed(dynamism <= 2 && get_size(sizes) <= kMaxRank);
    parameter.dtype = convert_scalar_type(read_byte(tensor, kTensorScalarType));
    parameter.dynamism = static_cast<Parameter::Dynamism>(dynamism);
    const auto* dim_order = read_vector<flatbuffers::Vector<std::uint8_t>>(tensor, kTensorDimOrder);
    check_well_formed(get_size(dim_order) <= kMaxRank);
    if (dim_order != nullptr) parameter.dim_order.assign(dim_order->begin(), dim_order->end());
    if (sizes != nullptr) parameter.sizes.assign(sizes->begin(), sizes->end());
    check_well_formed(std::ranges::all_of(parameter.sizes, [](std::int64_t length) { return length >= 0; }));
    return parameter;
  }

  /// The values that the index list `field` of `plan` refers to.
  std::vector<const Table*> read_values(const Table& plan, int field) {
    const auto* all = read_vector<Tables>(plan, kPlanValues);
    const auto* indices = read_vector<Integers>(plan, field);
    count_items(std::size_t{get_size(indices)} * kMaxRank);
    std::vector<const Table*> named;
    named.reserve(get_size(indices));
    for (std::uint32_t i = 0; i < get_size(indices); ++i)
      named.push_back(&read_item(all, static_cast<std::uint32_t>(indices->Get(i))));
    return named;
  }

  bool has_instructions(const Table& plan) {
    const auto* chains = read_vector<Tables>(plan, kPlanChains);
    for (std::uint32_t index = 0; index < get_size(chains); ++index) {
      if (get_size(read_vector<Tables>(read_item(chains, index), kChainInstructions)) > 0) return true;
    }
    return false;
  }

  Method read_method(const Table& plan) {
    Method method{.name = read_string(plan, kPlanName)};
    const std::vector<const Table*> outputs = read_values(plan, kPlanOutputs);
    for (const Table* value : read_values(plan, kPlanInputs)) method.inputs.push_back(read_parameter(*value));
    for (const Table* value : outputs) method.outputs.push_back(read_parameter(*value));
    method.planned_buffers = read_planned_buffers(plan);
    method.is_constant = method.inputs.empty() && !has_instructions(plan);
    if (method.is_constant && !outputs.empty() && method.outputs[0].kind == "String") {
      method.text = read_string(read_value_contents(*outputs[0]), kStringText);
    }
    return method;
  }

  const std::uint8_t* start_;
  flatbuffers::Verifier verifier_;
  std::size_t item_count_ = 0;
};

}  // namespace

bool is_program(std::string_view bytes) { return bytes.size() >= 8 && bytes.substr(4, 4) == "ET12"; }

std::vector<Method> read_methods(std::string_view bytes) {
  check_well_formed(is_program(bytes));
  return ProgramReader(bytes).read_all_methods();
}

}  // namespace symshape::pte
