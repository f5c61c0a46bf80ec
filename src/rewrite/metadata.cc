#include "rewrite/metadata.h"

#include <string>

#include "analysis/labels.h"
#include "base/json_writer.h"

namespace symshape {
namespace {

std::string format_guards_json(const Inference& inference, Printer& printer) {
  JsonWriter out;
  out.begin_array();
  for (const Guard& guard : inference.guards) {
    out.begin_object();
    out.write_member("condition", printer(guard.condition));
    out.write_member("kind", get_guard_kind_name(guard.kind));
    out.end_object();
  }
  out.end_array();
  return out.take_text();
}

/// Only the symbols of the inputs.
std::string format_symbols_json(const Inference& inference) {
  JsonWriter out;
  out.begin_object();
  for (SymbolId id = 0; id < inference.pool.symbol_count(); ++id) {
    const SymbolOrigin& origin = inference.signature.origins[id];
    if (origin.kind == SymbolOrigin::Kind::Data) continue;
    out.write_key(inference.pool.name(id)).begin_object();
    out.write_member("input", inference.program.values[origin.input].name);
    out.write_member(origin.kind == SymbolOrigin::Kind::Axis ? "axis" : "element", origin.index);
    out.end_object();
  }
  out.end_object();
  return out.take_text();
}

std::string format_definitions_json(const Printer& printer) {
  JsonWriter out;
  out.begin_object();
  for (const Definition& definition : printer.definitions()) out.write_member(definition.name, definition.text);
  out.end_object();
  return out.take_text();
}

}  // namespace

void write_metadata(onnx::Edit& edit, const Inference& inference, Printer& printer) {
  edit.set_metadata("symshape.guards", format_guards_json(inference, printer));
  edit.set_metadata("symshape.symbols", format_symbols_json(inference));
  edit.set_metadata("symshape.definitions", format_definitions_json(printer));
}

void remove_metadata(onnx::Edit& edit) {
  for (const char* key : {"symshape.guards", "symshape.symbols", "symshape.definitions"}) edit.remove_metadata(key);
}

}  // namespace symshape
