// The archives that `torch.export.save` writes.
#pragma once

#include <string_view>

#include "graph/program.h"

namespace symshape::pt2 {

/// Whether the bytes start like a zip archive.
bool is_archive(std::string_view bytes);

/// The program does not refer to `bytes`. Throws Error (BadFile) for anything but a well-formed archive within the
/// limits. Nothing in the archive is unpickled or run. Messages name `path`, if there is one. Throws Error (Usage) if
/// the archive has no program named `program`, or if that is empty and none is the default.
Program read_program(std::string_view bytes, std::string_view path = {}, std::string_view program = {});

}  // namespace symshape::pt2
