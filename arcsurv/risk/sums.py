"""Sums over risk sets in linear time, and the partial likelihood that is made of them.

Each sum is cumulative. A row's risk is added at one node, and passed from node to node until it has
reached each of the row's risk sets; nodes 0 to K - 1 are the K sets. The hazard is summed in the
other direction. Ordinarily the nodes are a chain from each stratum's last set to its first, and
a late entry is subtracted again (Therneau and Grambsch, 2000, Modeling Survival Data, ch. 3).
Where the risks span so wide a range that this overflows or cancels, the nodes are a segment tree:
it never subtracts, and each node has a scale of its own.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools, Floats, Indices, Ints, Reals
from arcsurv.compiled.jit import compiled, inlined
from arcsurv.compiled.simd import exp, log

_SAFE_RANGE = 1e140  # its square is still a float
_SAFE_CANCELLATION = 1e-7
_FEW_DEATHS = 4
_SAFE_FACTORS = 32  # each is at least 1 / a tie's events, so the product of so many is a float


class Sets(Protocol):
    """What is read here of a `RiskSets`."""

    stratum: Ints
    first: Ints
    last: Ints
    n_deaths: Ints
    event: Bools
    weights: Floats
    dead_weight: Floats

    def __len__(self) -> int: ...


class RiskSums(NamedTuple):
    """The nodes, and the pieces of follow-up that enter them. In a chain a piece is a row.

    The last node is unused: pieces that are never at risk enter there.
    """

    enters: Indices  # by piece: its node
    leaves: Indices  # by piece: the node at which it is subtracted; empty if none is
    late: Indices  # the pieces that leave at a node that is used
    source: Indices  # by node: the later node whose sum is added to its own
    carry: Floats  # by node: the factor on that sum
    weights: Floats  # by piece
    observed: Floats  # by piece: the weight of its event
    dead_weight: Floats  # by set
    tied_sets: Indices  # the sets to which Efron's correction applies
    tied_starts: Indices  # where each one's events begin in `tied_pieces`
    tied_pieces: Indices
    tied_deaths: Indices  # how many events each tie has, a row's copies included

    @classmethod
    def chain(cls, sets: Sets, tied_sets: Ints, tied_rows: Ints, tied_deaths: Ints) -> "RiskSums":
        """The nodes for ordinary risks."""
        unused = len(sets)
        carry = np.zeros(unused + 1)
        carry[: max(unused - 1, 0)] = sets.stratum[1:] == sets.stratum[:-1]
        exposed = sets.last > sets.first
        late = exposed & (carry[sets.first - 1] > 0)
        return cls(
            _indices(np.where(exposed, sets.last - 1, unused)),
            _indices(np.where(late, sets.first - 1, unused) if late.any() else ()),
            _indices(late.nonzero()[0]),
            np.arange(1, unused + 2, dtype=np.uint32),
            carry,
            np.array(sets.weights),
            sets.weights * sets.event,
            sets.dead_weight,
            _indices(tied_sets),
            _indices(np.append(0, sets.n_deaths[tied_sets].cumsum())),
            _indices(tied_rows),
            _indices(tied_deaths),
        )

    def tree(self, sets: Sets, eta: Floats) -> tuple["RiskSums", Ints, Floats]:
        """The nodes that are safe at `eta`, each piece's row, and each node's log scale."""
        n_sets, unused = len(sets), 2 * len(sets) - 1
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

        source = np.minimum(n_sets + np.arange(unused + 1) // 2, unused)
        scale = np.full(unused + 1, -1e300)
        np.maximum.at(scale, node, eta[row])
        for _ in range(unused.bit_length()):
            scale = np.maximum(scale, scale[source])
        tree = self._replace(
            enters=_indices(node),
            leaves=_indices(()),
            late=_indices(()),
            source=_indices(source),
            carry=np.exp(scale[source] - scale) * (source < unused),
            weights=self.weights[row],
            observed=self.weights[row] * (np.arange(len(row)) < len(deaths)),
            tied_pieces=_indices(deaths.searchsorted(self.tied_pieces)),
        )
        return tree, row, scale

    def evaluate(
        self, etas: Reals, offset: Floats, reference: int = -1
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

    def add(self, pieces: slice, factors: Floats, values: Reals, sums: Floats) -> None:
        """Add some pieces' values to their nodes' `sums`."""
        add_rows(self.enters[pieces], factors[pieces], values, sums)
        if len(self.leaves):
            add_rows(self.leaves[pieces], -factors[pieces], values, sums)

    def cumulate(self, sums: Floats) -> Floats:
        """Cumulate what was added to the nodes, and give each set's total."""
        _cumulate(self.source, self.carry, sums)
        return sums[: len(self.dead_weight)]

    def sum_over_sets(self, steps: Floats) -> Floats:
        """For each piece, the sum of `steps` (a row a set) over the sets in which it is at risk."""
        sums = np.zeros((len(self.source), steps.shape[1]))
        sums[: len(steps)] = steps
        _cumulate_back(self.source, self.carry, sums)
        totals = sums.take(self.enters, axis=0)
        if len(self.leaves):
            totals -= sums.take(self.leaves, axis=0)
        return totals


def add_rows(groups: Ints | Indices, factors: Floats, values: Reals, sums: Floats) -> None:
    """Add each row of `values`, times its factor, to its group's row of `sums`, if it has one."""
    _add_rows(_indices(groups), factors, values, sums)


def _indices(values: ArrayLike) -> Indices:
    return np.asarray(values, np.uint32)


