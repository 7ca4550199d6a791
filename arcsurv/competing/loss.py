"""Fine and Gray's weighted partial likelihood, as a loss for the solver."""

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Matrix, Reals
from arcsurv.columns import Level
from arcsurv.competing.censoring import Censoring
from arcsurv.competing.sums import Layout, Picks, Sums, scale_rows
from arcsurv.linalg.chunks import chunks
from arcsurv.linalg.square import matmul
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

    curvature_growth = 1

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

    def means(self, X: Floats) -> Floats:
        """Each risk set's mean row."""
        followed, competing = (part.means(X) for part in self._parts)
        followed += competing
        return followed

    def hessian_times(self, vectors: Floats) -> Floats:
        """Each row's expected deviation from the means of its risk sets."""
        products = np.multiply(self.diagonal[:, None], vectors, order="C")
        self._add_shares(self.means(vectors), -self.sets.dead_weight, products)
        return products

    def information(self, X: Matrix, *, centre: Reals, float32: bool = False) -> Floats:
        """The sum of the risk sets' covariances."""
        if not isinstance(X, np.ndarray):
            return super().information(X, centre=centre)
        p, dtype = X.shape[1], np.float32 if float32 else np.float64
        deaths, expected = self._where_undecided()
        if expected is not self.diagonal:
            centre = expected @ X / max(expected.sum(), 1e-300)
        centre, roots = np.array(centre, float), np.sqrt(expected)
        sums, information = np.zeros((2, len(self.sets) + 1, p)), np.zeros((p, p))
        for rows in chunks(len(X), 2 * p, least=min(4 * p, 2000)):
            centred = np.subtract(X[rows], centre, order="C")
            for part, own in zip(self._parts, sums):
                part.add(centred, rows.start, own)
            information += _gram(centred, roots[rows], dtype)
        means, competing = (part.to_means(own) for part, own in zip(self._parts, sums))
        means += competing
        return information - _gram(means, np.sqrt(deaths), dtype)

    def _where_undecided(self) -> tuple[Floats, Floats]:
        """The events by set and those expected by row, less the sets that one row dominates.

        Those have no variance, and a wild row's square would swamp the rest before it cancelled.
        """
        followed, deaths = self._parts[0], self.sets.dead_weight
        undecided = followed.risk[self.loss.examples] * followed.share < 1 - 1e-15
        if undecided.all():
            return deaths, self.diagonal
        expected = np.zeros((len(self.diagonal), 1))
        self._add_shares(undecided[:, None].astype(float), deaths, expected)
        return deaths * undecided, expected[:, 0]

    def to_score_residuals(self, X: Floats) -> Floats:
        """Overwrite `X` with each row's influence on the score, before its weight."""
        sets, loss, (followed, competing) = self.sets, self.loss, self._parts
        deaths, every = sets.dead_weight, np.arange(len(sets))
        means, of_competing = followed.means(X), competing.means(X)
        means += of_competing

        # G enters the score through each pair of a competing row and a later set: at both times.
        by_g = np.zeros((len(loss.censoring.sets) + 1, X.shape[1]))
        share = competing.means(np.ones((len(X), 1)))[:, 0]
        loss.censoring.gather(
            by_g,
            Picks(loss.examples, deaths * share, means, every),
            Picks(loss.examples, -deaths, of_competing, every),
        )
        del of_competing  # fresh memory costs more here than the sums do
        later = competing.per_risk(means, deaths)
        expected = competing.per_risk(np.ones((len(sets), 1)), deaths)[competing.enters, 0]
        loss.censoring.gather(
            by_g,
            Picks(competing.rows, competing.risk * expected, X, competing.rows),
            Picks(competing.rows, -competing.risk, later, competing.enters),
        )

        events = np.flatnonzero(sets.event)
        scale_rows(X, -self.gradient / sets.weights, X)
        Picks(events, -np.ones(len(events)), means, sets.last[events] - 1).add_to(X)
        loss.censoring.add_influence(by_g, X)
        del by_g, later
        self._add_shares(means, deaths, X, sets.weights)
        return X

    def hazard_influence(self, derivatives: Floats) -> Floats:
        """Each row's weighted influence on statistics with these `derivatives` by `log_hazard`.

        The coefficients and G are held fixed.
        """
        influence = self.sets.event_shares(derivatives)
        self._add_shares(derivatives, -1.0, influence)
        return influence

    def _add_shares(
        self, values: Floats, factors: Floats | float, into: Floats, weights: Floats | None = None
    ) -> None:
        """Add each row's fractions of the sets' `factors` x `values`, over any `weights`."""
        for part in self._parts:
            risk = part.risk if weights is None else part.risk / weights[part.rows]
            Picks(part.rows, risk, part.per_risk(values, factors), part.enters).add_to(into)


def _gram(X: Floats, roots: Floats, dtype: type[np.floating]) -> Reals:
    """X' diag(roots^2) X. It may overwrite X."""
    scaled = X if X.dtype == dtype else np.empty(X.shape, dtype)
    scale_rows(X, roots, scaled)
    return matmul(scaled.T, scaled)
