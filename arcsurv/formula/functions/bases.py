"""Splines, polynomials and scaling, with R's numbers.

Each `learn_` function takes R's arguments and gives the numbers that fix the coding, as JSON can
hold them. The matching `apply_` function codes any data by those numbers.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.checks import check_count, check_size
from arcsurv.exceptions import ArcsurvError

MAX_BASIS_COLUMNS = 1000


def check_width(name: str, value: Any, least: int = 1) -> int:
    """Return a degree or a number of columns, if it is within the limit."""
    whole = isinstance(value, float) and value.is_integer()
    if (count := check_count(name, int(value) if whole else value, least)) > MAX_BASIS_COLUMNS:
        raise ArcsurvError(f"{name} is {count:,}, and the limit is {MAX_BASIS_COLUMNS:,}")
    return count


def finite_values(x: Floats) -> Floats:
    """The values that a coding is learned from."""
    if np.ndim(x) != 1 or not np.isfinite(x).any():
        raise ArcsurvError("it needs a column with some finite values")
    return x[np.isfinite(x)]


def learn_scale(x: Floats, center: Any = True, scale: Any = True, ddof: int = 1) -> dict[str, Any]:
    """R's `scale`: each of `center` and `scale` is a truth value or a number."""
    x = finite_values(x)
    shift = float(center * x.mean() if isinstance(center, bool) else center)
    if scale is True:
        scale = np.hypot.reduce(x - shift, initial=0) / np.sqrt(max(1, len(x) - ddof))
    return {"shift": shift, "spread": float(scale) or 1.0}  # a constant stays one


def apply_scale(x: Floats, shift: float, spread: float) -> Floats:
    """Shift and rescale."""
    return (x - shift) / spread


def learn_poly(x: Floats, degree: int = 1, raw: bool = False) -> dict[str, Any]:
    """R's `poly`: the three-term recurrence of the polynomials that are orthonormal on `x`."""
    x, degree = finite_values(x), check_width("degree", degree)
    if raw:
        return {"shift": 0.0, "first": 1.0, "steps": [[0.0, 0.0, 1.0]] * degree}
    if degree >= len(np.unique(x)):
        raise ArcsurvError("the degree must be less than the number of distinct values")
    shift, first = float(x.mean()), len(x) ** -0.5
    x, steps = x - shift, []
    before, current, norm = np.zeros(len(x)), np.full(len(x), first), 0.0
    for _ in range(degree):
        centre = float(x @ current**2)
        following = (x - centre) * current - norm * before
        steps.append([centre, norm, norm := float(np.linalg.norm(following))])
        before, current = current, following / norm
    return {"shift": shift, "first": first, "steps": steps}


def apply_poly(x: Floats, shift: float, first: float, steps: list[list[float]]) -> Floats:
    """Run the recurrence."""
    check_basis(x, len(steps))
    columns = [np.zeros(len(x)), np.full(len(x), first)]
    for centre, back, norm in steps:
        columns.append(((x - shift - centre) * columns[-1] - back * columns[-2]) / norm)
    return np.column_stack(columns[2:])


def learn_bs(
    x: Floats,
    df: int | None = None,
    knots: ArrayLike | None = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: list[float] | None = None,
    *,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> dict[str, Any]:
    """R's `bs`, with patsy's keywords too."""
    degree = check_width("degree", degree)
    ends = boundary_knots or (lower_bound, upper_bound)
    fewest = degree + (intercept or include_intercept)
    return {"knots": place_knots(x, df, fewest, knots, ends), "degree": degree}


def apply_bs(x: Floats, knots: list[float], degree: int) -> Floats:
    """B-splines, continued as polynomials past the ends. With the first they would sum to 1."""
    return _b_splines(x, knots, degree)(x)[:, 1:]


def learn_ns(
    x: Floats,
    df: int | None = None,
    knots: ArrayLike | None = None,
    intercept: bool = False,
    boundary_knots: list[float] | None = None,
) -> dict[str, Any]:
    """R's `ns`."""
    return {"knots": place_knots(x, df, 1 + intercept, knots, boundary_knots or (None, None))}


def apply_ns(x: Floats, knots: list[float]) -> Floats:
    """The cubic B-splines' combinations that have no curvature at the ends."""
    splines = _b_splines(x, knots, 3)
    curvature = splines([knots[0], knots[-1]], nu=2)[:, 1:]
    straight_ended = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    return _linear_outside(splines, x, knots)[:, 1:] @ straight_ended


def place_knots(x: Floats, df: int | None, fewest: int, knots: Any, ends: Any) -> list[float]:
    """The two ends and the knots between; `fewest` is the df of a spline with none between."""
    x = finite_values(x)
    low, high = sorted(own if end is None else end for end, own in zip(ends, (x.min(), x.max())))
    if knots is None:
        count = 0 if df is None else check_width("df", df, fewest) - fewest
        knots = np.quantile(x[(low <= x) & (x <= high)], np.linspace(0, 1, count + 2)[1:-1])
        for end in (low, high):  # R moves a knot off an end, an eighth of the way to the next
            if (others := knots[knots != end]).size:
                knots[knots == end] += (others[np.abs(others - end).argmin()] - end) / 8
    knots = np.sort(np.atleast_1d(np.asarray(knots, dtype=np.float64)))
    if not (-np.inf < low < high < np.inf and ((low < knots) & (knots < high)).all()):
        raise ArcsurvError(
            f"the knots must lie strictly between the ends, {low:g} and {high:g}. "
            "Give other knots, or fewer degrees of freedom"
        )
    return [float(low), *knots.tolist(), float(high)]


def _b_splines(x: Floats, knots: list[float], degree: int) -> Any:
    from scipy.interpolate import BSpline

    check_basis(x, count := len(knots) + degree - 1)
    return BSpline(np.pad(knots, degree, mode="edge"), np.eye(count), degree)


def _linear_outside(splines: Any, x: Floats, knots: list[float]) -> Floats:
    inside = np.clip(x, knots[0], knots[-1])
    values, outside = splines(inside), x != inside
    values[outside] += (x - inside)[outside, None] * splines(inside[outside], nu=1)
    return values


def check_basis(x: Floats, columns: int) -> None:
    """Refuse a basis that is past the limits."""
    check_width("the number of columns", columns)
    check_size("A basis", len(x), columns, "Ask for fewer degrees of freedom.")
