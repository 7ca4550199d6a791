"""Models' scores, and their paired differences."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice
from arcsurv.inference.wald import reach
from arcsurv.numerics import critical_value
from arcsurv.plotting.differences import plot_differences
from arcsurv.tables import ShownAsSummary, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(ShownAsSummary):
    """What `compare_models` gives.

    Attributes
    ----------
    scores : DataFrame
        The held-out scores, by model, repeat and fold. Frozen models have one row each.
    nobs : int
        The rows that took part.
    times : ndarray
        The horizons of the scores.
    """

    scores: pd.DataFrame
    nobs: int
    times: Floats
    alpha: float
    facts: list[str]
    notes: list[str]
    paired_se: pd.DataFrame | None = None  # of frozen models' differences, by model and score

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each model's mean scores, then `_diff` from the first model, `_lower`, `_upper`.

        Folds share most of their training rows, so the variance of a mean difference is
        (1 / splits + 1 / (folds - 1)) times that of the differences (Nadeau and Bengio, 2003).
        That of frozen models comes from each row's influence on the difference.
        """
        columns, n_folds = {}, len(self.scores.index.unique("fold"))
        for score in self.scores:
            differences = self.differences(score)
            mean, count = differences.mean(), differences.count().clip(lower=1)
            if self.paired_se is None:
                se = differences.std() * np.sqrt(1 / count + 1 / (n_folds - 1))
                margin = se * reach(self.alpha, count - 1)
            else:
                margin = self.paired_se[score] * critical_value(self.alpha)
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
            "": "mean" if self.paired_se is None else "score",
            "_diff": "difference",
            "_lower": f"lower {level}",
            "_upper": f"upper {level}",
        }
        tables = {
            score: pd.DataFrame({head: self.table[score + end] for end, head in heads.items()})
            for score in self.scores
        }
        title, how = "Scores of frozen models", "The models were not refitted."
        if self.paired_se is None:
            folds = f"{len(index.unique('repeat'))} x {len(index.unique('fold'))} folds"
            title = "Held-out scores of refitted models"
            how = f"Each model was refitted on these rows, in {folds}, and scored on each fold."
        paired = f"Differences are from {self.table.index[0]}, on the same rows."
        return Summary(title, self.facts, tables, notes=[how, paired, *self.notes])

    def plot(self, ax: "Axes | None" = None, *, score: str | None = None) -> "Axes":
        """Draw each model's differences from the first in one score, by default the first."""
        score = self.scores.columns[0] if score is None else score
        differences = self.differences(score)
        interval = self.table[[f"{score}_{end}" for end in ("diff", "lower", "upper")]]
        return plot_differences(differences, interval.to_numpy(), score, 1 - self.alpha, ax)

    def _by_split(self, score: str) -> pd.DataFrame:
        return self.scores[score].unstack("model")[self.scores.index.unique("model")]
