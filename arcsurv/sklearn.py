"""The models as scikit-learn estimators, for `Pipeline`, `GridSearchCV` and the like."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from arcsurv.aft import AFTModel
from arcsurv.arrays import Floats
from arcsurv.base import Model, without_dropped_rows
from arcsurv.cox import ElasticNet, RegCoxModel
from arcsurv.curves import Curves, read_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import NewData
from arcsurv.formula.table import as_dataframe, is_table
from arcsurv.metrics import concordance
from arcsurv.neural import PLANNModel
from arcsurv.solver.penalty import PenaltyFactory
from arcsurv.surv import Surv

__all__ = ["AFTEstimator", "PLANNEstimator", "RegCoxEstimator", "SurvivalEstimator"]

_OUTCOME = (
    "Give a table of time and status, such as data[['time', 'status']], or scikit-survival's "
    "structured array."
)


class SurvivalEstimator(BaseEstimator):
    """What the estimators share. As everywhere in scikit-learn, rows are matched by position.

    Attributes
    ----------
    results_ : Results
        The fit, with its summary, curves and plots.
    unique_times_ : ndarray
        The training rows' distinct times.
    """

    _model: ClassVar[type[Model]]
    _settings: ClassVar[tuple[str, ...]]  # the parameters that go to the model, and not to its fit

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, DataFrame or scipy.sparse
            A DataFrame's text and category columns are factors.
        y : DataFrame, array or structured array
            Columns of time and status, or of start, stop and status. A column that is boolean, or
            is called `status` or `event`, is the status wherever it stands.
        sample_weight : array-like, optional
        """
        options = self._options()
        settings = {name: options.pop(name) for name in (*self._settings, "missing")}
        model = self._model(_outcome(y), X, weights=_by_position(sample_weight), **settings)
        self.results_ = model.fit(**options)
        self.unique_times_ = np.unique(model.frame.y.stop)
        validate_data(self, X, skip_check_array=True)
        return self

    def predict(self, X: Any) -> Floats:
        """One risk score a row; higher is worse."""
        check_is_fitted(self)
        return self.results_.predict(X).to_numpy()

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Harrell's C, on the rows without a missing value."""
        check_is_fitted(self)
        rows = NewData(X, _outcome(y), weights=_by_position(sample_weight))
        frame = without_dropped_rows(self.results_.frame_of(rows, outcome=True))
        risk = self.results_.risk_of(frame)
        return float(concordance(frame.y, risk, weights=frame.weights).estimate)

    def predict_survival_function(self, X: Any, return_array: bool = False) -> np.ndarray:
        """A function of time for each row; with `return_array`, its values at `unique_times_`."""
        return self._functions(X, return_array, survival=True)

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> np.ndarray:
        """As `predict_survival_function`, for the cumulative hazard."""
        return self._functions(X, return_array, survival=False)

    def _functions(self, X: Any, return_array: bool, survival: bool) -> np.ndarray:
        check_is_fitted(self)
        curves, times = self.results_.survival_curves(X), self.unique_times_
        if return_array:
            return (curves.at if survival else curves.cumhaz)(times, extend=True).to_numpy()
        rows = curves.expand(np.arange(len(curves.positions)))
        return np.array([RowCurve(curves, row, survival, times) for row in rows], object)

    def _options(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags


class PenalisedEstimator(SurvivalEstimator):
    """An estimator with coefficients and a penalty."""

    penalty: str | PenaltyFactory | None
    lam: str | float | None

    @property
    def coef_(self) -> Floats:
        """The coefficient of each column of the design."""
        return self.results_.params.to_numpy()[-len(self.results_.design.names) :]

    @property
    def lam_(self) -> float:
        """The lambda of the fit, given or chosen."""
        return self.results_.lam

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        l1_ratio = options.pop("l1_ratio")
        if self.penalty == "enet" or (self.penalty is None and self.lam is not None):
            options["penalty"] = ElasticNet(l1_ratio)
        return options


class RegCoxEstimator(PenalisedEstimator):
    """`RegCoxModel`, whose parameters and those of its `fit` these are.

    `l1_ratio` is that of the penalty "enet". `coef_` and `lam_` are the fit's.

    Examples
    --------
    >>> from arcsurv import datasets
    >>> lung = datasets.load_lung()
    >>> X, y = lung[["age", "sex"]], lung[["time", "status"]]
    >>> RegCoxEstimator(lam=0).fit(X, y).coef_.round(6).tolist()
    [0.017045, -0.513219]
    """

    _model, _settings = RegCoxModel, ("ties",)

    def __init__(
        self,
        penalty: str | PenaltyFactory = "enet",
        lam: str | float = "cv",
        *,
        l1_ratio: float = 0.5,
        ties: str = "efron",
        cv: int = 10,
        repeats: int = 1,
        rule: str = "min",
        scoring: str = "deviance",
        lams: ArrayLike | None = None,
        standardize: bool = True,
        tol: float = 1e-6,
        missing: str = "raise",
        seed: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.penalty, self.lam, self.l1_ratio, self.ties = penalty, lam, l1_ratio, ties
        self.cv, self.repeats, self.rule, self.scoring, self.lams = cv, repeats, rule, scoring, lams
        self.standardize, self.tol, self.missing = standardize, tol, missing
        self.seed, self.n_jobs = seed, n_jobs


class AFTEstimator(PenalisedEstimator):
    """`AFTModel`, whose parameters and those of its `fit` these are; by default unpenalised.

    `coef_` and `intercept_` are on log time, and `predict` is minus the linear predictor.
    """

    _model, _settings = AFTModel, ("dist",)

    def __init__(
        self,
        penalty: str | PenaltyFactory | None = None,
        lam: str | float | None = None,
        *,
        dist: str = "weibull",
        l1_ratio: float = 0.5,
        cv: int = 10,
        repeats: int = 1,
        rule: str = "min",
        scoring: str = "deviance",
        lams: ArrayLike | None = None,
        standardize: bool = True,
        tol: float = 1e-6,
        missing: str = "raise",
        seed: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.penalty, self.lam, self.dist, self.l1_ratio = penalty, lam, dist, l1_ratio
        self.cv, self.repeats, self.rule, self.scoring, self.lams = cv, repeats, rule, scoring, lams
        self.standardize, self.tol, self.missing = standardize, tol, missing
        self.seed, self.n_jobs = seed, n_jobs

    @property
    def intercept_(self) -> float:
        """The intercept of log time."""
        return float(self.results_.params.iloc[0])


class PLANNEstimator(SurvivalEstimator):
    """`PLANNModel`, whose parameters and those of its `fit` these are."""

    _model, _settings = PLANNModel, ("intervals", "yeo_johnson")

    def __init__(
        self,
        hidden: int | Sequence[int] = 8,
        decay: str | float | Sequence[float] = "evidence",
        *,
        intervals: int = 20,
        yeo_johnson: bool = True,
        starts: int = 5,
        criterion: str = "evidence",
        bias_decay: float | None = None,
        calibrate: bool = True,
        tol: float = 1e-6,
        missing: str = "raise",
        seed: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.hidden, self.decay, self.intervals = hidden, decay, intervals
        self.yeo_johnson, self.starts, self.criterion = yeo_johnson, starts, criterion
        self.bias_decay, self.calibrate, self.tol = bias_decay, calibrate, tol
        self.missing, self.seed, self.n_jobs = missing, seed, n_jobs


@dataclass(frozen=True, eq=False)
class RowCurve:
    """One row's curve as a function of time, with `x` and `y` to plot, as in scikit-survival."""

    curves: Curves
    row: float  # among the complete rows; NaN for a row with a missing value
    survival: bool
    x: Floats

    def __call__(self, times: ArrayLike) -> Floats:
        grid = read_times(times)
        cumhaz = np.full(len(grid), np.nan)
        if not np.isnan(self.row):
            cumhaz = self.curves.cumhaz_of(np.array([int(self.row)]), grid[None])[0]
        return (np.exp(-cumhaz) if self.survival else cumhaz).reshape(np.shape(times))[()]

    @property
    def y(self) -> Floats:
        """The values at `x`, the training rows' times."""
        return self(self.x)


def _by_position(values: ArrayLike | None) -> np.ndarray | None:
    return None if values is None else np.asarray(values)


def _outcome(y: Any) -> Surv:
    if isinstance(y, Surv):
        return y
    if isinstance(y, list) and y and isinstance(y[0], Surv):  # as scikit-learn splits one
        raise ArcsurvError(f"scikit-learn cannot split a Surv into folds. {_OUTCOME}")
    table = as_dataframe(y) if is_table(y) else pd.DataFrame(np.atleast_1d(y))
    if table.shape[1] not in (2, 3):
        raise ArcsurvError(f"y has the shape {table.shape}. {_OUTCOME}")
    columns = [column for _, column in table.items()]
    columns.sort(key=lambda c: c.dtype.kind == "b" or str(c.name).lower() in ("status", "event"))
    outcome = Surv(*columns)
    outcome.index = None  # a transformer may have given X another
    return outcome
