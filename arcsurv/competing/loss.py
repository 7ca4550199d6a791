"""Fine and Gray's weighted partial likelihood, as a loss for the solver."""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Matrix, Reals
from arcsurv.columns import Level
from arcsurv.competing.censoring import Censoring
from arcsurv.competing.sums import Layout, Sums, add_picked, scale_rows
from arcsurv.linalg.chunks import chunks
from arcsurv.risk.riskset import RiskSets
from arcsurv.solver.loss import Derivatives, Loss
from arcsurv.surv import Surv


class FineGrayLoss(Loss):
    """Minus the log partial likelihood of Fine and Gray (1999, JASA 94, 496-509).

    Parameters
    ----------
    sets : RiskSets
        Those of the cause of interest, with Breslow's ties and no delayed entry.
    censoring : Censoring
    competing : ndarray of bool
        The rows that end in another cause.
    strata : ndarray
        Each row's.

    Attributes
    ----------
    staying : ndarray
        The competing rows that come before some event of their stratum.
    examples : one entry a set
        A row whose event is in the set.
    """

    def __init__(
        self, sets: RiskSets, censoring: Censoring, competing: Bools, strata: Ints
    ) -> None:
        self.sets, self.censoring = sets, censoring
        self.weights, self.event = sets.weights, sets.event
        self._competing, self._strata = competing, strata
        self.staying = np.flatnonzero(
            competing & (np.append(sets.stratum, -1)[sets.last] == strata)
        )
        self.examples = np.empty(len(sets), np.int64)
        self.examples[sets.last[sets.event] - 1] = np.flatnonzero(sets.event)
        self.layout = Layout(
            np.array(sets.weights),
            sets.weights * sets.event,
            np.where(sets.last > sets.first, sets.last - 1, len(sets)).astype(np.uint32),
            self.staying.astype(np.uint32),
            sets.last[self.staying].astype(np.uint32),
            1 / censoring.uncensored[self.staying],
            censoring.uncensored[self.examples],
            sets.dead_weight,
            np.diff(sets.stratum, prepend=-1, append=-1) == 0,
        )

    @classmethod
    def of(cls, y: Surv, cause: Level, strata: Ints, weights: Floats) -> "FineGrayLoss":
        """The loss for one of the causes of `y`."""
        own = y.for_cause(cause).event
        sets = RiskSets(Surv.from_clean(y.stop, own), strata, weights)
        censored = RiskSets(Surv.from_clean(y.stop, ~y.event), strata, weights)
        return cls(sets, Censoring(censored, y.stop), y.event & ~own, strata)

    def at(self, eta: Floats) -> "FineGrayLikelihood":
        """The likelihood with its derivatives and residuals."""
        return FineGrayLikelihood(self, eta)

    def only(self, kept: Bools) -> "FineGrayLoss":
        """The loss of the `kept` rows, which estimate G for themselves."""
        sets, censoring = self.sets.only(kept), self.censoring.only(kept)
        return FineGrayLoss(sets, censoring, self._competing & kept, self._strata)

    def evaluate(self, etas: Reals, offset: Floats) -> Floats:
        """As `Loss.evaluate`, in one compiled loop."""
        return Sums(self.layout, etas, offset).logliks

    @property
    def saturated(self) -> float:
        """As for Cox's model."""
        return float(-self.sets.dead_weight @ np.log(self.sets.dead_weight))

    @property
    def informative(self) -> Bools:
        """The rows that are at risk at some event time."""
        at_risk = self.sets.last > self.sets.first
        at_risk[self.staying] = True
        return at_risk

    def curvature_bound(self, x: Floats) -> float:
        """A variance is at most a quarter of the squared range."""
        return float(self.sets.dead_weight.sum() * np.ptp(x[self.informative]) ** 2 / 4)


