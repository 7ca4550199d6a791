"""The kernel elastic net's matrix, of which only what the active columns need is computed.

It is ``size * K * size``, or the same of K's Laplacian, K being scaled by the factors' `root`s.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.products import transposed_times

_REMEDY = "Raise l1_ratio or lambda."


class Coupling(ABC):
    """The matrix on a working set, and its pull on the other columns."""

    def __init__(self, kernel: Any, laplacian: bool, root: Floats, size: Floats) -> None:
        self._kernel, self._laplacian, self._root, self._size = kernel, laplacian, root, size
        self._sign, self._weight = -1 if laplacian else 1, root * size
        self._degree = np.zeros(len(size))  # K root, off the diagonal, where the row has been seen
        self._seen = np.zeros(len(size), bool)

    def block(self, columns: Ints) -> tuple[Floats, Any]:
        """The matrix on some columns: its diagonal, and the rest in the kernel's precision."""
        check_size("The kernel", len(columns), len(columns), _REMEDY)
        block = self._square(columns)
        weight = self._weight[columns].astype(block.dtype)
        block *= weight
        block *= self._sign * weight[:, None]
        own = self._degree if self._laplacian else self._kernel.diagonal * self._root
        return (own * self._root * self._size**2)[columns], block

    def gradient(self, betas: Floats, columns: Ints, slack: Floats) -> tuple[Any, Any]:
        """Columns outside the working `columns`, and the matrix times `betas` there.

        Those on which that is surely less than their `slack` may be left out.
        """
        active = betas.any(axis=0)
        scaled = betas[:, active] * self._weight[columns[active]]
        pulled, product = self._product(scaled, columns[active], slack)
        product *= self._sign * self._weight[pulled]
        return pulled, product

    @abstractmethod
    def _square(self, columns: Ints) -> Any:
        """K among some columns, off its diagonal; their degrees are known afterwards."""

    @abstractmethod
    def _product(self, scaled: Any, active: Ints, slack: Floats) -> tuple[Any, Any]:
        """Some columns, and `scaled` times K between the `active` ones and them."""

    def _unseen(self, columns: Ints) -> Iterator[Ints]:
        new = columns[~self._seen[columns]]
        self._seen[new] = True
        return (new[some] for some in chunks(len(new), len(self._seen), IN_MEMORY))

    def _rows(self, some: Ints) -> Any:
        rows = self._kernel.rows(some)
        if self._laplacian:
            self._degree[some] = np.einsum("ij,j", rows, self._root)
        return rows


class StoredCoupling(Coupling):
    """Keeps the row of K of each column that has been worked on."""

    def __init__(self, *definition: Any) -> None:
        super().__init__(*definition)
        self._stored: list[tuple[Ints, Any]] = []

    def _square(self, columns: Ints) -> Any:
        check_size("The kernel", self._seen.sum() + len(columns), len(self._seen), _REMEDY)
        self._stored += [(some, self._rows(some)) for some in self._unseen(columns)]
        finest = self._stored[-1][1].dtype if self._stored else float
        block = np.empty((len(columns), len(columns)), finest)
        for wanted, place, rows in self._stored_for(columns):
            block[place] = rows.take(columns, axis=1)[wanted]
        return block

    def _product(self, scaled: Any, active: Ints, slack: Floats) -> tuple[Any, Any]:
        product = np.zeros((len(scaled), len(slack)))
        for wanted, place, rows in self._stored_for(active):
            product += transposed_times(rows[wanted], scaled[:, place])
        return slice(None), product

    def _stored_for(self, columns: Ints) -> Iterator[tuple[Any, Ints, Any]]:
        place = np.full(len(self._seen), -1)
        place[columns] = np.arange(len(columns))
        for stored, rows in self._stored:
            wanted = place[stored] >= 0
            yield wanted, place[stored[wanted]], rows


class BoundedCoupling(Coupling):
    """For wide data, whose rows of K would outgrow the design.

    Keeps only each column's largest K with any that has been active. That bounds its pull, which
    is then computed where the bound leaves doubt.
    """

    def __init__(self, *definition: Any) -> None:
        super().__init__(*definition)
        self._largest = np.zeros(len(self._seen))

    def _square(self, columns: Ints) -> Any:
        for new in self._unseen(columns) if self._laplacian else ():
            self._largest = np.maximum(self._largest, self._rows(new).max(axis=0))
        return self._kernel.rows(columns, columns)

    def _product(self, scaled: Any, active: Ints, slack: Floats) -> tuple[Any, Any]:
        for new in self._unseen(active):
            self._largest = np.maximum(self._largest, self._kernel.largest(new))
        one_way = (abs(scaled).sum(axis=1) + abs(scaled.sum(axis=1))).max() / 2
        doubtful = np.flatnonzero(one_way * self._largest * self._weight > slack.clip(0))
        product = np.empty((len(scaled), len(doubtful)))
        for some in chunks(len(doubtful), len(active), IN_MEMORY):
            part = self._kernel.between(active, doubtful[some])
            product[:, some] = transposed_times(part, scaled)
        return doubtful, product
