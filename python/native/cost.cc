#include "bindings.h"

namespace symshape::python {

void bind_cost(nb::module_& module) {
  const auto get_operators = [](const Cost& cost) {
    nb::dict operators;
    for (const Cost::Operator& row : cost.operators) operators[nb::cast(row.name)] = nb::cast(row, nb::rv_policy::copy);
    return operators;
  };
  nb::class_<Cost::Operator>(module, "OperatorCost")
      .def_ro("parameters", &Cost::Operator::parameters)
      .def_prop_ro("macs", [](const Cost::Operator& row) { return to_python(row.macs); })
      .def("__repr__", [](const Cost::Operator& row) {
        return nb::str("OperatorCost(parameters={}, macs={})").format(row.parameters, row.macs.str());
      });
  nb::class_<Cost>(module, "Cost")
      .def_ro("parameters", &Cost::parameters)
      .def_prop_ro("macs", [](const Cost& cost) { return to_python(cost.macs); })
      .def_ro("max_macs", &Cost::max_macs)
      .def_prop_ro("operators", get_operators)
      .def_ro("uncounted", &Cost::uncounted)
      .def("to_json", &Cost::json)
      .def("__repr__", &Cost::summary);
}

}  // namespace symshape::python
