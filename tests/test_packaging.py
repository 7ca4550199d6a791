"""What the README and setup.cfg promise is what the repository holds."""

import ast
import re
import sys
from configparser import ConfigParser
from pathlib import Path

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")
DISTRIBUTIONS = {
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "sklearn": "scikit-learn",
    "sksurv": "scikit-survival",
}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def test_the_dependencies_are_the_packages_imported():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    optional = ("dask", "forest", "sklearn", "word")
    extras = (setup["options.extras_require"][name] for name in optional)
    lines = setup["options"]["install_requires"] + "".join(extras)
    declared = {line.split(">=")[0].split("[")[0] for line in lines.split()}
    modules = {name for path in ROOT.glob("arcsurv/**/*.py") for name in imported_modules(path)}
    others = modules - sys.stdlib_module_names - {"arcsurv"}
    assert {DISTRIBUTIONS.get(name, name.replace("_", "-")) for name in others} == declared


def test_the_readme_shows_the_study_that_its_command_runs():
    (example,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    assert (ROOT / "vignettes/first_study.py").read_text(encoding="utf-8").endswith(example)


def test_the_readme_links_to_every_page_and_to_nothing_absent():
    links = {ROOT / link for link in re.findall(r"\]\(([^):#]+)[)#]", README)}
    assert [link for link in links if not link.exists()] == []
    assert set(ROOT.glob("docs/*.md")) - links == {ROOT / "docs/index.md"}
