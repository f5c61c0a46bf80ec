#pragma once

#include <string>
#include <string_view>

#include "infer/inference.h"

namespace symshape {

/// A self-contained HTML page. Its template, style sheet and script are in the directory `page`.
std::string render_report_page(Inference& inference, std::string_view title);

}  // namespace symshape
