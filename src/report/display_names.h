#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "infer/inference.h"

namespace symshape {

/// Calls `visit` for each identifier of `text` outside double quotes. An identifier that is part of a dotted name or of
/// a path is skipped.
void for_each_identifier(std::string_view text, const std::function<void(std::string_view)>& visit);

/// Symbols are Python identifiers, but people know a dim by its name in the file, such as `p2o.Dim.0` or `"seq / 2"`,
/// and an element as `size[0]`.
class DisplayNames {
 public:
  explicit DisplayNames(const Inference& inference);

  std::string replace_symbols(std::string_view text) const;

 private:
  /// By symbol name, where the two differ.
  std::map<std::string, std::string, std::less<>> names_;
};

}  // namespace symshape
