#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace symshape::language {

/// An error or a warning in a rules file. A file with only warnings still loads.
struct Diagnostic {
  std::uint32_t position = 0;
  std::string message;
  bool is_warning = false;
};

/// The text of a rules file, with formatting of source locations.
class SourceFile {
 public:
  SourceFile(std::string name, std::string text);

  std::string_view text() const { return text_; }
  /// `rules.py:12`.
  std::string format_location(std::uint32_t position) const;
  /// `rules.py:12:5: error: ...`, then the line, then a caret.
  std::string format_diagnostic(const Diagnostic& diagnostic) const;

 private:
  std::size_t get_line_number(std::uint32_t position) const;

  std::string name_;
  std::string text_;
  std::vector<std::size_t> line_starts_;
};

}  // namespace symshape::language
