"""An earlier model's coefficients, matched to our columns."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.syntax import label, parse_expression
from arcsurv.frame import Frame
from arcsurv.transfer.r_names import from_r
from arcsurv.transfer.recoding import Coding, coding_of, recoded


@dataclass(frozen=True)
class Prior:
    """Coefficients under our columns' names, on the data's scale. It holds no patient's row.

    Attributes
    ----------
    coefficients : dict
    unused : list of str
        The earlier model's terms that ours lacks.
    log_time_scale : float, optional
        The scale of an earlier accelerated failure time model, whose coefficients are on log time.
    published : bool
        Whether the coefficients came bare, and so are of the same kind as our model's.
    precision_gain : float
        How many times more precise our rows are than their weights suggest, as after raking.
    given, coding : dict
        The coefficients as they came, and the knots and levels that they refer to.
    """

    coefficients: dict[str, float]
    unused: list[str]
    log_time_scale: float | None = None
    published: bool = False
    precision_gain: float = 1.0
    given: dict[str, float] = field(default_factory=dict)
    coding: Coding | None = None

    @classmethod
    def of(cls, earlier: object, frame: Frame) -> "Prior":
        """Match results, loaded or not, or a Series of coefficients to the columns of `frame`."""
        if isinstance(earlier, Prior):
            return earlier
        published = isinstance(earlier, pd.Series | Mapping) and not hasattr(earlier, "design")
        given = _published(earlier) if published else _fitted(earlier)
        scale = None if published else getattr(earlier, "scale", None)
        scale = None if scale is None else float(np.mean(scale))
        coding = coding_of(None if published else getattr(earlier, "design", None), frame.design)
        if published:
            given, reordered = from_r(given, frame)
            if coding is not None:
                coding["levels"] |= reordered
        return cls({}, [], scale, published, given=given, coding=coding).matched_to(frame)

    def matched_to(self, frame: Frame) -> Self:
        """The prior on the columns of `frame`, whatever it was matched to before."""
        names = set(frame.design.names)
        given = {name if name in names else _spelled(name): b for name, b in self.given.items()}
        given = recoded(given, self.coding, frame)
        matched = {name: value for name, value in given.items() if name in names}
        if not matched:
            raise ArcsurvError(
                f"None of the prior's terms ({first_few(given)}) is among the model's "
                f"({first_few(frame.design.names)}). Terms are matched by name: rename them."
            )
        return replace(self, coefficients=matched, unused=[n for n in given if n not in names])

    @classmethod
    def for_fit(cls, earlier: object, frame: Frame, lam: float | str) -> "Prior":
        """`of`, unless `lam` leaves a prior nothing to do."""
        if lam == 0:
            raise ArcsurvError(
                "lam=0 is the fit on these rows alone, so it would ignore prior=. Leave out lam= "
                "to borrow from the prior, or prior= for standard errors and tests."
            )
        return cls.of(earlier, frame)

    def to_dict(self) -> dict[str, Any]:
        """The prior as JSON can hold it."""
        return dict(vars(self))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        matched = _published(saved["coefficients"])
        given = _published(saved.get("given", matched))
        return replace(cls(**saved), coefficients=matched, given=given)

    def values(self, names: list[str]) -> Floats:
        """A coefficient for each of `names`; 0 for one that the earlier model lacks."""
        return np.array([self.coefficients.get(name, 0.0) for name in names])

    def log_hazard_ratios(self, names: list[str], *, on_log_time: bool) -> Floats:
        """The coefficients with higher as worse, for a model that may be `on_log_time`."""
        if self.log_time_scale is not None:
            return -self.values(names) / self.log_time_scale
        return -self.values(names) if self.published and on_log_time else self.values(names)

    def centre(self, names: list[str], reported: Callable[[Floats], Floats]) -> Floats:
        """The coefficients as our likelihood takes them, where higher is worse.

        `reported` turns the likelihood's coefficients into those that our model shows. For a model
        on log time, that is a negative factor which depends a little on them.
        """
        values = self.values(names)
        centre = 1e-6 * values
        on_log_time = bool(values.any() and reported(centre) @ values < 0)
        if not on_log_time or (self.log_time_scale is None and not self.published):
            return self.log_hazard_ratios(names, on_log_time=False)
        for _ in range(4):
            centre = centre * (values @ values) / (reported(centre) @ values)
        return centre


def _fitted(earlier: object) -> dict[str, float]:
    params = getattr(earlier, "params", None)
    if not isinstance(params, pd.Series):
        hint = "Read a saved model with arcsurv.load(path). " if isinstance(earlier, str) else ""
        if hasattr(earlier, "causes"):
            hint = "Of a cause-specific model, pass one cause's fit, as in earlier[1]. "
        raise ArcsurvError(
            "prior must be the results of a regression, or a Series of coefficients by term, not "
            f"{type(earlier).__name__}. {hint}".strip()
        )
    # An aliased column had no effect, and the intercept and scales are always our own.
    ancillary = list(getattr(earlier, "ancillary", ()))
    return _published(params.drop(ancillary, errors="ignore").fillna(0))


def _published(coefficients: object) -> dict[str, float]:
    series = pd.Series(coefficients, dtype=object).rename(index=str)
    if series.index.has_duplicates:
        twice = first_few(series.index[series.index.duplicated()].unique())
        raise ArcsurvError(f"The prior gives {twice} more than once. Keep one value a term.")
    values = pd.to_numeric(series, errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        raise ArcsurvError(
            f"The prior's coefficients of {first_few(series.index[~np.isfinite(values)])} are not "
            "finite numbers. Correct them, or leave those terms out."
        )
    return dict(zip(series.index, values.tolist()))


def _spelled(name: str) -> str:
    """A call as a design would name it, so that I(age^2) matches I(age ** 2)."""
    if name.endswith(")"):
        with suppress(ArcsurvError):
            return label(parse_expression(name))
    return name
