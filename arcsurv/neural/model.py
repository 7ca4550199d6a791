"""The partial logistic artificial neural network (Biglarian et al., 2013)."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, TypeVar

import numpy as np

from arcsurv.base import Model
from arcsurv.checks import check_choice, check_count, check_flag, check_number, check_running
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning, warn
from arcsurv.neural.inputs import count_inputs
from arcsurv.neural.network import count_weights
from arcsurv.neural.results import PLANNResults
from arcsurv.neural.search import CRITERIA, search
from arcsurv.neural.training import Recipe, Trainer
from arcsurv.parallel import run_jobs

DECAYS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
BIAS_DECAY = 0.001
MAX_WEIGHTS = 10_000  # the optimiser and the criteria hold a square matrix of this size
MAX_INTERVALS = 1000  # the loss multiplies this many numbers of up to 2

Value = TypeVar("Value", int, float)


class PLANNModel(Model):
    """A neural network for the hazard in each interval of time, with time as an input.

    It assumes neither proportional hazards nor linear, additive effects. Weights and delayed
    entry are respected, strata are inputs, and an offset is refused.

    Parameters
    ----------
    y, X, strata, weights, cluster, missing
        As for every model. `from_formula` takes a formula and a table instead.
    intervals : int, default 20
        How many intervals to cut at quantiles of the event times. Ties may leave fewer.
    yeo_johnson : bool, default True
        Whether columns of more than five values are made roughly normal. All are standardised.

    Examples
    --------
    >>> from arcsurv import PLANNModel, datasets
    >>> gbsg = datasets.load_gbsg()
    >>> res = PLANNModel.from_formula("Surv(time, status) ~ .", gbsg).fit()
    >>> res.decay, round(res.concordance, 1)
    (1.6, 0.7)
    >>> res.survival_curves(gbsg.head(3)).at([365, 1825]).shape
    (3, 2)
    """

    def configure(self, intervals: int = 20, yeo_johnson: bool = True, **others: Any) -> None:
        super().configure(**others)
        check_number("intervals", check_count("intervals", intervals), 1, MAX_INTERVALS)
        if self.frame.offset.any():
            raise ArcsurvError(
                "PLANN has no log hazard ratio to add an offset to. Remove the offset, or enter "
                "its variable as a covariate."
            )
        self.intervals, self.yeo_johnson = int(intervals), check_flag("yeo_johnson", yeo_johnson)

    def fit(
        self,
        hidden: int | Sequence[int] = 8,
        decay: str | float | Sequence[float] = "evidence",
        *,
        starts: int = 5,
        criterion: str = "evidence",
        bias_decay: float | None = None,
        calibrate: bool = True,
        tol: float = 1e-6,
        seed: int = 0,
        n_jobs: int = 1,
        progress: bool | None = None,
    ) -> PLANNResults:
        """Choose the size and the decay, then average networks from several random starts.

        Parameters
        ----------
        hidden : int or list of int
            The number of hidden units, or those to choose from by `criterion`.
        decay : "evidence", float or list of float
            The weight decay, on nnet's scale. Of several, the one with the largest evidence is
            taken; ``"evidence"`` stands for 0.05, 0.1, 0.2, ..., 3.2, and for further doublings
            while the last is by far the best. If 3.2 is far ahead of 1.6, the rest are not tried.
        starts : int
            How many networks' log odds are averaged.
        criterion : {"evidence", "bic", "nic", "mse"}
            ``"mse"`` is the Brier score at the median event time, on 30% of the rows held out.
            The network that it chooses is still fitted to all rows.
        bias_decay : float, optional
            The decay on the output's bias. By default it is `decay` if that is one number, as
            in nnet, and otherwise 0.001.
        calibrate : bool
            Whether each interval's log odds are then shifted, to bring the mean curve to
            Kaplan-Meier's as far as the data allows.
        tol : float
            Training stops when a step gains less than this share of the loss.
        seed, n_jobs, progress
            The answer depends on the seed alone, not on the number of workers.

        Examples
        --------
        The paper's recipe:

        >>> from arcsurv import PLANNModel, datasets
        >>> data = datasets.make_interactions(2, 700, 0.2, seed=0)
        >>> model = PLANNModel.from_formula("Surv(time, status) ~ .", data)
        >>> res = model.fit(hidden=[2, 3, 5], decay=0.012, criterion="bic")
        >>> list(res.selection)
        ['hidden', 'decay', 'weights', 'loglik', 'bic', 'nic', 'evidence', 'chosen']
        """
        options = {key: deepcopy(value) for key, value in locals().items() if key != "self"}
        recipes = self._recipes(hidden, decay, bias_decay, tol, seed)
        check_count("starts", starts)
        check_flag("calibrate", calibrate)
        check_running(n_jobs, progress)
        check_choice("criterion", criterion, CRITERIA)
        trainer = self.trainer()
        run = partial(run_jobs, n_jobs=n_jobs, progress=progress, prefer="threads")
        fits, recipe, selection = [], recipes[0], None
        if len(recipes) > 1 or criterion == "mse":
            best, selection = search(
                trainer,
                recipes,
                run,
                criterion=criterion,
                adapt=isinstance(decay, str),
                calibrate=calibrate,
            )
            fits, recipe = [best], best.recipe
        fits += run(partial(trainer.train, recipe), range(len(fits), starts), label="starts")
        results = PLANNResults(self, options, trainer, fits, selection)
        if not results.converged:
            warn(results.notes[-1], ConvergenceWarning)
        return results

    def trainer(self) -> Trainer:
        """The rows as a network sees them."""
        return Trainer(self.frame, self.intervals, self.yeo_johnson)

    def _recipes(
        self, hidden: Any, decay: Any, bias_decay: Any, tol: Any, seed: Any
    ) -> list[Recipe]:
        positive = partial(check_number, strict=True)
        sizes = _candidates("hidden", hidden, check_count)
        if isinstance(decay, str):
            check_choice("decay, if it is not a number,", decay, ["evidence"])
        decays = DECAYS if isinstance(decay, str) else _candidates("decay", decay, positive)
        if bias_decay is None:
            bias_decay = decays[0] if len(decays) == 1 else BIAS_DECAY
        shared = (
            positive("bias_decay", bias_decay),
            positive("tol", tol),
            check_count("seed", seed, 0),
        )
        inputs = count_inputs(self.frame)
        if (weights := count_weights(inputs, sizes[-1])) > MAX_WEIGHTS:
            raise ArcsurvError(
                f"{sizes[-1]:,} hidden units on {inputs - 1:,} inputs make {weights:,} weights, "
                f"and the limit is {MAX_WEIGHTS:,} (arcsurv.neural.model.MAX_WEIGHTS). Use fewer "
                "units, columns or strata; a lasso Cox fit can choose the columns."
            )
        return [Recipe(size, each, *shared) for size in sizes for each in decays]


def _candidates(name: str, given: Any, check: Callable[[str, Any], Value]) -> list[Value]:
    """One value or several, checked and in order."""
    several = np.iterable(given) and not isinstance(given, str)
    values = sorted({check(name, value) for value in (given if several else [given])})
    if not values:
        raise ArcsurvError(f"{name} is empty. Give at least one value.")
    return values
