"""A fitted PLANN."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Floats
from arcsurv.base import Model, Results, counts_of
from arcsurv.curves import read_times
from arcsurv.exceptions import ArcsurvError
from arcsurv.frame import Frame
from arcsurv.neural.effects import counterfactuals
from arcsurv.neural.hazards import Hazards, NetworkCurves
from arcsurv.neural.search import Trial, tabulate
from arcsurv.neural.training import Fit, Trainer
from arcsurv.plotting.curves import MOST_LABELLED
from arcsurv.plotting.network import plot_effect, plot_hazards
from arcsurv.regression.copied import Copied
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PERCENTILES = (95, 75, 50, 25, 5)


class PLANNResults(Results[Model]):
    """A fitted network. `predict` is minus the mean survival, restricted to the follow-up.

    Attributes
    ----------
    hidden : int
    decay : float
        Those of the chosen network.
    edges : ndarray
        Where the first interval starts, and where each ends.
    losses : ndarray
        The penalised loss that each start reached; nnet calls it ``value``.
    converged : bool
    nobs, n_events : int

    Examples
    --------
    >>> from arcsurv import PLANNModel, datasets
    >>> lung = datasets.load_lung()
    >>> res = PLANNModel.from_formula("Surv(time, status) ~ age + sex", lung).fit(2, 0.4)
    >>> print(res.summary())
    Partial logistic neural network (PLANN)
    ...
      n= 228, number of events= 165
    ...
    """

    kind = "plann"
    saved: ClassVar[dict[str, type]] = {
        "hazards": Hazards,
        "edges": np.ndarray,
        "hidden": int,
        "decay": float,
        "losses": np.ndarray,
        "converged": bool,
        "selection": pd.DataFrame,
        "concordance": float,
        "nobs": int,
        "n_events": int,
        "facts": list,
        "notes": list,
    }

    edges, losses = Copied[Floats](), Copied[Floats]()

    def __init__(
        self,
        model: Model,
        options: dict[str, Any],
        trainer: Trainer,
        fits: Sequence[Fit],
        selection: pd.DataFrame | None,
    ) -> None:
        super().__init__(model, options)
        self._trainer, self._fits = trainer, fits
        vars(self)["selection"] = selection  # where a saved model's is put too
        self.edges = trainer.intervals.edges
        self.hidden, self.decay = fits[0].recipe.hidden, fits[0].recipe.decay
        self.losses = np.array([fit.loss for fit in fits])
        self.converged = all(fit.converged for fit in fits)
        self.nobs, self.n_events = len(model.frame), int(model.frame.y.event.sum())
        self.facts = [
            *counts_of(model.frame),
            f"{len(self.edges) - 1} intervals, the last ending at {self.edges[-1]:g}",
            f"{self.hidden} hidden units, decay {self.decay:g}, "
            + (f"mean of {len(fits)} starts" if len(fits) > 1 else "one start"),
        ]
        self.notes = list(self.design.notes)
        if selection is not None and selection["decay"].nunique() > 1:
            self.notes.append("The decay is the one with the largest (log) evidence.")
        if selection is not None and selection["hidden"].nunique() > 1:
            self.notes.append(f"The hidden units were chosen by {options['criterion']}.")
        if not self.converged:
            self.notes.append("Training stopped before it converged. Use a larger decay or tol.")

    @cached_property
    def hazards(self) -> Hazards:
        """The mean of the starts, calibrated."""
        return self._trainer.hazards(self._fits, self.options["calibrate"])

    @property
    def selection(self) -> pd.DataFrame:
        """A row for each size and decay tried, from the first start.

        The columns are `hidden`, `decay`, `weights` (their number), `loglik`, `bic`, `nic`,
        `evidence` (its log; larger is better) and `chosen`. Under ``criterion="mse"`` there are
        `mse` and `accuracy` too.
        """
        if vars(self)["selection"] is None:
            trial = Trial(self._fits[0], self._trainer.criteria(self._fits[0]))
            vars(self)["selection"] = tabulate([trial]).assign(chosen=True)
        return vars(self)["selection"].copy()

    @cached_property
    def concordance(self) -> float:
        """Harrell's C on the fitted rows, across strata."""
        return float(self.scores_on(self.model.frame, scores=("concordance",))["concordance"])

    def curves_of(self, frame: Frame) -> NetworkCurves:
        """Products of 1 - h over the intervals."""
        return NetworkCurves(self.hazards, frame)

    def risk_of(self, frame: Frame) -> Floats:
        """Minus the restricted mean survival."""
        return self.curves_of(frame).risk()

    def summary(self) -> Summary:
        """The chosen network, and the table that it was chosen from."""
        table = self.selection.set_index("hidden")
        return Summary(
            "Partial logistic neural network (PLANN)",
            [*filter(None, [self.design.formula]), *self.facts],
            [table.assign(chosen=np.where(table["chosen"], "*", ""))],
            [f"Concordance= {self.concordance:.3f} on the fitted rows"],
            self.notes,
        )

    def hazard(self, newdata: Any = None) -> pd.DataFrame:
        """The hazard per unit of time, one row a subject and one column an interval.

        `newdata` is as in `predict`.

        Examples
        --------
        >>> from arcsurv import PLANNModel, datasets
        >>> lung = datasets.load_lung()
        >>> res = PLANNModel.from_formula("Surv(time, status) ~ sex", lung, intervals=4).fit()
        >>> res.hazard(lung.head(2)).shape
        (2, 4)
        """
        frame = self.frame_of(newdata)
        intervals = pd.IntervalIndex.from_breaks(np.unique(self.edges), name="time")
        rates = frame.expand(self.curves_of(frame).rates())
        return pd.DataFrame(rates, frame.source_index, intervals)

    def effect(self, variable: str, data: Any, times: ArrayLike | None = None) -> pd.DataFrame:
        """The mean risk of the event by each time, had every row each value of a variable.

        Parameters
        ----------
        variable : str
            A column of `data`. Every term that uses it moves with it.
        data : DataFrame or array
            The rows to average over, usually the fitted ones; of over 2,000, a fixed sample.
        times : array-like, optional
            By default, those by which a quarter, a half and three quarters of the intervals end.

        Returns
        -------
        DataFrame
            One row a value and one column a time.

        Examples
        --------
        >>> from arcsurv import PLANNModel, datasets
        >>> gbsg = datasets.load_gbsg()
        >>> res = PLANNModel.from_formula("Surv(time, status) ~ log(nodes) + age", gbsg).fit()
        >>> res.effect("nodes", gbsg, times=1825)[1825].is_monotonic_increasing
        True
        """
        if times is None:
            times = np.unique(np.quantile(self.edges[1:], [0.25, 0.5, 0.75], method="inverted_cdf"))
        grid = read_times(times)
        risks = {
            value: 1 - self.curves_of(frame).at(grid).mean()
            for value, frame in counterfactuals(self.design, variable, data)
        }
        return pd.DataFrame(risks).T.rename_axis(variable)

    def plot_effect(
        self, variable: str, data: Any, times: ArrayLike | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw `effect`, a line for each time."""
        return plot_effect(self.effect(variable, data, times), ax)

    def plot_hazard(self, newdata: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the hazard over time, on a log scale, where proportional hazards are parallel.

        Of more than 10 rows, those at five percentiles of risk are drawn.
        """
        frame = self.frame_of(newdata)
        if not len(frame):
            raise ArcsurvError("There is no hazard to plot: no row of the data is complete.")
        labels = frame.index
        if len(frame) > MOST_LABELLED:
            by_risk = np.argsort(self.risk_of(frame), kind="stable")
            frame = frame.take(by_risk[np.array(_PERCENTILES) * len(frame) // 100])
            labels = pd.Index([f"{p}th" for p in _PERCENTILES], name="Percentile of risk")
        return plot_hazards(np.unique(self.edges), self.curves_of(frame).rates(), labels, ax)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """`plot_hazard` for the fitted rows."""
        return self.plot_hazard(None, ax)
