// `diff` and `covers` for front ends that already hold typed declarations.
#pragma once

#include "api/analysis_options.h"
#include "symshape/compatibility.h"

namespace symshape {

Compatibility run_diff_query(const ModelOrContract& old_version, const ModelOrContract& new_version,
                             const AnalysisOptions& options);
Compatibility run_covers_query(const ModelOrContract& target, const AnalysisOptions& options);

}  // namespace symshape
