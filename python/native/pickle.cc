// Pickling of the result types, as tuples of their fields.
#include <nanobind/stl/tuple.h>

#include <boost/pfr/core.hpp>
#include <cstddef>
#include <memory>
#include <type_traits>

#include "api/portable_formula.h"
#include "bindings.h"
#include "symshape/compatibility.h"

namespace symshape::python {
namespace {

template <class Field>
nb::object export_field(const Field& field) {
  if constexpr (std::is_enum_v<Field>) {
    return nb::cast(static_cast<int>(field));
  } else {
    return nb::cast(field, nb::rv_policy::copy);
  }
}

template <class Value>
nb::object export_field(const contract::Bindings<Value>& field) {
  return export_field<std::vector<std::pair<std::string, Value>>>(field);
}

template <class Field>
void import_field(nb::handle state, Field& field) {
  if constexpr (std::is_enum_v<Field>) {
    field = static_cast<Field>(nb::cast<int>(state));
  } else {
    field = nb::cast<Field>(state);
  }
}

template <class Value>
void import_field(nb::handle state, contract::Bindings<Value>& field) {
  import_field<std::vector<std::pair<std::string, Value>>>(state, field);
}

template <class Record>
nb::tuple export_record(const Record& record) {
  nb::list state;
  boost::pfr::for_each_field(record, [&](const auto& field) { state.append(export_field(field)); });
  return nb::tuple(state);
}

template <class Record>
Record import_record(const nb::tuple& state) {
  Record record;
  if (state.size() != boost::pfr::tuple_size_v<Record>)
    throw Error(Error::Kind::Usage, "the pickle is from another version of symshape");
  boost::pfr::for_each_field(record, [&](auto& field, std::size_t index) { import_field(state[index], field); });
  return record;
}

template <class Bound, class Export, class Import>
void define_pickling(Export export_state, Import import_state) {
  nb::borrow<nb::class_<Bound>>(nb::type<Bound>())
      .def("__getstate__", export_state)
      .def("__setstate__", [=](Bound* self, const nb::tuple& state) { std::construct_at(self, import_state(state)); });
}

template <class... Records>
void define_record_pickling() {
  (define_pickling<Records>(export_record<Records>, import_record<Records>), ...);
}

}  // namespace

void bind_pickling(nb::module_& module) {
  // Python sees these only as the state of other objects.
  const nb::class_<contract::Output> output(module, "_Output");
  const nb::class_<MemoryUse::Capacity> capacity(module, "_Capacity");
  const nb::class_<MemoryUse::Fit> fit(module, "_Fit");
  define_record_pickling<ValueType, SymbolInfo, GuardInfo, ValueRange, Note, Tally, contract::Output,
                         contract::Suggestion, contract::Result, MemoryUse, MemoryUse::Capacity, MemoryUse::Fit, Cost,
                         Cost::Operator, Argument, Finding, Compatibility, Decoder, Decoder::Cache>();
  define_pickling<Formula>(
      [](const Formula& formula) { return export_record(export_formula(formula)); },
      [](const nb::tuple& state) { return import_formula(import_record<PortableFormula>(state)); });
  define_pickling<contract::Contract>(
      [](const contract::Contract& self) { return nb::make_tuple(self.json()); },
      [](const nb::tuple& state) { return contract::Contract::parse(nb::cast<std::string>(state[0])); });
}

}  // namespace symshape::python
