#pragma once

#include <span>
#include <string_view>

#include "base/arena.h"
#include "base/gather_buffer.h"
#include "formats/onnx/wire.h"

namespace symshape::onnx {

/// A string field of the source that gets another value: a location of external data, or a value's name.
struct Replacement {
  /// A view into the source. Its address identifies the field.
  std::string_view original;
  std::string_view text;
};

/// Appends fields to a GatherBuffer. Source fields are referenced, and new fields are allocated in an arena.
class Splicer {
 public:
  /// `replacements` are sorted by address.
  Splicer(Arena& arena, std::span<const Replacement> replacements) : arena_(arena), replacements_(replacements) {}

  /// Appends a whole field of the source, and applies the replacements inside it.
  void copy_field(GatherBuffer& out, std::string_view field) {
    if (replacements_.empty()) {
      out.append(field);
    } else {
      copy_with_replacements(out, field);
    }
  }

  void add_bytes(GatherBuffer& out, Tag tag, std::string_view bytes);
  /// Appends a message whose fields `append_fields` appends to `out`.
  template <class Append>
  void add_message(GatherBuffer& out, Tag tag, const Append& append_fields) {
    const std::size_t placeholder_index = out.append_placeholder();
    const std::size_t start = out.size();
    append_fields();
    out.fill_placeholder(placeholder_index, encode_header(tag, out.size() - start));
  }
  /// Appends the fields of `message` except those with `excluded_tag`.
  void copy_fields_except(GatherBuffer& out, std::string_view message, Tag excluded_tag);
  void add_integer(GatherBuffer& out, Tag tag, std::int64_t integer);
  /// Appends a ValueInfoProto. `other_fields` are its encoded fields other than `name` and `type`.
  void add_value_info(GatherBuffer& out, Tag tag, std::string_view name, std::string_view type,
                      std::string_view other_fields = {});

 private:
  void copy_with_replacements(GatherBuffer& out, std::string_view field);
  std::string_view encode_header(Tag tag, std::size_t size);

  Arena& arena_;
  std::span<const Replacement> replacements_;
};

}  // namespace symshape::onnx
