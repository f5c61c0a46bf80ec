#include "formats/onnx/splicer.h"

#include <algorithm>
#include <functional>

#include "formats/onnx/encode.h"

namespace symshape::onnx {
namespace {

char* put_field(char* out, Tag tag, std::string_view bytes) {
  return std::copy(bytes.begin(), bytes.end(), write_header(out, tag, bytes.size()));
}

}  // namespace

void Splicer::add_bytes(GatherBuffer& out, Tag tag, std::string_view bytes) {
  out.append(encode_header(tag, bytes.size()));
  out.append(arena_.copy_string(bytes));
}

void Splicer::copy_fields_except(GatherBuffer& out, std::string_view message, Tag excluded_tag) {
  while (!message.empty()) {
    if (const Field field = consume_field(message); field.tag != excluded_tag) copy_field(out, field.whole);
  }
}

void Splicer::add_integer(GatherBuffer& out, Tag tag, std::int64_t integer) {
  out.append(encode_header(tag, static_cast<std::size_t>(integer)));
}

void Splicer::add_value_info(GatherBuffer& out, Tag tag, std::string_view name, std::string_view type,
                             std::string_view other_fields) {
  const std::size_t size = compute_field_size(ValueInfoProto::kName, name.size()) +
                           (type.empty() ? 0 : compute_field_size(ValueInfoProto::kType, type.size())) +
                           other_fields.size();
  const std::span<char> field = arena_.allocate<char>(compute_field_size(tag, size));
  char* next = put_field(write_header(field.data(), tag, size), ValueInfoProto::kName, name);
  if (!type.empty()) next = put_field(next, ValueInfoProto::kType, type);
  std::copy(other_fields.begin(), other_fields.end(), next);
  out.append({field.data(), field.size()});
}

/// Needs no schema: each field that has a replaced string strictly inside it is a message.
void Splicer::copy_with_replacements(GatherBuffer& out, std::string_view field) {
  const auto address = [](const Replacement& replacement) { return replacement.original.data(); };
  const auto first = std::ranges::lower_bound(replacements_, field.data(), {}, address);
  if (first == replacements_.end() || !std::less()(address(*first), field.data() + field.size())) {
    return out.append(field);
  }
  const Field outer = parse_first_field(field);
  if (outer.payload.data() == address(*first)) return add_bytes(out, outer.tag, first->text);
  add_message(out, outer.tag, [&] {
    for (std::string_view rest = outer.payload; !rest.empty();) copy_with_replacements(out, consume_field(rest).whole);
  });
}

std::string_view Splicer::encode_header(Tag tag, std::size_t size) {
  const std::span<char> bytes = arena_.allocate<char>(compute_field_size(tag, size) - size);
  return {bytes.data(), write_header(bytes.data(), tag, size)};
}

}  // namespace symshape::onnx
