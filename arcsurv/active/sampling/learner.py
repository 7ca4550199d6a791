"""The statistics of a study: weigh the labels, fit them, and draw the next batch."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.sampling.labelled import Labels
from arcsurv.active.sampling.models import StudyResults, study_model
from arcsurv.active.sampling.notes import sampling_notes
from arcsurv.active.sampling.projection import checked_sizes, project
from arcsurv.active.sampling.proxy import Proxies, Proxy
from arcsurv.active.sampling.proxy_kinds import check_proxy
from arcsurv.active.sampling.samplers import Sampler, checked_selection, sampler_from
from arcsurv.active.sampling.samplers.importance import ImportanceSampler, from_prior
from arcsurv.active.sampling.samplers.random import RandomSampler, at_random
from arcsurv.active.sampling.state import State
from arcsurv.active.sampling.weights import SamplingWeights, weigh
from arcsurv.arrays import Floats, Ints
from arcsurv.base import Results
from arcsurv.checks import check_choice, check_number
from arcsurv.columns import Level
from arcsurv.cox import CoxResults
from arcsurv.curves import Curves
from arcsurv.exceptions import ArcsurvError, ConvergenceWarning
from arcsurv.frame import Frame
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.regression import AnyResults
from arcsurv.risk.riskset import TIES
from arcsurv.solver.penalty import PenaltyFactory
from arcsurv.surv import Surv
from arcsurv.transfer import Prior

__all__ = ["Labels", "Learner"]


class Learner:
    """Fits and draws for N `rows` of `frame` (by default all), which has no outcome.

    `Labels` and `proxy` cover those N rows, and row numbers count within them.
    Every answer depends on the `Labels` passed and on no earlier call, so a study that is resumed
    goes on as it would have.
    """

    def __init__(
        self,
        frame: Frame,
        *,
        rows: Ints | None = None,
        sampler: str | Sampler = "importance",
        proxy: Surv | Sequence[Surv | Floats] | None = None,
        model: str = "cox",
        cause: Level | None = None,
        prior: object = None,
        penalty: str | PenaltyFactory = "enet",
        lam: float | str = "cv",
        ties: str = "efron",
        horizon: float | None = None,
        seed: int = 0,
    ) -> None:
        self.frame = frame
        self.sampler = sampler_from(sampler)
        self.model = study_model(model, cause, frame)
        self.ties = check_choice("ties", ties, TIES)
        self.horizon = None if horizon is None else check_number("horizon", horizon, strict=True)
        self.prior = None if prior is None else self._matched(prior, lam)
        self.options: dict[str, Any] = {"penalty": penalty, "lam": lam, "seed": seed}
        self.rows = np.arange(len(frame)) if rows is None else rows
        self.Z = InMemoryMatrix.of_rows(
            frame.X, None if len(self.rows) == len(frame) else self.rows
        )
        self.strata, self.offset = frame.strata[self.rows], frame.offset[self.rows]
        proxies = [proxy] if isinstance(proxy, Surv) else list(proxy or [])
        for place, one in enumerate(proxies, 1):
            name = "The proxy" if len(proxies) == 1 else f"Proxy {place} of {len(proxies)}"
            check_proxy(one, name, frame.index[self.rows])
        self.proxies = None
        if proxies:
            served = [self.served(one) if isinstance(one, Surv) else one for one in proxies]
            offset = -self.offset if self.model.on_log_time else self.offset
            self.proxies = Proxies(served, self.Z, self.strata, offset, self.ties)

    @property
    def reweighted(self) -> bool:
        """Whether the sampler must know how the first labels came about."""
        return bool(getattr(self.sampler, "reweighted", False))

    def weights(self, labels: Labels) -> Floats:
        """The weight of each of `labels.rows` in the fit; their mean is 1."""
        weights = self._weigh(labels)
        return np.ones(len(labels.rows)) if weights is None else weights.normalised

    def effective_size(self, labels: Labels) -> float:
        """Kish's effective number of labels."""
        weights = self._weigh(labels)
        return len(labels.rows) if weights is None else weights.effective_size

    def served(self, y: Surv) -> Surv:
        """The single-event outcome that the sampling serves."""
        return y if y.causes is None else self.model.served(y)

    def regression(self, fit: Results[Any]) -> AnyResults:
        """The regression of the served outcome: `fit` itself, or one cause's part of it."""
        return self.model.regression(fit)

    def one_outcome(self, fit: Results[Any]) -> Results[Any]:
        """Results whose scores and curves are those of the served outcome."""
        return fit.for_cause(self.model.cause)

    def notes(self, labels: Labels) -> list[str]:
        """What a reader of the results should know about the sampling."""
        return self._notes(labels, self._weigh(labels))

    def fit(self, labels: Labels, **changes: Any) -> StudyResults | None:
        """The model on the labels with their weights, or None while events are too few.

        `changes` are `ties` or options of the model's `fit`. At lam=0 the prior is left out.
        """
        y, strata = self.served(labels.y), self.strata[labels.rows]
        if not (labels.enough(y.event) and self.model.can_fit(y, strata, self.frame.n_strata)):
            return None
        weights = self._weigh(labels)
        frame = self._labelled_frame(labels, weights)
        options = self.options | changes
        earlier = options.pop("prior", None if options["lam"] == 0 else self.prior)
        if earlier is not None:
            gain = 1.0 if weights is None else weights.precision_gain
            options["prior"] = replace(self._matched(earlier, options["lam"]), precision_gain=gain)
        fit = self.model.fit(frame, options.pop("ties", self.ties), options)
        notes = self._notes(labels, weights)
        if weights is None:
            return fit.adjusted(notes=notes)
        return fit.adjusted(partial(weights.score_variance, cluster=frame.cluster), notes)

    def project(self, labels: Labels, sizes: object) -> pd.DataFrame:
        """The standard errors that `fit(lam=0)` is expected to have at each number of labels."""
        counts, current = checked_sizes(sizes, labels), self.fit(labels)
        with warnings.catch_warnings():  # a term that has no estimate yet is projected all the same
            warnings.simplefilter("ignore", ConvergenceWarning)
            plain = self.fit(labels, lam=0)
        if current is None or plain is None:
            raise ArcsurvError(
                f"A projection needs a fit, and the {len(labels.rows):,} labels hold too few "
                "events for one. Label more rows first."
            )
        state, target = self.state(labels, current), None
        weights = self._weigh(labels, keep_equal=self.reweighted)
        if not self._is_greedy(labels) and not np.isnan(labels.probability).any():
            # A user's sampler is expected to go on as it began.
            aim = getattr(self.sampler, "target", lambda state: state.probability + 1e-9)
            target = aim(state)
        return project(self.regression(plain), state, labels, weights, target, counts)

    def draw(
        self, labels: Labels, fit: Results[Any] | None, n: int, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Up to `n` available rows, and every row's P once they are drawn."""
        n = min(n, int(labels.available.sum()))
        if n == 0:
            return np.empty(0, np.int64), labels.probability
        if fit is not None:
            rows, q = self._select(labels, fit, n, rng)
        elif self.prior is not None and isinstance(self.sampler, ImportanceSampler):
            beta = self.prior.log_hazard_ratios(
                self.frame.design.names, on_log_time=self.model.on_log_time
            )
            rows, q = from_prior(
                self.Z, self.Z.combine(beta * self.Z.scale), self.strata, labels, n, rng
            )
        else:
            rows, q = at_random(labels.probability, labels.available, n, rng)
        return rows, labels.probability + (1 - labels.probability) * q

    def state(self, labels: Labels, fit: Results[Any]) -> State:
        """What the sampler is shown."""
        y, own = self.served(labels.y), self.regression(fit)
        slope, ridge_share = (
            self.model.hazard_slope(own),
            1 - getattr(own.estimate.penalty, "l1_ratio", 1),
        )
        return State(
            fit=fit,
            beta=slope * own.beta,
            ridge=max(1.0, len(y) * own.lam * ridge_share),
            curves=None if isinstance(fit, CoxResults) else partial(self._curves, fit),
            ties=self.ties,
            Z=self.Z,
            strata=self.strata,
            offset=slope * self.offset,
            rows=labels.rows,
            y=y,
            label_weights=own.model.frame.weights,
            available=labels.available,
            probability=labels.probability,
            proxy=self._proxy(labels),
            horizon=self.horizon or float(np.median(y.stop[y.event])),
        )

    def _labelled_frame(self, labels: Labels, weights: SamplingWeights | None) -> Frame:
        """The labelled rows as a whole table: the others must not count as dropped."""
        frame = self.frame.take(self.rows[labels.rows])
        return replace(
            frame,
            y=labels.y,
            weights=frame.weights if weights is None else weights.normalised,
            positions=np.arange(len(frame)),
            source_index=frame.index,
            table=None if frame.table is None else frame.table.take(frame.positions),
        )

    def _curves(self, fit: Results[Any], rows: Ints) -> Curves:
        return self.one_outcome(fit).curves_of(self.frame.take(self.rows[rows]))

    def _matched(self, earlier: object, lam: float | str) -> Prior:
        return Prior.for_fit(self.model.regression(earlier), self.frame, lam)

    def _proxy(self, labels: Labels) -> Proxy | None:
        y = self.served(labels.y)
        if self.proxies is None or not y.event.any():
            return None
        known = np.nan_to_num(labels.probability[labels.rows], nan=1)
        return self.proxies.combine(labels.rows, y, 1 / known)

    def _select(
        self, labels: Labels, fit: Results[Any], n: int, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        answer = self.sampler.select(self.state(labels, fit), n, rng)
        rows, q = checked_selection(answer, labels.available, n)
        if q is not None and self._is_greedy(labels):
            raise ArcsurvError(
                "The sampler gave q, but the chances of the rows labelled so far are not known. "
                'Give q in every round, and pass prelabelled="random" or "chosen" if the data '
                "came with outcomes."
            )
        return rows, np.full(len(self.rows), np.nan) if q is None else q

    def _is_greedy(self, labels: Labels) -> bool:
        unknown = np.isnan(labels.probability).any() and not isinstance(self.sampler, RandomSampler)
        return bool(getattr(self.sampler, "greedy", False) or unknown)

    def _weigh(self, labels: Labels, *, keep_equal: bool = False) -> SamplingWeights | None:
        """None where the labels count alike, and the fit is the ordinary one."""
        if self._is_greedy(labels) or not len(labels.rows) or np.isnan(labels.probability).any():
            return None
        # Random sampling is what the others are compared with, so it does not use the proxy.
        proxy = None if isinstance(self.sampler, RandomSampler) else self._proxy(labels)
        weights = weigh(labels, self.Z, proxy)
        return None if np.ptp(weights.normalised) < 1e-9 and not keep_equal else weights

    def _notes(self, labels: Labels, weights: SamplingWeights | None) -> list[str]:
        greedy, n_proxies = self._is_greedy(labels), len(self.proxies or ())
        return sampling_notes(labels, weights, greedy=greedy, n_proxies=n_proxies)
