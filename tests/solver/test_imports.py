"""The solver knows no model: it sees only a loss, a penalty and a design matrix."""

from tests.test_layers import ROOT, imported


def test_the_solver_imports_no_model_and_no_risk_set():
    files = [*(ROOT / "solver").rglob("*.py"), *(ROOT / "linalg").rglob("*.py")]
    used = {path[1] for file in files for path in imported(file) if path[0] == "arcsurv"}
    assert used <= {"arrays", "checks", "compiled", "exceptions", "linalg", "parallel", "solver"}
