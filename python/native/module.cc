#include <array>

#include "bindings.h"

namespace symshape::python {
namespace {

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    constexpr std::array kNames{"UsageError", "FileError", "RejectedError"};
    const nb::module_ errors = nb::module_::import_("symshape._errors");
    const nb::object message = errors.attr("rename_flags")(std::string(error.what()));
    const nb::object type = errors.attr(kNames.at(static_cast<int>(error.kind())));
    PyErr_SetObject(type.ptr(), type(message, to_name_or_none(error.node())).ptr());
  }
}

}  // namespace

nb::object to_name_or_none(const std::string& name) { return name.empty() ? nb::none() : nb::cast(name); }

}  // namespace symshape::python

NB_MODULE(_core, module) {
  using namespace symshape::python;
  // Threads that are still running at exit hold objects, which is not a leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_in_python);
  module.attr("__version__") = std::string(symshape::version());
  bind_dim(module);
  bind_records(module);
  bind_rules(module);
  bind_memory(module);
  bind_contract(module);
  bind_analysis(module);
  bind_cost(module);
  bind_calls(module);
  bind_pickling(module);
}
