"""The samplers, and the one method that a user's own must have."""

from typing import Protocol

import numpy as np

from arcsurv.active.sampling.samplers.gradient import GradientSampler
from arcsurv.active.sampling.samplers.importance import ImportanceSampler
from arcsurv.active.sampling.samplers.random import RandomSampler
from arcsurv.active.sampling.samplers.uncertainty import UncertaintySampler
from arcsurv.active.sampling.samplers.variance import VarianceSampler
from arcsurv.active.sampling.state import State
from arcsurv.arrays import Bools, Floats, Ints
from arcsurv.checks import check_choice
from arcsurv.exceptions import ArcsurvError, first_few


class Sampler(Protocol):
    """Chooses the rows to label next.

    Examples
    --------
    >>> class HighestRisk:
    ...     def select(self, state, n, rng):
    ...         pool = np.flatnonzero(state.available)
    ...         return pool[np.argsort(-state.eta[pool])[:n]]
    >>> sampler_name(sampler_from(HighestRisk()))
    'HighestRisk'
    """

    def select(self, state: State, n: int, rng: np.random.Generator) -> Ints | tuple[Ints, Floats]:
        """Give the numbers of `n` available rows, or ``(rows, q)`` to have them reweighted.

        q holds, for each of the N rows, the chance that it had of being chosen now, or would
        have had if it were available.
        """


SAMPLERS: dict[str, type[Sampler]] = {
    "importance": ImportanceSampler,
    "variance": VarianceSampler,
    "gradient": GradientSampler,
    "uncertainty": UncertaintySampler,
    "random": RandomSampler,
}


def sampler_from(choice: str | Sampler) -> Sampler:
    """The sampler of that name, or the user's own."""
    if isinstance(choice, str):
        return SAMPLERS[check_choice("sampler", choice, SAMPLERS)]()
    if isinstance(choice, type):
        raise ArcsurvError(f"sampler must be an object, not a class: pass {choice.__name__}().")
    if not callable(getattr(choice, "select", None)):
        raise ArcsurvError(
            f"sampler must be one of {', '.join(map(repr, SAMPLERS))}, or an object with a method "
            f"select(state, n, rng), not {choice!r}."
        )
    return choice


def sampler_name(sampler: Sampler) -> str:
    """The word for a sampler of ours, or the class name of the user's own."""
    names = {kind: name for name, kind in SAMPLERS.items()}
    return names.get(type(sampler), type(sampler).__name__)


def checked_selection(answer: object, available: Bools, n: int) -> tuple[Ints, Floats | None]:
    """The rows and q in what `select` returned, if it kept to the contract."""
    given, q = answer, None
    if isinstance(answer, tuple) and len(answer) == 2 and not np.isscalar(answer[0]):
        given, q = answer
    rows = _checked_rows(given, available, n)
    return rows, None if q is None else _checked_chances(q, rows, len(available))


def _refusal(fault: str) -> ArcsurvError:
    return ArcsurvError(
        f"The sampler's select() {fault}. It must return up to n distinct row numbers out of "
        "np.flatnonzero(state.available), or (rows, q) with a chance q for every row of the state."
    )


def _checked_rows(given: object, available: Bools, n: int) -> Ints:
    try:
        rows = np.asarray(given)
    except ValueError:
        raise _refusal("returned a ragged list") from None
    if rows.ndim != 1 or not 0 < len(rows) <= n:
        found = f"{len(rows):,} rows" if rows.ndim == 1 else f"a {type(given).__name__}"
        raise _refusal(f"returned {found} where a flat list of 1 to {n:,} rows was expected")
    if rows.dtype.kind not in "iu":
        raise _refusal(f"returned values that are not row numbers: {first_few(rows)}")
    if len(outside := rows[(rows < 0) | (rows >= len(available))]):
        raise _refusal(f"chose rows outside 0 to {len(available) - 1:,}: {first_few(outside)}")
    if len(taken := rows[~available[rows]]):
        raise _refusal(f"chose rows that are not available: {first_few(taken)}")
    distinct, counts = np.unique(rows, return_counts=True)
    if (counts > 1).any():
        raise _refusal(f"chose rows more than once: {first_few(distinct[counts > 1])}")
    return rows.astype(np.int64)


def _checked_chances(given: object, rows: Ints, n_rows: int) -> Floats:
    try:
        q = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise _refusal("returned a q that is not numbers") from None
    if q.shape != (n_rows,):
        raise _refusal(f"returned a q of shape {q.shape} for {n_rows:,} rows")
    if len(wrong := np.flatnonzero(~((q >= 0) & (q <= 1)))):
        raise _refusal(f"returned a q that is not between 0 and 1 in rows {first_few(wrong)}")
    if len(impossible := rows[q[rows] == 0]):
        raise _refusal(f"chose rows whose q is 0: {first_few(impossible)}")
    return q
