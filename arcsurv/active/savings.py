"""What a comparison of samplers found: learning curves, labels saved and bias."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice
from arcsurv.inference.wald import reach
from arcsurv.plotting.samplers import TITLES, plot_learning_curves, plot_learning_panels
from arcsurv.tables import ShownAsSummary, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WITHOUT_PRIOR = "_without_prior"
Ratios = TypeVar("Ratios", float, Floats)


def labels_saved(error_ratio: Ratios, n: float, N: float) -> Ratios:
    """The labels that random sampling needs for the same error, over the `n` used.

    Random sampling's error goes as 1/n - 1/N, and `error_ratio` is a sampler's error over that.

    >>> round(labels_saved(0.25, 100, 1000), 2)
    3.08
    """
    return 1 / (n * ((1 / n - 1 / N) * error_ratio + 1 / N))


@dataclass(frozen=True, eq=False, repr=False)
class SamplerComparison(ShownAsSummary):
    """The results of `compare_samplers`. Intervals are 95% ones for the mean over repeats.

    Attributes
    ----------
    table : DataFrame
        A row for each `repeat`, `sampler` and `round`: the columns of `ActiveSession.history`;
        `error`, the variance over test rows of x'b less x'b from the fit on all `n_rows` labels;
        and `risk_ratio`, their mean predicted risk at the horizon over that fit's. With a prior,
        `concordance_without_prior` and `error_without_prior` are those of plain random sampling.
    """

    table: pd.DataFrame

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each measure's `mean`, `lower` and `upper`, by sampler and round."""
        rows = [
            (sampler, measure, step, part["n_labelled"].mean(), *_mean_interval(part[measure]))
            for (sampler, step), part in self.table.groupby(["sampler", "round"], sort=False)
            for measure in TITLES
        ]
        columns = ["sampler", "measure", "round", "n_labelled", "mean", "lower", "upper"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def final(self) -> pd.DataFrame:
        """A row a sampler, after the last round.

        `labels`, `concordance` and `error` are means. `difference` (in concordance, from random
        sampling's), `labels_saved` and `risk_ratio` each have a `_lower` and an `_upper` too.
        """
        last = self.table.groupby(["sampler", "repeat"], sort=False).tail(1).set_index("repeat")
        random = last[last["sampler"] == "random"]
        if self._has_prior:
            random = random.assign(
                **{n: random[n + WITHOUT_PRIOR] for n in ("concordance", "error")}
            )
        rows = {}
        for sampler, own in last.groupby("sampler", sort=False):
            row = {"labels": own["n_labelled"].mean(), **own[["concordance", "error"]].mean()}
            intervals = {
                "difference": _mean_interval(own["concordance"] - random["concordance"]),
                "labels_saved": _saving_interval(own, random),
                "risk_ratio": _mean_interval(own["risk_ratio"]),
            }
            for name, interval in intervals.items():
                row |= dict(zip([name, f"{name}_lower", f"{name}_upper"], interval))
            rows[sampler] = row
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("sampler")

    @property
    def _has_prior(self) -> bool:
        return "error" + WITHOUT_PRIOR in self.table

    def summary(self) -> Summary:
        """Paired differences from random sampling, labels saved, and bias in absolute risk."""
        final = self.final.rename_axis(None)

        def with_interval(name: str, *before: str) -> pd.DataFrame:
            limits = {f"{name}_lower": "lower .95", f"{name}_upper": "upper .95"}
            return final[[*before, name, *limits]].rename(columns=limits | {name: _spaced(name)})

        tables = {
            "Concordance on test rows, and its paired difference from random": with_interval(
                "difference", "concordance"
            ),
            "Error in x'b, and labels saved against random": with_interval("labels_saved", "error"),
            "Mean predicted risk over that of the fit on all labels": with_interval("risk_ratio"),
        }
        facts = {
            "Paired repeats": self.table["repeat"].nunique(),
            "Labels": f"{final['labels'].max():,.0f} of {self.table['n_rows'].max():,}",
        }
        note = (
            "Labels saved is the number that random sampling needs for the same error, over the "
            "number used. A risk ratio away from 1 is a bias in absolute risk. The intervals allow "
            "for the splits and draws, not for another cohort."
        )
        with_prior = (
            "Every sampler has the prior, and is set against random sampling without it. So the "
            "row of random sampling shows what the prior alone saves."
        )
        notes = [note, with_prior] if self._has_prior else [note]
        return Summary("Comparison of samplers", facts, tables, notes=notes)

    def plot(self, ax: "Axes | None" = None, measure: str | None = None) -> "Axes | Figure":
        """Learning curves with bands: three panels, or one `measure`, as on your own `ax`.

        The measures are "concordance" (the default on `ax`), "error", "risk_ratio" and "rmse".
        """
        if ax is None and measure is None:
            return plot_learning_panels(self.curves)
        measure = check_choice("measure", measure or "concordance", TITLES)
        return plot_learning_curves(self.curves, measure, ax)


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _mean_interval(values: pd.Series) -> tuple[float, float, float]:
    mean, half = values.mean(), float(reach(0.05, values.count() - 1)) * values.sem()
    return mean, mean - half, mean + half


def _saving_interval(own: pd.DataFrame, random: pd.DataFrame) -> tuple[float, float, float]:
    """By the delta method on the log of the ratio of mean errors, repeat by repeat."""
    n, N = own["n_labelled"].mean(), own["n_rows"].mean()
    errors = pd.DataFrame({"own": own["error"], "random": random["error"]}).dropna()
    means = errors.mean()
    if n == N or not (means > 0).all():  # with every row labelled there is nothing to save
        return np.nan, np.nan, np.nan
    logs = _mean_interval(errors["own"] / means["own"] - errors["random"] / means["random"])
    saved, most, least = labels_saved(means["own"] / means["random"] * np.exp(logs), n, N)
    return saved, least, most
