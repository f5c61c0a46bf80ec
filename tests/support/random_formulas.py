"""Random formulas in two sizes, `m` and `n`, as text that both symshape and Python read."""

from support.promise import FORMULA_FUNCTIONS

TEMPLATES = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} // 3)",
    "({} % 4)",
    "({} // (2*{} - 7))",
    "min({}, {})",
    "max({}, {})",
    "({} if {} > {} else {})",
    "floor({} * 0.3)",
    "ceil(f32({} * 0.7) - 4.5)",
    "round({} / 2)",
    "int(sqrt(abs({})) - 2.5)",
]


def generate_formula(random, depth=3):
    if depth == 0:
        return random.choice(["m", "n", "m", "n", str(random.randint(1, 9))])
    template = random.choice(TEMPLATES)
    return template.format(*(generate_formula(random, random.randrange(depth)) for _ in range(template.count("{}"))))


def evaluate_formula(text, **sizes):
    return eval(text, FORMULA_FUNCTIONS, sizes)


def generate_condition(random, points):
    """A condition that is true at some of `points` and false at others."""
    while True:
        comparisons = [
            f"{generate_formula(random)} {random.choice(['<', '>=', '==', '!='])} {generate_formula(random)}"
            for _ in "ab"
        ]
        text = random.choice([" and ", " or "]).join(comparisons)
        if len({evaluate_formula(text, m=m, n=n) for m, n in points}) == 2:
            return text