@compiled
def _evaluate(
    etas: Reals,
    offset: Floats,
    reference: int,
    logliks: Floats,
    by_piece: Floats,
    by_node: Floats,
    enters: Indices,
    leaves: Indices,
    late: Indices,
    source: Indices,
    carry: Floats,
    weights: Floats,
    observed: Floats,
    dead_weight: Floats,
    tied_sets: Indices,
    tied_starts: Indices,
    tied_pieces: Indices,
    tied_deaths: Indices,
) -> bool:
    total, hazard, spared, cumulative = by_node[0], by_node[1], by_node[2], by_node[3]
    risk, lived, unused, safe = by_piece[0], by_piece[1], len(source) - 1, True
    chain = unused == len(dead_weight)  # there the running sum can stay in a register
    by_tie, many, count = np.empty((4, len(tied_sets))), np.empty(len(tied_sets), np.uint32), 0
    for tie in range(len(tied_sets)):
        many[count] = tie
        count += tied_deaths[tie] > _FEW_DEATHS
    many = many[:count]
    for row in range(len(etas)):
        eta, loglik, everyone = etas[row], 0.0, 0.0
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
        total[unused] = 0.0
        if chain:
            _running_sums(total, carry, total, -1.0)
        else:
            for back in range(unused):
                down = np.uint32(unused - 1 - back)
                total[down] += carry[down] * total[source[down]]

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

        for tie in range(len(tied_sets)):
            dying = risk[tied_pieces[tied_starts[tie]]]
            for at in range(tied_starts[tie] + np.uint32(1), tied_starts[tie + 1]):
                dying += risk[tied_pieces[at]]
            by_tie[0, tie] = dying / total[tied_sets[tie]]
        _efron(tied_deaths, many, by_tie)
        for tie in range(len(tied_sets)):
            tied = tied_sets[tie]
            loglik -= dead_weight[tied] * by_tie[1, tie]
            spared[tied] = hazard[tied] * by_tie[3, tie]
            hazard[tied] *= by_tie[2, tie]
        if unsafe or np.isnan(loglik):
            logliks[row], safe = np.nan, False
            continue
        logliks[row] = loglik

        if chain:
            _running_sums(hazard, carry, cumulative, 1.0)
        else:
            for node in range(unused):
                cumulative[node] = hazard[node]
            for node in range(unused):
                cumulative[source[node]] += carry[node] * cumulative[node]
        cumulative[unused] = 0.0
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
def _efron(deaths: Indices, many: Indices, by_tie: Floats) -> None:
    """The j-th of d tied events sees j / d of their risk gone, and the share `left` of the set's.

    From the first row of `by_tie`, their share of that risk, fill in the means over j of log left,
    of 1 / left, and of j / d over left. Ties of a few events, which abound in a resample, are taken
    side by side; the others are the `many`.
    """
    dying, logs, inverses, fractions = by_tie[0], by_tie[1], by_tie[2], by_tie[3]
    for tie in range(len(deaths)):
        share, product, plain, weighted = 1 / np.int32(deaths[tie]), 1.0, 1.0, 0.0
        for j in range(1, _FEW_DEATHS):
            gone = j * share if j < np.int32(deaths[tie]) else 0.0
            left = 1 - gone * dying[tie]
            inverse = 1 / left if gone else 0.0
            product, plain, weighted = product * left, plain + inverse, weighted + gone * inverse
        logs[tie], inverses[tie], fractions[tie] = (
            log(product) * share,
            plain * share,
            weighted * share,
        )
    for tie in many:
        count, share = int(deaths[tie]), 1 / deaths[tie]
        for first in range(_FEW_DEATHS, count, _SAFE_FACTORS):
            product, plain, weighted = 1.0, 0.0, 0.0
            for j in range(min(count - first, _SAFE_FACTORS)):
                gone = np.float64(np.int32(first + j)) * share
                left = 1 - gone * dying[tie]
                product, plain, weighted = product * left, plain + 1 / left, weighted + gone / left
            logs[tie] += log(product) * share
            inverses[tie] += plain * share
            fractions[tie] += weighted * share


@inlined
def _running_sums(values: Floats, carry: Floats, sums: Floats, direction: float) -> None:
    """Cumulate the sets' `values` up or down a chain, in pairs, which halves the wait."""
    count, step, running, carried = len(carry) - 1, int(direction), 0.0, 0.0
    for pair in range((count + 1) // 2):
        at = 2 * pair if step > 0 else count - 1 - 2 * pair
        # The unused node pads an odd count.
        k, after = np.uint64(at), np.uint64(at + step if at + step >= 0 else count)
        before = carried if step > 0 else carry[k]
        between, carried = carry[k if step > 0 else after], carry[after]
        value = values[k]
        sums[k] = value + before * running
        running = (values[after] + between * value) + (between * before) * running
        sums[after] = running


@compiled
def _add_rows(groups: Indices, factors: Floats, values: Reals, sums: Floats) -> None:
    if values.shape[1] == 1:  # entering a loop over columns would cost more than the sum
        for i in range(len(groups)):
            if groups[i] < len(sums):
                sums[groups[i], 0] += factors[i] * values[i, 0]
        return
    for i in range(len(groups)):
        group, factor = groups[i], factors[i]
        for j in range(values.shape[1] if group < len(sums) else 0):
            sums[group, j] += factor * values[i, j]


@compiled
def _cumulate(source: Indices, carry: Floats, sums: Floats) -> None:
    for back in range(len(source) - 1):
        node = np.uint32(len(source) - 2 - back)
        later, factor = source[node], carry[node]
        for j in range(sums.shape[1] if factor else 0):
            sums[node, j] += factor * sums[later, j]


@compiled
def _cumulate_back(source: Indices, carry: Floats, sums: Floats) -> None:
    for node in range(len(source) - 1):
        later, factor = source[node], carry[node]
        for j in range(sums.shape[1] if factor else 0):
            sums[later, j] += factor * sums[node, j]
