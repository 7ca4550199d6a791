import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcsurv.tables import Summary, format_numbers, format_p

AWKWARD = r"<script>a & b</script> $x_1$ 50% #1 {~^} \input [2] --"


def with_text(text):
    table = pd.DataFrame({text: [text], "x": [1.5]}, pd.Index([text], name=text))
    return Summary(text, {text: text}, {text: table}, [text], [text])


def test_coefficients_print_as_in_r():
    table = pd.DataFrame(
        [
            [0.01704533, 1.01719143, 0.00922327, 1.848078, 0.06459101],
            [-0.51321852, 0.59856598, 0.16745796, -3.064760, 0.00217845],
        ],
        ["age", "sex"],
        ["coef", "exp(coef)", "se(coef)", "z", "Pr(>|z|)"],
    )
    from_r = """
             coef exp(coef)  se(coef)      z Pr(>|z|)
    age  0.017045  1.017191  0.009223  1.848  0.06459 .
    sex -0.513219  0.598566  0.167458 -3.065  0.00218 **
    ---
    Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1
    """
    assert str(Summary("", tables=[table])).split() == from_r.split()


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([310.0, 285.5], ["310.0", "285.5"]),
        ([0.0, -0.0], ["0", "0"]),
        ([1e-9, 2.0], ["1.000e-09", "2.000e+00"]),
        ([np.inf, np.nan, 99999.0], ["Inf", "NA", "99999"]),
        ([], []),
    ],
)
def test_columns_of_numbers(values, text):
    assert format_numbers(values) == text


@given(st.lists(st.floats(-1e300, 1e300, allow_subnormal=False), max_size=5))
def test_every_number_keeps_four_digits(values):
    assert [float(text) for text in format_numbers(values)] == pytest.approx(values, 6e-4, 0)


def test_p_values():
    assert [format_p(p) for p in (1.0, 1.2712e-5, 0.0, np.nan)] == ["1", "1.27e-05", "<2e-16", "NA"]


def test_html_keeps_the_users_text_as_text():
    page = ElementTree.fromstring(with_text(AWKWARD).as_html().replace("<br>", "<br/>"))
    assert not page.findall(".//script")
    assert "".join(page.itertext()).count(AWKWARD) == 10


def test_latex_keeps_the_users_text_as_text():
    def commands(text):
        return set(re.findall(r"\\[a-z]+", with_text(text).as_latex()))

    symbols = {"less", "greater", "backslash", "asciitilde", "asciicircum"}
    assert commands(AWKWARD) - commands("plain") == {rf"\text{name}" for name in symbols}
    latex = with_text(AWKWARD).as_latex()
    assert not re.search(r"(?<!\\)[$%#_]|[~^<>]|--|(?<!\{)\[", latex)
    assert len(re.findall(r"(?<!\\)&", latex)) == 4


def test_a_line_break_in_a_name_does_not_break_a_row():
    table = pd.DataFrame({"x": [1]}, ["a\n\nb"])
    assert Summary("T", tables=[table]).as_text().splitlines()[-1] == "a  b 1"


def test_display_and_pickle():
    summary = pickle.loads(pickle.dumps(Summary("T", {"rows": 3, "C": 0.61234}, [pd.DataFrame()])))
    assert repr(summary).splitlines()[:4] == ["T", "", "  rows: 3", "  C:    0.6123"]
    assert "C: 0.6123" in summary._repr_html_()


def test_latex_writes_a_clinics_signs_as_commands():
    latex = Summary("β₂ ≥ 5 μg, 10⁹").as_latex()
    assert latex.isascii()
    assert r"\ensuremath{\beta}\ensuremath{{}_{2}} \ensuremath{\geq} 5 \ensuremath{\mu}g" in latex
