"""A lower layer never imports a higher one; docs/architecture.md has the reasons."""

import ast
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import arcsurv

LAYERS = [
    "exceptions arrays checks numerics compiled progress parallel",
    "columns status surv tables plotting io documents",
    "frame formula followup linalg solver risk",
    "curves distributed",
    "metrics",
    "assessment",
    "base imputation selection validation kaplan_meier",
    "penalties inference transfer",
    "effects",
    "marginal",
    "regression",
    "aft cox",
    "competing neural learners",
    "active comparison loading pickles ehr datasets sklearn",
]
LAYER = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
ROOT = Path(arcsurv.__file__).parent


class WithoutTypeChecking(ast.NodeTransformer):
    def visit_If(self, node):
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)


def imported(file, *, for_types=True):
    tree = ast.parse(file.read_text(encoding="utf-8"))
    for node in ast.walk(tree if for_types else WithoutTypeChecking().visit(tree)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_go_one_way():
    upward = [
        f"{file.relative_to(ROOT)} imports {path[1]}"
        for file in ROOT.rglob("*.py")
        if file != ROOT / "__init__.py"
        for path in imported(file)
        if path[0] == "arcsurv" and path[1:2] not in ([], ["__version__"])
        if LAYER[path[1]] > LAYER[file.relative_to(ROOT).parts[0].removesuffix(".py")]
    ]
    assert upward == []


def test_no_import_cycle_even_inside_a_function():
    paths = {file: file.relative_to(ROOT.parent).with_suffix("") for file in ROOT.rglob("*.py")}
    files = {".".join(path.parts).removesuffix(".__init__"): file for file, path in paths.items()}

    def module_of(path):
        return ".".join(path if ".".join(path) in files else path[:-1])

    graph = {
        name: set(map(module_of, imported(file, for_types=False))) & (files.keys() - {name})
        for name, file in files.items()
    }
    assert "arcsurv.validation" in graph["arcsurv.base.results"]  # imported in a method
    TopologicalSorter(graph).prepare()  # a CycleError names the modules


def test_the_solver_imports_no_risk_set_and_no_frame():
    files = (ROOT / "solver").rglob("*.py")
    used = {path[1] for file in files for path in imported(file) if path[0] == "arcsurv"}
    assert used.isdisjoint({"risk", "frame", "formula", "surv"})


def test_no_folder_holds_more_than_18_modules():
    sizes = Counter(file.parent for file in ROOT.rglob("*.py") if file.stem != "__init__")
    assert {folder: size for folder, size in sizes.items() if size > 18} == {}


def test_the_parts_of_a_session_import_one_way():
    parts = ["sampling", "cohort", "study", "storage", "sheets"]
    for place, part in enumerate(parts):
        used = {
            path[2]
            for file in (ROOT / "active" / part).rglob("*.py")
            for path in imported(file)
            if path[:2] == ["arcsurv", "active"]
        }
        assert used <= set(parts[: place + 1])


def test_no_compiled_function_returns_an_array():
    """numba runs Python code to hand one over, where Ctrl-C would become a SystemError."""
    functions = {
        f"{file.name}: {node.name}": ast.unparse(node.returns)
        for file in ROOT.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.FunctionDef) and "compiled" in map(ast.unparse, node.decorator_list)
    }
    assert len(functions) > 10
    assert not {
        name for name, kind in functions.items() if re.search("Floats|Ints|Bools|Any", kind)
    }


@pytest.mark.parametrize("name", arcsurv.__all__)
def test_every_export_is_there(name):
    assert getattr(arcsurv, name).__name__.endswith(name)


def test_a_fit_and_its_summary_import_nothing_heavy():
    program = """
import sys
from arcsurv import RegCoxModel, datasets
str(RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_pbc()).fit().summary())
print(*sys.modules)
"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    heavy = {"matplotlib", "statsmodels", "formulaic", "patsy", "joblib", "openpyxl", "scipy.stats"}
    assert "arcsurv.cox" in run.stdout.split()
    assert heavy.isdisjoint(run.stdout.split())
