"""Minimizes a model while it still violates the promise."""

import copy

import numpy as np
from onnx import helper

from differential.builder import collect_input_names, prune_model
from differential.oracle import TIMEOUT_MESSAGE, find_first_violation
from support import promise


def remove_nodes(model, positions):
    smaller = copy.deepcopy(model)
    for position in sorted(positions, reverse=True):
        del smaller.graph.node[position]
    return smaller


def find_dependents(model, position):
    """The indices of the node and of all its transitive consumers."""
    positions, tainted = {position}, set(model.graph.node[position].output)
    for later, node in enumerate(model.graph.node):
        if collect_input_names(node) & tainted:
            positions.add(later)
            tainted |= set(node.output)
    return positions


def replace_node_by_inputs(model, feed, position):
    """The node's float outputs become inputs of the shapes that they had. None if they are anything else."""
    outputs = list(model.graph.node[position].output)
    prefix = prune_model(remove_nodes(model, range(position + 1, len(model.graph.node))))
    tensors = promise.run_feeds_isolated(prefix, [restrict_feed(feed, prefix)])[0].tensors
    if any(tensors.get(name, [None])[0] != "float32" for name in outputs):
        return None
    smaller, feed = remove_nodes(model, [position]), dict(feed)
    for name in outputs:
        feed[name] = np.ones(tensors[name][1], np.float32)
        dims = [f"{name}_{axis}" for axis in range(feed[name].ndim)]
        smaller.graph.input.append(helper.make_tensor_value_info(name, helper.TensorProto.FLOAT, dims))
    return smaller, feed


def restrict_feed(feed, model):
    return {each.name: feed[each.name] for each in model.graph.input}


def generate_reductions(model, feed, position):
    yield remove_nodes(model, find_dependents(model, position)), feed
    if replaced := replace_node_by_inputs(model, feed, position):
        yield replaced


def shrink_model(model, feed, violation, arguments):
    """Returns a smaller model, its feed and its violation. A timeout would take too long to minimize."""
    for _ in range(0 if violation == TIMEOUT_MESSAGE else 2):
        position = len(model.graph.node)
        while (position := min(position, len(model.graph.node)) - 1) >= 0:
            for candidate, candidate_feed in generate_reductions(model, feed, position):
                smaller = prune_model(candidate)
                found = smaller.graph.node and find_first_violation(
                    smaller, [restrict_feed(candidate_feed, smaller)], arguments
                )
                if found:
                    model, (feed, violation) = smaller, found
                    break
    return model, feed, violation
