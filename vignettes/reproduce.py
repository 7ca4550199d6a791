"""Run the papers' vignettes with their full repeats, and write the results into the manual.

The cell tagged ``parameters`` is replaced. A cell with a ``result`` caption gives a table or plot.
"""

import argparse
import re
from pathlib import Path

import pandas as pd
from IPython.core.interactiveshell import InteractiveShell
from matplotlib import pyplot as plt
from myst_nb.core.read import read_myst_markdown_notebook

VIGNETTES = Path(__file__).resolve().parent
PAGE = VIGNETTES.parent / "docs" / "reproductions.md"
PAPERS = {"arc": ("06-arc-paper.md", 20), "plann": ("07-plann-paper.md", 100)}


def results(paper, repeats, n_jobs):
    """Execute the vignette, and yield each of its results as Markdown."""
    source = (VIGNETTES / PAPERS[paper][0]).read_text(encoding="utf-8")
    shell = InteractiveShell.instance()
    figures = 0
    for cell in read_myst_markdown_notebook(source).cells:
        if "parameters" in cell.metadata.get("tags", []):
            shell.push({"REPEATS": repeats, "N_JOBS": n_jobs})
        elif cell.cell_type == "code":
            outcome = shell.run_cell(cell.source)
            outcome.raise_error()
            if caption := cell.metadata.get("result"):
                yield f"**{caption}**"
                if plt.get_fignums():
                    figures += 1
                    image = f"figures/{paper}-{figures}.png"
                    plt.savefig(PAGE.parent / image, dpi=100)
                    yield f"![{caption}]({image})"
                else:
                    yield as_markdown(outcome.result)
            plt.close("all")


def as_markdown(table: pd.DataFrame) -> str:
    labelled = table.reset_index().rename(columns={"index": ""})
    return labelled.to_markdown(index=False, disable_numparse=True)


def write(paper, repeats, n_jobs):
    """Replace what stands between the paper's two markers on the page."""
    command = f"python vignettes/reproduce.py {paper} --repeats {repeats}"
    parts = [f"From {repeats} repeats, by `{command}`.", *results(paper, repeats, n_jobs)]
    start, end = f"<!-- {paper}: start -->", f"<!-- {paper}: end -->"
    before, _, after = re.split(f"{start}|{end}", PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(before + "\n\n".join([start, *parts, end]) + after, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", nargs="?", choices=PAPERS, help="by default, both")
    parser.add_argument("--repeats", type=int, help="by default, the full number")
    parser.add_argument("--n-jobs", type=int, default=1, help="workers; -1 for all cores")
    options = parser.parse_args()
    if options.repeats is not None and options.repeats < 2:
        parser.error("--repeats must be at least 2, or there is no spread to report.")
    plt.switch_backend("agg")
    for paper in [options.paper] if options.paper else PAPERS:
        write(paper, options.repeats or PAPERS[paper][1], options.n_jobs)


if __name__ == "__main__":
    main()
