#include "rewrite/unfreeze/request.h"

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <set>
#include <utility>

#include "analysis/pinned_sizes.h"
#include "base/format.h"
#include "base/text.h"
#include "infer/input_plan.h"
#include "rewrite/unfreeze/rewritten_model.h"

namespace symshape {
namespace {

constexpr std::string_view kBatchName = "batch";

/// `batch`, `batch_size`, `Batch`.
bool is_batch_name(std::string_view name) {
  return std::ranges::equal(name.substr(0, kBatchName.size()), kBatchName,
                            [](unsigned char a, char b) { return std::tolower(a) == b; });
}

[[noreturn]] void throw_request_error(const std::string& message) { throw Error(Error::Kind::Usage, message); }

void validate_shape_flags(const Program& program, const InputSpec& input) {
  const ShapeDeclaration& shape = input.shapes.back();
  if (input.shapes.size() > 1) shape.throw_error("unfreeze takes one shape for each input");
  if (program.values[input.value].constant != nullptr)
    shape.throw_error("an input with a default value cannot be opened");
  for (const SizeSpec& size : shape.sizes) {
    if (!is_unconstrained(size) && !get_constant_size(size) && get_size_name(size).empty())
      shape.throw_error(
          "unfreeze takes a name, a size or ? for each axis; use symshape guard on the result for a range");
  }
}

class RequestBuilder {
 public:
  RequestBuilder(const onnx::Model& model, const Registry& registry, const std::vector<ShapeDeclaration>& shapes)
      : model_(model),
        registry_(registry),
        has_flags_(!shapes.empty()),
        specs_(build_input_specs(model.program, {.inputs = shapes})) {
    std::erase_if(specs_, [](const InputSpec& input) { return !input.axes; });
  }

  UnfreezeRequest build_request() && {
    for (const InputSpec& input : specs_) {
      if (!input.shapes.empty()) validate_shape_flags(model_.program, input);
    }
    const auto has_fixed_first_axis = [](const InputSpec& input) {
      return !input.axes->empty() && input.axes->front().from_file.size >= 0;
    };
    if (!has_flags_ && std::ranges::any_of(specs_, has_fixed_first_axis)) name_first_axes();
    apply_names();
    const auto is_dynamic = [&](const RequestedDim& dim) { return dim.size < 0 && !sizes_.contains(dim.name); };
    if ((has_flags_ || sizes_.empty()) && std::ranges::any_of(request_.inputs, [&](const auto& input) {
          return std::ranges::any_of(input.dims, is_dynamic);
        }))
      add_pinned_dims();
    for (const auto& [name, size] : sizes_) {
      if (size == 0) throw_request_error(format_text("cannot open {}, because its size in the model is 0", name));
      (is_batch_name(name) ? request_.batch : request_.other_dims).emplace(name, size);
    }
    validate_batch();
    return std::move(request_);
  }

 private:
  void name_first_axes() {
    for (InputSpec& input : specs_) {
      if (!input.axes->empty()) input.axes->front().user_name = kBatchName;
    }
  }

  void apply_names() {
    // A rename applies to every axis with the same name in the file.
    std::map<std::string_view, std::string_view> renamed;
    for (const InputSpec& input : specs_) {
      for (const AxisSpec& axis : *input.axes) {
        if (!axis.user_name.empty() && !axis.from_file.name.empty())
          renamed.try_emplace(axis.from_file.name, axis.user_name);
      }
    }
    for (const InputSpec& input : specs_) {
      RequestedInput& requested = request_.inputs.emplace_back(input.value, input.from_file.dtype);
      for (const auto& [from_file, user_name] : *input.axes) {
        const std::size_t axis = requested.dims.size();
        const std::int64_t given_size =
            input.shapes.empty() ? -1 : get_constant_size(input.shapes[0].sizes[axis]).value_or(-1);
        if (user_name.empty()) {
          const auto name = renamed.find(from_file.name);
          requested.dims.push_back({std::max(from_file.size, given_size),
                                    std::string(name == renamed.end() ? from_file.name : name->second)});
          continue;
        }
        requested.dims.push_back({-1, std::string(user_name)});
        user_names_.insert(user_name);
        if (from_file.size >= 0) add_source_size(user_name, from_file.size, input, axis);
      }
    }
  }

