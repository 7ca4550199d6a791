"""What the solver, the penalties and cross-validation need of a design matrix."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from arcsurv.arrays import Bools, Floats, Ints, Matrix, Reals
from arcsurv.linalg.remote import RemoteMatrix

Answer = TypeVar("Answer")


class Curvature(Protocol):
    """A Hessian by the linear predictor, as `solver.loss.Derivatives` gives it."""

    def hessian_times(self, vectors: Floats) -> Floats:
        """Its product with each column of `vectors`."""

    def information(self, X: Matrix, *, centre: Reals, float32: bool = False) -> Floats:
        """``X.T @ hessian @ X``, for a matrix in memory."""


class DesignMatrix(Protocol):
    """A matrix X, wherever it is held, with its columns' weighted moments.

    `float32` allows a product to be taken in single precision, and on the centred columns.

    Attributes
    ----------
    mean, scale, constant : one entry a column
        `scale` is the standard deviation, or 1 for a constant column.
    unit : one entry a column
        X's column is the user's divided by this, which is 1 unless its size is extreme.
    """

    mean: Floats
    scale: Floats
    constant: Bools
    unit: Floats

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""

    @property
    def size(self) -> int:
        """How many numbers are stored."""

    @property
    def prefers_float32(self) -> bool:
        """Whether single precision is faster, and rounds as little as on centred columns."""

    @property
    def remote(self) -> RemoteMatrix | None:
        """Its workers, if it is held on other machines. Each product then costs a pass."""

    def times(self, betas: Floats, float32: bool = False) -> Reals:
        """``betas @ X.T``: a linear predictor for each row of `betas`."""

    def transposed_times(self, vectors: Reals, float32: bool = False) -> Reals:
        """``vectors @ X``."""

    def variances(self, weights: Floats) -> Floats:
        """The columns' variances under other weights; five digits will do."""

    def gram(self, weights: Floats) -> Floats:
        """``(X - mean).T @ diag(weights) @ (X - mean)``, for weights of at least 0."""

    def hessian(
        self, curvature: Curvature, columns: Ints | None = None, float32: bool = False
    ) -> Floats:
        """``X.T @ curvature @ X`` on some rising `columns`, by default all."""

    def take(self, columns: Ints) -> "DesignMatrix":
        """Some of the columns."""

    def to_memory(self) -> Matrix:
        """The matrix itself, as a float64 array or a sparse one. Use it on a few columns only."""

    def reweighted(self, weights: Floats) -> "DesignMatrix":
        """The same columns, with their moments under other weights, such as a fold's."""


class FoldMatrix(DesignMatrix, Protocol):
    """What cross-validation also needs, to score the rows that a fold holds out."""

    def map_times(
        self, function: Callable[..., Answer], betas: Floats, *beside: Reals
    ) -> list[Answer]:
        """``function(betas @ X.T, *beside)`` for batches of their rows, run where `X` is held."""

    def rows_times(self, rows: Ints, betas: Floats) -> Floats:
        """``betas @ X[rows].T`` for rising `rows`, with equal answers for equal rows."""

    def deviations(self, weights: Floats) -> Floats:
        """The columns' standard deviations under other weights."""

    def extremes(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each column's least and greatest value among the rows of positive weight."""

    def outside(self, rows: Ints, low: Floats, high: Floats) -> Bools:
        """Whether each entry of some rising `rows` is beyond its column's bounds."""
