"""The partial likelihood when column j of row i is x[i, j] * g[k, j] in risk set k.

R expands the table to a row for each subject and event time. Here memory stays linear in the rows:
follow-up is split if g has a few steps, and otherwise the sums come from `risks`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import csr_array

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.cox.time_varying.risks import Grid, Interpolated, Risks, Span, Tabulated
from arcsurv.frame import Frame
from arcsurv.linalg.chunks import chunks
from arcsurv.metrics.estimate import Estimate
from arcsurv.metrics.harrell import Pairs
from arcsurv.progress import progress_bar
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv

_MOST_STEPS = 12
_BLOCK_CELLS = 2**19
_FEWEST_SETS = 16
_SAME_RISK = 1e-14  # BLAS can round two equal rows differently


class TimeVaryingLikelihood(ABC):
    """The likelihood of a frame's rows, as a function of the coefficients."""

    def __init__(self, frame: Frame, sets: RiskSets, x: Floats, g: Floats) -> None:
        self.frame, self.sets, self.x, self.g = frame, sets, x, g
        self.offset = frame.offset - np.average(frame.offset, weights=frame.weights)

    @staticmethod
    def of(frame: Frame, efron: bool, centre: Floats) -> "TimeVaryingLikelihood":
        """Choose the way that suits the frame's functions of time."""
        sets = RiskSets(frame.y, frame.strata, frame.weights, efron)
        times, place = np.unique(sets.time, return_inverse=True)
        g, x = frame.design.multipliers(times), frame.untimed - centre
        steps = np.flatnonzero(np.append(True, (g[1:] != g[:-1]).any(axis=1)))
        if len(steps) > _MOST_STEPS:
            return _InBlocks(frame, sets, x, g[place])
        return _Split(frame, sets, x, g[steps], times[steps])

    @abstractmethod
    def derivatives(self, beta: Floats, second: bool) -> tuple[float, Floats, Floats]:
        """The log-likelihood, its gradient and, if `second`, the information."""

    @abstractmethod
    def log_hazard(self, beta: Floats) -> Floats:
        """The log of the baseline's step in each risk set, where x is 0."""

    @abstractmethod
    def residuals(self, beta: Floats) -> tuple[Floats, Floats]:
        """Each row's martingale residual, and its share of the score, before its weight."""

    @abstractmethod
    def concordance(self, beta: Floats) -> Estimate:
        """Harrell's C, each pair being compared by its risks at the time of its event."""


class _Split(TimeVaryingLikelihood):
    """An ordinary Cox likelihood, on a copy of the rows at risk in each step of g."""

    def __init__(self, frame: Frame, sets: RiskSets, x: Floats, g: Floats, firsts: Floats) -> None:
        super().__init__(frame, sets, x, g)
        y, ends = frame.y, np.append(firsts[1:], np.inf)
        entered = True if y.start is None else y.start < ends[:, None]
        step, self._rows = np.nonzero((y.stop >= firsts[:, None]) & entered)
        rows = y[self._rows]
        pieces = Surv.from_clean(rows.stop, rows.event & (rows.stop < ends[step]), rows.start)
        strata = frame.strata[self._rows] * len(firsts) + step
        self._sets = RiskSets(pieces, strata, frame.weights[self._rows], sets.efron)
        self._X = x[self._rows] * g[step]

    def _eta(self, beta: Floats) -> Floats:
        return np.einsum("ij,j->i", self._X, beta) + self.offset[self._rows]

    def _by_row(self, values: Floats) -> Floats:
        pieces = np.arange(len(self._rows))
        shape = (len(self.x), len(pieces))
        return csr_array((np.ones(len(pieces)), (self._rows, pieces)), shape) @ values

    def derivatives(self, beta: Floats, second: bool) -> tuple[float, Floats, Floats]:
        at, zero = PartialLikelihood(self._sets, self._eta(beta)), np.zeros(len(beta))
        information = at.information(self._X, centre=zero) if second else zero
        return at.loglik, -(at.gradient @ self._X), information

    def log_hazard(self, beta: Floats) -> Floats:
        return PartialLikelihood(self._sets, self._eta(beta)).log_hazard

    def residuals(self, beta: Floats) -> tuple[Floats, Floats]:
        at = PartialLikelihood(self._sets, self._eta(beta))
        martingale = self._by_row(-at.gradient / self._sets.weights)
        return martingale, self._by_row(at.score_residuals(self._X))

    def concordance(self, beta: Floats) -> Estimate:
        pieces = Pairs(self._sets).concordance(self._eta(beta))
        return Estimate(pieces.value, lambda: self._by_row(pieces.influence()))


