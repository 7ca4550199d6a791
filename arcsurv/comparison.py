"""Several models, refitted on the same folds and compared fold by fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from arcsurv.arrays import Bools, Floats
from arcsurv.base import Results, without_gaps
from arcsurv.checks import check_choice, check_count, check_number
from arcsurv.curves import read_times
from arcsurv.exceptions import ArcsurvError, warn
from arcsurv.frame import Frame
from arcsurv.metrics import evaluate
from arcsurv.metrics.evaluation import SCORES
from arcsurv.parallel import run_jobs
from arcsurv.plotting.differences import plot_differences
from arcsurv.selection import make_folds
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def compare_models(
    fits: Mapping[Any, Results],
    data: Any = None,
    cv: Any = 5,
    *,
    repeats: int = 1,
    scores: Sequence[str] = ("concordance", "brier"),
    times: Any = None,
    alpha: float = 0.05,
    seed: int = 0,
    n_jobs: int = 1,
    progress: bool | None = None,
) -> "ModelComparison":
    """Refit each model without each fold, its tuning included, and score it on that fold.

    Only rows that every model can use take part. Folds keep any model's clusters whole, and every
    score uses the first model's weights.

    Parameters
    ----------
    fits : dict
        Fitted models by name. The first is the one that the others are compared with.
    data : DataFrame, optional
        By default, the rows that the models were fitted on.
    cv : int or array-like
        A number of folds, or a fold label for each row.
    repeats : int
        How many times the rows are dealt into folds.
    scores : list of str
        Any of those that `evaluate` gives.
    times : array-like, optional
        As in `evaluate`. By default, the deciles of the event times that every fold reaches.
    alpha : float
        The intervals have level 1 - alpha.
    seed, n_jobs, progress
        The answer depends on the seed alone, not on the number of workers.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> data = datasets.load_veteran()
    >>> fits = {
    ...     x: RegCoxModel.from_formula(f"Surv(time, status) ~ {x}", data).fit(lam=0)
    ...     for x in ("age", "karno")
    ... }
    >>> bool(compare_models(fits, data, cv=5).table.loc["karno", "concordance_diff"] > 0.1)
    True
    """
    if (
        not isinstance(fits, Mapping)
        or not fits
        or not all(isinstance(f, Results) for f in fits.values())
    ):
        raise ArcsurvError('fits must be a dict of fitted models, such as {"cox": model.fit()}.')
    scores = [
        check_choice("A score", name, SCORES)
        for name in dict.fromkeys(np.atleast_1d(scores).tolist())
    ]
    alpha = check_number("alpha", alpha, 0, 1, strict=True)
    frames = _common_rows({name: _frame_of(name, fit, data) for name, fit in fits.items()})
    first = next(iter(frames.values()))

    rng = np.random.default_rng(check_count("seed", seed, 0))
    if check_count("repeats", repeats) > 1 and np.ndim(cv):
        raise ArcsurvError("Given folds cannot be dealt again. Leave repeats at 1.")
    clustered = replace(first, cluster=_joint_clusters(list(frames.values())))
    dealt = [make_folds(clustered, cv, rng) for _ in range(repeats)]
    held_out = {(r, int(k)): folds == k for r, folds in enumerate(dealt) for k in np.unique(folds)}
    grid = (
        _reachable_deciles(first, list(held_out.values())) if times is None else read_times(times)
    )

    keys = [(name, *split) for name in fits for split in held_out]
    same_strata = all(np.array_equal(frame.strata, first.strata) for frame in frames.values())
    answers = run_jobs(
        partial(_score, scores=scores, times=grid, weights=first.weights, stratified=same_strata),
        [(key[0], fits[key[0]], frames[key[0]], held_out[key[1:]]) for key in keys],
        n_jobs=n_jobs,
        progress=progress,
        label="Comparing models",
    )
    if unscored := np.isnan(answers).any(axis=1).sum():
        warn(
            f"{unscored} of {len(keys)} held-out folds cannot give every score, and are left out "
            "of those means. If the folds are small, use fewer."
        )
    index = pd.MultiIndex.from_tuples(keys, names=["model", "repeat", "fold"])
    return ModelComparison(pd.DataFrame(answers, index, scores), len(first), grid, alpha)


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison:
    """What `compare_models` gives.

    Attributes
    ----------
    scores : DataFrame
        The held-out scores, by model, repeat and fold.
    nobs : int
        The rows that took part.
    times : ndarray
        The horizons of the scores.
    """

    scores: pd.DataFrame
    nobs: int
    times: Floats
    alpha: float

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each model's mean scores, then `_diff` from the first model, `_lower`, `_upper`.

        Folds share most of their training rows, so the variance of a mean difference is
        (1 / splits + 1 / (folds - 1)) times that of the differences (Nadeau and Bengio, 2003).
        """
        columns, n_folds = {}, len(self.scores.index.unique("fold"))
        for score in self.scores:
            differences = self.differences(score)
            mean, count = differences.mean(), differences.count().clip(lower=1)
            se = differences.std() * np.sqrt(1 / count + 1 / (n_folds - 1))
            margin = se * stdtrit(count - 1, 1 - self.alpha / 2)
            columns[score] = self._by_split(score).mean()
            columns |= {
                f"{score}_diff": mean,
                f"{score}_lower": mean - margin,
                f"{score}_upper": mean + margin,
            }
        return pd.DataFrame(columns)

    def differences(self, score: str = "concordance") -> pd.DataFrame:
        """Each model's score less the first model's: a row a split, a column a model."""
        by_split = self._by_split(check_choice("score", score, list(self.scores)))
        return by_split.sub(by_split.iloc[:, 0], axis=0)

    def summary(self) -> Summary:
        """The table, a score at a time."""
        index, level = self.scores.index, f"{100 * (1 - self.alpha):g}%"
        heads = {
            "": "mean",
            "_diff": "difference",
            "_lower": f"lower {level}",
            "_upper": f"upper {level}",
        }
        tables = {
            score: pd.DataFrame({head: self.table[score + end] for end, head in heads.items()})
            for score in self.scores
        }
        design = f"{len(index.unique('repeat'))} x {len(index.unique('fold'))} folds"
        note = f"Differences are from {self.table.index[0]}, on the same folds."
        return Summary("Held-out scores", [f"n= {self.nobs}, {design}"], tables, notes=[note])

    def plot(self, ax: "Axes | None" = None, *, score: str | None = None) -> "Axes":
        """Draw each model's differences from the first in one score, by default the first."""
        score = self.scores.columns[0] if score is None else score
        differences = self.differences(score)
        interval = self.table[[f"{score}_{end}" for end in ("diff", "lower", "upper")]]
        return plot_differences(differences, interval.to_numpy(), score, 1 - self.alpha, ax)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def _by_split(self, score: str) -> pd.DataFrame:
        return self.scores[score].unstack("model")[self.scores.index.unique("model")]


