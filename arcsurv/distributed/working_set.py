"""The few columns of a wide design that the client holds, as in snpnet.

Qian and others (2020), PLoS Genetics 16, e1009141.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from arcsurv.arrays import Ints, Reals
from arcsurv.distributed.blocks import Blocks

_SHARE = 1 / 24  # of the design's bytes; the solver copies a working set, and so may the next fold
_SMALL_SHARE, _SMALL_BYTES = 1 / 5, 2**22  # a larger share of the columns, where they are so small
_MOST_BYTES = 2**33


class WorkingSet:
    """Fetches a column once for all lambdas and folds, and drops old ones when it is full."""

    def __init__(self, X: Blocks) -> None:
        self._X = replace(X, columns=None)
        self._held: dict[int, Reals] = {}  # the least recently used first
        self._dtype = X.dtype if X.dtype.itemsize <= 2 else np.dtype(float)  # genotypes stay small
        column = X.shape[0] * self._dtype.itemsize
        small = min(_SMALL_SHARE * X.shape[1] * column, _SMALL_BYTES)
        self.room = self._most = int(min(max(_SHARE * X.whole_bytes, small), _MOST_BYTES) / column)

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkingSet, (self._X,)

    def has_room_for(self, count: int) -> bool:
        """Whether so many columns are a small part of the design."""
        return count <= self._most

    def bytes_of(self, count: int) -> int:
        """The size of so many columns on the client, or 0 if they would stay on the workers."""
        return self.has_room_for(count) * count * self._X.shape[0] * self._dtype.itemsize

    def limited(self, most: int) -> "WorkingSet":
        """The same held columns, for one who may take no more than `most` of them at a time."""
        limited = WorkingSet(self._X)
        limited._held, limited._most = self._held, min(most, self.room)
        return limited

    def columns(self, wanted: Ints | None) -> Reals:
        """These columns of the grid. To ask for too many, or for all, is refused."""
        if wanted is None or not self.has_room_for(len(wanted)):
            return self._X.toarray()
        numbers, held = wanted.tolist(), self._held
        own = {j: column for j in numbers if (column := held.pop(j, None)) is not None}
        new = [j for j in numbers if j not in own]
        for j in list(held)[: max(len(held) + len(numbers) - self.room, 0)]:
            held.pop(j, None)
        held.update(own)
        if new:  # other folds may run meanwhile
            own.update(zip(new, map(np.copy, self._X[:, new].fetch().T)))
            held.update(own)
        return np.array([own[j] for j in numbers], self._dtype).reshape(-1, self._X.shape[0]).T
