"""The log-likelihood of censored log times, as a sum of pieces.

Each row is one piece: a density, a survival or an interval's probability. A row that enters late
has a second, the survival at its entry, with a negative weight. Pieces are sorted into runs of one
kind and stratum, so that the loops over them have no branches.
"""

from typing import NamedTuple

import numpy as np

from arcsurv.aft.distributions import interval_terms, point_terms
from arcsurv.arrays import Floats, Ints
from arcsurv.compiled.jit import compiled
from arcsurv.surv import Surv

EXACT, SURVIVED, INTERVAL = range(3)
N_TERMS = 6  # as `interval_terms` gives them

_NARROW = 1e-5  # on log time; a narrower interval's probability is its density times its width


class Pieces(NamedTuple):
    """A likelihood's pieces, in a form that compiled code can read."""

    family: int
    rows: Ints
    low: Floats  # log time, less the offset and the origin
    high: Floats  # read for intervals only
    weights: Floats
    constants: Floats  # take a density of log time to that of time
    runs: Ints  # a row each: begin, end, kind, stratum
    origin: float  # the mean log time, less the offset


def split_into_pieces(
    family: int, y: Surv, offset: Floats, strata: Ints, weights: Floats
) -> Pieces:
    """The pieces of the rows that have a weight."""
    earliest, latest = y.bounds()
    rows = np.flatnonzero(weights)
    earliest, latest, signs = earliest[rows], latest[rows], np.ones(len(rows))
    if y.start is not None:
        late = rows[y.start[rows] > 0]
        rows, signs = np.r_[rows, late], np.r_[signs, np.full(len(late), -1.0)]
        earliest, latest = np.r_[earliest, y.start[late]], np.r_[latest, np.full(len(late), np.inf)]

    exact = latest <= earliest * (1 + _NARROW)
    keys = 3 * strata[rows] + np.where(exact, EXACT, np.where(latest == np.inf, SURVIVED, INTERVAL))
    order = keys.astype(np.int16).argsort(kind="stable")
    rows, earliest, latest, exact = rows[order], earliest[order], latest[order], exact[order]
    counts = np.bincount(keys)
    present, ends = np.flatnonzero(counts), counts.cumsum()
    runs = np.column_stack([ends - counts, ends])[present]

    with np.errstate(divide="ignore"):
        low, high = np.log(np.where(exact, (earliest + latest) / 2, earliest)), np.log(latest)
    widths = np.where(exact & (latest > earliest), latest - earliest, 1)
    constants = np.where(exact, np.log(widths) - low, 0)
    low, high = low - offset[rows], high - offset[rows]
    origin = float(np.average(np.where(earliest > 0, low, high), weights=weights[rows]))
    return Pieces(
        family, rows, low - origin, high - origin, signs[order] * weights[rows], constants,
        np.column_stack([runs, present % 3, present // 3]), origin,
    )  # fmt: skip


def terms_by_piece(pieces: Pieces, location: Floats, scales: Floats) -> Floats:
    """The terms of `fill_terms` with the constants, at each row's location less its offset."""
    terms = np.empty((N_TERMS, len(pieces.rows)))
    fill_terms(pieces, pieces.origin - location[pieces.rows], 1 / scales, 1 / scales, terms)
    terms[0] += pieces.constants
    return terms


def terms_by_row(pieces: Pieces, location: Floats, scales: Floats) -> Floats:
    """The same, summed within each row and before its weight."""
    terms = terms_by_piece(pieces, location, scales) * np.sign(pieces.weights)
    return np.array([np.bincount(pieces.rows, term, len(location)) for term in terms])


@compiled
def fill_terms(pieces: Pieces, u: Floats, shapes: Floats, ratios: Floats, terms: Floats) -> None:
    """Each piece's log-likelihood at z = shape x log time + ratio x u, and its derivatives.

    A stratum's shape is 1 / scale. The derivatives are those of `interval_terms`: by a shift of z,
    and by a stretch of z and the shape together.
    """
    for begin, end, kind, stratum in pieces.runs:
        shape, ratio = shapes[stratum], ratios[stratum]
        if kind == INTERVAL:
            for i in range(begin, end):
                low, high = shape * pieces.low[i], shape * pieces.high[i]
                own = interval_terms(pieces.family, low + ratio * u[i], high + ratio * u[i])
                for k in range(N_TERMS):
                    terms[k, i] = own[k]
            continue
        value, m, e = terms[0, begin:end], terms[1, begin:end], terms[2, begin:end]
        mm, me, z = terms[3, begin:end], terms[4, begin:end], terms[5, begin:end]
        times, own_u = pieces.low[begin:end], u[begin:end]
        for i in range(len(z)):
            z[i] = shape * times[i] + ratio * own_u[i]
        point_terms(pieces.family, kind == EXACT, z, value, m, mm)
        event = 1.0 if kind == EXACT else 0.0
        log_shape = event * np.log(shape)
        for i in range(len(z)):
            value[i] += log_shape
            e[i] = m[i] * z[i] + event
        for i in range(len(z)):
            me[i] = mm[i] * z[i]
            z[i] = me[i] * z[i] + event  # the last term takes the place of z
