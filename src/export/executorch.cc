#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <ranges>

#include "base/format.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/trim.h"
#include "contract/document.h"
#include "export/axis_relations.h"
#include "export/shape_only_method.h"
#include "export/subset.h"
#include "symshape/export.h"

namespace symshape {
namespace {

using contract::kMaxSearchSize;

constexpr std::array kDTypes = {DType::Float32, DType::Int64, DType::Int32, DType::UInt8, DType::Bool};
constexpr std::array<std::string_view, 9> kOtherKinds = {"None",     "Int",        "Double",  "Bool",      "String",
                                                         "ListBool", "ListDouble", "ListInt", "ListTensor"};

/// An axis of an input or an output.
struct TensorAxis {
  /// `x.3`.
  std::string name;
  bool is_input;
  std::size_t tensor;
  std::size_t axis;
  AxisRelation relation;
};

using AxisGroup = std::vector<const TensorAxis*>;

void write_reference(JsonWriter& out, const TensorAxis& tensor_axis) {
  out.begin_object();
  out.write_member("paramSide", tensor_axis.is_input ? "input" : "output");
  out.write_member("tensorIdx", tensor_axis.tensor);
  out.write_member("dimIdx", tensor_axis.axis);
  out.end_object();
}

/// The `a` and `b` for which `left = a*right + b`.
std::optional<std::array<std::int64_t, 2>> compute_coefficients(const TensorAxis& left, const TensorAxis& right) {
  const std::optional<AffineDim>& l = left.relation.affine_relation;
  const std::optional<AffineDim>& r = right.relation.affine_relation;
  if (!l || !r || l->root != r->root) return std::nullopt;
  // Any slope relates two constants; their ratio is the most likely intended one.
  const std::int64_t a = l->root ? l->scale / r->scale : l->shift / r->shift;
  if (a * r->scale != l->scale) return std::nullopt;
  return std::array{a, l->shift - a * r->shift};
}

std::string format_axis_group(const AxisGroup& group) {
  std::string text;
  for (const TensorAxis* tensor_axis : group) text += (text.empty() ? "" : "=") + tensor_axis->name;
  return text;
}

void write_constraint(JsonWriter& out, const AxisGroup& group) {
  const auto is_equal = [&](const TensorAxis* tensor_axis) {
    return tensor_axis->relation.affine_relation &&
           tensor_axis->relation.affine_relation == group[0]->relation.affine_relation;
  };
  out.begin_object();
  if (group.size() > 1 && std::ranges::all_of(group, is_equal)) {
    out.write_member("kind", "equality");
    out.write_key("dims").write_array(group,
                                      [&](const TensorAxis* tensor_axis) { write_reference(out, *tensor_axis); });
  } else if (const auto terms = group.size() == 2 ? compute_coefficients(*group[0], *group[1]) : std::nullopt) {
    out.write_member("kind", "linear");
    write_reference(out.write_key("dimLhs"), *group[0]);
    write_reference(out.write_key("dimRhs"), *group[1]);
    out.write_key("coefficients").write_array(*terms);
  } else {
    throw_export_error(format_text("--constraint {}: neither an equality nor first = a*second + b holds",
                                   escape_for_terminal(format_axis_group(group))));
  }
  out.end_object();
}

class ExecutorchMethodWriter {
 public:
  /// With `allows_any_dtype`, a dtype that the format lacks is a note and not an error.
  ExecutorchMethodWriter(const contract::Method& method, bool allows_any_dtype, std::vector<std::string>& notes)
      : allows_any_dtype_(allows_any_dtype),
        spec_(get_spec(method)),
        axes_(method),
        subset_(find_valid_subset(axes_, {.min_size = 1, .has_lists = true})),
        notes_(notes) {
    for (std::size_t root = 0; root < subset_.ranges.size(); ++root) {
      if (axes_.free_axes()[root].domain.max() > kMaxSearchSize &&
          subset_.ranges[root].max() >= kEffectivelyUnboundedSize)
        throw_missing_bound_error(axes_.free_axes()[root].name);
    }
    notes_.insert(notes_.end(), subset_.notes.begin(), subset_.notes.end());
    relations_ = compute_axis_relations(axes_, subset_.ranges);
    collect_tensor_axes(spec_.inputs, relations_.inputs, true);
    collect_tensor_axes(spec_.outputs, relations_.outputs, false);
  }

  void write_members(JsonWriter& out, const std::vector<std::string>& requested) {
    write_parameters(out, "inputs", spec_.inputs, relations_.inputs);
    write_parameters(out, "outputs", spec_.outputs, relations_.outputs);
    write_constraints(out, requested);
  }

