#include "formats/pt2/json.h"

#include "base/text.h"

namespace symshape::pt2 {

JsonOptions get_json_options(std::string_view name, JsonOptions::SkipPredicate should_skip) {
  // Older releases of PyTorch write NaN and Infinity without quotes.
  return {.name = quote_name(name),
          .max_depth = kMaxJsonDepth,
          .max_value_count = kMaxJsonValues,
          .is_lenient = true,
          .should_skip = should_skip};
}

JsonIndex::JsonIndex(const Json* object) {
  if (object == nullptr) return;
  members_.reserve(object->members().size());
  for (const Json& member : object->members()) members_.emplace(member.key(), &member);
}

const Json* JsonIndex::find(std::string_view key) const {
  const auto found = members_.find(key);
  return found == members_.end() ? nullptr : found->second;
}

}  // namespace symshape::pt2
