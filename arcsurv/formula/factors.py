"""Factors: making them in a formula, crossing them into strata, and telling them from mistakes."""

from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_count
from arcsurv.columns import (
    Column,
    Factor,
    Level,
    as_factor,
    describe_text,
    name_rows,
    numbers_in,
    spell,
)
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.functions.bases import check_width, finite_values
from arcsurv.formula.functions.contrasts import (
    Contrast,
    find_level,
    named_contrast,
    settle_contrast,
)

_FEW_LEVELS = 10
_STRAY_SHARE = 0.05
_NEARLY_EVERY_ROW = 0.8


def cross(columns: dict[str, Column]) -> Factor:
    """One level, such as "sex=f, stage=2", for each combination present; the last runs fastest."""
    if not columns:
        raise ArcsurvError("Strata need at least one column.")
    factors = (_spelled(column, f"{name}=") for name, column in columns.items())
    return reduce(lambda slow, fast: _combine(slow, fast, "{slow}, {fast}"), factors)


def interaction(*columns: Column) -> Factor:
    """R's `interaction`: levels such as "f.2", of which the first part runs fastest."""
    return reduce(lambda fast, slow: _combine(slow, fast, "{fast}.{slow}"), map(_spelled, columns))


def _spelled(column: Column, prefix: str = "") -> Factor:
    factor = as_factor(column)
    return Factor(factor.codes, [prefix + spell(level) for level in factor.levels])


def _combine(slow: Factor, fast: Factor, pattern: str) -> Factor:
    cells = slow.codes * len(fast.levels) + fast.codes
    present = as_factor(np.where((slow.codes < 0) | (fast.codes < 0), np.nan, cells))
    pairs = (divmod(int(cell), len(fast.levels)) for cell in present.levels)
    levels = [pattern.format(slow=slow.levels[i], fast=fast.levels[j]) for i, j in pairs]
    return Factor(present.codes, levels)


def used_codes(factor: Factor) -> Ints:
    """Number the levels that some row has, from 0."""
    return (np.cumsum(factor.counts() > 0) - 1)[factor.codes]


def recode(factor: Factor, levels: list[Any], name: str, index: pd.Index | None) -> Factor:
    """Put a factor under known levels, refusing any other."""
    if factor.levels == levels:
        return factor
    known = factor.with_levels(levels)
    if (unseen := (known.codes < 0) & (factor.codes >= 0)).any():
        raise ArcsurvError(
            f"{name} has {first_few(map(repr, factor[unseen].present()))} in "
            f"{name_rows(unseen, index)}, but the model knows only "
            f"{first_few(map(repr, levels), 20)}. Correct those rows, or leave them out."
        )
    return known


def check_text(text: Factor, name: str, index: pd.Index) -> None:
    """Refuse text that is unlikely to be meant as a factor: spoilt numbers, or an id."""
    counts = text.counts()
    numbers, counts = numbers_in(text.levels)[counts > 0], counts[counts > 0]
    is_number = np.isfinite(numbers)
    strays = counts[~is_number].sum()
    insist = f"To use it as a factor all the same, write factor({name})."
    # A few whole codes beside a well-filled band, such as 1, 2, 3, "4+", are a real factor.
    few_strays = strays <= max(1, _STRAY_SHARE * len(text))
    measured = (numbers[is_number] % 1 != 0).any()
    many = is_number.sum() > _FEW_LEVELS
    # Words for a missing value are few, however many rows have them.
    mostly = strays < len(text) / 2 or 3 * (~is_number).sum() <= is_number.sum()
    if mostly and (many or (strays and (few_strays or measured))):
        raise ArcsurvError(f"{name} is mostly numbers, but {describe_text(text, index)}. {insist}")
    if len(counts) > 5 and len(counts) >= _NEARLY_EVERY_ROW * len(text):
        raise ArcsurvError(
            f"{name} has {len(counts):,} different values in {len(text):,} rows "
            f"({first_few(map(repr, text.present()))}), as an id or free text would. "
            f"Leave it out, as in `~ . - {name}`. {insist}"
        )


