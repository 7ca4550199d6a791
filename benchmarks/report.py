"""A run as the Markdown tables and the plot that docs/performance.md includes."""

import os
import platform
import re
import subprocess
from collections import Counter
from contextlib import suppress
from importlib import metadata
from inspect import getdoc
from pathlib import Path

from matplotlib.ticker import LogLocator

from arcsurv.plotting.style import COLORS, GUIDE, axes
from benchmarks.rows import HEADINGS, SECTIONS

PACKAGES = ["numpy", "scipy", "numba", "pandas", "scikit-survival", "lifelines", "statsmodels"]
PACKAGES += ["survival"]
R_VERSIONS = """cat("R", format(getRversion()))
for (name in c("glmnet", "survival", "nnet")) cat(",", name, format(packageVersion(name)))"""
ADELIE_VERSION = "import adelie; print('adelie', adelie.__version__, end='')"


def machine():
    """The hardware, and the version of everything that is timed."""
    processor = platform.processor()
    with suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    parts = [f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"]
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in PACKAGES if name in installed]
    parts.append(", ".join([f"Python {platform.python_version()}", *versions]))
    adelie = os.environ.get("ADELIE_PYTHON", "")
    for command in [adelie, "-c", ADELIE_VERSION], ["Rscript", "-e", R_VERSIONS]:
        with suppress(OSError, subprocess.CalledProcessError):
            parts.append(subprocess.check_output(command, text=True))
    return "; ".join(parts)


def tally(results):
    """The sections that fall short, or have a target and no peer to measure it by."""
    parts = []
    for name, rows in results.items():
        verdicts = Counter(row.result for row in rows)
        for verdict in "MISSED", "FAILED", "no peer":
            if verdicts[verdict]:
                parts.append(f"{name}, {verdicts[verdict]} of {len(rows)} {verdict.lower()}")
    return f"Not met: {'; '.join(parts)}." if parts else "Every target of this run is met."


def markdown(results, command):
    lines = [f"Measured by `{command}` on {machine()}. {tally(results)}"]
    for name, rows in results.items():
        table = [HEADINGS, ["---"] * len(HEADINGS), *(row.cells() for row in rows)]
        lines += ["", f"### `{name}`", "", getdoc(SECTIONS[name].measure), ""]
        lines += ["| " + " | ".join(cells) + " |" for cells in table]
    return "\n".join(lines) + "\n"


def plot(races):
    """A line for each section that has peers, and a dot for each of its cases."""
    ax = axes(size=(7.5, 1.5 + 0.35 * len(races)))
    points = [(row, line) for line, rows in enumerate(races.values()) for row in rows]
    for result, label, color, marker in [
        ("met", "target met", COLORS[0], "o"),
        ("MISSED", "target missed", COLORS[1], "X"),
        ("", "no target", COLORS[-1], "o"),
    ]:
        dots = [(row.ratio, line) for row, line in points if row.result == result]
        if dots:
            ax.plot(*zip(*dots), marker, color=color, alpha=0.75, label=label)
    targets = {(row.target, line) for row, line in points if row.target}
    if targets:
        ax.plot(*zip(*targets), "|", color="black", markersize=14, label="target")
    ax.axvline(1, **GUIDE)
    ax.set(xscale="log", xlabel="times as fast as the fastest peer", ylim=(len(races) - 0.5, -0.5))
    ax.set_yticks(range(len(races)), races)
    ax.xaxis.set_major_locator(LogLocator(subs=[1, 2, 5]))
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.xaxis.set_minor_formatter("")
    ax.figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return ax.figure


def write(results, folder, command):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "speed.md").write_text(markdown(results, command), encoding="utf-8")
    if races := {name: rows for name, rows in results.items() if not any(r.cost for r in rows)}:
        plot(races).savefig(folder / "speed.png", dpi=150)
