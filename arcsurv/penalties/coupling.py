"""The kernel elastic net's matrix, of which only what the active columns need is computed.

It is ``size * K * size``, or the same with K's Laplacian for K. `root` holds the square roots of
the penalty factors, which scale K's rows and columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Reals
from arcsurv.checks import check_size
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.products import transposed_times
from arcsurv.penalties.similarity import Correlated, Given

Kernel = TypeVar("Kernel", bound=Correlated | Given)
_REMEDY = "Raise l1_ratio or lambda."


class Coupling(ABC, Generic[Kernel]):
    """The matrix on a working set, and its part in the other columns' gradients."""

    found: Any = None

    def __init__(self, kernel: Kernel, laplacian: bool, root: Floats, size: Floats) -> None:
        self._kernel, self._laplacian, self._root, self._size = kernel, laplacian, root, size
        self._sign, self._weight = -1 if laplacian else 1, root * size
        self._degree = np.zeros(len(size))  # K root, off the diagonal, where the row has been seen
        self._seen = np.zeros(len(size), bool)

    @property
    def merging_weights(self) -> Floats | None:
        """Equal columns have equal rows of a K that is made from correlations."""
        return None if self._laplacian or isinstance(self._kernel, Given) else self._weight

    def block(self, columns: Ints) -> tuple[Floats, Reals]:
        """The matrix on some columns: its diagonal, and the rest in the kernel's precision."""
        check_size("The kernel", len(columns), len(columns), _REMEDY)
        block = self._square(columns)
        weight = self._weight[columns].astype(block.dtype)
        block *= weight
        block *= self._sign * weight[:, None]
        own = self._degree if self._laplacian else self._kernel.diagonal * self._root
        return (own * self._root * self._size**2)[columns], block

    def gradient(self, betas: Floats, columns: Ints, slack: Floats) -> tuple[Ints | slice, Floats]:
        """Columns outside the working `columns`, and the matrix times `betas` there.

        Those on which that is surely less than their `slack` may be left out.
        """
        active = betas.any(axis=0)
        scaled = betas[:, active] * self._weight[columns[active]]
        coupled, product = self._product(scaled, columns[active], slack)
        product *= self._sign * self._weight[coupled]
        return coupled, product

    @abstractmethod
    def _square(self, columns: Ints) -> Reals:
        """K among some columns, off its diagonal; their degrees are known afterwards."""

    @abstractmethod
    def _product(self, scaled: Floats, active: Ints, slack: Floats) -> tuple[Ints | slice, Floats]:
        """Some columns, and `scaled` times K between the `active` ones and them."""

    def _unseen(self, columns: Ints) -> Iterator[Ints]:
        new = columns[~self._seen[columns]]
        self._seen[new] = True
        return (new[some] for some in chunks(len(new), len(self._seen), IN_MEMORY))

    def _rows(self, some: Ints) -> Reals:
        rows = self._kernel.rows(some)
        if self._laplacian:
            self._degree[some] = np.einsum("ij,j", rows, self._root)
        return rows


class StoredCoupling(Coupling[Correlated | Given]):
    """Keeps the row of K of each column that has been worked on."""

    @cached_property
    def _stored(self) -> list[tuple[Ints, Reals]]:
        return []

    def _square(self, columns: Ints) -> Reals:
        check_size("The kernel", self._seen.sum() + len(columns), len(self._seen), _REMEDY)
        self._stored += [(some, self._rows(some)) for some in self._unseen(columns)]
        finest = self._stored[-1][1].dtype if self._stored else float
        block = np.empty((len(columns), len(columns)), finest)
        for wanted, place, rows in self._stored_for(columns):
            block[place] = rows.take(columns, axis=1)[wanted]
        return block

    def _product(self, scaled: Floats, active: Ints, slack: Floats) -> tuple[Ints | slice, Floats]:
        product = np.zeros((len(scaled), len(slack)))
        for wanted, place, rows in self._stored_for(active):
            product += transposed_times(rows[wanted], scaled[:, place])
        return slice(None), product

    def _stored_for(self, columns: Ints) -> Iterator[tuple[Bools, Ints, Reals]]:
        place = np.full(len(self._seen), -1)
        place[columns] = np.arange(len(columns))
        for stored, rows in self._stored:
            wanted = place[stored] >= 0
            yield wanted, place[stored[wanted]], rows


class BoundedCoupling(Coupling[Correlated]):
    """For wide data, whose rows of K would outgrow the design.

    Keeps only each column's largest K with any that has been active. That bounds the product,
    which is then computed where the bound leaves doubt.
    """

    @cached_property
    def _largest(self) -> Floats:
        return np.zeros(len(self._seen))

    @property
    def found(self) -> tuple[Bools, Floats, Floats]:
        """The columns whose rows of K have been seen, and what those showed."""
        return self._seen, self._largest, self._degree

    @found.setter
    def found(self, found: tuple[Bools, Floats, Floats]) -> None:
        self._seen, self._largest, self._degree = found[0].copy(), found[1], found[2].copy()

    def _square(self, columns: Ints) -> Reals:
        for new in self._unseen(columns) if self._laplacian else ():
            self._largest = np.maximum(self._largest, self._rows(new).max(axis=0))
        return self._kernel.rows(columns, columns)

    def _product(self, scaled: Floats, active: Ints, slack: Floats) -> tuple[Ints | slice, Floats]:
        for new in self._unseen(active):
            self._largest = np.maximum(self._largest, self._kernel.largest(new))
        # K is positive, so terms of opposite signs cancel: only the larger of their sums counts.
        largest_sum = (abs(scaled).sum(axis=1) + abs(scaled.sum(axis=1))).max() / 2
        doubtful = np.flatnonzero(largest_sum * self._largest * self._weight > slack.clip(0))
        product = np.empty((len(scaled), len(doubtful)))
        for some in chunks(len(doubtful), len(active), IN_MEMORY):
            part = self._kernel.between(active, doubtful[some])
            product[:, some] = transposed_times(part, scaled)
        return doubtful, product
