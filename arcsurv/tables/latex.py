"""Text and tables in LaTeX, with all the escaping."""

from collections.abc import Sequence

from arcsurv.tables.cells import Grid

# pdfLaTeX stops at these characters, and the other engines' default fonts drop them.
_MATHEMATICS = {
    letter: "\\" + name
    for letters, names in [
        ("≥≤≠≈∞→", "geq leq neq approx infty rightarrow"),
        ("αβγδεζηθικλμ", "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu"),
        ("νξπρστυφχψω", "nu xi pi rho sigma tau upsilon varphi chi psi omega"),
        ("ΓΔΘΛΞΠΣΦΨΩ", "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"),
    ]
    for letter, name in zip(letters, names.split(), strict=True)
} | {"\N{MINUS SIGN}": "-"}
_SCRIPTS = {
    mark: f"{{}}{place}{{{plain}}}"
    for place, marks in [("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"), ("_", "₀₁₂₃₄₅₆₇₈₉₊₋")]
    for mark, plain in zip(marks, "0123456789+-", strict=True)
}
_LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {c: "{" + c + "}" for c in "[]*`"}  # options of a preceding \\, or ligatures
    | {c: rf"\ensuremath{{{code}}}" for c, code in (_MATHEMATICS | _SCRIPTS).items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def latex_text(text: str) -> str:
    """The text, with nothing in it that LaTeX would take for a command."""
    return " ".join(text.split()).translate(_LATEX).replace("--", "-{}-{}")


def latex_lines(lines: Sequence[str]) -> str:
    """The lines, one under another."""
    return " \\\\\n".join(filter(None, map(latex_text, lines)))


def latex_table(grid: Grid) -> str:
    """A tabular with a rule under its first row."""
    head, *body = (
        r"\quad " * cells[0].startswith(" ") + " & ".join(map(latex_text, cells)) + r" \\"
        for cells in grid
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
    return "\n".join([begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"])
