import ast
import graphlib

from support.helpers import ROOT

MODULES = {path.stem: path for path in (ROOT / "python" / "symshape").glob("*.py")}


def find_imported_modules(path):
    """The modules of the package that `path` imports anywhere, also inside functions and for type checking."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module == "symshape":
            yield from (alias.name if alias.name in (*MODULES, "_core") else "__init__" for alias in node.names)
        elif isinstance(node, ast.ImportFrom | ast.Import):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from (name.partition(".")[2] or "__init__" for name in names if name.split(".")[0] == "symshape")


def test_package_has_no_import_cycle():
    graph = {name: set(find_imported_modules(path)) for name, path in MODULES.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # Raises CycleError.
    assert order.index("_models") < order.index("_analysis") < order.index("passes")
