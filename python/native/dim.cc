#include "bindings.h"

namespace symshape::python {
namespace {

using Operator = Formula (*)(const Formula&, const Formula&);

/// With a Dim on either side, and a Dim or an integer on the other.
void bind_operator(nb::class_<Formula>& dim, const char* name, const char* reflected_name, Operator apply) {
  dim.def(name, [=](const Formula& a, const Formula& b) { return to_python(apply(a, b)); }, nb::is_operator());
  dim.def(name, [=](const Formula& a, std::int64_t b) { return to_python(apply(a, b)); }, nb::is_operator());
  dim.def(reflected_name, [=](const Formula& b, std::int64_t a) { return to_python(apply(a, b)); }, nb::is_operator());
}

/// From a mapping, from keywords, or from both, as `dict` takes them.
SymbolValues parse_symbol_values(const nb::args& mapping, const nb::kwargs& named) {
  SymbolValues values;
  if (!nb::try_cast(nb::builtins()["dict"](*mapping, **named), values))
    throw nb::type_error("each size must be an integer of at most 64 bits");
  return values;
}

nb::object substitute(const Formula& formula, const nb::args& mapping, const nb::kwargs& named) {
  return to_python(formula.substitute(parse_symbol_values(mapping, named)));
}

nb::object evaluate(const Formula& formula, const nb::args& mapping, const nb::kwargs& named) {
  const std::int64_t value = formula.evaluate(parse_symbol_values(mapping, named));
  return formula.is_condition() ? nb::cast(value != 0) : nb::cast(value);
}

}  // namespace

nb::object to_python(const std::optional<Formula>& formula) {
  if (!formula) return nb::none();
  const std::optional<std::int64_t> constant = formula->constant();
  if (!constant) return nb::cast(*formula, nb::rv_policy::copy);
  return formula->is_condition() ? nb::cast(*constant != 0) : nb::cast(*constant);
}

void bind_dim(nb::module_& module) {
  nb::class_<Formula> dim(module, "Dim");
  bind_operator(dim, "__add__", "__radd__", operator+);
  bind_operator(dim, "__sub__", "__rsub__", operator-);
  bind_operator(dim, "__mul__", "__rmul__", operator*);
  bind_operator(dim, "__mod__", "__rmod__", operator%);
  bind_operator(dim, "__floordiv__", "__rfloordiv__", floor_divide);
  dim.def("__neg__", [](const Formula& a) { return to_python(-a); })
      .def("__eq__", &Formula::operator==, nb::is_operator())
      .def("__hash__", &Formula::hash)
      .def("__bool__",
           [](const Formula&) -> bool { throw nb::type_error("a Dim has no truth value until it is evaluated"); })
      .def("__copy__", [](const Formula& a) { return a; })
      .def("__deepcopy__", [](const Formula& a, nb::handle /*memo*/) { return a; })
      .def("__repr__", &Formula::str)
      .def_prop_ro("symbols", &Formula::symbols)
      .def_prop_ro("bounds", [](const Formula& a) { return std::pair(a.lower_bound(), a.upper_bound()); })
      .def("spell",
           [](const Formula& a) {
             const Formula::Spelling full_text = a.spell();
             return std::pair(full_text.text, nb::builtins()["dict"](full_text.definitions));
           })
      .def("substitute", substitute)
      .def("evaluate", evaluate)
      .def("to_sympy", [](nb::handle self) { return nb::module_::import_("symshape._sympy").attr("to_sympy")(self); });
}

}  // namespace symshape::python
