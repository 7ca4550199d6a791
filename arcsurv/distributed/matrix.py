"""The design matrix of a Dask array."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from operator import getitem
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from arcsurv.arrays import Bools, Floats, Ints, Reals
from arcsurv.distributed import pieces
from arcsurv.distributed.blocks import Blocks
from arcsurv.distributed.information import squared_means
from arcsurv.distributed.tasks import Lazy, compute, keep, on_cluster, shared, task, total, workers
from arcsurv.distributed.working_set import WorkingSet
from arcsurv.linalg.chunks import IN_MEMORY, chunks
from arcsurv.linalg.design import Answer, FoldMatrix
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.linalg.remote import RemoteMatrix
from arcsurv.linalg.scaling import is_nearly_centred, is_ordinary, shifts_and_units
from arcsurv.risk.likelihood import PartialLikelihood
from arcsurv.risk.riskset import RiskSets
from arcsurv.solver.loss import Loss

_CLIENT_SHARE = 1 / 40  # of the design, for a batch of vectors; a few copies are made on the way
_MOST_COPIED = 1 / 3  # of the columns, for a working set that the workers hold apart
_SMALL = 2**18  # numbers, which any client has room for
_LEAST_IN_STRATUM = 30  # rows of a band, for the strata's sums to be small beside it
_WORTH_A_TASK = 2**19  # numbers in a group of vectors


@dataclass(eq=False)
class DaskMatrix(RemoteMatrix):
    """A `DesignMatrix` on the workers. Each product is one pass, for any number of vectors.

    Risk sets need all rows of a vector at once, and a block has only some. So vectors are
    regrouped among the workers: from bands of rows to groups of whole vectors, and back.
    """

    X: Blocks
    mean: Floats
    scale: Floats
    constant: Bools
    unit: Floats
    vectors_at_once: int
    fetched: WorkingSet
    _threads: int  # of all workers together
    _losses: WeakKeyDictionary[Loss, tuple[Floats, Lazy]] = field(default_factory=WeakKeyDictionary)
    # The first exact Hessian is Newton's at zero, which a summary's score test needs again.
    _first: tuple[RiskSets, Floats, Floats] | None = field(default=None, init=False)

    prefers_float32 = False

    @classmethod
    def of(cls, X: Blocks, weights: Floats) -> "DaskMatrix":
        """Measure `X`. Only float64 columns of extreme size or offset force a rescaled copy."""
        mean, sd = X.moments(weights)
        odd, unit = np.flatnonzero(~is_ordinary(mean, sd)), np.ones(len(mean))
        if len(odd) and X.dtype.itemsize == 8:
            shift, unit, varies = shifts_and_units(odd, *X[:, odd].extremes(weights), len(mean))
            if varies.any():
                X = X.standardised(shift, unit)
                mean, sd = X.moments(weights)
            sd[odd[~varies]] = 0
        at_once = max(int(max(_CLIENT_SHARE * X.whole_bytes / 8, _SMALL) / X.shape[0]), 2)
        threads = max(sum(worker.threads for worker in workers()), 1)
        scale = np.where(sd > 0, sd, 1)
        return cls(X, mean, scale, sd == 0, unit, at_once, WorkingSet(X), threads)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_losses": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _losses=WeakKeyDictionary())

    @property
    def remote(self) -> "DaskMatrix":
        """Its workers."""
        return self

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self.X.shape

    @property
    def size(self) -> int:
        """How many numbers are stored."""
        return self.shape[0] * self.shape[1]

    def reweighted(self, weights: Floats) -> "DaskMatrix":
        """The same columns, measured under other weights, such as a fold's."""
        mean, sd = self.X.moments(weights)
        constant = self.constant | (sd <= 4 * np.spacing(abs(mean)))
        return replace(self, mean=mean, scale=np.where(constant, 1, sd), constant=constant)

    def take(self, columns: Ints) -> FoldMatrix:
        """Some of the columns. If they are few, they are fetched, and need no more passes."""
        part = self.on_workers(columns)
        if self.fetched.has_room_for(len(columns)):
            fetched = self.fetched.columns(part.X.columns)
            return InMemoryMatrix(fetched, part.mean, part.scale, part.constant, part.unit)
        if on_cluster() and len(columns) <= _MOST_COPIED * self.X.lefts[-1]:
            return replace(part, X=(copy := part.X.copied()), fetched=WorkingSet(copy))
        return part

    def on_workers(self, columns: Ints) -> "DaskMatrix":
        """Some of the columns, left where they are."""
        names = ("mean", "scale", "constant", "unit")
        return replace(self, X=self.X[:, columns], **{k: getattr(self, k)[columns] for k in names})

    def to_memory(self) -> Floats:
        """The matrix itself, if it is a small part of the design."""
        return self.fetched.columns(self.X.columns).astype(float, copy=False)

    def times(self, betas: Floats, float32: bool = False) -> Floats:
        """``betas @ X.T``."""
        if not betas.any():
            return np.zeros((len(betas), self.shape[0]))
        return np.hstack(compute(self._lazy_times(betas)))

    def transposed_times(self, vectors: Reals, float32: bool = False) -> Floats:
        """``vectors @ X``."""
        if not self.shape[1]:
            return np.empty((len(vectors), 0))
        usable = is_ordinary(self.mean, self.scale) & is_nearly_centred(self.mean, self.scale)
        dtype = np.float32 if float32 and self.X.dtype.itemsize <= 4 and usable.all() else float
        parts = [np.ascontiguousarray(vectors[:, band], dtype) for band in self.X.bands]
        sent = [shared(part) for part in parts] if len(self.X.strips) > 1 else parts
        return self.X.transposed_times([[part] for part in sent])[0]

    def gradients(self, loss: Loss, offset: Floats, betas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood at each row of `betas`, and the loss's gradient by them."""
        if not betas.any() or not self.shape[1]:
            loglik = loss.evaluate(by_eta := np.zeros((1, self.shape[0])), offset)
            return loglik.repeat(len(betas)), self.transposed_times(by_eta).repeat(len(betas), 0)
        if loss not in self._losses or self._losses[loss][0] is not offset:
            self._losses[loss] = offset, shared((loss, offset))
        logliks, gradients = [], []
        for some in self._rounds(len(betas)):
            etas, groups = self._lazy_times(betas[some]), self._groups(some.stop - some.start)
            evaluated = [
                task("loss", _evaluate, self._losses[loss][1], *_rows_of(etas, group, groups))
                for group in groups
            ]
            by_band, values = self._regrouped(evaluated, self.X.bands)
            gradient, *own = self.X.transposed_times(by_band, *values)
            logliks += own
            gradients.append(gradient)
        return np.concatenate(logliks), np.concatenate(gradients)

    def variances(self, weights: Floats) -> Floats:
        """The columns' variances under other weights."""
        return self.deviations(weights) ** 2

    def deviations(self, weights: Floats) -> Floats:
        """The columns' standard deviations under other weights."""
        return self.X.moments(weights)[1]

    def extremes(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each column's least and greatest value among the rows of positive weight."""
        return self.X.extremes(weights)

    def outside(self, rows: Ints, low: Floats, high: Floats) -> Bools:
        """Whether each entry of some rising `rows` is beyond its column's bounds."""
        return self.X.outside(rows, low, high)

    def rows_times(self, rows: Ints, betas: Floats) -> Floats:
        """``betas @ X[rows].T``, with equal answers for equal rows."""
        return self.X.rows_times(rows, betas)

    def map_times(
        self, function: Callable[..., Answer], betas: Floats, *beside: Reals
    ) -> list[Answer]:
        """``function(betas @ X.T, *beside)`` for groups of their rows, on the workers."""
        sent, answers = shared(function), []
        for some in self._rounds(len(betas)):
            etas, groups = self._lazy_times(betas[some]), self._groups(some.stop - some.start)
            answers += compute(
                [
                    task("score", _on_whole, sent, _rows_of(etas, group, groups), *own)
                    for group in groups
                    for own in [[values[some][group] for values in beside]]
                ]
            )
        return answers

    def gram(self, weights: Floats) -> Floats:
        """``(X - mean).T @ diag(weights) @ (X - mean)``, for weights of at least 0."""
        return self._summed(pieces.gram, [(weights[band],) for band in self.X.bands])[0]

    def hessian(self, curvature: Any, columns: Ints | None = None, float32: bool = False) -> Floats:
        """``X.T @ curvature @ X`` on some rising `columns`, by default all.

        With `float32`, for which an approximation will do, it takes one pass and moves no column.
        """
        part = self if columns is None else self.on_workers(columns)
        if not part.shape[1]:
            return np.empty((0, 0))
        if self.fetched.has_room_for(part.shape[1]):
            fetched = self.fetched.columns(part.X.columns)
            return curvature.information(fetched, centre=part.mean, float32=float32)
        if float32 and (bound := part._upper_bound(curvature)) is not None:
            return bound
        if self._first is None and columns is None:
            self._first = curvature.sets, curvature.gradient, self._exact(curvature)
        if self._first is not None:
            sets, gradient, whole = self._first
            if sets is curvature.sets and np.array_equal(gradient, curvature.gradient):
                return whole.copy() if columns is None else whole[np.ix_(columns, columns)]
        return part._exact(curvature)

    def _exact(self, curvature: PartialLikelihood) -> Floats:
        if (means := self._squared_means(curvature)) is not None:
            return self.gram(curvature.diagonal) - means
        information = self.sandwiched(curvature.hessian_times)
        return (information + information.T) / 2

    def _squared_means(self, curvature: PartialLikelihood) -> Floats | None:
        if (terms := curvature.mean_terms()) is None:
            return None
        (rows, width), places = self.shape, self.X.places
        room = None if on_cluster() else max(2 * self.vectors_at_once * rows // width, 1)
        means = squared_means(self.X, self.mean[places], terms, room)
        return means[np.ix_(places.argsort(), places.argsort())]

    def sandwiched(self, operator: Callable[[Floats], Floats]) -> Floats:
        """``Z.T @ operator(Z)`` for the centred columns Z, on which `operator` acts one by one."""
        rows, sent = [], shared(operator)
        for some in self._rounds(self.shape[1]):
            by_band, sums = self._regrouped(self._on_panels(sent, some), self.X.bands)
            products, *own = self.X.transposed_times(by_band, *sums)
            rows.append(products - np.outer(np.concatenate(own), self.mean))
        return np.concatenate(rows).T

    def squared(self, operator: Callable[[Floats], Floats], height: int) -> Floats:
        """``operator(Z).T @ operator(Z)``, where the operator gives columns of that `height`."""
        sent, square = shared(operator), np.empty((self.shape[1],) * 2)
        rounds, bands = (
            list(self._rounds(len(square))),
            list(chunks(height, len(square), IN_MEMORY)),
        )
        for place, some in enumerate(rounds):
            left = self._regrouped(self._on_panels(sent, some), bands)[0]
            for others in rounds[place:]:
                right = left
                if others != some:
                    right = self._regrouped(self._on_panels(sent, others), bands)[0]
                (part,) = compute(
                    [total([task("cross", _cross, *two) for two in zip(left, right)])]
                )
                square[some, others], square[others, some] = part, part.T
        return square

    def row_gram(self, scale: Floats) -> Floats:
        """``Z @ Z.T`` for the centred columns Z, each divided by its `scale`."""
        gram, everything = np.zeros((self.shape[0],) * 2), np.arange(self.shape[1])
        for some in self._rounds(self.shape[1]):
            panels = (everything[some][group] for group in self._groups(some.stop - some.start))
            terms = [task("gram", _row_gram, self._panel(own), scale[own]) for own in panels]
            gram += compute([total(terms)])[0]
        return gram

    def _on_panels(self, operator: Lazy, some: slice) -> list[Lazy]:
        """The operator applied to some centred columns, a group of them to a task."""
        columns, groups = np.arange(some.start, some.stop), self._groups(some.stop - some.start)
        return [task("apply", _apply, operator, self._panel(columns[group])) for group in groups]

    def _panel(self, columns: Ints) -> Lazy:
        """Whole columns, centred."""
        part = self.X[:, columns]
        return task(
            "panel", _centred, part.places.argsort(), self.mean[columns], part.lazy_columns()
        )

    def _upper_bound(self, curvature: PartialLikelihood) -> Floats | None:
        """A Hessian that is never too small, and close; None if strata are many, as matched sets.

        By eta, the Hessian is a diagonal less a matrix M, which gives the risk sets' means. In a
        stratum these change smoothly with time, so three vectors give Nystrom's approximation of M.
        """
        sets, diagonal = curvature.sets, curvature.diagonal
        strata, count = sets.stratum.take(sets.first, mode="clip"), int(sets.stratum[-1]) + 1
        if (count - 1) * len(self.X.bands) > len(strata) / _LEAST_IN_STRATUM:
            return None
        probes = np.column_stack([np.ones(len(diagonal)), curvature.gradient, diagonal])
        images = diagonal[:, None] * probes - curvature.hessian_times(probes)
        products = [np.bincount(strata, a * b, count) for a in probes.T for b in images.T]
        values, vectors = np.linalg.eigh(np.transpose(products).reshape(count, 3, 3))
        vectors *= np.where(values > 1e-9 * abs(values[:, -1:]), values, np.inf)[:, None] ** -0.5
        factors = [np.einsum("ij,ij->i", images, vectors[strata, :, k]) for k in range(3)]
        sent, groups = np.array([diagonal, *factors], np.float32), strata.astype(np.uint32)
        by_band = [(sent[0, b], sent[1:, b], groups[b], count) for b in self.X.bands]
        gram, roots = self._summed(pieces.gram_and_sums, by_band)
        return gram - roots.T @ roots

    def _summed(
        self, function: Callable[..., Floats], by_band: list[tuple[Any, ...]]
    ) -> tuple[Floats, Floats]:
        """The sum of `function` over the centred bands: a square, and any rows below it."""
        places, order = self.X.places, self.X.places.argsort()
        parts = self.X.on_bands("gram", function, [(self.mean[places], *own) for own in by_band])
        (sums,) = compute([total(parts)])
        return sums[np.ix_(order, order)], sums[len(order) :, order]

    def _lazy_times(self, betas: Floats) -> list[Lazy]:
        used = np.flatnonzero(betas.any(axis=0)) if betas.any() else np.zeros(1, np.int64)
        return self.X[:, used].lazy_times(betas[:, used])

    def _rounds(self, count: int) -> Iterator[slice]:
        """A cluster takes any number of vectors in a pass. A local scheduler has less room."""
        return chunks(count, 1, count if on_cluster() else 2 * self.vectors_at_once)

    def _groups(self, count: int) -> list[slice]:
        """Even groups of whole vectors, a task each: one for each thread, within limits."""
        numbers = count * self.shape[0]
        tasks = max(min(numbers // _WORTH_A_TASK, self._threads), -(-numbers // (2 * IN_MEMORY)))
        return list(chunks(count, 1, -(-count // tasks)))

    def _regrouped(
        self, groups: list[Lazy], bands: list[slice]
    ) -> tuple[list[list[Lazy]], list[Lazy]]:
        """From groups of (a number a vector, the vectors), each band's parts and the numbers.

        A local scheduler keeps them, or it would hold the design from one pass until the next.
        """
        parts = [task("regroup", _band_of, group, band) for band in bands for group in groups]
        parts += [task("regroup", getitem, group, 0) for group in groups]
        held = parts if on_cluster() else keep(parts)
        *by_band, numbers = (held[some] for some in chunks(len(held), 1, len(groups)))
        return by_band, numbers


def _rows_of(bands: list[Lazy], group: slice, groups: list[slice]) -> list[Lazy]:
    return bands if len(groups) == 1 else [task("regroup", getitem, b, group) for b in bands]


def _band_of(pair: tuple[Floats, Floats], band: slice) -> Floats:
    return pair[1][:, band].copy()  # a view would keep all bands in memory


def _on_whole(function: Callable[..., Answer], bands: list[Floats], *beside: Reals) -> Answer:
    return function(np.hstack(bands), *beside)


def _evaluate(problem: tuple[Loss, Floats], *bands: Floats) -> tuple[Floats, Floats]:
    (loss, offset), etas = problem, np.hstack(bands)
    return loss.evaluate(etas, offset), etas


def _centred(order: Ints, mean: Floats, grid: list[list[Reals]]) -> Floats:
    return np.subtract(np.block(grid).take(order, axis=1), mean, order="C")


def _apply(operator: Callable[[Floats], Floats], panel: Floats) -> tuple[Floats, Floats]:
    image = operator(panel)
    return image.sum(axis=0), image.T


def _cross(left: list[Floats], right: list[Floats]) -> Floats:
    return np.vstack(left) @ np.vstack(right).T


def _row_gram(panel: Floats, scale: Floats) -> Floats:
    return (scaled := panel / scale) @ scaled.T
