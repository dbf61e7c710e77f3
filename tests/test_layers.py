import ast
from graphlib import TopologicalSorter

from tests.helpers import ROOT

MATHEMATICS = [
    *("errors", "common", "numerics", "model", "estimators", "theory", "sampler", "solver"),
    *("proof", "quantities", "settings", "rules", "engines"),
]
LAYERS = [
    *MATHEMATICS,
    *("system", "files", "config", "runner", "tables", "store", "plots", "sweeps", "cluster"),
    *("api", "cli", "__main__"),
]
OUTSIDE = {"click", "joblib", "matplotlib", "os", "pandas", "pathlib", "pyarrow", "ruamel", "tqdm"}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "ridgesim").rglob("*.py")
    if path != ROOT / "ridgesim/__init__.py"
}


def imports(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_imports_run_one_way_and_the_mathematics_holds_no_io():
    graph = {module: set(imports(module)) & set(MODULES) for module in MODULES}
    TopologicalSorter(graph).prepare()  # It raises on a cycle.
    for module, used in graph.items():
        layer = module.split(".")[1]
        assert all(LAYERS.index(name.split(".")[1]) <= LAYERS.index(layer) for name in used), module
        if layer in MATHEMATICS:
            assert not {name.split(".")[0] for name in imports(module)} & OUTSIDE, module


def test_no_import_has_a_side_effect():
    """At the top of a module there are only imports, definitions and docstrings."""
    for module, path in MODULES.items():
        for node in ast.parse(path.read_text("utf-8")).body:
            is_call = isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant)
            assert not is_call, f"{module}, line {node.lineno}"
