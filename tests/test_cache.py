"""Compiled code is kept outside the package, follows the source, and never stops a fit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import ExecutionEngine
from numba.core.caching import NullCache

import arcsurv
from arcsurv.compiled.jit import compiled

CALLER = """
from arcsurv.compiled.jit import compiled
from arcsurv.callee import two

@compiled
def three():
    return 1 + two()
"""
CALLEE = """
from arcsurv.compiled.jit import compiled

@compiled
def two():
    return 2
"""
PROGRAM = "from arcsurv.caller import three; print(three(), len(three.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """The compiling part of the package, and two compiled functions in files of their own."""
    package = tmp_path / "arcsurv"
    source = Path(arcsurv.__file__).parent / "compiled"
    shutil.copytree(source, package / "compiled", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)
    (package / "callee.py").write_text(CALLEE)
    return package


def run(package):
    """What the function returns in a new process, and whether it came from the cache."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command = [sys.executable, "-B", "-c", PROGRAM]
    output = subprocess.check_output(command, cwd=package.parent, env=environment, text=True)
    value, hits = map(int, output.split())
    return value, bool(hits)


def test_a_change_in_another_file_is_compiled(package):
    files = set(package.rglob("*"))
    assert [run(package), run(package)] == [(3, False), (3, True)]
    assert set(package.rglob("*")) == files
    (package / "callee.py").write_text(CALLEE.replace("return 2", "return 5"))
    assert run(package) == (6, False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_empty_file_is_replaced(package, suffix):
    run(package)
    for file in package.parent.rglob(f"*.{suffix}"):
        file.write_bytes(b"")
    assert [run(package), run(package)] == [(3, False), (3, True)]


def test_a_cache_that_cannot_be_written(package):
    (package.parent / "cache").write_text("a file where the folder should be")
    assert run(package) == (3, False)


def test_ctrl_c_in_a_callback_of_the_compiler_is_not_lost(monkeypatch):
    def seven():
        return 7

    def interrupt(*_):
        raise KeyboardInterrupt

    seven.__module__, hook = "arcsurv.example", sys.unraisablehook
    function = compiled(seven)
    function._cache = NullCache()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ExecutionEngine, "_find_module_ptr", interrupt)  # the callbacks' first step
        function()
    assert sys.unraisablehook is hook
    assert function() == 7
