#pragma once

#include <string>
#include <vector>

#include "rewrite/unfreeze/request.h"
#include "rewrite/unfreeze/rewritten_model.h"

namespace symshape {

/// Opens the dims of `request` other than the batch. Lists each constant that it replaces in `changes`, and in `kept`
/// each that may hold a traced size but does not stop the model from running. Throws Error (Rejected).
InferredModel open_dims(const InferredModel& source, const UnfreezeRequest& request, std::vector<std::string>& changes,
                        std::vector<std::string>& kept);

}  // namespace symshape
