#pragma once

#include <cstddef>

#include "graph/program.h"

namespace symshape {

/// The nodes of all graphs and functions, except Constant nodes, which runtimes treat as initializers.
std::size_t count_nodes(const Program& program);

}  // namespace symshape
