"""The kernel elastic net's matrix, of which only what the active columns need is computed.

It is ``size * K * size``, or the same of K's Laplacian, K being scaled by the factors' `root`s.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size

_NUMBERS_AT_ONCE = 2**21
_REMEDY = "Raise l1_ratio or lambda."


class Coupling(ABC):
    """The matrix on a working set, and its pull on the other columns."""

    def __init__(self, kernel: Any, laplacian: bool, root: Floats, size: Floats) -> None:
        self._kernel, self._laplacian, self._root, self._size = kernel, laplacian, root, size
        self._sign, self._weight = -1 if laplacian else 1, (root * size).astype(kernel.dtype)
        self._degree = np.zeros(len(size))  # K root, off the diagonal, where the row has been seen
        self._seen = np.zeros(len(size), bool)

    def block(self, columns: Ints) -> tuple[Floats, Any]:
        """The matrix on some columns: its diagonal, and the rest in the kernel's precision."""
        check_size("The kernel", len(columns), len(columns), _REMEDY)
        block = np.empty((len(columns), len(columns)), self._kernel.dtype)
        self._fill(block, columns)
        block *= self._weight[columns]
        block *= self._sign * self._weight[columns, None]
        np.fill_diagonal(block, 0)
        own = self._degree if self._laplacian else self._kernel.own * self._root
        return (own * self._root * self._size**2)[columns], block

    def pull(self, betas: Floats, columns: Ints, slack: Floats) -> tuple[Any, Any]:
        """Columns outside the working `columns`, and the matrix times `betas` there.

        Those on which that is surely less than their `slack` may be left out.
        """
        active = betas.any(axis=0)
        scaled = (betas[:, active] * self._weight[columns[active]]).astype(self._kernel.dtype)
        pulled, product = self._product(scaled, columns[active], slack)
        product *= self._sign * self._weight[pulled]
        return pulled, product

    @abstractmethod
    def _fill(self, block: Any, columns: Ints) -> None:
        """Put K on some columns into `block`, and make sure of their degrees if needed."""

    @abstractmethod
    def _product(self, scaled: Any, active: Ints, slack: Floats) -> tuple[Any, Any]:
        """Some columns, and `scaled` times K between the `active` ones and them."""

    def _unseen(self, columns: Ints) -> Iterator[Ints]:
        new = columns[~self._seen[columns]]
        self._seen[new] = True
        return (new[some] for some in _chunks(len(new), len(self._seen)))

    def _rows(self, some: Ints) -> Any:
        rows = self._kernel.part(some)
        rows[np.arange(len(some)), some] = 0
        if self._laplacian:
            self._degree[some] = np.einsum("ij,j", rows, self._root)
        return rows


class StoredCoupling(Coupling):
    """Keeps the row of K of each column that has been worked on."""

    def __init__(self, *definition: Any) -> None:
        super().__init__(*definition)
        self._stored: list[tuple[Ints, Any]] = []

    def _fill(self, block: Any, columns: Ints) -> None:
        check_size("The kernel", self._seen.sum() + len(columns), len(self._seen), _REMEDY)
        self._stored += [(some, self._rows(some)) for some in self._unseen(columns)]
        for wanted, place, rows in self._stored_for(columns):
            block[place] = rows.take(columns, axis=1)[wanted]

    def _product(self, scaled: Any, active: Ints, slack: Floats) -> tuple[Any, Any]:
        product = np.zeros((len(scaled), len(slack)), scaled.dtype)
        for wanted, place, rows in self._stored_for(active):
            product += scaled[:, place] @ rows[wanted]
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

    def _fill(self, block: Any, columns: Ints) -> None:
        for some in self._unseen(columns) if self._laplacian else ():
            self._largest = np.maximum(self._largest, self._rows(some).max(axis=0))
        kernel, places = self._kernel.among(columns), np.arange(len(columns))
        for some in _chunks(len(columns), _NUMBERS_AT_ONCE // 256):
            block[some, some.start :] = kernel.part(places[some], places[some.start :])
            block[some.stop :, some] = block[some, some.stop :].T

    def _product(self, scaled: Any, active: Ints, slack: Floats) -> tuple[Any, Any]:
        for some in self._unseen(active):
            self._largest = np.maximum(self._largest, self._kernel.largest(some))
        one_way = (abs(scaled).sum(axis=1) + abs(scaled.sum(axis=1))).max() / 2
        doubtful = np.flatnonzero(one_way * self._largest * self._weight > slack.clip(0))
        product = np.empty((len(scaled), len(doubtful)), scaled.dtype)
        for some in _chunks(len(doubtful), len(active)):
            product[:, some] = scaled @ self._kernel.part(active, doubtful[some])
        return doubtful, product


def _chunks(count: int, length: int) -> Iterator[slice]:
    """Of `count` rows of some `length`, evenly."""
    parts = min(-(-count * length // _NUMBERS_AT_ONCE), count)
    return (slice(count * k // parts, count * (k + 1) // parts) for k in range(parts))
