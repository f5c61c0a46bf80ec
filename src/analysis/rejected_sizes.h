// Attributes a failed inference to declared sizes, with the nearest-size search that contracts use.
#pragma once

#include <vector>

#include "contract/rejection.h"
#include "infer/inference.h"

namespace symshape {

/// The first few sizes that `declarations` fix and the model rejects. The nearest sizes of each entry assume that the
/// earlier entries are corrected. Empty unless inference succeeds with the corrected sizes.
std::vector<contract::RejectedSize> find_rejected_sizes(const Program& program, const Registry& registry,
                                                        const DeclarationSet& declarations);

}  // namespace symshape
