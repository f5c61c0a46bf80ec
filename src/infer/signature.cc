#include "infer/signature.h"

#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/format.h"
#include "infer/declared_conditions.h"
#include "infer/input_plan.h"
#include "infer/symbol_names.h"

namespace symshape {
namespace {

/// Without `--value`, an input's elements get symbols only up to this count, which covers shapes, axes, pads and flags.
constexpr std::int64_t kMaxElementSymbols = 16;

/// The number of elements that get a symbol.
std::size_t count_element_symbols(const InputSpec& input) {
  const DeclaredType& file_type = input.from_file;
  if (!is_integer_or_bool(file_type.dtype) || !input.axes) return 0;
  if (input.contents) return input.contents->elements.size();
  if (!file_type.is_ranked || file_type.dims.size() > 1) return 0;
  const std::int64_t count = file_type.dims.empty() ? 1 : file_type.dims[0].size;
  return count >= 0 && count <= kMaxElementSymbols ? static_cast<std::size_t>(count) : 0;
}

class SignatureBuilder {
 public:
  SignatureBuilder(const Program& program, const DeclarationSet& declarations, ExprPool& pool)
      : program_(program), declarations_(declarations), pool_(pool), plans_(build_input_specs(program, declarations)) {}

  Signature build_signature() && {
    reserve_names();
    signature_.inputs.reserve(plans_.size());
    for (const InputSpec& plan : plans_) signature_.inputs.push_back({plan.value, create_input_type(plan)});
    for (std::size_t i = 0; i < plans_.size(); ++i) add_element_symbols(plans_[i], signature_.inputs[i].type);

    declare_conditions(program_, declarations_, plans_, std::move(sizes_), pool_, signature_);
    return std::move(signature_);
  }

 private:
  void reserve_names() {
    for (const InputSpec& plan : plans_) {
      if (!plan.axes) continue;
      for (const AxisSpec& axis : *plan.axes) {
        if (!axis.user_name.empty() && !axis.from_file.name.empty())
          renamed_.try_emplace(axis.from_file.name, axis.user_name);
      }
    }
    for (const InputSpec& plan : plans_) {
      if (!plan.axes) continue;
      for (const AxisSpec& axis : *plan.axes) names_.reserve_name(get_axis_name(axis));
    }
  }

  /// A rename applies to every axis with the same name in the file, unless the user named that axis too.
  std::string_view get_axis_name(const AxisSpec& axis) const {
    if (!axis.user_name.empty()) return axis.user_name;
    const auto renamed = renamed_.find(axis.from_file.name);
    return renamed == renamed_.end() ? axis.from_file.name : renamed->second;
  }

  Expr add_symbol(std::string name, Interval range, SymbolOrigin origin) {
    const bool is_data = origin.kind == SymbolOrigin::Kind::Data;
    signature_.origins.push_back(origin);
    return pool_.add_symbol(std::move(name), range, is_data);
  }

  Dim create_axis_dim(const InputSpec& plan, std::size_t index) {
    const AxisSpec& axis = (*plan.axes)[index];
    if (axis.from_file.size >= 0) return axis.from_file.size;
    const std::string_view name = get_axis_name(axis);
    SymbolOrigin origin{SymbolOrigin::Kind::Axis, plan.value, index};
    origin.is_named_by_user = name != axis.from_file.name;
    if (name.empty())
      return add_symbol(names_.allocate_name(format_text("{}_dim{}", plan.name, index)), {0, kInfinity}, origin);
    const auto [known, is_new] = sizes_.by_user_name.try_emplace(name);
    if (is_new) known->second = add_symbol(names_.allocate_name(name, true), {0, kInfinity}, origin);
    if (!axis.from_file.name.empty()) register_file_name(axis.from_file.name, known->second);
    return known->second;
  }

