// Each pass visits every graph once, at any depth and inside functions. It keeps each value that stays in use equal to
// the source's, for every input that the source runs. A fallible node either keeps failing on the same inputs or is
// removed, in which case the caller checks its guards.
#pragma once

#include "rewrite/passes/pass_context.h"

namespace symshape {

/// Replaces each `If` that has only one reachable branch by that branch.
void inline_decided_branches(PassContext& context);

/// Keeps later passes from making a target constant that asks for an empty tensor, where the runtime would misread it.
void keep_empty_targets_dynamic(PassContext& context);

/// Replaces each small tensor whose contents are known by a constant, and merges equal small constants.
void fold_constants(PassContext& context);

/// Bypasses each node, or pair of inverse nodes, that returns its input.
void remove_no_ops(PassContext& context);

/// Gives Reshape, Expand and Slice constant operands where those are equivalent, and joins chains of reshapes.
void make_operands_constant(PassContext& context);

/// Value numbering: merges values that have the same formulas, and nodes that have the same operator and inputs.
void merge_duplicates(PassContext& context);

/// Computes each shape value that is still needed from its formulas, if that takes no more nodes. Requires that
/// duplicates and dead code are removed.
void emit_shape_values(PassContext& context);

/// Removes unused nodes and initializers, and each Identity that only gives a graph's output its name.
void remove_dead_code(PassContext& context);

}  // namespace symshape
