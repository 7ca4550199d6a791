"""Sums over risk sets in linear time, and the partial likelihood that is made of them.

A row's risk enters at one node and flows from node to node until it has reached each of the
row's risk sets; nodes 0 to K - 1 are the K sets. Hazard flows back the same way. Ordinarily the
nodes are a chain from each stratum's last set to its first, and a late entry is subtracted again.
Where the risks span so wide a range that this overflows or cancels, the nodes are a segment tree:
it never subtracts, and each node has a scale of its own.
"""

from typing import Any, NamedTuple

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.compiled.simd import exp, log

_SAFE_RANGE = 1e140  # its square is still a float
_SAFE_CANCELLATION = 1e-7


class RiskSums(NamedTuple):
    """The nodes, and the pieces of follow-up that enter them. In a chain a piece is a row.

    The last node is a drain for pieces that are never at risk. Indices are unsigned, which spares
    the kernels a test for negative ones.
    """

    enters: Any  # by piece: its node
    leaves: Any  # by piece: the node at which it is subtracted; empty if none is
    late: Any  # the pieces that leave anywhere but at the drain
    source: Any  # by node: the later node whose risk flows into it
    carry: Floats  # by node: the factor on that flow
    weights: Floats  # by piece
    observed: Floats  # by piece: the weight of its event
    dead_weight: Floats  # by set
    tied_sets: Any  # the sets to which Efron's correction applies
    tied_starts: Any  # where each one's events begin in `tied_pieces`
    tied_pieces: Any

    @classmethod
    def chain(cls, sets: Any, tied_sets: Ints, tied_rows: Ints) -> "RiskSums":
        """The flow of a `RiskSets` at ordinary risks."""
        drain = len(sets)
        carry = np.zeros(drain + 1)
        carry[: max(drain - 1, 0)] = sets.stratum[1:] == sets.stratum[:-1]
        exposed = sets.last > sets.first
        late = exposed & (carry[sets.first - 1] > 0)
        return cls(
            _indices(np.where(exposed, sets.last - 1, drain)),
            _indices(np.where(late, sets.first - 1, drain) if late.any() else ()),
            _indices(late.nonzero()[0]),
            np.arange(1, drain + 2, dtype=np.uint32),
            carry,
            np.array(sets.weights),
            sets.weights * sets.event,
            sets.dead_weight,
            _indices(tied_sets),
            _indices(np.append(0, sets.n_deaths[tied_sets].cumsum())),
            _indices(tied_rows),
        )

    def tree(self, sets: Any, eta: Floats) -> tuple["RiskSums", Ints, Floats]:
        """The flow that is safe at `eta`, each piece's row, and each node's log scale."""
        n_sets, drain = len(sets), 2 * len(sets) - 1
        deaths = sets.event.nonzero()[0]
        rows, nodes = [deaths], [sets.last[deaths] - 1]  # an event's own set is a piece apart
        row, low, high = np.arange(len(eta)), sets.first, sets.last - sets.event
        while (open_ := low < high).any():
            row, low, high = row[open_], low[open_], high[open_]
            for odd, node in ((low % 2 == 1, low), (high % 2 == 1, high - 1)):
                rows.append(row[odd])
                nodes.append(node[odd])
            low, high = n_sets + (low + 1) // 2, n_sets + high // 2
        row, node = np.concatenate(rows), np.concatenate(nodes)

        source = np.minimum(n_sets + np.arange(drain + 1) // 2, drain)
        scale = np.full(drain + 1, -1e300)
        np.maximum.at(scale, node, eta[row])
        for _ in range(drain.bit_length()):
            scale = np.maximum(scale, scale[source])
        flow = self._replace(
            enters=_indices(node),
            leaves=_indices(()),
            late=_indices(()),
            source=_indices(source),
            carry=np.exp(scale[source] - scale) * (source < drain),
            weights=self.weights[row],
            observed=self.weights[row] * (np.arange(len(row)) < len(deaths)),
            tied_pieces=_indices(deaths.searchsorted(self.tied_pieces)),
        )
        return flow, row, scale

    def evaluate(
        self, etas: Any, offset: Floats, reference: int = -1
    ) -> tuple[bool, Floats, Floats, Floats]:
        """The log partial likelihood at each row of ``etas + offset``, less its `reference`'s.

        Overwrites the row with each piece's weighted expected minus observed events, which is
        minus the likelihood's derivative. Where these sums are not safe, the row stays as it was
        and its log-likelihood is NaN.

        Returns whether all were safe; the log-likelihoods; the last row's weighted risks, by piece;
        and by node its risk totals, hazard increments, and what Efron's rule spares an event.
        """
        logliks, by_piece = np.empty(len(etas)), np.empty((2, etas.shape[1]))
        by_node = np.zeros((4, len(self.source)))
        safe = _evaluate(etas, offset, reference, logliks, by_piece, by_node, *self)
        return safe, logliks, by_piece[0], by_node

    def add(self, pieces: slice, factors: Floats, values: Any, sums: Floats) -> None:
        """Add some pieces' values to their nodes' `sums`."""
        add_rows(self.enters[pieces], factors[pieces], values, sums)
        if len(self.leaves):
            add_rows(self.leaves[pieces], -factors[pieces], values, sums)

    def cumulate(self, sums: Floats) -> Floats:
        """Let what was poured flow on, and give each set's total."""
        _cumulate(self.source, self.carry, sums)
        return sums[: len(self.dead_weight)]

    def sum_over_sets(self, steps: Floats) -> Floats:
        """For each piece, the sum of `steps` (a row a set) over the sets in which it is at risk."""
        sums = np.zeros((len(self.source), steps.shape[1]))
        sums[: len(steps)] = steps
        _flow_back(self.source, self.carry, sums)
        totals = sums.take(self.enters, axis=0)
        if len(self.leaves):
            totals -= sums.take(self.leaves, axis=0)
        return totals


def add_rows(groups: Any, factors: Floats, values: Any, sums: Floats) -> None:
    """Add each row of `values`, times its factor, to its group's row of `sums`, if it has one."""
    _add_rows(_indices(groups), factors, values, sums)


def _indices(values: Any) -> Any:
    return np.asarray(values, np.uint32)


@compiled
def _evaluate(
    etas: Any,
    offset: Floats,
    reference: int,
    logliks: Floats,
    by_piece: Floats,
    by_node: Floats,
    enters: Any,
    leaves: Any,
    late: Any,
    source: Any,
    carry: Floats,
    weights: Floats,
    observed: Floats,
    dead_weight: Floats,
    tied_sets: Any,
    tied_starts: Any,
    tied_pieces: Any,
) -> bool:
    total, hazard, spared, cumulative = by_node[0], by_node[1], by_node[2], by_node[3]
    risk, lived, drain, safe = by_piece[0], by_piece[1], len(source) - 1, True
    chain = drain == len(dead_weight)  # there the running sum can stay in a register
    for lane in range(len(etas)):
        eta, loglik, everyone = etas[lane], 0.0, 0.0
        centre = eta[reference] + offset[reference] if reference >= 0 else 0.0
        for i in range(len(eta)):
            centred = eta[i] + offset[i] - centre
            loglik += observed[i] * centred
            risk[i] = weights[i] * exp(centred)
            everyone += risk[i]

        for node in range(len(total)):
            total[node] = 0.0
        for i in range(len(enters)):
            total[enters[i]] += risk[i]
        for piece in late:
            total[leaves[piece]] -= risk[piece]
        total[drain] = running = 0.0
        for back in range(drain):
            down = np.uint32(drain - 1 - back)
            running = total[down] + carry[down] * (running if chain else total[source[down]])
            total[down] = running

        unsafe, slight = 0, 0
        for k in range(len(dead_weight)):
            unsafe += (total[k] < 1 / _SAFE_RANGE) | (total[k] > _SAFE_RANGE)
            slight += total[k] < _SAFE_CANCELLATION * everyone
            loglik -= dead_weight[k] * log(total[k])
            hazard[k] = dead_weight[k] / total[k]
        if len(late) and slight:
            peak = 0.0
            for k in range(len(dead_weight) - 1, -1, -1):
                peak = total[k] if total[k] > peak * carry[k] else peak
                unsafe += total[k] < _SAFE_CANCELLATION * peak

        for tie in range(len(tied_sets)):  # Efron: the j-th of d events sees j / d of them gone
            tied, dying = tied_sets[tie], 0.0
            for at in range(tied_starts[tie], tied_starts[tie + 1]):
                dying += risk[tied_pieces[at]]
            deaths = np.int32(tied_starts[tie + 1] - tied_starts[tie])
            step, logs, inverses, fractions = dying / (total[tied] * deaths), 0.0, 0.0, 0.0
            for j in range(deaths):
                gone = np.float64(np.int32(j))
                logs += log(1 - gone * step)
                inverse = 1 / (1 - gone * step)
                inverses += inverse
                fractions += gone * inverse
            loglik -= dead_weight[tied] * logs / deaths
            spared[tied] = hazard[tied] * fractions / deaths / deaths
            hazard[tied] *= inverses / deaths
        if unsafe or np.isnan(loglik):
            logliks[lane], safe = np.nan, False
            continue
        logliks[lane] = loglik

        if chain:
            running, carried = 0.0, 0.0
            for node in range(drain):
                cumulative[node] = running = carried * running + hazard[node]
                carried = carry[node]
        else:
            for node in range(drain):
                cumulative[node] = hazard[node]
            for node in range(drain):
                cumulative[source[node]] += carry[node] * cumulative[node]
        cumulative[drain] = 0.0
        for i in range(len(enters)):
            lived[i] = cumulative[enters[i]]
        for piece in late:
            lived[piece] -= cumulative[leaves[piece]]
        for piece in tied_pieces:
            lived[piece] -= spared[enters[piece]]
        for i in range(len(eta)):
            eta[i] = lived[i] * risk[i] - observed[i]
    return safe


@compiled
def _add_rows(groups: Any, factors: Floats, values: Any, sums: Floats) -> None:
    if values.shape[1] == 1:  # entering a loop over columns would cost more than the sum
        for i in range(len(groups)):
            if groups[i] < len(sums):
                sums[groups[i], 0] += factors[i] * values[i, 0]
        return
    for i in range(len(groups)):
        if groups[i] < len(sums):
            into, row, factor = sums[groups[i]], values[i], factors[i]
            for j in range(len(row)):
                into[j] += factor * row[j]


@compiled
def _cumulate(source: Any, carry: Floats, sums: Floats) -> None:
    for node in range(len(source) - 2, -1, -1):
        if carry[node]:
            into, out_of, factor = sums[node], sums[source[node]], carry[node]
            for j in range(len(into)):
                into[j] += factor * out_of[j]


@compiled
def _flow_back(source: Any, carry: Floats, sums: Floats) -> None:
    for node in range(len(source) - 1):
        if carry[node]:
            into, out_of, factor = sums[source[node]], sums[node], carry[node]
            for j in range(len(into)):
                into[j] += factor * out_of[j]
