"""Cox's partial likelihood at one linear predictor, with its derivatives and residuals."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Matrix, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.products import column_sums
from arcsurv.linalg.transpose import centred
from arcsurv.risk.pools import Pools
from arcsurv.risk.riskset import RiskSets
from arcsurv.risk.sums import add_rows
from arcsurv.risk.ties import Ties
from arcsurv.solver.loss import Derivatives


class MeanTerms(NamedTuple):
    """How the means in the information follow from rows, for a design that is not in memory.

    A row, times its `risk`, is added to the sum S of one set, and taken from that of another if it
    enters late. Each set's S then takes on `carry` times the next one's. A tied event is also added
    to its set's T. With the `factors` a, b and c, the information falls by the squares of aS + bT
    and of cT.
    """

    sets: Ints  # for each row, those three; a number past the last set stands for none
    risk: Floats
    carry: Floats
    factors: Floats


class PartialLikelihood(Derivatives):
    """Everything that follows from the risk sets and `eta`, which may be of any size.

    A design `X` has the rows' own order and is best centred. It is dense, but for `score` and
    `information`, which also take a sparse one.

    Attributes
    ----------
    loglik : float
    gradient : one entry a row
        The derivative of minus the log-likelihood by eta.
    """

    def __init__(self, risk_sets: RiskSets, eta: Floats) -> None:
        self.sets = risk_sets
        self._sums = risk_sets.sums
        self._rows: Ints | None = None  # each piece's row, where pieces are not rows
        self._log_scale: Floats = eta.max(initial=-1e300)
        self._evaluate(eta - self._log_scale)
        if np.isnan(self.loglik):
            self._sums, self._rows, scale = self._sums.tree(risk_sets, eta)
            self._log_scale = scale[: len(risk_sets)]
            self._evaluate(eta[self._rows] - scale[self._sums.enters])
        self.gradient = self._by_row(self._gradient)

    @cached_property
    def expected(self) -> Floats:
        """Each row's expected number of events."""
        return self._unweighted(self._by_row(self._expected_in_full))

    @cached_property
    def diagonal(self) -> Floats:  # type: ignore[override]
        """Each row's weighted expected count, with the smallest lost to rounding."""
        return self._by_row(self._expected_by_piece(None))

    @property
    def martingale(self) -> Floats:
        """Observed minus expected events."""
        return self.sets.event - self.expected

    @property
    def log_hazard(self) -> Floats:
        """The log of each increment of the baseline hazard, at eta = 0."""
        return np.log(self._hazard) - self._log_scale

    @property
    def log_hazard_variance(self) -> Floats:
        """The log of each increment's variance, were the coefficients known."""
        squares = self.sets.dead_weight.copy()
        squares[self._sums.tied_sets] *= self._ties.moments[0][:, 0]
        return np.log(squares) - 2 * (np.log(self._total) + self._log_scale)

    def score(self, X: Matrix) -> Floats:
        """The gradient of the log-likelihood."""
        return -column_sums(X, self.gradient)

    def information(
        self,
        X: Matrix,
        time_weights: Floats | None = None,
        *,
        centre: Reals | float = 0.0,
        float32: bool = False,
    ) -> Floats:
        """Minus the Hessian: the sum of the risk sets' covariances, each times its time weight.

        `centre` is taken off the columns on the way, which spares a copy of `X`. A `float32` one
        is good enough to step by, and several times faster: it is summed in single precision, and
        pools the means of risk sets that hardly differ, which can only raise it.
        """
        if not isinstance(X, np.ndarray):
            parts = (
                X[:, some].toarray(order="C")
                for some in chunks(X.shape[1], X.shape[0], IN_MEMORY, 8)
            )
            blocks = [X.T @ self.hessian_times(part, time_weights) for part in parts]
            return np.hstack([np.empty((X.shape[1], 0)), *blocks])
        if time_weights is not None and (lowest := time_weights.min(initial=0)) < 0:
            lifted = self.information(X, time_weights - lowest, centre=centre)
            return lifted + lowest * self.information(X, centre=centre)

        p, dtype = X.shape[1], np.float32 if float32 else np.float64
        if self._rows is not None:  # a wild row's square would swamp the rest, and then cancel
            time_weights = np.where(
                self._undecided(), 1.0 if time_weights is None else time_weights, 0
            )
            expected = self._by_row(self._expected_by_piece(time_weights))
            centre = column_sums(X, expected) / max(expected.sum(), 1e-300)
        root = np.sqrt(self._expected_by_piece(time_weights)).astype(dtype)[:, None]
        pools = self._pools if float32 and time_weights is None else None
        sums, information = pools.no_sums(p) if pools else self._no_sums(X), np.zeros((p, p))
        # Enough rows at once for BLAS to be fast, and few enough that Ctrl-C is soon heard.
        for pieces in chunks(len(root), p, least=min(2 * p, 1000)):
            part = centred(X[pieces if self._rows is None else self._rows[pieces]], centre, dtype)
            (pools.add if pools else self._add)(pieces, part, *sums)
            part *= root[pieces]
            information += part.T @ part
        if pools:
            roots = [pools.mean_roots(*sums)]
        else:
            roots = self._mean_roots(*self._means_from(*sums), time_weights)
        for part in roots:
            part = part.astype(dtype, copy=False)
            for some in chunks(len(part), 1, 2000):
                information -= part[some].T @ part[some]
        return information

    def mean_terms(self) -> MeanTerms | None:
        """What `information` takes from the weighted Gram matrix; None if risks are extreme."""
        if self._rows is not None:
            return None
        sums, count, tied = self._sums, len(self.sets), self._sums.tied_sets
        sets = np.full((3, len(self._risk)), count)
        sets[0], sets[1, : len(sums.leaves)] = sums.enters, sums.leaves
        sets[2, sums.tied_pieces] = tied.repeat(np.diff(sums.tied_starts))
        # The roots are linear in S and T, so a unit of each gives its factors.
        units = np.outer(1 / self._total, [1.0, 0.0]), np.outer(1 / self._total[tied], [0.0, 1.0])
        first, *second = self._mean_roots(*units, None)
        factors = np.vstack([first.T, np.zeros(count)])
        factors[2, tied] = second[0][:, 1] if second else 0
        return MeanTerms(sets, self._risk, sums.carry[:count], factors)

    def hessian_times(self, X: Floats, time_weights: Floats | None = None) -> Floats:
        """Minus the Hessian by eta, times `X`: each row's expected deviation from the mean."""
        expected = self._by_row(self._expected_by_piece(time_weights))
        return expected[:, None] * X - self._expected_means(*self._risk_set_means(X), time_weights)

    def _expected_means(
        self, mean: Floats, tied_mean: Floats, time_weights: Floats | None = None
    ) -> Floats:
        """Each row's weighted risk times the sum of hazard x mean over its risk sets."""
        tied = self._sums.tied_sets
        steps = self._hazard[:, None] * mean
        spared = np.zeros(tied_mean.shape)
        if len(tied):
            breslow = (self.sets.dead_weight / self._total)[tied, None]
            a, b, c = self._ties.moments
            steps[tied] = breslow * (a * mean[tied] - b * tied_mean)
            spared = breslow * (b * mean[tied] - c * tied_mean)
        if time_weights is not None:
            steps *= time_weights[:, None]
            spared *= time_weights[tied, None]
        return self._by_row(self._accumulate(steps, spared))

    def means(self, X: Floats) -> Floats:
        """Each risk set's mean row; under Efron's rule, weighted by the hazard's increments."""
        return self._averaged_means(*self._risk_set_means(X), 1)

    def hazard_influence(self, derivatives: Floats) -> Floats:
        """Each row's weighted influence on statistics with these `derivatives` by `log_hazard`.

        A statistic is a column. The coefficients are held fixed.
        """
        per_event, tied = derivatives / self.sets.dead_weight[:, None], self._sums.tied_sets
        steps, spared = (
            self._hazard[:, None] * per_event,
            self._spared[tied, None] * per_event[tied],
        )
        return self.sets.event_shares(derivatives) - self._by_row(self._accumulate(steps, spared))

    def schoenfeld(self, X: Floats) -> Floats:
        """Each event's row minus its risk set's mean; zero for a censored row."""
        return self._residuals(X, *self._risk_set_means(X), np.zeros(X.shape), np.zeros(len(X)))

    def score_residuals(self, X: Floats) -> Floats:
        """Each row's share of the score, before its weight."""
        means = self._risk_set_means(X)
        return self._residuals(X, *means, self._expected_means(*means), self.expected)

    def _residuals(
        self, X: Floats, mean: Floats, tied_mean: Floats, into: Floats, expected: Floats
    ) -> Floats:
        sets, means = self.sets, self._averaged_means(mean, tied_mean, 0)
        own = np.where(sets.event, sets.last - 1, -1)
        unweight = self._unweighted(np.ones(len(X)))
        _finish_residuals(into, np.require(X, float, ["C", "W"]), means, own, unweight, expected)
        return into

    def _evaluate(self, eta: Floats) -> None:
        _, loglik, self._risk, by_node = self._sums.evaluate(eta[None], np.zeros(len(eta)))
        self.loglik, self._gradient = float(loglik[0]), eta
        self._total, self._hazard, self._spared = by_node[:3, : len(self.sets)]

    @cached_property
    def _expected_in_full(self) -> Floats:
        """Each piece's weighted expected events, summed anew so that small ones are not lost."""
        return self._expected_by_piece(np.ones(len(self.sets)))

    def _expected_by_piece(self, time_weights: Floats | None) -> Floats:
        if time_weights is None:
            return np.maximum(self._gradient + self._sums.observed, 0)
        steps, spared = self._hazard * time_weights, self._spared * time_weights
        return self._accumulate(steps[:, None], spared[self._sums.tied_sets, None])[:, 0].clip(0)

    def _accumulate(self, steps: Floats, spared: Floats) -> Floats:
        """Each piece's risk times the steps that it lives through, less what its tie spares it."""
        structure = self._sums
        sums = structure.sum_over_sets(steps)
        sums[structure.tied_pieces] -= spared.repeat(self._ties.sizes, axis=0)
        sums *= self._risk[:, None]
        return sums

    def _risk_set_means(self, X: Floats) -> tuple[Floats, Floats]:
        sums = self._no_sums(X)
        by_piece = X if self._rows is None else X[self._rows]
        self._add(slice(None), np.require(by_piece, float, ["C", "W"]), *sums)
        return self._means_from(*sums)

    def _no_sums(self, X: Floats) -> tuple[Floats, Floats]:
        nodes, ties = len(self._sums.source), len(self._sums.tied_sets)
        return np.zeros((nodes, X.shape[1])), np.zeros((ties, X.shape[1]))

    def _add(self, pieces: slice, values: Floats, sums: Floats, tied_sums: Floats) -> None:
        self._sums.add(pieces, self._risk, values, sums)
        if len(tied_sums):
            add_rows(self._ties.of_piece[pieces], self._risk[pieces], values, tied_sums)

    def _means_from(self, sums: Floats, tied_sums: Floats) -> tuple[Floats, Floats]:
        """Each risk set's mean, and the tied events' part of each tied set's."""
        means = self._sums.cumulate(sums)
        means /= self._total[:, None]
        return means, tied_sums / self._total[self._sums.tied_sets, None]

    def _averaged_means(self, means: Floats, tied_mean: Floats, power: int) -> Floats:
        """The means, with those that a tie's events see averaged by 1 / left^power."""
        tied = self._sums.tied_sets
        a, b = self._ties.mixture(power)
        means[tied] = a * means[tied] - b * tied_mean
        return means

    def _mean_roots(
        self, mean: Floats, tied_mean: Floats, time_weights: Floats | None
    ) -> list[Floats]:
        """Matrices whose cross-products add up to the sum of deaths x mean x mean'."""
        deaths = self.sets.dead_weight * (1 if time_weights is None else time_weights)
        root, tied = np.sqrt(deaths)[:, None], self._sums.tied_sets
        mean *= root
        if not len(tied):
            return [mean]
        a, b, c = self._ties.moments
        tied_mean *= root[tied]
        mean[tied] = np.sqrt(a) * (mean[tied] - b / a * tied_mean)
        return [mean, np.sqrt((c - b * b / a).clip(0)) * tied_mean]

    def _undecided(self) -> Bools:
        """The sets in which no single event holds all of the risk."""
        events = self._sums.observed > 0
        sets = self._sums.enters[events]
        return np.bincount(sets, self._risk[events] == self._total[sets], len(self.sets)) == 0

    @cached_property
    def _pools(self) -> Pools:
        return Pools(self._sums, self._risk, self._total, self._hazard, self._spared)

    @cached_property
    def _ties(self) -> Ties:
        return Ties(self._sums, self._risk, self._total)

    def _by_row(self, by_piece: Floats) -> Floats:
        if self._rows is None:
            return by_piece
        sums = np.zeros((len(self.sets.event), *by_piece.shape[1:]))
        np.add.at(sums, self._rows, by_piece)
        return sums

    def _unweighted(self, by_row: Floats) -> Floats:
        return (by_row.T / np.where(self.sets.weights > 0, self.sets.weights, 1)).T


@compiled
def _finish_residuals(
    into: Floats, X: Floats, means: Floats, own: Ints, unweight: Floats, expected: Floats
) -> None:
    """into / weight - expected x, plus x - the mean of its `own` set for an event."""
    for i in range(len(X)):
        row, x, mean, event = into[i], X[i], means[own[i]], own[i] >= 0
        for j in range(len(x)):
            row[j] = row[j] * unweight[i] - expected[i] * x[j] + event * (x[j] - mean[j])