class _InBlocks(TimeVaryingLikelihood):
    """Sums over blocks of risk sets. Columns with the same function of time are of one `kind`."""

    def __init__(self, frame: Frame, sets: RiskSets, x: Floats, g: Floats) -> None:
        super().__init__(frame, sets, x, g)
        with_offset = np.column_stack([g, np.ones(len(g))])
        self._by_kind, kind = np.unique(with_offset, axis=1, return_inverse=True)
        self._kind, self._offset_kind = kind.ravel()[:-1], kind.ravel()[-1]
        self._whole, varying = Span(sets, 0, len(sets)), np.ptp(self._by_kind, axis=0).nonzero()[0]
        self._grid = Grid(self._by_kind, varying[0]) if len(varying) == 1 else None

    def _slopes(self, beta: Floats) -> Floats:
        """What multiplies each function of time in each row's linear predictor."""
        slopes = self.x @ (beta[:, None] * (self._kind[:, None] == range(self._by_kind.shape[1])))
        slopes[:, self._offset_kind] += self.offset
        return slopes

    def _spans(self) -> Iterator[Span]:
        runs = list(chunks(len(self.sets), len(self.x), _BLOCK_CELLS, least=_FEWEST_SETS))
        with progress_bar(len(runs), "risk sets", None) as bar:
            for run in runs:
                yield Span(self.sets, run.start, run.stop) if len(runs) > 1 else self._whole
                bar.update(1)

    def _blocks(self, beta: Floats) -> Iterable["_Block"]:
        g, slopes, grid = self._by_kind, self._slopes(beta), self._grid
        if risks := grid and Interpolated.if_possible(self._whole, slopes, grid):
            return [_Block(self._whole, risks)]
        return (_Block(span, Tabulated(span, g, slopes)) for span in self._spans())

    def derivatives(self, beta: Floats, second: bool) -> tuple[float, Floats, Floats]:
        loglik, information = 0.0, np.zeros((len(beta),) * 2)
        surprise = np.zeros((len(self.x), self._by_kind.shape[1]))
        for block in self._blocks(beta):
            loglik += block.loglik
            surprise[block.span.rows] += block.observed_less_expected(self._by_kind)
            if second:
                information += block.information(self.x, self._by_kind, self._kind)
        scores = (surprise.T * self.sets.weights) @ self.x
        return loglik, scores[self._kind, np.arange(len(beta))], information

    def log_hazard(self, beta: Floats) -> Floats:
        return np.concatenate([block.log_hazard for block in self._blocks(beta)])

    def residuals(self, beta: Floats) -> tuple[Floats, Floats]:
        martingale, scores = np.zeros(len(self.x)), np.zeros(self.x.shape)
        for block in self._blocks(beta):
            rows = block.span.rows
            martingale[rows] += block.observed_less_expected(np.ones((len(self.g), 1)))[:, 0]
            scores[rows] += block.score_residuals(self.x, self.g)
        return martingale, scores

    def concordance(self, beta: Floats) -> Estimate:
        (lead, pairs), slopes = np.zeros((2, len(self.x))), self._slopes(beta)
        for span in self._spans():
            eta = span.predictors(self._by_kind, slopes)
            dead = span.dead[np.lexsort((eta[span.own, span.dead], span.own))]
            bounds = np.append(span.starts, len(dead))
            _compare(eta, dead, bounds, span.weights, span.rows, lead, pairs)
        # Each pair is counted once for each of its rows.
        total = pairs.sum() or np.nan
        somers_d = lead.sum() / total
        return Estimate(float(1 + somers_d) / 2, lambda: (lead - somers_d * pairs) / total)


