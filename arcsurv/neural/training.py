"""Fitting networks to one frame, and the criteria that compare them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.special import logit

from arcsurv.arrays import Floats, Ints
from arcsurv.curves import last_times
from arcsurv.frame import Frame
from arcsurv.linalg.products import cluster_sums
from arcsurv.neural.bfgs import minimise
from arcsurv.neural.calibration import calibration_shifts
from arcsurv.neural.curvature import complexity, hessian_and_scores
from arcsurv.neural.hazards import Hazards
from arcsurv.neural.inputs import Inputs
from arcsurv.neural.intervals import Intervals
from arcsurv.neural.loss import Likelihood
from arcsurv.neural.network import Network, average, count_weights
from arcsurv.parallel import interruptibly

_START_SD = 0.45  # of a unit's input
_START_VARIANCE = 7.0  # BFGS's first guess at the inverse Hessian, times the events


@dataclass(frozen=True)
class Recipe:
    """What makes one network, but for its random start."""

    hidden: int
    decay: float
    bias_decay: float
    tol: float
    seed: int

    def decays(self, columns: int) -> Floats:
        """One decay a weight; the output's bias is the last."""
        size = count_weights(columns, self.hidden)
        return np.append(np.full(size - 1, self.decay), self.bias_decay)


@dataclass(frozen=True, eq=False)
class Fit:
    recipe: Recipe
    network: Network
    loss: float  # the decay included
    converged: bool


class Trainer:
    """A frame as the network sees it.

    As in R's coxph, whole-number weights count repeated rows and others are sampling weights.
    Those are scaled to a mean of 1, lest their unit decide how strong the decay is.
    """

    def __init__(self, frame: Frame, intervals: int, yeo_johnson: bool) -> None:
        self.frame, self._settings = frame, (intervals, yeo_johnson)
        self._counts = bool(np.all(frame.weights == np.round(frame.weights)))
        self.weights = frame.weights if self._counts else frame.weights / frame.weights.mean()
        self.inputs = Inputs.learn(frame, self.weights, yeo_johnson)
        self.intervals = Intervals.at_quantiles(frame.y, self.weights, intervals)
        follow_up = self.intervals.follow(frame.y, self.weights)
        self.likelihood = Likelihood(self.inputs.of(frame), follow_up, self.intervals.numbers)

    def on(self, frame: Frame) -> "Trainer":
        """The same settings on other rows."""
        return Trainer(frame, *self._settings)

    def train(self, recipe: Recipe, start: int = 0) -> Fit:
        """Minimise the penalised loss from small random weights and the overall hazard."""
        columns = self.likelihood.X.shape[1]
        decays = recipe.decays(columns)
        rows = self.likelihood.follow_up
        events, trials = (
            float(self.weights @ rows.event),
            self.weights @ (rows.exit - rows.terms[0]),
        )
        rng = np.random.default_rng([recipe.seed, start])
        theta = rng.normal(0, _START_SD / np.sqrt(columns), len(decays))
        theta[-1] = logit(events / (trials + 1))
        objective = partial(self.likelihood.evaluate, decays=decays)
        theta, loss, converged = minimise(objective, theta, _START_VARIANCE / events, recipe.tol)
        return Fit(recipe, Network(theta, recipe.hidden), float(loss), converged)

    def criteria(self, fit: Fit) -> dict[str, float]:
        """The log-likelihood, BIC, NIC and the log of the evidence (Laplace's approximation)."""
        theta, decays = fit.network.theta, fit.recipe.decays(self.likelihood.X.shape[1])
        hessian, scores = hessian_and_scores(fit.network, self.likelihood, self._row_space)
        log_det, effective = complexity(
            hessian, scores.root(self._to_subjects), decays[-len(hessian) :]
        )
        loglik = decays @ theta**2 - fit.loss
        return {
            "loglik": loglik,
            "bic": -2 * loglik + len(theta) * np.log(self._subjects),
            "nic": -2 * loglik + 2 * effective,
            "evidence": -fit.loss - log_det / 2,
        }

    def hazards(self, fits: Sequence[Fit], calibrate: bool) -> Hazards:
        """The predictions of the mean of `fits`."""
        network = average([fit.network for fit in fits])
        shifts, data = np.zeros(len(self.intervals)), self.likelihood
        if calibrate:
            eta = network.logits(data.X, data.z)
            shifts = calibration_shifts(eta, data.follow_up, self.frame.y, self.intervals.edges[1:])
        ends = last_times(self.frame.y.stop, self.frame.strata, self.frame.n_strata)
        return Hazards(self.inputs, self.intervals, network, shifts, ends)

    @cached_property
    def _row_space(self) -> Floats | None:
        """With more inputs than rows, an orthonormal basis of the rows.

        In every other direction the Hessian is the decay's alone, which adds to no criterion.
        """
        X = self.likelihood.X
        return interruptibly(np.linalg.qr, X.T)[0] if len(X) < X.shape[1] else None

    @property
    def _subjects(self) -> float:
        return self.weights.sum() if self._groups is None else len(np.unique(self._groups))

    @property
    def _groups(self) -> Ints | None:
        """Each row's cluster or subject, if there are any."""
        frame = self.frame
        return None if frame.cluster is None and frame.subject is None else frame.groups

    @cached_property
    def _to_subjects(self) -> sparse.csr_array:
        """Takes rows' weighted scores to terms whose outer products sum to B."""
        rows, cluster = np.arange(len(self.frame)), self._groups
        if cluster is not None:
            return cluster_sums(cluster)
        return cluster_sums(rows, self.weights ** (-0.5 if self._counts else 0))