def learn_factor(
    x: Column,
    contrast: Any = None,
    labels: Any = None,
    levels: Any = None,
    *,
    contr: Any = None,
    base: int | None = None,
    how_many: int | None = None,
) -> dict[str, Any]:
    """Settle `factor(x, levels, labels)`, patsy's `C(x, contrast, levels=)` or R's `C`."""
    factor, contrast = as_factor(x), contr if contrast is None else contrast
    if isinstance(contrast, list):
        contrast, levels = None, contrast
    elif isinstance(labels, int):  # R's third argument
        labels, how_many = None, labels
    if levels is not None or labels is not None:
        own = {spell(level): level for level in factor.levels}
        levels = [own.get(spell(level), level) for level in levels or factor.present()]
        if len(set(levels)) < len(levels) or (labels is not None and len(labels) != len(levels)):
            raise ArcsurvError(f"give each level once, with a label for each: {first_few(levels)}")
    state = {"levels": levels, "labels": labels, "reference": None}
    if contrast is None and base is None:
        return state
    if isinstance(contrast, str | None):
        contrast = named_contrast(contrast or "treatment")
    if not isinstance(contrast, Contrast) or (base is not None and contrast.kind != "Treatment"):
        raise ArcsurvError("give a list of levels, or a contrast such as Treatment('b') or Sum")
    if base is not None:
        contrast = replace(contrast, position=check_count("base", base))
    return state | settle_contrast(contrast, apply_factor(x, **state), how_many)


def learn_relevel(x: Column, ref: Any) -> dict[str, Any]:
    """Settle `relevel(x, ref)`, where as in R a number is a position, counted from 1."""
    factor = as_factor(x)
    if not isinstance(ref, str | bool):
        if check_count("ref", ref) > len(present := factor.present()):
            raise ArcsurvError(f'a number is a position among the levels; write ref="{ref}"')
        ref = present[ref - 1]
    return {"levels": None, "labels": None, "reference": find_level(factor, ref)}


def apply_factor(
    x: Column,
    levels: list[Level] | None,
    labels: list[Level] | None,
    reference: Level | None,
    contrast: object = None,
) -> Factor:
    """The factor with these levels, under these labels, with the reference first.

    Any other `contrast` is applied where the matrix is built, to the levels that its rows have.
    """
    factor = as_factor(x)
    if levels is not None:
        factor = recode(factor, levels, "it", None)
    if labels is not None:
        factor = Factor(factor.codes, labels).with_levels(list(dict.fromkeys(labels)))
    if reference is None:
        return factor
    return factor.with_levels(list(dict.fromkeys([reference, *factor.levels])))


def learn_cut(
    x: Floats, breaks: Any, labels: Any = None, include_lowest: bool = False, right: bool = True
) -> dict[str, Any]:
    """Settle R's `cut`: given breaks, or a number of equal bands."""
    if np.ndim(breaks) == 0:
        seen = finite_values(x)
        breaks = np.linspace(seen.min(), seen.max(), check_width("breaks", breaks, 2) + 1)
        breaks[[0, -1]] += np.ptp(seen) * np.array([-1e-3, 1e-3])
    breaks = np.sort(np.asarray(breaks, dtype=np.float64)).tolist()
    if labels is None:
        labels = [f"({a:g},{b:g}]" if right else f"[{a:g},{b:g})" for a, b in pairwise(breaks)]
        if include_lowest and right:
            labels[0] = "[" + labels[0][1:]
        elif include_lowest:
            labels[-1] = labels[-1][:-1] + "]"
    if len(set(breaks)) < len(breaks) or not len(set(labels)) == len(labels) == len(breaks) - 1:
        raise ArcsurvError("give breaks that differ, and a different label for each band")
    text = list(map(repr, breaks))  # JSON has no infinity
    return {"breaks": text, "labels": labels, "closed": bool(include_lowest), "right": bool(right)}


def apply_cut(
    x: Floats, breaks: list[str], labels: list[Level], closed: bool, right: bool
) -> Factor:
    """The band that each value falls in."""
    edges = np.array(breaks, dtype=np.float64)
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    if closed:
        codes[x == edges[0]], codes[x == edges[-1]] = 0, len(labels) - 1
    return Factor(np.where(codes < len(labels), codes, -1), labels)
