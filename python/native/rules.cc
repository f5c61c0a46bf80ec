#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "language/rule_file.h"

namespace symshape::python {
namespace {

using namespace nb::literals;

/// Wraps a function so that its path argument may be a `str` or a `PathCondition`.
template <class Result>
auto wrap_path_function(Result (*function)(const std::string&)) {
  return [function](nb::handle given) {
    const auto path = nb::cast<std::string>(nb::module_::import_("os").attr("fsdecode")(given));
    const nb::gil_scoped_release released;
    return function(path);
  };
}

}  // namespace

void bind_rules(nb::module_& module) {
  nb::class_<Rules>(module, "Rules")
      .def_static("open", wrap_path_function(&Rules::open), "path"_a)
      .def_static("from_source", &Rules::from_source, "source"_a, "name"_a = "rules", ReleaseGil())
      .def_static("lint", wrap_path_function(&Rules::lint), "path"_a);

  module.def("operator_names", [](const std::string& pattern, const std::vector<Rules>& rules) {
    std::vector<std::string> names;
    for (const OperatorInfo& op : list_operators(pattern, rules)) {
      if (names.empty() || names.back() != op.name) names.push_back(op.name);
    }
    return names;
  });
  module.def("call_shape_library", language::call_shape_library);
}

}  // namespace symshape::python
