"""How a factor is coded, in R's spelling and in patsy's and formulaic's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.checks import check_count
from arcsurv.columns import Factor, Level, spell
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.functions.bases import check_width
from arcsurv.formula.functions.engines import contrast_matrix

_DEGREES = {1: ".Linear", 2: ".Quadratic", 3: ".Cubic"}


@dataclass(frozen=True)
class Contrast:
    """A coding as it is written, before the levels are known."""

    kind: str  # Treatment, Sum, Helmert, Poly, Diff or Matrix
    level: Level | None = None  # the reference, or the level that Sum omits
    position: int | None = None  # the reference as R gives it, counted from 1; -1 is the last
    n_levels: Any = None  # R's first argument
    numbers: list[Any] | None = None  # Poly's scores, or a matrix's rows
    complete: bool = False  # R fills a narrow matrix up with orthogonal columns


def as_matrix(rows: Any, complete: bool = False) -> Contrast:
    """The user's own coding, with a row for each level."""
    if isinstance(rows, Contrast):
        return rows
    try:
        matrix = np.asarray(getattr(rows, "matrix", rows), np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise ArcsurvError("a contrast matrix holds numbers, with a row for each level")
    return Contrast("Matrix", numbers=matrix.tolist(), complete=complete)


def _r_matrix(data: list[float], nrow: int = -1, ncol: int = -1, byrow: bool = False) -> Contrast:
    shape = (nrow, 1 if nrow == ncol == -1 else ncol)
    return as_matrix(np.reshape(data, shape, order="C" if byrow else "F"), complete=True)


def _r_treatment(n: Any = None, base: Any = None) -> Contrast:
    """R's `base` is a position. formulaic's is a level, and it has no `n`."""
    if n is None or base is None:
        return Contrast("Treatment", level=base, n_levels=n)
    return Contrast("Treatment", position=check_count("base", base), n_levels=n)


def _polynomial(n: Any = None, scores: list[float] | None = None) -> Contrast:
    n, scores = (None, n) if isinstance(n, list) else (n, scores)
    return Contrast("Poly", n_levels=n, numbers=scores)


def _plain(kind: str, n: int | None = None) -> Contrast:
    return Contrast(kind, n_levels=n)


CONTRASTS: dict[str, Callable[..., Contrast]] = {
    "Treatment": lambda reference=None, base=None: Contrast(
        "Treatment", base if reference is None else reference
    ),
    "Sum": lambda omit=None: Contrast("Sum", omit),
    "Helmert": partial(_plain, "Helmert"),
    "Diff": partial(_plain, "Diff"),
    "Poly": _polynomial,
    "ContrastMatrix": lambda matrix, column_suffixes=None: as_matrix(matrix),
    "contr.treatment": _r_treatment,
    "contr.SAS": lambda n=None: Contrast("Treatment", position=-1, n_levels=n),
    "contr.sum": partial(_plain, "Sum"),
    "contr.helmert": partial(_plain, "Helmert"),
    "contr.sdif": partial(_plain, "Diff"),
    "contr.diff": partial(_plain, "Diff"),
    "contr.poly": _polynomial,
    "contr.custom": as_matrix,
    "np.array": as_matrix,
    "matrix": _r_matrix,
    "rbind": lambda *rows, **named: as_matrix([*rows, *named.values()], complete=True),
    "cbind": lambda *columns, **named: as_matrix(
        np.transpose([*columns, *named.values()]), complete=True
    ),
}


def named_contrast(name: str) -> Contrast | None:
    """The coding for a bare name, such as Sum, contr.sum or R's short form, sum."""
    name = name.rpartition("::")[2]
    make = CONTRASTS.get(name) or CONTRASTS.get(f"contr.{name}")
    try:
        return None if make is None else make()
    except (TypeError, ArcsurvError):  # it needs a matrix, so the name may be the user's own
        return None


def find_level(factor: Factor, wanted: object) -> Level:
    """The level that is spelled like `wanted`."""
    for level in (present := factor.present()):
        if spell(level) == spell(wanted):
            return level
    raise ArcsurvError(f"{wanted!r} is not among the levels {first_few(map(repr, present), 20)}")


def settle_contrast(contrast: Contrast, factor: Factor, how_many: int | None) -> dict[str, Any]:
    """The `reference` of a treatment coding, or any other `contrast`, as JSON can hold it."""
    present, n = factor.present(), contrast.n_levels
    if n is not None and n not in (len(present), len(factor.levels)):
        if contrast.kind != "Treatment" or contrast.position is not None:
            raise ArcsurvError(f"it is for {n} levels, but there are {len(present)}")
        contrast = replace(contrast, level=n)  # formulaic's contr.treatment("b")
    level = None if contrast.level is None else find_level(factor, contrast.level)
    if (position := contrast.position) is not None:
        levels = factor.levels if n == len(factor.levels) else present
        if position > len(levels):
            raise ArcsurvError(f"base is a position among the {len(levels)} levels")
        level = find_level(factor, levels[position - (position > 0)])
    if contrast.kind == "Treatment":
        return {"reference": level}
    numbers = contrast.numbers
    if numbers is not None:
        levels = present if len(numbers) == len(present) else factor.levels
        if len(numbers) != len(levels):
            raise ArcsurvError(
                f"it codes {len(numbers)} levels, but they are {first_few(map(repr, present), 20)}"
            )
        numbers = list(zip(levels, _completed(numbers) if contrast.complete else numbers))
    width = None if how_many is None else check_count("how.many", how_many)
    return {"contrast": {"kind": contrast.kind, "omit": level, "numbers": numbers, "width": width}}


def _completed(rows: list[list[float]]) -> list[list[float]]:
    matrix = np.array(rows)
    orthogonal = np.linalg.qr(np.column_stack([np.ones(len(rows)), matrix]), mode="complete")[0]
    return np.column_stack([matrix, orthogonal[:, 1 + matrix.shape[1] :]]).tolist()


def code_levels(contrast: dict[str, Any], levels: list[Level], engine: str) -> dict[str, Floats]:
    """Each column's value at each level, by its suffix in statsmodels' names."""
    kind, size = contrast["kind"], check_width("the number of levels", len(levels))
    numbers = contrast["numbers"] and [dict(contrast["numbers"])[level] for level in levels]
    if kind == "Matrix":
        matrix = np.array(numbers)
        suffixes = [f"[custom{place}]" for place in range(matrix.shape[1])]
    else:
        order = sorted(range(size), key=lambda place: levels[place] == contrast["omit"])
        matrix = contrast_matrix(kind, size, numbers, engine)[np.argsort(order)]
        named = order[1:] if kind == "Helmert" else order[:-1]
        suffixes = [f"[{kind[0]}.{levels[place]}]" for place in named]
        if kind == "Poly":
            suffixes = [_DEGREES.get(degree, f"^{degree}") for degree in range(1, size)]
    return dict(zip(suffixes[: contrast["width"]], matrix.T))
