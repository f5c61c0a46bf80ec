// The result records of an analysis, as read-only objects.
#include <array>
#include <functional>

#include "bindings.h"

namespace symshape::python {
namespace {

template <class Kind, class... Names>
const char* get_enum_name(Kind kind, Names... names) {
  return std::array{names...}.at(static_cast<std::size_t>(kind));
}

template <class List>
nb::object convert_formulas(const std::optional<List>& formulas) {
  return formulas ? nb::object(to_tuple(*formulas, to_python)) : nb::none();
}

/// `Name(field=..., ...)`.
template <class... Fields>
auto make_repr(Fields... fields) {
  return [=](nb::handle self) {
    const auto format_field = [&](const char* field) { return nb::str("{}={!r}").format(field, self.attr(field)); };
    return nb::str("{}({})").format(self.type().attr("__name__"),
                                    nb::str(", ").attr("join")(to_tuple(std::array{fields...}, format_field)));
  };
}

void bind_type(nb::module_& module) {
  using T = const ValueType&;
  nb::class_<ValueType>(module, "Type")
      .def_prop_ro("kind",
                   [](T type) { return get_enum_name(type.kind, "tensor", "sequence", "optional", "map", "cases"); })
      .def_prop_ro("dtype",
                   [](T type) {
                     return to_name_or_none(type.dtype == DType::Unknown ? "" : std::string(dtype_name(type.dtype)));
                   })
      .def_prop_ro("shape", [](T type) { return convert_formulas(type.shape); })
      .def_prop_ro("elements", [](T type) { return convert_formulas(type.elements); })
      .def_prop_ro("members", [](T type) { return type.members; })
      .def_prop_ro("conditions", [](T type) { return to_tuple(type.conditions, to_python); })
      .def_prop_ro("length", [](T type) { return to_python(type.length); })
      .def("__eq__", &ValueType::operator==, nb::is_operator())
      .def("__hash__", [](T type) { return std::hash<std::string>{}(type.text); })
      .def("__repr__", [](T type) { return type.text; });
}

void bind_symbol(nb::module_& module) {
  using S = const SymbolInfo&;
  nb::class_<SymbolInfo>(module, "Symbol")
      .def_ro("name", &SymbolInfo::name)
      .def_prop_ro("dim", [](S symbol) { return to_python(symbol.formula); })
      .def_prop_ro("kind", [](S symbol) { return get_enum_name(symbol.kind, "axis", "element", "data"); })
      .def_prop_ro("input", [](S symbol) { return to_name_or_none(symbol.input); })
      .def_ro("index", &SymbolInfo::index)
      .def_prop_ro("node", [](S symbol) { return to_name_or_none(symbol.node); })
      .def_prop_ro("min", [](S symbol) { return to_python(symbol.least); })
      .def_prop_ro("max", [](S symbol) { return to_python(symbol.most); })
      .def("__repr__", make_repr("name", "kind", "input", "index", "node", "min", "max"));
}

}  // namespace

void bind_records(nb::module_& module) {
  bind_type(module);
  bind_symbol(module);
  nb::class_<GuardInfo>(module, "Guard")
      .def_prop_ro("condition", [](const GuardInfo& guard) { return to_python(guard.condition); })
      .def_prop_ro("kind",
                   [](const GuardInfo& guard) { return get_enum_name(guard.kind, "required", "declared", "assumed"); })
      .def_prop_ro("node", [](const GuardInfo& guard) { return to_name_or_none(guard.node); })
      .def_ro("reason", &GuardInfo::reason)
      .def("__repr__", make_repr("condition", "kind", "node"));
  nb::class_<ValueRange>(module, "ValueRange")
      .def_ro("input", &ValueRange::input)
      .def_prop_ro("min", [](const ValueRange& range) { return to_python(range.min); })
      .def_prop_ro("max", [](const ValueRange& range) { return to_python(range.max); })
      .def_ro("node", &ValueRange::node)
      .def("__repr__", make_repr("input", "min", "max", "node"));
  nb::class_<Note>(module, "Note")
      .def_prop_ro("node", [](const Note& note) { return to_name_or_none(note.node); })
      .def_ro("reason", &Note::reason)
      .def_prop_ro("condition", [](const Note& note) { return to_python(note.condition); })
      .def("__repr__", make_repr("node", "reason", "condition"));
  nb::class_<Tally>(module, "Tally")
      .def_ro("exact", &Tally::exact)
      .def_ro("data_dependent", &Tally::data_dependent)
      .def_ro("unknown", &Tally::unknown)
      .def("__repr__", make_repr("exact", "data_dependent", "unknown"));
}

}  // namespace symshape::python
