"""Mutates a call in ways that no export produces, as in a corrupt or crafted archive."""

import random

from agreement import build_graph

from support import archives
from support.archives import Tensor

INTEGERS = [0, 1, 2, 3, -1, -2, -3, 64, 2**31, 2**62, 2**63 - 1, -(2**63)]


def draw_invalid_argument(rng, tensors):
    def draw_list(choices):
        return [rng.choice(choices) for _ in range(rng.randrange(6))]

    integers = [*INTEGERS, archives.Int("n")]
    tensor = Tensor(rng.choice(tensors))
    ordinary = [rng.choice(integers), draw_list(integers), draw_list([0, 1, -1, 2])] * 3
    return rng.choice([*ordinary, None, True, 0.0, 1e300, "", [0.5], tensor, [tensor, None], draw_list([tensor])])


def mutate_graph(graph, rng):
    arguments = graph.nodes[0]["inputs"]
    tensors = [name for name in graph.inputs if not isinstance(name, archives.Int)]
    chosen = rng.choice(tensors)
    dtype, shape = graph.inputs[chosen]
    match rng.randrange(8):
        case 0 | 1:
            graph.inputs[chosen] = (dtype, [rng.choice([0, 1, 2, 3, 2**40, "s99"]) for _ in range(rng.randrange(6))])
        case 2:
            graph.inputs[chosen] = (rng.choice(list(archives.DTYPES)), shape)
        case 3:
            graph.nodes[0]["outputs"] = [archives.encode_argument(Tensor(f"y{i}")) for i in range(rng.randrange(5))]
        case 4 if arguments:
            arguments.pop(rng.randrange(len(arguments)))
        case _ if arguments:
            rng.choice(arguments)["arg"] = archives.encode_argument(draw_invalid_argument(rng, tensors))


def generate_mutated_graphs(call, results, count):
    rng = random.Random(str(call))
    for _ in range(count):
        graph = build_graph(call, results, symbolic_sizes=rng.random() < 0.5)
        graph.inputs |= {"small": ("int64", [2]), archives.Int("n"): "s98"}
        graph.outputs = []
        for _ in range(rng.randrange(1, 4)):
            mutate_graph(graph, rng)
        yield graph
