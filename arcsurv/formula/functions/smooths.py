"""mgcv's bases `cr`, `cc` and `te`, in patsy's spelling, and rms's `rcs`.

As in `bases`, a `learn_` function fixes the coding and an `apply_` function codes any data by it.
A basis whose columns sum to 1 loses the first, unless it is centred: the baseline is the constant.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.checks import check_size
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.functions.bases import check_basis, check_width, finite_values, place_knots
from arcsurv.formula.functions.engines import cubic_splines, tensor_product

# The rules by which rms places knots (Harrell, Regression Modeling Strategies, section 2.4.6).
_TIED_SHARE = 0.05
_SMALL_SAMPLE = 100


def learn_cubic(
    x: Floats,
    df: int | None = None,
    knots: ArrayLike | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | None = None,
    *,
    cyclic: bool,
    engine: str,
) -> dict[str, Any]:
    """Knots at quantiles of the distinct values, as both engines place them."""
    centred, x = _is_centred(constraints), finite_values(x)
    if df is None and knots is None:
        raise ArcsurvError("give df or knots")
    count = None if df is None else check_width("df", df, 2 - centred) + centred + cyclic
    knots = place_knots(np.unique(x), count, 2, knots, (lower_bound, upper_bound))
    if not centred or len(knots) == 2:
        return {"knots": knots}
    check_basis(x, len(knots))
    means = cubic_splines(x, knots, cyclic, None, engine).mean(axis=0)
    return {"knots": knots, "means": means.tolist()}


def apply_cubic(
    x: Floats, knots: list[float], means: list[float] | None = None, *, cyclic: bool, engine: str
) -> Floats:
    """Splines that are 1 at one knot and 0 at the rest, or their centred combinations."""
    check_basis(x, width := len(knots) - cyclic)

    if len(knots) == 2:  # a straight line, which the engines do not take
        return (x[:, None] - knots[0]) / (knots[1] - knots[0])

    def columns(finite: Floats) -> Floats:
        return cubic_splines(finite, knots, cyclic, means, engine)[:, int(means is None) :]

    return _where_finite(x, width - 1, columns)


def tensor_of(margins: list[Floats]) -> Floats:
    """Every product of one column from each margin."""
    if not margins or any(np.ndim(margin) != 2 for margin in margins):
        raise ArcsurvError("give it bases, as in te(cr(x, df=3), cr(z, df=3))")
    width = check_width("the number of columns", prod(margin.shape[1] for margin in margins))
    check_size("A basis", len(margins[0]), width, "Ask for fewer degrees of freedom.")
    return tensor_product(margins) if len(margins[0]) else np.empty((0, width))


def learn_te(x: Floats, constraints: str | None = None) -> dict[str, Any]:
    """Whether the tensor product `x` is to be centred, or else spans the constant."""
    x = x[np.isfinite(x).all(axis=1)]
    if _is_centred(constraints):
        return {"means": x.mean(axis=0).tolist(), "skip": False}
    return {"means": None, "skip": bool(np.allclose(x.sum(axis=1), 1))}


def apply_te(x: Floats, means: list[float] | None, skip: bool) -> Floats:
    """The tensor product `x` without the constant."""
    if means is None:
        return x[:, int(skip) :]
    return _where_finite(x, x.shape[1] - 1, lambda finite: tensor_product([finite], means))


def learn_rcs(x: Floats, parms: Any = 5) -> dict[str, Any]:
    """rms's `rcs`: `parms` is the number of knots, or the knots."""
    given = np.ndim(parms) > 0
    knots = parms if given else _rms_knots(finite_values(x), check_width("the knots", parms, 3))
    knots = np.unique(np.asarray(knots, np.float64))
    if len(knots) < 3 or not np.isfinite(knots).all():
        raise ArcsurvError(
            "it needs 3 different knots. Give them, as in rcs(x, c(1, 2, 4)), or use a factor for "
            "a column with few values"
        )
    return {"knots": knots.tolist()}


def apply_rcs(x: Floats, knots: list[float]) -> Floats:
    """`x` itself, then truncated cubics that are linear beyond the last knot, in the unit of x."""
    check_basis(x, len(knots))
    span = knots[-1] - knots[0]
    cubes = np.maximum((x[:, None] - knots) / span, 0) ** 3
    reach = (knots[-1] - np.array(knots[:-2])) / (knots[-1] - knots[-2])
    nonlinear = cubes[:, :-2] - reach * cubes[:, -2:-1] + (reach - 1) * cubes[:, -1:]
    return np.column_stack([x, span * nonlinear])


def _rms_knots(x: Floats, count: int) -> Floats:
    """Evenly spaced quantiles, with allowances for few values, heaped ends and small samples."""
    values, counts = np.unique(x, return_counts=True)
    if len(values) - 2 <= count:
        return values[1:-1]
    outer = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    # Where an end value alone is heaped, as zeros are, the value next to it is a knot.
    heaped = counts / len(x) >= _TIED_SHARE
    low, high = heaped[[0, -1]] & ~heaped[1:-1].any()
    fixed = values[[1, -2]][[low, high]]
    x = np.sort(x[(x > values[1] if low else x == x) & (x < values[-2] if high else x == x)])
    count -= len(fixed)
    if count == 1:
        return np.append(fixed, np.median(x))
    knots = np.quantile(x, np.linspace(0.5 if count == 2 else outer, 1 - outer, count))
    if len(np.unique(knots)) < min(count, 3):
        knots = np.quantile(x, np.linspace(outer, 1 - outer, 2 * count))
    if 5 <= len(x) < _SMALL_SAMPLE:
        knots[0] = knots[0] if low else x[4]
        knots[count - 1] = knots[count - 1] if high else x[-5]
    return np.append(fixed, knots)


def _is_centred(constraints: object) -> bool:
    if constraints not in (None, "center"):
        raise ArcsurvError('constraints must be "center", or left out')
    return constraints is not None


def _where_finite(x: Floats, width: int, columns: Callable[[Floats], Floats]) -> Floats:
    """The engines take neither missing values nor empty tables."""
    finite = np.isfinite(x) if x.ndim == 1 else np.isfinite(x).all(axis=1)
    basis = np.full((len(x), width), np.nan)
    if finite.any():
        basis[finite] = columns(x[finite])
    return basis
