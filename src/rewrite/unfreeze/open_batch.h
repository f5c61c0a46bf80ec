#pragma once

#include <string>
#include <vector>

#include "rewrite/unfreeze/request.h"
#include "rewrite/unfreeze/rewritten_model.h"

namespace symshape {

/// Vectorizes `source` over the batch, as `vmap` does. `source` has the batch at its original size, and its inference
/// is extended by a symbol for it. Throws Error (Rejected) at a node that would mix rows.
InferredModel open_batch(const InferredModel& source, const UnfreezeRequest& request,
                         std::vector<std::string>& changes);

}  // namespace symshape
