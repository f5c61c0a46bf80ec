#include "bindings.h"
#include "symshape/planned_memory.h"

namespace symshape::python {

void bind_memory(nb::module_& module) {
  using namespace nb::literals;
  using M = const MemoryUse&;
  const auto capacities = [](M use) {
    nb::dict bytes;
    for (const MemoryUse::Capacity& capacity : use.tensors) bytes[nb::cast(capacity.tensor)] = capacity.bytes;
    return bytes;
  };
  nb::class_<MemoryUse>(module, "Memory")
      .def_ro("peak_bytes", &MemoryUse::peak_bytes)
      .def_ro("weight_bytes", &MemoryUse::weight_bytes)
      .def_ro("total_bytes", &MemoryUse::total_bytes)
      .def_ro("is_exact", &MemoryUse::is_exact)
      .def_prop_ro("peak_node", [](M use) { return to_name_or_none(use.peak_node); })
      .def_prop_ro("why_unbounded", [](M use) { return to_name_or_none(use.why_unbounded); })
      .def_prop_ro("tensors", capacities)
      .def_ro("uncounted", &MemoryUse::uncounted)
      .def_prop_ro(
          "fit",
          [](M use) { return use.fit ? std::optional(std::pair(use.fit->dim, use.fit->largest)) : std::nullopt; })
      .def("summary", &MemoryUse::summary, "all"_a = false)
      .def("to_json", &MemoryUse::json)
      .def("__repr__", [](M use) { return use.summary(); });
  module.def(
      "load_planned_memory",
      [](const std::string& path) {
        nb::dict buffers;
        for (const PlannedMemory::Method& method : load_planned_memory(path).methods)
          buffers[nb::cast(method.name)] = method.buffer_bytes;
        return buffers;
      },
      "path"_a);
  module.def("parse_bytes", [](const std::string& text) { return parse_bytes(text); }, "text"_a);
}

}  // namespace symshape::python