  /// ONNX Runtime allows axes with one name to differ, so the user may give them separate symbols. PyTorch does not.
  void register_file_name(std::string_view name, Expr size) {
    const Expr first = sizes_.by_file_name.try_emplace(name, size).first->second;
    if (program_.format == Program::Format::Pt2 && !first.is(size)) {
      signature_.conditions.push_back({first == size, format_text("the model's dim {}", name)});
    }
  }

  Type create_input_type(const InputSpec& plan) {
    if (!plan.axes) return create_container_type(plan.value, plan.from_file);
    Shape shape;
    for (std::size_t axis = 0; axis < plan.axes->size(); ++axis) shape.push_back(create_axis_dim(plan, axis));
    return {plan.from_file.dtype, std::move(shape)};
  }

  Expr create_data_dependent_dim(ValueId input, std::int64_t upper_bound = kInfinity) {
    SymbolOrigin origin{.kind = SymbolOrigin::Kind::Data, .input = input, .lower_bound = Expr(0)};
    if (upper_bound != kInfinity) origin.upper_bound = upper_bound;
    return add_symbol(format_text("u{}", data_symbol_count_++), {0, upper_bound}, origin);
  }

  /// The type of a sequence, optional or map, or of its members. Their sizes are data-dependent, because no input shape
  /// determines them.
  Type create_container_type(ValueId input, const DeclaredType& file_type) {
    using Kind = DeclaredType::Kind;
    if (file_type.kind == Kind::Tensor || file_type.kind == Kind::Unknown) {
      if (!file_type.is_ranked) return {file_type.dtype, std::nullopt};
      Shape shape;
      for (const DeclaredDim& dim : file_type.dims)
        shape.push_back(dim.size >= 0 ? Dim(dim.size) : create_data_dependent_dim(input));
      return {file_type.dtype, std::move(shape)};
    }
    Composite parts;
    if (file_type.kind != Kind::Map)
      parts.length = create_data_dependent_dim(input, file_type.kind == Kind::Optional ? 1 : kInfinity);
    parts.members.push_back(file_type.member == nullptr ? Type() : create_container_type(input, *file_type.member));
    if (file_type.kind == Kind::Map) return make_composite(Type::Kind::Map, std::move(parts), file_type.dtype);
    if (file_type.kind == Kind::Optional) return make_composite(Type::Kind::Optional, std::move(parts));
    if (const std::optional<Shape>& item = parts.members[0].shape) {
      for (std::size_t axis = 0; axis < item->rank(); ++axis) {
        if (!(*item)[axis].is_constant()) parts.ragged_axes |= std::uint64_t{1} << axis;
      }
    }
    return make_composite(Type::Kind::Sequence, std::move(parts));
  }

  void add_element_symbols(const InputSpec& plan, Type& type) {
    const std::size_t count = count_element_symbols(plan);
    if (count == 0) return;
    type.elements.emplace();
    for (std::size_t i = 0; i < count; ++i) {
      const std::string requested_name = count == 1 ? std::string(plan.name) : format_text("{}_{}", plan.name, i);
      type.elements->push_back(add_symbol(names_.allocate_name(requested_name), get_value_range(type.dtype),
                                          {SymbolOrigin::Kind::Element, plan.value, i}));
    }
    if (count == 1) sizes_.by_file_name.try_emplace(plan.name, type.elements->front());
  }

  const Program& program_;
  const DeclarationSet& declarations_;
  ExprPool& pool_;
  const std::vector<InputSpec> plans_;
  Signature signature_;
  SymbolNameAllocator names_;
  /// Maps dim names in the file to the user's names.
  std::unordered_map<std::string_view, std::string_view> renamed_;
  DimNameTable sizes_;
  std::size_t data_symbol_count_ = 0;
};

}  // namespace

Signature bind_signature(const Program& program, const DeclarationSet& declarations, ExprPool& pool) {
  return SignatureBuilder(program, declarations, pool).build_signature();
}

}  // namespace symshape