def _frame_of(name: Any, fit: Results, data: Any) -> Frame:
    """The data as this model reads it, with the kind of weights and clusters it was fitted with."""
    fitted, frame = fit.model.frame, fit.frame_of(data, outcome=True)
    lost_weights = (
        np.ptp(fitted.weights) > 0 and np.ptp(frame.weights) == 0 if len(frame) else False
    )
    if not lost_weights and (fitted.cluster is None or frame.cluster is not None):
        return frame
    kept = np.isin(frame.positions, fitted.positions)
    if frame.source_index.equals(fitted.source_index) and _same_outcome(frame.take(kept), fitted):
        return replace(frame.take(kept), weights=fitted.weights, cluster=fitted.cluster)
    raise ArcsurvError(
        f"{name!r} was fitted with weights or clusters that this data does not hold. Keep them in "
        "a column that the model names, or compare on the rows that it was fitted on."
    )


def _same_outcome(one: Frame, other: Frame) -> bool:
    entries = [np.zeros(len(f)) if f.y.start is None else f.y.start for f in (one, other)]
    return (
        np.array_equal(one.y.event, other.y.event)
        and np.allclose(one.y.stop, other.y.stop, atol=0)
        and np.allclose(entries[0], entries[1], atol=0)
    )


def _common_rows(frames: dict[Any, Frame]) -> dict[Any, Frame]:
    common = reduce(np.intersect1d, [frame.positions for frame in frames.values()])
    frames = {name: f.take(np.isin(f.positions, common)) for name, f in frames.items()}
    (reference, first), *others = frames.items()
    for name, frame in others:
        if not (frame.source_index.equals(first.source_index) and _same_outcome(frame, first)):
            raise ArcsurvError(
                f"{name!r} and {reference!r} have different rows or outcomes, so they cannot "
                "be compared. Give them the same Surv(...) and the same data."
            )
    if not first.y.event.any():
        raise ArcsurvError(f"No event is among the {len(first):,} rows that every model can use.")
    return frames


def _joint_clusters(frames: list[Frame]) -> Any:
    """Groups of rows that no model's clusters cross."""
    clusterings = [frame.cluster for frame in frames if frame.cluster is not None]
    groups = np.arange(len(frames[0]))
    while clusterings:
        before = groups
        for cluster in clusterings:
            groups = pd.Series(groups).groupby(cluster).transform("min").to_numpy()
        if np.array_equal(groups, before):
            return np.unique(groups, return_inverse=True)[1]
    return None


def _reachable_deciles(frame: Frame, held_out: list[Bools]) -> Floats:
    latest = min(frame.y.stop[rows].max() for rows in held_out)
    return np.unique(
        np.quantile(frame.y.stop[frame.y.event], np.arange(1, 10) / 10).clip(max=latest)
    )


def _score(
    task: tuple[Any, Results, Frame, Bools],
    *,
    scores: list[str],
    times: Floats,
    weights: Floats,
    stratified: bool,
) -> Floats:
    name, fit, frame, held_out = task
    test = without_gaps(frame.take(held_out))
    try:
        refitted = fit.refit(frame.take(~held_out))
        curves, risk, strata = refitted.curves_of(test), refitted.risk_of(test), test.strata
        if not stratified:  # all rank the same pairs, so a stratum's baseline must count as risk
            strata = np.zeros(len(test), np.int64)
            if curves.risk_strata is not None and test.design.strata_labels:
                risk = -curves.rmst(times.max(), extend=True).to_numpy()
        return evaluate(
            test.y,
            risk,
            curves,
            times=times,
            weights=weights[held_out],
            strata=strata,
            scores=scores,
        ).to_numpy()
    except ArcsurvError as error:
        raise ArcsurvError(f"Refitting or scoring {name!r} on a fold failed. {error}") from error
