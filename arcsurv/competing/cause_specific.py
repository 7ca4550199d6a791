"""A Cox model for each cause, in which the other causes are censorings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from arcsurv.arrays import Floats
from arcsurv.base import Model
from arcsurv.checks import check_choice
from arcsurv.columns import Level
from arcsurv.competing.cause_hazard import CauseHazardModel
from arcsurv.competing.cause_specific_results import CauseSpecificResults
from arcsurv.competing.causes import causes_in, find_cause, name_of
from arcsurv.competing.pooled import PooledCauseSpecificResults
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.plotting.style import literal, panels
from arcsurv.risk.riskset import TIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from arcsurv.regression.path import Path
    from arcsurv.solver.penalty import PenaltyFactory

Lambdas = str | float | Mapping[Level, str | float] | None


class CauseSpecificModel(Model):
    """A Cox model for the hazard of each cause, and from them all the absolute risk of each.

    Parameters
    ----------
    y : Surv
        An outcome with causes, such as ``Surv(time, status, censored=0)``. Delayed entry counts.
    X, strata, offset, weights, cluster, id, ties, missing
        As for `RegCoxModel`. Each cause has its own coefficients and baseline.

    Examples
    --------
    >>> from arcsurv import datasets
    >>> formula = "Surv(time, status, censored=0) ~ age + sex"
    >>> res = CauseSpecificModel.from_formula(formula, datasets.load_mgus2()).fit()
    >>> res[1].params.round(5).tolist()
    [0.01304, -0.02514]
    >>> res.incidence_curves({"age": [60, 80], "sex": ["F", "M"]}, cause=1).at(120).round(3)
    time  120.0
    0     0.075
    1     0.052
    """

    outcomes = ("causes",)
    can_impute = True

    def configure(self, ties: str = "efron", **unknown: Any) -> None:
        """Keep the rule for ties."""
        super().configure(**unknown)
        self.ties = check_choice("ties", ties, TIES)

    @cached_property
    def models(self) -> dict[Level, CauseHazardModel]:
        """The Cox model of each cause that occurs."""
        self.frame.require_events()
        return {
            cause: CauseHazardModel.from_frame(self.frame, cause=cause, ties=self.ties)
            for cause in causes_in(self.frame.y)
        }

    def loglike(self, params: ArrayLike) -> float:
        """The sum of the causes' log partial likelihoods, without any penalty.

        `params` has a column a cause, as in the results, or is those columns end to end.
        """
        return sum(model.loglike(own) for model, own in self._with_params(params))

    def score(self, params: ArrayLike) -> Floats:
        """The gradient of `loglike`, cause after cause."""
        return np.concatenate([model.score(own) for model, own in self._with_params(params)])

    def hessian(self, params: ArrayLike) -> Floats:
        """The Hessian of `loglike`, with a block a cause."""
        blocks = [model.hessian(own) for model, own in self._with_params(params)]
        return np.asarray(block_diag(*blocks))

    def _with_params(self, params: ArrayLike) -> list[tuple[CauseHazardModel, ArrayLike]]:
        """Each cause's model, with its own coefficients."""
        if isinstance(params, pd.DataFrame):
            columns = self._by_cause("params", params)
            return [(model, columns[cause]) for cause, model in self.models.items()]
        values, shape = np.asarray(params, object), (len(self.exog_names), len(self.models))
        if values.shape not in (shape, (shape[0] * shape[1],)):
            raise ArcsurvError(
                f"params must have {shape[0]:,} numbers for each of the {shape[1]} causes, and its "
                f"shape is {values.shape}. Give a column a cause, or those columns end to end."
            )
        return list(zip(self.models.values(), values.reshape(shape, order="F").T))

    def fit(
        self,
        penalty: str | PenaltyFactory | None = None,
        lam: Lambdas = None,
        *,
        prior: CauseSpecificResults | Mapping[Level, object] | None = None,
        **options: Any,
    ) -> CauseSpecificResults:
        """Fit every cause: without a penalty, unless `penalty`, `lam` or `prior` is given.

        Parameters
        ----------
        penalty, **options
            As in `RegCoxModel.fit`. Cross-validation chooses a lambda for each cause.
        lam : "cv", float, or a dict of these by cause
            The penalty's strength.
        prior : CauseSpecificResults, or a dict by cause, optional
            An earlier model of each cause, as in `RegCoxModel.fit`.
        """
        if isinstance(prior, CauseSpecificResults):
            prior = {cause: prior[cause] for cause in prior}
        elif not isinstance(prior, Mapping | None):
            raise ArcsurvError(
                "Each cause needs a prior of its own. Give the results of a CauseSpecificModel, "
                "or a dict from each cause to its earlier model."
            )
        lams = (
            self._by_cause("lam", lam)
            if isinstance(lam, Mapping)
            else dict.fromkeys(self.models, lam)
        )
        priors = {} if prior is None else self._by_cause("prior", prior)
        fits = {
            cause: model.fit(penalty, lams[cause], prior=priors.get(cause), **options)
            for cause, model in self.models.items()
        }
        # As the fits keep them: checked, copied, and with fold labels tied to their rows.
        kept = dict(next(iter(fits.values())).options)
        for name in ("lam", "prior"):
            kept[name] = {cause: fit.options[name] for cause, fit in fits.items()}
        if self.frame.incomplete is not None:
            return PooledCauseSpecificResults(self, kept, fits)
        return CauseSpecificResults(self, kept, fits)

    def fit_path(self, penalty: str | PenaltyFactory = "enet", **options: Any) -> CauseSpecificPath:
        """Fit every cause at each of many lambdas, as `RegCoxModel.fit_path` does."""
        paths = {cause: model.fit_path(penalty, **options) for cause, model in self.models.items()}
        return CauseSpecificPath(self, paths)

    def _by_cause(self, name: str, given: Mapping[Level, Any]) -> dict[Level, Any]:
        named = {find_cause(key, self.frame.y.causes or ()): value for key, value in given.items()}
        if absent := [repr(cause) for cause in self.models if cause not in named]:
            raise ArcsurvError(f"{name} has no entry for the cause {first_few(absent)}. Add one.")
        return named


class CauseSpecificPath(Mapping[Level, "Path[Any]"]):
    """A path for each cause: ``path[1]`` is that of cause 1's Cox model."""

    def __init__(self, model: CauseSpecificModel, paths: dict[Level, Path[Any]]) -> None:
        self.model, self._paths = model, paths

    def __getitem__(self, cause: Level) -> Path[Any]:
        return self._paths[find_cause(cause, tuple(self._paths))]

    def __iter__(self) -> Iterator[Level]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __contains__(self, cause: object) -> bool:
        return cause in self._paths

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients on the data's scale, a row for each cause and lambda."""
        return pd.concat({cause: path.params for cause, path in self.items()}, names=["cause"])

    def at(self, lam: Lambdas) -> CauseSpecificResults:
        """Full results at `lam`, which is one number or a dict by cause."""
        return self.model.fit(lam=lam, **next(iter(self.values()))._options)

    def plot(self) -> Figure:
        """Draw each cause's standardised coefficients against lambda."""
        figure, axes = panels(len(self), 1, (6.4, 3.6 * len(self)))
        for ax, (cause, path) in zip(axes, self.items()):
            path.plot(ax).set_title(literal(name_of(cause, "Cause")), loc="left")
        return figure

    def __repr__(self) -> str:
        return f"<CauseSpecificPath of the causes {first_few(map(repr, self))}>"
