#include "symshape/planned_memory.h"

#include "base/file.h"
#include "base/format.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "formats/pte/reader.h"
#include "symshape/error.h"

namespace symshape {

std::optional<PlannedMemory> read_planned_memory(std::string_view bytes) {
  if (!pte::is_program(bytes)) return std::nullopt;
  PlannedMemory memory;
  for (const pte::Method& method : pte::read_methods(bytes)) {
    if (method.is_constant) continue;
    std::int64_t total_bytes = 0;
    for (const std::int64_t size : method.planned_buffers) {
      if (__builtin_add_overflow(total_bytes, size, &total_bytes))
        throw Error(Error::Kind::BadFile,
                    format_text("the planned buffers of {} exceed 2^63 bytes", quote_name(method.name)));
    }
    memory.methods.push_back({method.name, method.planned_buffers, total_bytes});
  }
  return memory;
}

PlannedMemory load_planned_memory(const std::string& path) {
  if (std::optional<PlannedMemory> memory = read_planned_memory(MappedFile(path).bytes())) return *memory;
  throw Error(Error::Kind::Usage, escape_for_terminal(path) + " is not an ExecuTorch program");
}

std::string PlannedMemory::summary() const {
  std::string text;
  for (const Method& method : methods) {
    text += format_text("{}: {} bytes planned", escape_for_terminal(method.name), method.total_bytes);
    if (method.buffer_bytes.size() > 1) text += format_text(", in buffers of {}", join_text(method.buffer_bytes, ", "));
    text += '\n';
  }
  return text + "not counted: weights, unplanned inputs and outputs, and the working memory of delegates\n";
}

std::string PlannedMemory::json() const {
  JsonWriter out;
  out.begin_object();
  out.write_key("methods").begin_object();
  for (const Method& method : methods) {
    out.write_key(method.name).begin_object();
    out.write_member("total_bytes", method.total_bytes);
    out.write_key("buffer_bytes").write_array(method.buffer_bytes);
    out.end_object();
  }
  out.end_object();
  out.end_object();
  return out.take_text();
}

}  // namespace symshape
