"""The part of Cox's information that is made of the risk sets' means.

A risk set draws on the rows of every block. So each block sums its rows by the set that they enter,
the sums are regrouped by spans of time, and each span hands its total on to the one before it.
Tied rows are summed before they move, so that with times in days little moves at all.
"""

from itertools import pairwise
from operator import getitem

import numpy as np

from arcsurv.arrays import Floats, Ints, Reals
from arcsurv.compiled.jit import compiled
from arcsurv.distributed.blocks import Blocks
from arcsurv.distributed.tasks import Lazy, compute, task, total
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.risk.likelihood import MeanTerms
from arcsurv.risk.sums import add_rows

_MOST_SPANS = 64  # in a pass; each block makes a task for each span


def squared_means(X: Blocks, centre: Floats, terms: MeanTerms, room: int | None) -> Floats:
    """The sum of deaths x mean x mean' over the risk sets, in the order of `X.places`.

    A pass moves about `room` rows of sums, or all of them if that is None.
    """
    width, count = X.shape[1], len(terms.carry)
    moved = np.zeros(count + 1, np.int64)
    for band in X.bands:
        moved[np.unique(terms.sets[0, band].clip(max=count))] += 1
    room = room or int(moved.sum())
    size = min(room, max(IN_MEMORY // width, room // _MOST_SPANS, 1))
    starts = np.flatnonzero(np.diff(moved[:count].cumsum() // size, prepend=-1))
    spans = [slice(*ends) for ends in pairwise([*starts.tolist(), count])][::-1]
    rows = [(terms.sets[:, band], terms.risk[band], centre) for band in X.bands]
    square, later = np.zeros((width, width)), np.zeros(width)
    for some in chunks(len(spans), 1, -(-room // size) + (room >= moved.sum())):
        by_band = X.on_bands("sums", _sums_by_span, [(own, spans[some]) for own in rows])
        parts: list[Lazy] = []
        for place, span in enumerate(spans[some]):
            pieces = (task("regroup", getitem, sums, place) for sums in by_band)
            sums = task("cumulate", _cumulated, terms.carry[span], *pieces)
            parts.append(task("square", _square, sums, later, terms.factors[:, span]))
            later = task("carry", _carried, task("carry", _first, sums), later)
        part, later = compute([total(parts), later])
        square += part
    return square


def _sums_by_span(
    block: Reals, rows: tuple[Ints, Floats, Floats], spans: list[slice]
) -> list[tuple[Ints, Floats]]:
    """For each span, the sets that rows enter or leave, then their ties; and the sums of each."""
    (sets, risk, centre), block, answers = rows, np.ascontiguousarray(block), []
    for span in spans:
        kind, row = np.nonzero((sets >= span.start) & (sets < span.stop))
        places = sets[kind, row] - span.start + (kind == 2) * (span.stop - span.start)
        places, groups = np.unique(places, return_inverse=True)
        sums, signed = np.zeros((len(places), len(centre))), np.where(kind == 1, -1, 1) * risk[row]
        _add_centred(block, row.copy(), centre, signed, groups, sums)
        answers.append((places, sums))
    return answers


def _cumulated(carry: Floats, *pieces: tuple[Ints, Floats]) -> tuple[Floats, Floats, Ints, Floats]:
    """Each set's sum within the span and its share of the later span's; the ties and theirs."""
    count, width = len(carry), pieces[0][1].shape[1]
    tied = np.unique(np.concatenate([places[places >= count] for places, _ in pieces]))
    sums = np.zeros((count + len(tied), width))
    for places, values in pieces:
        own = np.where(places < count, places, count + tied.searchsorted(places))
        add_rows(own, np.ones(len(own)), values, sums)
    _cumulate(carry, sums[:count])
    return sums[:count], carry[::-1].cumprod()[::-1], tied - count, sums[count:]


def _first(cumulated: tuple[Floats, Floats, Ints, Floats]) -> tuple[Floats, float]:
    return cumulated[0][0].copy(), cumulated[1][0]


def _carried(first: tuple[Floats, float], later: Floats) -> Floats:
    return first[0] + first[1] * later


def _square(
    cumulated: tuple[Floats, Floats, Ints, Floats], later: Floats, factors: Floats
) -> Floats:
    sums, shares, tied, tied_sums = cumulated
    roots = np.outer(shares, later)
    roots += sums
    roots *= factors[0, :, None]
    roots[tied] += factors[1, tied, None] * tied_sums
    rest = factors[2, tied, None] * tied_sums
    return roots.T @ roots + rest.T @ rest


@compiled
def _add_centred(
    block: Reals, rows: Ints, centre: Floats, factors: Floats, groups: Ints, sums: Floats
) -> None:
    for at in range(len(rows)):
        into, row, factor = sums[groups[at]], block[rows[at]], factors[at]
        for j in range(len(row)):
            into[j] += factor * (row[j] - centre[j])


@compiled
def _cumulate(carry: Floats, sums: Floats) -> None:
    for k in range(len(sums) - 2, -1, -1):
        for j in range(sums.shape[1]):
            sums[k, j] += carry[k] * sums[k + 1, j]
