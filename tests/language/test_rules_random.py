"""Random rules, evaluated symbolically and then at given sizes, against the same functions under Python."""

import itertools
import os
import random

from support.helpers import save_model
from support.rule_helpers import compute_python_shapes, evaluate_inferred_shapes, infer_with_rules

GRAPH = "g (float[n, m, k] x) => (float[] y) { y = com.example.Op(x) }"
SEED_COUNT = 100 * int(os.environ.get("SYMSHAPE_TEST_EFFORT", "1"))

GRAMMAR = {
    "INT": [
        *("ATOM", "ATOM", "ATOM", "ATOM + ATOM", "ATOM - 1", "2 * ATOM", "ATOM // 2", "ATOM % 3", "ATOM // ATOM"),
        *("max(ATOM, ATOM)", "(INT if COND else INT)", "(ATOM or ATOM)", "len(LIST)", "sum(LIST)", "LIST[-1]"),
        *("helper(LIST, ATOM)", "x[ATOM]", "LIST.count(1)"),
    ],
    "ATOM": ["x[0]", "x[1]", "x[2]", "a", "a", "b", "b", "0", "1", "2"],
    "COND": [
        *("ATOM == ATOM", "ATOM == 1", "ATOM > ATOM", "INT >= 2", "ATOM % 2", "0 < ATOM <= ATOM", "ATOM in LIST"),
        *("(COND and COND)", "(COND or COND)", "not (COND)", "p == q", "all(6 // v > 1 for v in LIST)"),
    ],
    "LIST": ["p", "p", "q", "q", "x"],
    "OWN": ["p", "q"],
    "VAR": ["a", "b"],
    "SIMPLE": [
        *("VAR = INT", "VAR = INT", "VAR += INT", "a, b = b, INT", "OWN[0] = INT", "OWN[-1] += ATOM", "p = q"),
        *("OWN.append(INT)", "OWN = [INT, ATOM]", "OWN = LIST[1:] + [ATOM]", "OWN = [v + 1 for v in LIST]"),
        *("OWN = q if COND else [ATOM, 1]", "OWN.reverse()", "assert COND or COND, f'at {a}'"),
    ],
    "EXIT": ["return [a, INT]", "return p", "raise ValueError('no')"],
}


def expand_grammar(generator, text):
    while found := [(text.find(name), name) for name in GRAMMAR if name in text]:
        name = min(found)[1]
        text = text.replace(name, generator.choice(GRAMMAR[name][: 3 if len(text) > 70 else None]), 1)
    return text


def generate_block(generator, depth, in_loop=False):
    lines = []
    for _ in range(generator.randint(1, 3 if depth == 3 else 2)):
        kind = generator.choice(["SIMPLE", "SIMPLE", "if", "if", "for"] if depth else ["SIMPLE"])
        if kind == "SIMPLE":
            lines.append(kind)
        elif kind == "for" and not in_loop:
            lines += ["for b in x[:2]:", *generate_block(generator, depth - 1, True)]
        else:
            lines += ["if COND:", *generate_block(generator, depth - 1, in_loop)]
            if generator.random() < 0.5:
                lines.append("    " + generator.choice(["EXIT", "break", "continue"] if in_loop else ["EXIT"]))
            if generator.random() < 0.5:
                lines += ["else:", *generate_block(generator, depth - 1, in_loop)]
    return ["    " + expand_grammar(generator, line) for line in lines]


def generate_rule(seed):
    body = "\n".join(generate_block(random.Random(seed), 3))
    return f"""
def helper(items, limit):
    for i, item in enumerate(items):
        if item > limit:
            return i
    return limit

def op(x):
    a, b, p, q = x[0], 1, [x[1], 2], [3, x[2]]
{body}
    return [a, b, *p, *q]
"""


def check_rule_is_exact(source, directory):
    """Asserts that the inferred shapes and guards of the rule `op` match Python. Returns False if it is unchecked."""
    rules = directory / "rules.py"
    rules.write_text(f"from symshape import rule\n{source}\nrule('com.example::Op')(op)\n")
    inferred = infer_with_rules(rules, save_model(GRAPH, directory / "model.onnx"))
    if inferred and inferred["unchecked"]:
        return False
    functions = {}
    exec(source, functions)
    for shape in itertools.product([0, 1, 2, 3, 7], repeat=3):
        assert evaluate_inferred_shapes(inferred, ["y"], {"x": shape}) == compute_python_shapes(
            functions["op"], list(shape)
        ), f"{shape}{source}"
    return True


def test_random_rules_agree_with_python(tmp_path):
    assert sum(check_rule_is_exact(generate_rule(seed), tmp_path) for seed in range(SEED_COUNT)) >= 0.9 * SEED_COUNT


def test_a_simplified_guard_does_not_divide_by_zero(tmp_path):
    source = """
def op(x):
    if not all(6 // v > 1 for v in x):
        if x[1] % 2:
            kept = x if 6 // x[2] > 1 else [1]
            len(kept)
            raise ValueError()
        return [1]
    return []
"""
    assert check_rule_is_exact(source, tmp_path)