class FineGrayLikelihood(Derivatives):
    """Everything that follows from the loss and `eta`, which may be of any size.

    A design `X` has the rows' own order, and is best centred.
    """

    def __init__(self, loss: FineGrayLoss, eta: Floats) -> None:
        gradient = np.array(eta, np.float64)
        self.loss, self.sets = loss, loss.sets
        self._sums = sums = Sums(loss.layout, gradient[None], np.zeros(len(eta)))
        self._parts = (sums.followed, sums.competing)
        super().__init__(float(sums.logliks[0]), gradient, sums.expected)

    @property
    def log_hazard(self) -> Floats:
        """The log of each increment of the baseline subdistribution hazard, at eta = 0."""
        return np.log(self.sets.dead_weight) - self._sums.log_total

    def means(self, X: Floats, centre: Reals | float = 0.0) -> Floats:
        """Each risk set's mean of ``X - centre``."""
        followed, competing = (part.means(X, np.zeros(X.shape[1]) + centre) for part in self._parts)
        followed += competing
        return followed

    def hessian_times(self, vectors: Floats) -> Floats:
        """Each row's expected deviation from the means of its risk sets."""
        products = np.multiply(self.diagonal[:, None], vectors, order="C")
        self._add_shares(-self.sets.dead_weight[:, None] * self.means(vectors), products)
        return products

    def information(self, X: Matrix, *, centre: Reals, float32: bool = False) -> Floats:
        """The sum of the risk sets' covariances."""
        if not isinstance(X, np.ndarray):
            return super().information(X, centre=centre)
        dtype = np.float32 if float32 else np.float64
        X, centre = np.require(X, requirements=["C", "W"]), np.array(centre, np.float64)
        expected = _gram(X, centre, self.diagonal, dtype)
        return expected - _gram(self.means(X, centre), 0 * centre, self.sets.dead_weight, dtype)

    def score_residuals(self, X: Floats) -> Floats:
        """Each row's influence on the score before its weight, that through G included."""
        sets, loss, (followed, competing) = self.sets, self.loss, self._parts
        deaths, zero = sets.dead_weight[:, None], np.zeros(X.shape[1])
        means, of_competing = followed.means(X, zero), competing.means(X, zero)
        means += of_competing
        steps, events = deaths * means, np.flatnonzero(sets.event)

        residuals = np.multiply(X, (-self.gradient / sets.weights)[:, None], order="C")
        add_picked(residuals, events, -np.ones(len(events)), means, sets.last[events] - 1)
        tables = [part.per_risk(steps) for part in self._parts]
        for part, table in zip(self._parts, tables):
            add_picked(
                residuals, part.rows, part.risk / sets.weights[part.rows], table, part.enters
            )

        # G enters the score through each pair of a competing row and a later set.
        by_set = steps * competing.means(np.ones((len(X), 1)), zero[:1])
        by_set -= deaths * of_competing
        by_row = X.take(competing.rows, axis=0)
        by_row *= competing.risk[:, None] * competing.per_risk(deaths)[competing.enters]
        add_picked(by_row, np.arange(len(by_row)), -competing.risk, tables[1], competing.enters)
        loss.censoring.add_influence(residuals, (loss.examples, by_set), (loss.staying, by_row))
        return residuals

    def hazard_influence(self, slopes: Floats) -> Floats:
        """Each row's weighted influence on statistics with these `slopes` by `log_hazard`.

        The coefficients and G are held fixed.
        """
        influence = self.sets.event_shares(slopes)
        self._add_shares(-slopes, influence)
        return influence

    def _add_shares(self, values: Floats, into: Floats) -> None:
        for part in self._parts:
            add_picked(into, part.rows, part.risk, part.per_risk(values), part.enters)


def _gram(X: Reals, centre: Floats, weights: Floats, dtype: type[np.floating]) -> Floats:
    """(X - centre)' diag(weights) (X - centre), through one small buffer."""
    roots, gram = np.sqrt(weights), np.zeros((X.shape[1], X.shape[1]))
    parts = list(chunks(len(X), 4 * X.shape[1], least=8 * X.shape[1]))
    buffer = np.empty((parts[0].stop if parts else 0, X.shape[1]), dtype)
    for rows in parts:
        part = buffer[: rows.stop - rows.start]
        scale_rows(X[rows], centre, roots[rows], part)
        gram += part.T @ part
    return gram
