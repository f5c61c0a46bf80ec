// Parser options and a member index for the JSON in a .pt2 archive.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string_view>

#include "base/json_reader.h"
#include "formats/pt2/limits.h"

namespace symshape::pt2 {

/// `name` identifies the archive entry or the field in error messages.
JsonOptions get_json_options(std::string_view name, JsonOptions::SkipPredicate should_skip = nullptr);

/// A hash index of the members of a large object.
class JsonIndex {
 public:
  /// A null `object` gives an empty index.
  explicit JsonIndex(const Json* object = nullptr);

  /// Returns null if there is no such member.
  const Json* find(std::string_view key) const;

 private:
  boost::unordered_flat_map<std::string_view, const Json*> members_;
};

}  // namespace symshape::pt2
