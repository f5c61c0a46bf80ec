#include <memory>
#include <utility>

#include "bindings.h"

namespace symshape::python {
namespace {

using namespace nb::literals;

/// Reads `bytes` without copying. The model holds a reference, and any thread may release it.
Model load_model_from_bytes(const nb::bytes& bytes, std::string path, std::string program) {
  const std::string_view view(bytes.c_str(), bytes.size());
  std::shared_ptr<const void> owner(bytes.inc_ref().ptr(), [](PyObject* object) {
    const nb::gil_scoped_acquire gil;
    Py_DECREF(object);
  });
  const nb::gil_scoped_release released;
  return Model::from_view(view, std::move(owner), std::move(path), std::move(program));
}

nb::bytes to_bytes(const Rewritten& model) {
  const std::size_t size = [&] {
    const nb::gil_scoped_release released;
    return model.size();
  }();
  nb::bytes bytes(nullptr, size);
  char* const destination = PyBytes_AsString(bytes.ptr());
  {
    const nb::gil_scoped_release released;
    model.copy_to(destination);
  }
  return bytes;
}

/// Wraps a method that takes a string_view, so that the argument goes through the `std::string` caster.
template <class Result>
auto wrap_string_method(Result (Analysis::*method)(std::string_view) const) {
  return [method](const Analysis& self, const std::string& text) { return (self.*method)(text); };
}

void construct_analysis(Analysis* analysis, const Model& model, const nb::list& inputs, const nb::list& dims,
                        const nb::list& values, const std::vector<std::string>& assumptions, std::vector<Rules> rules,
                        bool rank_only) {
  AnalysisOptions options{convert_declarations(inputs, dims, values, assumptions), rank_only, std::move(rules)};
  const nb::gil_scoped_release released;
  std::construct_at(analysis, AnalysisAccess::create_analysis(model, std::move(options)));
}

Unfrozen unfreeze_model(const Model& model, const nb::list& inputs, std::vector<Rules> rules) {
  const AnalysisOptions options{convert_declarations(inputs, nb::list(), nb::list(), {}), false, std::move(rules)};
  const nb::gil_scoped_release released;
  return AnalysisAccess::unfreeze(model, options);
}

}  // namespace

void bind_analysis(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("open", &Model::open, "path"_a, "program"_a = "", ReleaseGil())
      .def_static("from_bytes", load_model_from_bytes, "data"_a, "path"_a = "", "program"_a = "")
      .def("save", &Model::save, "path"_a, ReleaseGil());

  nb::class_<Rewritten>(module, "Rewritten")
      .def("to_bytes", to_bytes)
      .def("checks", &Rewritten::checks)
      .def("node_counts",
           [](const Rewritten& model) {
             const NodeCounts counts = model.node_counts();
             return nb::make_tuple(counts.before, counts.after);
           })
      .def("save", &Rewritten::save, "path"_a, ReleaseGil());

  nb::class_<Unfrozen>(module, "Unfrozen")
      .def_ro("model", &Unfrozen::model)
      .def_ro("summary", &Unfrozen::summary)
      .def_ro("changes", &Unfrozen::changes)
      .def_ro("kept", &Unfrozen::kept);
  module.def("unfreeze", unfreeze_model, "model"_a, "inputs"_a, "rules"_a);

  nb::class_<Analysis>(module, "Analysis")
      .def("__init__", construct_analysis, "model"_a, "inputs"_a, "dims"_a, "values"_a, "assume"_a, "rules"_a,
           "rank_only"_a)
      .def("inputs", &Analysis::inputs, ReleaseGil())
      .def("outputs", &Analysis::outputs, ReleaseGil())
      .def("tensors", &Analysis::tensors, ReleaseGil())
      .def("has", wrap_string_method(&Analysis::has), "name"_a, ReleaseGil())
      .def("type", wrap_string_method(&Analysis::type), "name"_a, ReleaseGil())
      .def("symbols", &Analysis::symbols, ReleaseGil())
      .def("guards", &Analysis::guards, ReleaseGil())
      .def("value_ranges", &Analysis::value_ranges, ReleaseGil())
      .def("unchecked", &Analysis::unchecked, ReleaseGil())
      .def("nonportable", &Analysis::nonportable, ReleaseGil())
      .def("trusted", &Analysis::trusted, ReleaseGil())
      .def("contradictions", &Analysis::contradictions, ReleaseGil())
      .def("losses", &Analysis::losses, ReleaseGil())
      .def("warnings", &Analysis::warnings, ReleaseGil())
      .def("tally", &Analysis::tally, ReleaseGil())
      .def("summary", &Analysis::summary, "all"_a, ReleaseGil())
      .def("json", &Analysis::json, ReleaseGil())
      .def("explain", wrap_string_method(&Analysis::explain), "name"_a, ReleaseGil())
      .def("explain_guards", &Analysis::explain_guards, ReleaseGil())
      .def("memory", &Analysis::memory, "budget"_a.none(), "data_dims"_a, ReleaseGil())
      .def("cost", &Analysis::cost, "data_dims"_a, ReleaseGil())
      .def("declared_floats", AnalysisAccess::get_declared_floats, ReleaseGil())
      .def("report", wrap_string_method(&Analysis::report), "title"_a, ReleaseGil())
      .def("guard", &Analysis::guard, ReleaseGil())
      .def("simplify", &Analysis::simplify, ReleaseGil())
      .def("freeze", &Analysis::freeze, ReleaseGil())
      .def("accepted", &Analysis::accepted, ReleaseGil())
      .def("contract", wrap_string_method(&Analysis::contract), "method"_a, ReleaseGil())
      .def("embed_contract", wrap_string_method(&Analysis::embed_contract), "method"_a, ReleaseGil())
      .def("annotate", &Analysis::annotate, ReleaseGil());
}

}  // namespace symshape::python
