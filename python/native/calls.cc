// The gates, sample calls and decoders.
#include <nanobind/stl/variant.h>

#include <array>
#include <utility>
#include <variant>

#include "api/compatibility.h"
#include "base/file.h"
#include "bindings.h"
#include "symshape/export.h"

namespace symshape::python {
namespace {

using namespace nb::literals;
using ModelOrContractObject = std::variant<Model, contract::Contract>;

ModelOrContract select_method(const ModelOrContractObject& source, const std::string& method) {
  const auto* const stored = std::get_if<contract::Contract>(&source);
  return stored != nullptr ? ModelOrContract(stored->method(method)) : std::get<Model>(source);
}

nb::dict convert_call(const symshape::Call& call) {
  nb::dict arguments;
  for (const Argument& argument : call) arguments[nb::cast(argument.name)] = nb::cast(argument, nb::rv_policy::copy);
  return arguments;
}

void bind_gates(nb::module_& module) {
  using C = const Compatibility&;
  nb::class_<Finding>(module, "Finding")
      .def_ro("description", &Finding::description)
      .def_prop_ro("call", [](const Finding& finding) { return convert_call(finding.call); })
      .def("__repr__", [](const Finding& finding) { return finding.description; });
  nb::class_<Compatibility>(module, "Compatibility")
      .def_prop_ro(
          "answer",
          [](C self) { return std::array{"yes", "no", "undecided"}.at(static_cast<std::size_t>(self.answer())); })
      .def_prop_ro("counterexample",
                   [](C self) {
                     return self.counterexample() == nullptr ? nb::none()
                                                             : nb::object(convert_call(*self.counterexample()));
                   })
      .def_prop_ro("narrowed", [](C self) { return self.narrowed; })
      .def_prop_ro("changed_outputs", [](C self) { return self.changed_outputs; })
      .def_prop_ro("widened", [](C self) { return self.widened; })
      .def_prop_ro("undecided", [](C self) { return self.undecided; })
      .def_ro("notes", &Compatibility::notes)
      .def("to_json", &Compatibility::json)
      .def("__bool__", [](C self) { return static_cast<bool>(self); })
      .def("__repr__", &Compatibility::summary);
  // With one source this is `covers`, and with two `diff`.
  module.def(
      "run_gate",
      [](const std::vector<ModelOrContractObject>& sources, const std::string& method, const nb::list& inputs,
         const nb::list& dims, const nb::list& values, const std::vector<std::string>& assumptions,
         std::vector<Rules> rules) {
        const AnalysisOptions options{convert_declarations(inputs, dims, values, assumptions), false, std::move(rules)};
        const nb::gil_scoped_release released;
        const ModelOrContract first = select_method(sources.at(0), method);
        return sources.size() == 1 ? run_covers_query(first, options)
                                   : run_diff_query(first, select_method(sources[1], method), options);
      },
      "sources"_a, "method"_a, "inputs"_a, "dims"_a, "values"_a, "assume"_a, "rules"_a);
}

void bind_decoder(nb::module_& module) {
  nb::class_<Decoder::Cache>(module, "Cache")
      .def_ro("past", &Decoder::Cache::past)
      .def_ro("present", &Decoder::Cache::present)
      .def_ro("axis", &Decoder::Cache::axis)
      .def("__repr__", [](const Decoder::Cache& cache) { return cache.past + " -> " + cache.present; });
  nb::class_<Decoder>(module, "Decoder")
      .def_prop_ro("caches", [](const Decoder& self) { return self.caches; })
      .def_ro("is_paired_by_name", &Decoder::is_paired_by_name)
      .def_ro("past_dim", &Decoder::past_dim)
      .def_prop_ro("sequence_dim", [](const Decoder& self) { return to_name_or_none(self.sequence_dim); })
      .def_ro("total_dims", &Decoder::total_dims)
      .def_ro("context_limit", &Decoder::context_limit)
      .def("to_json", &Decoder::json)
      .def("__repr__", &Decoder::summary);
  module.def(
      "find_decoder",
      [](const contract::Contract& source, const std::string& method) { return find_decoder(source.method(method)); },
      "contract"_a, "method"_a, ReleaseGil());
}

}  // namespace

void bind_calls(nb::module_& module) {
  const auto convert_integers = [](const std::vector<std::int64_t>& integers) { return nb::tuple(nb::cast(integers)); };
  nb::class_<Argument>(module, "CallArgument")
      .def_ro("name", &Argument::name)
      .def_prop_ro("dtype",
                   [](const Argument& self) {
                     return to_name_or_none(self.dtype == DType::Unknown ? "" : std::string(dtype_name(self.dtype)));
                   })
      .def_prop_ro("shape", [=](const Argument& self) { return convert_integers(self.shape); })
      .def_prop_ro("values", [=](const Argument& self) { return convert_integers(self.values); })
      .def_prop_ro("value_range", [](const Argument& self) { return std::pair(self.min_value, self.max_value); })
      .def("__repr__",
           [](nb::handle self) { return nb::str("{}{}").format(self.attr("dtype"), nb::list(self.attr("shape"))); });
  bind_gates(module);
  bind_decoder(module);
  module.def(
      "sample_call",
      [](const contract::Contract& source, const std::string& method, const std::map<std::string, std::int64_t>& sizes,
         std::uint64_t seed) { return sample_call(source.method(method), {sizes.begin(), sizes.end()}, seed); },
      "contract"_a, "method"_a, "sizes"_a, "seed"_a, ReleaseGil());
  module.def(
      "read_stored_contract", [](const std::string& path) { return contract_in(MappedFile(path).bytes()); }, "path"_a,
      ReleaseGil());
}

}  // namespace symshape::python