 private:
  void check_dtype(const contract::Parameter& parameter) {
    if (std::ranges::contains(kDTypes, parameter.dtype)) return;
    const std::string message =
        format_text("{} is {}, but react-native-executorch has only tensors of float32, int64, int32, uint8 and bool",
                    quote_name(parameter.name), parameter.kind.empty() ? dtype_name(parameter.dtype) : parameter.kind);
    if (!allows_any_dtype_ || !parameter.kind.empty() || parameter.dtype == DType::Unknown) throw_export_error(message);
    notes_.push_back(message + ", so it cannot load the program");
  }

  void collect_tensor_axes(const std::vector<contract::Parameter>& parameters,
                           std::span<const std::vector<AxisRelation>> shapes, bool is_input) {
    std::size_t tensor_index = 0;
    for (const auto& [parameter, shape] : std::views::zip(parameters, shapes)) {
      if (std::ranges::contains(kOtherKinds, parameter.kind)) continue;
      check_dtype(parameter);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::string name = format_text("{}.{}", parameter.name, axis);
        if (shape[axis].bounds.high < 1)
          throw_export_error(escape_for_terminal(name) + " is 0, and react-native-executorch has no empty tensors");
        if (shape[axis].bounds.high > kMaxSearchSize)
          throw_export_error("this format needs an upper bound below 2^31 on " + escape_for_terminal(name));
        tensor_axes_.push_back({name, is_input, tensor_index, axis, shape[axis]});
      }
      ++tensor_index;
    }
  }

  void write_dim(JsonWriter& out, const AxisRelation& relation) const {
    const auto& [affine_relation, bounds] = relation;
    out.begin_object();
    if (bounds.is_point()) {
      out.write_member("kind", "constant");
      out.write_member("value", bounds.low);
    } else if (affine_relation && subset_.ranges[*affine_relation->root].is_list) {
      const StridedRange& range = subset_.ranges[*affine_relation->root];
      out.write_member("kind", "enum");
      out.write_key("choices").begin_array();
      for (const std::int64_t member :
           list_domain_members(axes_.free_axes()[*affine_relation->root].domain, range.first, range.last)) {
        if (const std::int64_t size = affine_relation->scale * member + affine_relation->shift; size > 0)
          out.write_value(size);
      }
      out.end_array();
    } else {
      const std::int64_t step = affine_relation ? affine_relation->scale : 1;
      out.write_member("kind", "range");
      out.write_key("range").begin_object();
      out.write_member("min", bounds.low > 0 ? bounds.low : step);
      out.write_member("max", bounds.high);
      out.write_member("step", step);
      out.end_object();
    }
    out.end_object();
  }

  void write_parameters(JsonWriter& out, std::string_view key, const std::vector<contract::Parameter>& parameters,
                        std::span<const std::vector<AxisRelation>> shapes) const {
    out.write_key(key).begin_array();
    for (const auto& [parameter, shape] : std::views::zip(parameters, shapes)) {
      out.begin_object();
      if (std::ranges::contains(kOtherKinds, parameter.kind)) {
        out.write_member("kind", parameter.kind);
      } else {
        out.write_member("kind", "Tensor");
        out.write_member("dtype", dtype_name(parameter.dtype));
        out.write_key("shape").write_array(shape, [&](const AxisRelation& relation) { write_dim(out, relation); });
      }
      out.end_object();
    }
    out.end_array();
  }

  /// Returns one equality per set of axes with the same affine relation, and one linear constraint between each set and
  /// the first earlier set of the same free axis for which integer coefficients exist.
  std::vector<AxisGroup> collect_constraint_groups(bool with_outputs) const {
    std::vector<AxisGroup> sets;
    std::map<AffineDim, std::size_t> set_index_by_relation;
    for (const TensorAxis& tensor_axis : tensor_axes_) {
      if (!tensor_axis.relation.affine_relation || !tensor_axis.relation.affine_relation->root ||
          !(tensor_axis.is_input || with_outputs))
        continue;
      const auto [entry, is_new] =
          set_index_by_relation.try_emplace(*tensor_axis.relation.affine_relation, sets.size());
      (is_new ? sets.emplace_back() : sets[entry->second]).push_back(&tensor_axis);
    }
    std::vector<AxisGroup> groups;
    // Indexed by free axis: the first member of each set visited so far.
    std::vector<AxisGroup> representatives(axes_.free_axes().size());
    for (const AxisGroup& set : sets) {
      if (set.size() > 1) groups.push_back(set);
      const TensorAxis* later = set.front();
      AxisGroup& earlier = representatives[*later->relation.affine_relation->root];
      const auto related = std::ranges::find_if(earlier, [&](const TensorAxis* other) {
        return compute_coefficients(*other, *later) || compute_coefficients(*later, *other);
      });
      if (related != earlier.end())
        groups.push_back(compute_coefficients(**related, *later) ? AxisGroup{*related, later}
                                                                 : AxisGroup{later, *related});
      earlier.push_back(later);
    }
    return groups;
  }