  void add_source_size(std::string_view name, std::int64_t size, const InputSpec& input, std::size_t axis) {
    const std::int64_t first_size = sizes_.try_emplace(std::string(name), size).first->second;
    if (first_size == size) return;
    throw_request_error(format_text("{} is {} on axis {} of {}, but {} on an earlier axis; {}", name, size, axis,
                                    quote_name(input.name), first_size,
                                    has_flags_ ? "give them different names" : "choose the batch axes with --input"));
  }

  /// Adds the dynamic dims that the graph fixes nevertheless.
  void add_pinned_dims() {
    onnx::MutableModel source(model_);
    request_.store_input_types(source, sizes_);
    const InferredModel inferred = build_and_infer(source, registry_);
    Inference& inference = *inferred.inference;
    const auto open_symbol = [&](SymbolId symbol, std::int64_t size) {
      const SymbolOrigin& origin = inference.signature.origins[symbol];
      RequestedDim& dim = std::ranges::find(request_.inputs, origin.input, &RequestedInput::value)->dims[origin.index];
      if (has_flags_ && !user_names_.contains(dim.name)) return;
      if (dim.name.empty()) dim.name = inference.pool.name(symbol);
      sizes_.try_emplace(dim.name, size);
    };
    for (const PinnedSize& pinned : find_pinned_sizes(inference)) open_symbol(pinned.symbol, pinned.size);
    // A traced batch of 1 may leave a few other sizes that run by accident.
    for (SymbolId symbol = 0; symbol < inference.signature.origins.size(); ++symbol) {
      if (inference.signature.origins[symbol].kind != SymbolOrigin::Kind::Axis ||
          !is_batch_name(inference.pool.name(symbol)))
        continue;
      const SizeSet& sizes = inference.solver.get_sizes(symbol);
      const auto limits_symbol = [&](const Guard& guard) {
        return guard.kind == GuardKind::Required && guard.condition.node()->single_symbol == symbol &&
               !guard.condition.is(inference.pool.symbol(symbol) >= 1);
      };
      if (sizes.contains(1) && sizes.hull().high <= kMaxAccidentalBatch &&
          std::ranges::any_of(inference.guards, limits_symbol))
        open_symbol(symbol, 1);
    }
  }

  void validate_batch() const {
    if (request_.batch.empty()) return;
    const std::string& name = request_.batch.begin()->first;
    if (request_.batch.size() > 1)
      throw_request_error(
          format_text("{} and {} both name the batch; use one name", name, request_.batch.rbegin()->first));
    for (const RequestedInput& input : request_.inputs) {
      if (std::ranges::count_if(input.dims, [&](const RequestedDim& dim) { return dim.size < 0 && dim.name == name; }) >
          1)
        throw_request_error(
            format_text("{} has {} on two axes", quote_name(model_.program.values[input.value].name), name));
    }
  }

  /// A larger limit comes from a kernel's index type.
  static constexpr std::int64_t kMaxAccidentalBatch = 1 << 16;

  const onnx::Model& model_;
  const Registry& registry_;
  const bool has_flags_;
  std::vector<InputSpec> specs_;
  std::set<std::string_view> user_names_;
  SourceSizes sizes_;
  UnfreezeRequest request_;
};

}  // namespace

std::optional<std::size_t> RequestedInput::find_axis(std::string_view name) const {
  const auto found =
      std::ranges::find_if(dims, [&](const RequestedDim& dim) { return dim.size < 0 && dim.name == name; });
  return found == dims.end() ? std::nullopt : std::optional<std::size_t>(found - dims.begin());
}

void UnfreezeRequest::store_input_types(onnx::MutableModel& model, const SourceSizes& fixed_sizes) const {
  for (const RequestedInput& input : inputs) {
    std::vector<DeclaredDim> dims;
    for (const auto& [size, name] : input.dims) {
      const auto fixed = size < 0 ? fixed_sizes.find(name) : fixed_sizes.end();
      dims.push_back(fixed != fixed_sizes.end() ? DeclaredDim{fixed->second}
                     : size >= 0                ? DeclaredDim{size}
                                                : DeclaredDim{-1, name});
    }
    const DeclaredType type{DeclaredType::Kind::Tensor, input.dtype, true, dims};
    model.set_declared_type(input.value, &type);
  }
}

UnfreezeRequest build_unfreeze_request(const onnx::Model& model, const Registry& registry,
                                       const std::vector<ShapeDeclaration>& shapes) {
  return RequestBuilder(model, registry, shapes).build_request();
}

}  // namespace symshape
