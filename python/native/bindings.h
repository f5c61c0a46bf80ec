// Declarations shared by the extension module. Include this instead of nanobind's string casters.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/analysis_options.h"
#include "symshape/symshape.h"

namespace nanobind::detail {

/// Names in a model need not be UTF-8. `surrogateescape` round-trips them, as Python does for paths.
template <>
struct type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const bytes encoded = steal<bytes>(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(encoded.c_str(), encoded.size());
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape");
  }
};

}  // namespace nanobind::detail

namespace symshape::python {

namespace nb = nanobind;

using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

/// A constant becomes an int, or a bool if it is a condition; no formula becomes None.
nb::object to_python(const std::optional<Formula>& formula);
/// An empty name becomes None.
nb::object to_name_or_none(const std::string& name);

/// The entries of the three lists are those of symshape/_declarations.py.
DeclarationSet convert_declarations(const nb::list& inputs, const nb::list& dims, const nb::list& values,
                                    const std::vector<std::string>& assumptions);

template <class List, class Convert>
nb::tuple to_tuple(const List& items, Convert convert) {
  nb::list converted;
  for (const auto& item : items) converted.append(convert(item));
  return nb::tuple(converted);
}

void bind_dim(nb::module_& module);
void bind_records(nb::module_& module);
void bind_rules(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_contract(nb::module_& module);
void bind_analysis(nb::module_& module);
void bind_cost(nb::module_& module);
void bind_calls(nb::module_& module);
/// Extends the classes of the other functions, so it comes last.
void bind_pickling(nb::module_& module);

}  // namespace symshape::python