  AxisGroup parse_axis_group(std::string_view text) const {
    AxisGroup group;
    for (std::size_t start = 0; start <= text.size();) {
      const std::size_t end = std::min(text.find('=', start), text.size());
      const std::string_view name = trim_whitespace(text.substr(start, end - start));
      const auto tensor_axis = std::ranges::find(tensor_axes_, name, &TensorAxis::name);
      if (tensor_axis == tensor_axes_.end()) {
        throw_export_error(format_text(
            "--constraint: no axis is named {}; expected inputs, all, none, or axes as in x.3=y.1", quote_name(name)));
      }
      group.push_back(&*tensor_axis);
      start = end + 1;
    }
    return group;
  }

  void report_missing_constraints(std::vector<AxisGroup> groups) {
    std::multimap<const TensorAxis*, const AxisGroup*> groups_with;
    for (AxisGroup& group : groups) {
      std::ranges::sort(group);
      for (const TensorAxis* tensor_axis : group) groups_with.emplace(tensor_axis, &group);
    }
    for (const AxisGroup& needed : collect_constraint_groups(false)) {
      const auto includes = [&](const auto& entry) {
        return std::ranges::all_of(needed, [&](const TensorAxis* tensor_axis) {
          return std::ranges::binary_search(*entry.second, tensor_axis);
        });
      };
      const auto [first, last] = groups_with.equal_range(needed.back());
      if (std::none_of(first, last, includes)) {
        notes_.push_back("invalid inputs may pass without the constraint " + format_axis_group(needed));
      }
    }
  }

  void write_constraints(JsonWriter& out, const std::vector<std::string>& requested) {
    std::vector<AxisGroup> groups;
    for (const std::string& text : requested) {
      if (text == "inputs" || text == "all") {
        std::ranges::copy(collect_constraint_groups(text == "all"), std::back_inserter(groups));
      } else if (text != "none") {
        groups.push_back(parse_axis_group(text));
      }
    }
    report_missing_constraints(groups);
    out.write_key("runtimeConstraints").write_array(groups, [&](const AxisGroup& group) {
      write_constraint(out, group);
    });
  }

  const bool allows_any_dtype_;
  const contract::MethodSpec& spec_;
  const ExportAxes axes_;
  const ValidSubset subset_;
  std::vector<std::string>& notes_;
  AxisRelations relations_;
  std::vector<TensorAxis> tensor_axes_;
};

bool has_unbounded_input(const contract::Method& method) {
  return std::ranges::any_of(method.inputs(), [](const contract::Offer& input) {
    return std::ranges::any_of(input.shapes | std::views::join, [](const contract::Domain& domain) {
      return !domain.pieces.empty() && domain.max() > kMaxSearchSize;
    });
  });
}

/// Writes as much as the format can express, because the embedded contract holds the rest.
void write_members_for_embedding(JsonWriter& out, const contract::Method& method,
                                 const std::vector<std::string>& constraints, std::vector<std::string>& notes) {
  std::optional<ExecutorchMethodWriter> writer;
  const std::size_t note_count = notes.size();
  try {
    writer.emplace(remove_value_dependencies(method, notes), true, notes);
  } catch (const Error& error) {
    // ExecuTorch itself needs the bounds, and a requested constraint must not be dropped.
    const auto is_keyword = [](const std::string& text) { return text == "inputs" || text == "all" || text == "none"; };
    if (has_unbounded_input(method) || !std::ranges::all_of(constraints, is_keyword)) throw;
    notes.resize(note_count);
    notes.push_back(format_text("the schema of {} is empty, so react-native-executorch cannot load the program: {}",
                                quote_name(method.name()), error.what()));
    for (const std::string_view key : {"inputs", "outputs", "runtimeConstraints"}) {
      out.write_key(key).begin_array();
      out.end_array();
    }
    return;
  }
  writer->write_members(out, constraints);
}

}  // namespace

Exported to_executorch(const contract::Contract& contract, const ExecutorchOptions& options) {
  for (const auto& [name, requested] : options.constraints) {
    if (!name.empty()) contract.method(name);
  }
  Exported exported;
  JsonWriter out(JsonWriter::Layout::FitLines);
  out.begin_object();
  for (const contract::Method& method : contract.methods()) {
    auto requested = options.constraints.find(method.name());
    if (requested == options.constraints.end()) requested = options.constraints.find("");
    out.write_key(method.name()).begin_object();
    const auto constraints =
        requested == options.constraints.end() ? std::vector<std::string>{"inputs"} : requested->second;
    if (options.embed_contract) {
      write_members_for_embedding(out, method, constraints, exported.notes);
      contract::write_document(out.write_key("symshape"), {&method, 1});
    } else {
      ExecutorchMethodWriter(method, false, exported.notes).write_members(out, constraints);
    }
    out.end_object();
  }
  out.end_object();
  exported.text = out.take_text() + '\n';
  return exported;
}

}  // namespace symshape
