#pragma once

#include "export/region.h"

namespace symshape {

/// Narrows the index variables of `region` until every call in it is proved valid. Returns false if no valid call is
/// found.
bool fit_inner_box(StridedRegion& region);

}  // namespace symshape