class _Block:
    """A span's part of the likelihood. Its methods take `x` for all rows and `g` for all sets."""

    def __init__(self, span: Span, risks: Risks) -> None:
        self.span, self._risks, self._dying = span, risks, np.exp(risks.of_events)[:, None]
        self._sets = span.numbers[span.own]
        self._totals = self._seen(risks.totals[:, None], span.weights[:, None])
        self._hazards = span.share[:, None] / self._totals
        observed = span.weights[span.dead] @ risks.of_events
        self.loglik = float(observed - span.share @ np.log(self._totals[:, 0]))

    @property
    def log_hazard(self) -> Floats:
        """The log of the baseline's step in each set."""
        return np.log(self.span.by_set(self._hazards[:, 0])) - self._risks.log_scale

    def _seen(self, sums: Floats, values: Floats) -> Floats:
        """What each event sees of its set's `sums` of risk x `values`, under Efron's rule."""
        span = self.span
        tied = span.by_set(self._dying * values[span.dead])
        return sums[span.own] - span.gone[:, None] * tied[span.own]

    def _means(self, x: Floats) -> Floats:
        """The mean of the span's rows `x` that each event sees."""
        weighted = self.span.weights[:, None] * x
        return self._seen(self._risks.over_rows(weighted), weighted) / self._totals

    def _exposed(self, values: Floats) -> Floats:
        """For each row, its expected events times `values` (a row an event), summed over events."""
        span, terms = self.span, self._hazards * values
        sums = self._risks.over_sets(span.by_set(terms))
        sums[span.dead] -= self._dying * span.by_set(span.gone[:, None] * terms)[span.own]
        return sums

    def observed_less_expected(self, g: Floats) -> Floats:
        """For each row, its events less those expected, each times `g` at its time."""
        residuals = -self._exposed(g[self._sets])
        residuals[self.span.dead] += g[self._sets]
        return residuals

    def information(self, x: Floats, by_kind: Floats, kind: Ints) -> Floats:
        """Minus the Hessian of `loglik`."""
        span, x, g = self.span, x[self.span.rows], by_kind[self._sets]
        means = self._means(x) * g[:, kind]
        information = -(span.share[:, None] * means).T @ means
        for number in np.unique(kind):
            expected = self._exposed(g[:, [number]] * g) * span.weights[:, None]
            information[kind == number] += x[:, kind == number].T @ (x * expected[:, kind])
        return information

    def score_residuals(self, x: Floats, g: Floats) -> Floats:
        """These sets' part of each row's share of the score."""
        span, x, g = self.span, x[self.span.rows], g[self._sets]
        means = self._means(x)
        scores = self._exposed(means * g) - x * self._exposed(g)
        averaged = span.by_set(means) / span.counts[:, None]
        scores[span.dead] += (x[span.dead] - averaged[span.own]) * g
        return scores


@compiled
def _compare(
    eta: Floats, dead: Ints, bounds: Ints, weights: Floats, rows: Ints, lead: Floats, pairs: Floats
) -> None:
    """Add to each row the weight of its pairs, and that of the concordant less the discordant.

    Set k's events are ``dead[bounds[k]:bounds[k + 1]]``, by rising risk. `eta` is overwritten.
    """
    for k in range(len(eta)):
        risk, events = eta[k], dead[bounds[k] : bounds[k + 1]]
        count = len(events)
        # By rank among the events: the risk, the events' weight below it, and the weight of the
        # survivors that are under it or over the one before.
        table = np.zeros((4, count + 1))
        ranked, dying, under, over = table[0], table[1], table[2], table[3]
        for rank in range(count):
            ranked[rank], risk[events[rank]] = risk[events[rank]], -np.inf
            dying[rank + 1] = dying[rank] + weights[events[rank]]
        surviving = 0.0
        for i in range(len(risk)):
            if risk[i] == -np.inf:
                continue
            margin = _SAME_RISK * (1 + abs(risk[i]))
            low = high = _rank(ranked, count, risk[i] - margin)
            if low < count and ranked[low] < risk[i] + margin:
                high = _rank(ranked, count, risk[i] + margin)
            lead[rows[i]] += weights[i] * (dying[count] - dying[high] - dying[low])
            pairs[rows[i]] += weights[i] * dying[count]
            under[high] += weights[i]
            over[low] += weights[i]
            surviving += weights[i]
        below, above = 0.0, surviving
        for rank in range(count):
            below, above = below + under[rank], above - over[rank]
            lead[rows[events[rank]]] += weights[events[rank]] * (below - above)
            pairs[rows[events[rank]]] += weights[events[rank]] * surviving


@compiled
def _rank(ranked: Floats, count: int, value: float) -> int:
    """How many of the first `count` are below `value`."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ranked[middle] < value else (low, middle)
    return low
