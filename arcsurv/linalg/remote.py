"""What the rest of the package may ask of a design that is held on other machines.

`arcsurv.distributed` implements these for Dask.
"""

from abc import ABC, abstractmethod
from typing import Any, NoReturn

from arcsurv.arrays import Floats, Ints
from arcsurv.exceptions import ArcsurvError

GATHER_IT = "If the data fits in memory, call .compute() on it first."


def refuse_remote(what: str) -> NoReturn:
    """Refuse what could run only by bringing the design to the client."""
    raise ArcsurvError(f"{what} cannot run on a Dask design. {GATHER_IT}")


class RemoteArray(ABC):
    """A frame's `X` on the workers. Code that takes it for an array in memory is refused."""

    shape: tuple[int, int]

    __array_ufunc__ = None  # so that ``vector @ X`` comes to `__rmatmul__`

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise ArcsurvError(f"This would gather a Dask design on the client. {GATHER_IT}")

    __array__ = __matmul__ = __rmatmul__ = __iter__ = toarray = copy = _refuse

    @abstractmethod
    def __getitem__(self, key: Any) -> "RemoteArray":
        """``X[rows]`` for rising rows, or ``X[:, columns]``. They stay on the workers."""

    @abstractmethod
    def not_finite(self) -> tuple[Ints, Ints, tuple[Ints, Ints, Floats]]:
        """The rows with a NaN; the NaNs in each column; and the cells of an infinite column."""

    @abstractmethod
    def row_products(self, betas: Floats, origin: Floats) -> Floats:
        """``betas @ (X - origin).T``, with equal answers for equal rows."""

    @abstractmethod
    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The columns' means and standard deviations."""


class RemoteMatrix(ABC):
    """A `DesignMatrix`'s workers, which also evaluate the loss, so that its vectors stay there."""

    vectors_at_once: int  # how many vectors of one number a row the client may hold

    @abstractmethod
    def gradients(self, loss: Any, offset: Floats, betas: Floats) -> tuple[Floats, Floats]:
        """As `Problem.gradients`."""
