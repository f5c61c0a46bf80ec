#include <nanobind/stl/tuple.h>

#include <ranges>
#include <tuple>

#include "bindings.h"
#include "symshape/export.h"

namespace symshape::python {
namespace {

using namespace nb::literals;
using contract::Contract;
using contract::Result;
using Integers = std::vector<std::int64_t>;
/// Each input's name, shape, dtype and contents.
using Call = std::vector<std::tuple<std::string, Integers, std::string, Integers>>;

std::vector<contract::Tensor> convert_to_tensors(const Call& call) {
  const auto to_tensor = [](const Call::value_type& argument) {
    const auto& [name, shape, dtype, values] = argument;
    return contract::Tensor{name, shape, dtype_named(dtype).value_or(DType::Unknown), values};
  };
  return call | std::views::transform(to_tensor) | std::ranges::to<std::vector>();
}

nb::tuple convert_shape(const Integers& sizes) {
  return to_tuple(sizes,
                  [](std::int64_t size) { return size == contract::kUnknownSize ? nb::none() : nb::cast(size); });
}

nb::dict convert_output_shapes(const Result& result, Integers contract::Output::* shape) {
  nb::dict shapes;
  for (const contract::Output& output : result.outputs) {
    shapes[nb::cast(output.name)] = output.ranked ? nb::object(convert_shape(output.*shape)) : nb::none();
  }
  return shapes;
}

void bind_verdict(nb::module_& module) {
  using R = const Result&;
  using S = const contract::Suggestion&;
  nb::class_<contract::Suggestion>(module, "Suggestion")
      .def_ro("size", &contract::Suggestion::size)
      .def_prop_ro("shapes",
                   [](S suggestion) {
                     nb::dict shapes;
                     for (const auto& [name, shape] : suggestion.shapes) shapes[nb::cast(name)] = convert_shape(shape);
                     return shapes;
                   })
      .def("__repr__", [](nb::handle self) { return nb::repr(self.attr("shapes")); });
  nb::class_<Result>(module, "Check")
      .def_prop_ro("verdict", [](R result) { return std::string(verdict_name(result.verdict)); })
      .def_ro("message", &Result::message)
      .def_prop_ro("outputs", [](R result) { return convert_output_shapes(result, &contract::Output::shape); })
      .def_prop_ro("max_outputs", [](R result) { return convert_output_shapes(result, &contract::Output::max_shape); })
      .def_prop_ro("dims",
                   [](R result) { return std::map<std::string, std::int64_t>(result.dims.begin(), result.dims.end()); })
      .def_prop_ro("input", [](R result) { return to_name_or_none(result.input); })
      .def_ro("axis", &Result::axis)
      .def_prop_ro("node", [](R result) { return to_name_or_none(result.node); })
      .def_prop_ro("below", [](R result) { return result.below; })
      .def_prop_ro("above", [](R result) { return result.above; })
      .def("to_json", [](R result) { return to_json(result); })
      .def("__bool__", [](R result) { return static_cast<bool>(result); })
      .def("__repr__", [](R result) {
        const std::string verdict(verdict_name(result.verdict));
        return nb::str("{}: {}").format(
            verdict, result ? convert_output_shapes(result, &contract::Output::shape) : nb::cast(result.message));
      });
}

std::pair<std::string, std::vector<std::string>> to_text_and_notes(Exported exported) {
  return {std::move(exported.text), std::move(exported.notes)};
}

void bind_formats(nb::class_<Contract>& type) {
  using C = const Contract&;
  const auto executorch = [](C self, const std::vector<std::string>& constraints, bool embed) {
    return to_text_and_notes(to_executorch(self, {{{"", constraints}}, embed}));
  };
  const auto tensorrt = [](C self, const std::string& method, const std::map<std::string, Integers>& optimum) {
    return to_text_and_notes(to_tensorrt(self.method(method), {optimum.begin(), optimum.end()}));
  };
  const auto torch = [](C self, const std::string& method) { return to_text_and_notes(to_torch(self.method(method))); };
  const auto triton = [](C self, const std::string& method) {
    return to_text_and_notes(to_triton(self.method(method)));
  };
  const auto openvino = [](C self, const std::string& method) {
    return to_text_and_notes(to_openvino(self.method(method)));
  };
  type.def("json", &Contract::json, ReleaseGil())
      .def("executorch", executorch, "constraints"_a, "embed"_a, ReleaseGil())
      .def("tensorrt", tensorrt, "method"_a, "optimum"_a, ReleaseGil())
      .def("triton", triton, "method"_a, ReleaseGil())
      .def("openvino", openvino, "method"_a, ReleaseGil())
      .def("torch", torch, "method"_a, ReleaseGil());
}

}  // namespace

void bind_contract(nb::module_& module) {
  bind_verdict(module);
  nb::class_<AcceptedSizes>(module, "AcceptedSizes")
      .def("__contains__", &AcceptedSizes::contains)
      .def("below", &AcceptedSizes::below, "size"_a)
      .def("above", &AcceptedSizes::above, "size"_a)
      .def("__repr__", &AcceptedSizes::str);

  const auto method_names = [](const Contract& self) {
    return to_tuple(self.methods(), [](const contract::Method& method) { return method.name(); });
  };
  const auto check = [](const Contract& self, const Call& call, const std::string& method) -> Result {
    return contract::Validator(self.method(method)).check(convert_to_tensors(call));
  };
  nb::class_<Contract> type(module, "Contract");
  type.def_static(
          "parse", [](const std::string& json) { return Contract::parse(json); }, "json"_a, ReleaseGil())
      .def_static("load", load_contract, "path"_a, ReleaseGil())
      .def_static(
          "join", [](const std::vector<Contract>& all) { return Contract::join(all); }, "contracts"_a)
      .def("methods", method_names)
      .def(
          "get_content_inputs",
          [](const Contract& self, const std::string& method) { return self.method(method).get_content_inputs(); },
          "method"_a)
      .def("check", check, "call"_a, "method"_a);
  bind_formats(type);

  module.def(
      "check", [](const Analysis& analysis, const Call& call) { return analysis.check(convert_to_tensors(call)); },
      "analysis"_a, "call"_a, ReleaseGil());
}

}  // namespace symshape::python
