// The `config.pbtxt` of Triton Inference Server.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/format.h"
#include "base/text.h"
#include "export/axes.h"
#include "export/dim_bounds.h"
#include "symshape/export.h"

namespace symshape {
namespace {

std::string_view get_triton_type(const contract::Parameter& tensor) {
  static const std::map<DType, std::string_view> names{
      {DType::Bool, "BOOL"},     {DType::UInt8, "UINT8"},  {DType::UInt16, "UINT16"}, {DType::UInt32, "UINT32"},
      {DType::UInt64, "UINT64"}, {DType::Int8, "INT8"},    {DType::Int16, "INT16"},   {DType::Int32, "INT32"},
      {DType::Int64, "INT64"},   {DType::Float16, "FP16"}, {DType::Float32, "FP32"},  {DType::Float64, "FP64"},
      {DType::BFloat16, "BF16"}, {DType::String, "STRING"}};
  const auto found = names.find(tensor.dtype);
  if (!tensor.kind.empty() || found == names.end()) {
    throw_export_error(format_text("Triton has no data type for {}, whose type is {}", quote_name(tensor.name),
                                   tensor.kind.empty() ? dtype_name(tensor.dtype) : escape_for_terminal(tensor.kind)));
  }
  return found->second;
}

/// A string literal of protobuf's text format.
std::string format_protobuf_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    quoted += is_plain ? std::string(1, static_cast<char>(c)) : format_text("\\{:03o}", c);
  }
  return quoted + '"';
}

class TritonConfigWriter {
 public:
  explicit TritonConfigWriter(const contract::Method& method)
      : method_(space_.add_method(method)),
        valid_(method_.list_conditions()),
        example_(find_valid_call(space_, valid_)) {
    const contract::CompiledMethod& compiled = method.plan();
    for (std::size_t i = 0; i < compiled.inputs.size(); ++i)
      add_tensor("input", compiled.spec.inputs[i], compiled.inputs[i].axes);
    for (std::size_t i = 0; i < compiled.outputs.size(); ++i) {
      const contract::Parameter& output = compiled.spec.outputs[i];
      if (output.kind.empty() && (!output.shape || !output.cases.empty()))
        throw_export_error("this format needs one rank for the output " + quote_name(output.name));
      std::vector<contract::Register> sizes;
      if (output.kind.empty()) {
        for (const auto& dim : compiled.outputs[i].back().shape) sizes.push_back(dim.size);
      }
      add_tensor("output", output, sizes);
    }
  }

  Exported write_config() {
    const std::int64_t max_batch_size = find_max_batch_size();
    std::string text = format_text("backend: \"onnxruntime\"\nmax_batch_size: {}\n", max_batch_size);
    for (const TritonTensor& tensor : tensors_) {
      std::vector<std::int64_t> dims;
      for (std::size_t axis = max_batch_size > 0 ? 1 : 0; axis < tensor.sizes.size(); ++axis)
        dims.push_back(find_fixed_size(tensor.sizes[axis]));
      // Triton has no rank 0, and its ONNX Runtime backend converts a scalar from and to this shape.
      if (dims.empty()) dims.push_back(1);
      text +=
          format_text("{} {{\n  name: {}\n  data_type: TYPE_{}\n  dims: [{}]\n}}\n", tensor.field,
                      format_protobuf_string(tensor.spec->name), get_triton_type(*tensor.spec), join_text(dims, ", "));
    }
    if (has_variable_size_) notes_.emplace_back("Triton accepts any size where a dim is -1, so check each call");
    return {std::move(text), std::move(notes_)};
  }

 private:
  struct TritonTensor {
    std::string_view field;
    const contract::Parameter* spec;
    std::vector<contract::Register> sizes;
  };

  void add_tensor(std::string_view field, const contract::Parameter& spec, std::vector<contract::Register> sizes) {
    for (contract::Register& size : sizes) size = method_.registers[size];
    tensors_.push_back({field, &spec, std::move(sizes)});
  }

  bool are_always_equal(contract::Register a, contract::Register b) {
    const auto [entry, is_new] = equalities_.try_emplace({a, b}, a == b);
    if (is_new && a != b)
      entry->second = space_.find_call(valid_, space_.program.emit(contract::Opcode::Equal, a, b)).is_refuted();
    return entry->second;
  }

  /// -1 unless every valid call has one positive size.
  std::int64_t find_fixed_size(contract::Register size) {
    if (example_[size] >= 1 && are_always_equal(size, space_.program.add_constant(example_[size])))
      return read_size(example_, size);
    has_variable_size_ = true;
    return -1;
  }

  /// 0 unless axis 0 of every tensor is one dim, which ranges from 1 to a bound.
  std::int64_t find_max_batch_size() {
    const std::vector<CallDim> dims = method_.list_dims();
    if (dims.empty() || dims[0].is_element || dims[0].index != 0) return 0;
    const CallDim& batch = dims[0];
    const auto is_batched = [&](const TritonTensor& tensor) {
      return tensor.sizes.size() > 1 && are_always_equal(tensor.sizes[0], batch.reg);
    };
    if (!std::ranges::all_of(tensors_, is_batched)) return 0;
    const Interval bounds = compute_dim_bounds(space_, valid_, batch, example_).attained;
    if (!bounds.has_high()) {
      notes_.push_back(format_text("max_batch_size is 0, which disables batching; give a bound, as in --dim {}=1..8",
                                   escape_for_terminal(batch.name)));
    }
    return bounds.has_high() && bounds.low <= 1 && bounds.high > 1 ? bounds.high : 0;
  }

  CallSpace space_;
  const InlinedMethod method_;
  const Conditions valid_;
  const Assignment example_;
  std::vector<TritonTensor> tensors_;
  std::map<std::pair<contract::Register, contract::Register>, bool> equalities_;
  std::vector<std::string> notes_;
  bool has_variable_size_ = false;
};

}  // namespace

Exported to_triton(const contract::Method& method) {
  require_unique_ranks(method);
  return TritonConfigWriter(method).write_config();
}

}  // namespace symshape
