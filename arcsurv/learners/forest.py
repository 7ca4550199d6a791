"""scikit-survival's random survival forest, behind arcsurv's formulas and results."""

from functools import partial
from math import isqrt
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.base import Model, Results, counts_of
from arcsurv.checks import check_count, check_running, check_size
from arcsurv.curves import Curves, GridCurves, last_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.io import PathLike
from arcsurv.learners.support import refuse_entry_and_offset, require_covariates
from arcsurv.linalg.chunks import chunks
from arcsurv.parallel import interruptibly, run_jobs
from arcsurv.regression.copied import Copied
from arcsurv.surv import Surv
from arcsurv.tables import Summary

_GROVE = 25  # trees that one job grows
_MOST_CUTS = 64
_ROWS_AT_ONCE = 20_000


class SurvivalForestModel(Model):
    """A random survival forest. It needs the extra ``arcsurv[forest]``.

    Weights are respected, and a stratum is one more input. Delayed entry and offsets are refused.

    Examples
    --------
    >>> from arcsurv.datasets import load_veteran
    >>> veteran = load_veteran()
    >>> res = SurvivalForestModel.from_formula("Surv(time, status) ~ .", veteran).fit(trees=10)
    >>> res.survival_curves(veteran.head(2)).at([30, 90]).shape
    (2, 2)
    """

    def configure(self, **settings: Any) -> None:
        """Refuse what the forest cannot respect."""
        super().configure(**settings)
        require_covariates(self.frame, "The survival forest")
        refuse_entry_and_offset(self.frame, "The survival forest")

    def fit(
        self,
        trees: int = 200,
        *,
        min_leaf: int = 15,
        max_features: int | None = None,
        max_times: int = 100,
        seed: int = 0,
        n_jobs: int = 1,
        progress: bool | None = None,
    ) -> "SurvivalForestResults":
        """Grow the trees on bootstrap samples, splitting by the log-rank statistic.

        Parameters
        ----------
        trees : int
        min_leaf : int
            The fewest rows in a leaf.
        max_features : int, optional
            The most columns tried at each split; by default the square root of their number.
        max_times : int
            Every node stores a curve, so more event times than this are merged at their quantiles.
        seed, n_jobs, progress
            The forest depends on the seed alone, not on the number of workers.
        """
        options = {key: value for key, value in locals().items() if key != "self"}
        frame, y = self.frame, self.frame.y
        check_running(n_jobs, progress)
        trees, min_leaf = check_count("trees", trees), check_count("min_leaf", min_leaf)
        knots = np.unique(y.stop[y.event])
        if len(knots) > check_count("max_times", max_times, 2):
            shares = np.arange(1, max_times + 1) / max_times
            knots = np.unique(np.quantile(y.stop[y.event], shares, method="inverted_cdf"))
        nodes = trees * (1 + len(frame) // min_leaf)
        check_size("A forest", nodes, 2 * len(knots), "Use fewer trees or a larger min_leaf.")
        forest_class = _forest_class()
        cuts = [_cuts(column) for column in frame.with_strata_as_columns().T]
        tried = isqrt(len(cuts)) if max_features is None else max_features
        settings = {
            "min_samples_leaf": min_leaf,
            "min_samples_split": 2 * min_leaf,
            "max_features": min(check_count("max_features", tried), len(cuts)),
        }
        rng = np.random.default_rng(check_count("seed", seed, 0))
        groves = [
            forest_class(min(_GROVE, left), random_state=int(rng.integers(2**31)), **settings)
            for left in range(trees, 0, -_GROVE)
        ]
        outcome = _ranked_outcome(y, knots)
        weights = frame.weights if np.ptp(frame.weights) else None
        forest, *others = run_jobs(
            partial(_grow, _ranks(frame, cuts), outcome, weights),
            groves,
            n_jobs=n_jobs,
            progress=progress,
            label="Forest",
            prefer="threads",
        )
        forest.estimators_ += [tree for grove in others for tree in grove.estimators_]
        return SurvivalForestResults(
            self, options, forest.set_params(n_estimators=trees), knots, cuts
        )


class SurvivalForestResults(Results):
    """A fitted forest. `predict` is its ensemble mortality: the summed cumulative hazard.

    Attributes
    ----------
    forest : sksurv.ensemble.RandomSurvivalForest
        Its inputs are ranks among each column's `cuts`, and its times are ranks.
    knots : ndarray
        The times at which the curves step.
    nobs, n_events : int
    """

    knots = Copied[Floats]()

    def __init__(
        self,
        model: Model,
        options: dict[str, Any],
        forest: Any,
        knots: Floats,
        cuts: list[Floats],
    ) -> None:
        super().__init__(model, options)
        self.forest, self.knots, self.cuts = forest, knots, cuts
        frame = model.frame
        self.nobs, self.n_events = len(frame), int(frame.y.event.sum())
        self.follow_up = last_times(frame.y.stop, frame.strata, frame.n_strata)

    def risk_of(self, frame: Frame) -> Floats:
        """The ensemble mortality."""
        inputs = _ranks(frame, self.cuts)
        blocks = (inputs[rows] for rows in chunks(len(frame), 1, _ROWS_AT_ONCE))
        return np.concatenate([np.empty(0), *map(self.forest.predict, blocks)])

    def curves_of(self, frame: Frame) -> Curves:
        """The mean of the trees' Kaplan-Meier curves."""
        return _ForestCurves(self, frame)

    def summary(self) -> Summary:
        """The size of the forest. It has no coefficients to show."""
        forest = self.forest
        leaves = np.mean([tree.tree_.n_leaves for tree in forest.estimators_])
        facts = [
            *filter(None, [self.design.formula]),
            *counts_of(self.model.frame),
            f"{forest.n_estimators} trees on {forest.n_features_in_} inputs",
            f"{leaves:.1f} leaves a tree, of {forest.min_samples_leaf} rows or more",
            f"curves step at {len(self.knots)} times",
        ]
        return Summary("Random survival forest", facts, notes=self.design.notes)

    def save(self, path: PathLike) -> None:
        """Refused: scikit-survival's trees have no form but pickle's."""
        raise ArcsurvError(
            "A survival forest cannot be saved as JSON. Use pickle, which keeps the rows too."
        )


class _ForestCurves(GridCurves):
    def __init__(self, results: SurvivalForestResults, frame: Frame) -> None:
        follow_up = results.follow_up[frame.strata]
        super().__init__(
            frame.source_index, frame.positions, results.knots, follow_up, stepwise=True
        )
        self._forest, self._inputs = results.forest, _ranks(frame, results.cuts)

    def _at_knots(self, rows: Ints) -> Floats:
        survival = self._forest.predict_survival_function(self._inputs[rows], return_array=True)
        with np.errstate(divide="ignore"):
            return -np.log(survival[:, self._forest.is_event_time_].clip(max=1))


def _grow(inputs: np.ndarray, outcome: np.ndarray, weights: Floats | None, grove: Any) -> Any:
    """Fit a grove in steps, so that one which Ctrl-C leaves behind is soon over."""
    for trees in chunks(grove.n_estimators, len(inputs)):
        grove.set_params(n_estimators=trees.stop, warm_start=True)
        interruptibly(partial(grove.fit, inputs, outcome, sample_weight=weights))
    return grove.set_params(warm_start=False)


def _ranked_outcome(y: Surv, knots: Floats) -> np.ndarray:
    """An event counts at the knot that ends its interval, a censored row at the last it reached."""
    reached = knots.searchsorted(y.stop, "right")
    rank = np.where(y.event, knots.searchsorted(y.stop) + 1, reached + (reached == len(knots)))
    if np.ptp(rank) == 0:  # scikit-survival cannot predict from a single time
        raise ArcsurvError("Every row has its event at one time, so a forest has nothing to learn.")
    return np.rec.fromarrays([y.event, rank + 1], dtype=[("event", bool), ("time", float)])


def _cuts(column: Floats) -> Floats:
    """Where a column may be split. scikit-survival's time is the rows times the places to try."""
    values = np.unique(column)
    below = np.unique(
        np.linspace(0, len(values) - 2, min(len(values) - 1, _MOST_CUTS)).round().astype(int)
    )
    return values[below] / 2 + values[below + 1] / 2


def _ranks(frame: Frame, cuts: list[Floats]) -> np.ndarray:
    """Trees work in float32, which would blur a column with a large mean, but not its ranks."""
    columns = frame.with_strata_as_columns().T
    return np.array([c.searchsorted(x) for x, c in zip(columns, cuts)], np.float32).T


def _forest_class() -> Any:
    try:
        from sksurv.ensemble import RandomSurvivalForest
    except ImportError as error:
        raise ArcsurvError(
            "The survival forest needs scikit-survival. Install it with "
            '`pip install "arcsurv[forest]"` or `pip install scikit-survival`.'
        ) from error
    return RandomSurvivalForest
