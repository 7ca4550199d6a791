"""The likelihood of an accelerated failure time model, as the solver's loss."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from arcsurv.aft.distributions import EXTREME_VALUE, Distribution
from arcsurv.aft.likelihood import N_TERMS, split_into_pieces, terms_by_piece
from arcsurv.aft.products import centred_products
from arcsurv.aft.profile import add_derivatives, profile, profile_many
from arcsurv.arrays import Bools, Floats, Ints, Matrix, Reals
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.frame import Frame
from arcsurv.inference.chisquare import inverse
from arcsurv.linalg.square import cholesky, eigh, matmul
from arcsurv.solver.loss import Derivatives, Loss

_LEAST_VARIANCE = 0.1  # of z; events that are bunched closer say little about the shape
_CANCELLED = 1e-8  # so small a share of a sum of squares has lost half of its digits
_NEARBY = 1.0  # a change of the predictor, or of the parameters, that is nearly linear
_WORST_DEVIANCE = 1e100  # its square is still finite


class Nuisance(NamedTuple):
    """What goes with a predictor: log time has the location intercept - scale x eta + offset."""

    intercept: float
    scale: float  # the geometric mean over the rows
    scales: Floats  # one for each stratum


class AFTLoss(Loss):
    """Minus the log-likelihood at eta = -X b / scale, maximised over the intercept and scales.

    The frame's offset is on log time and not on eta, so it is part of the loss.
    """

    def __init__(self, distribution: Distribution, frame: Frame, weights: Floats) -> None:
        self.distribution, self.frame, self.weights = distribution, frame, weights
        self.y = frame.y.unmerged()  # tiny times that count as tied may have distant logarithms
        self.event = frame.y.event & (weights > 0)
        if not (events := np.bincount(frame.strata, self.event, frame.n_strata)).all():
            raise _no_events(frame, np.flatnonzero(events == 0))
        self.pieces = split_into_pieces(
            distribution.family, self.y, frame.offset, frame.strata, weights
        )
        shares = np.bincount(frame.strata, weights) / weights.sum()
        self.shares = shares if distribution.has_scale else shares[:0]
        self.constant = float(self.pieces.weights @ self.pieces.constants)
        self.curvature_growth = float(distribution.family == EXTREME_VALUE)
        # Delayed entry subtracts a concave term, and strata multiply parameters together.
        self.is_convex = frame.n_strata == 1 and self.pieces.weights.min() > 0

    def only(self, kept: Bools) -> "AFTLoss":
        return AFTLoss(self.distribution, self.frame, self.weights * kept)

    def at(self, eta: Floats) -> "ProfileDerivatives":
        return ProfileDerivatives(self, eta)

    def near(self, known: Derivatives, eta: Floats) -> "ProfileDerivatives":
        assert isinstance(known, ProfileDerivatives)
        return ProfileDerivatives(self, eta, known.guess(eta))

    def evaluate(self, etas: Reals, offset: Floats) -> Floats:
        gradients = etas + offset
        logliks = self._profile(gradients)[0]
        with np.errstate(over="ignore"):
            etas[:] = gradients
        return logliks

    def held_out_deviance(self, training: Loss, etas: Floats, logliks: Floats) -> Floats:
        """Minus twice the held-out log-likelihood, at the training rows' intercept and scales."""
        assert isinstance(training, AFTLoss)
        frame, weights = self.frame, self.weights - training.weights
        held_out = split_into_pieces(
            self.distribution.family, self.y, frame.offset, frame.strata, weights
        )
        deviance = np.empty(len(etas))
        for row, (intercept, scale, scales) in enumerate(training.nuisances(etas)):
            terms = terms_by_piece(held_out, intercept - scale * etas[row], scales)
            deviance[row] = -2 * terms[0] @ held_out.weights
        return np.fmin(deviance, _WORST_DEVIANCE)

    def nuisances(self, etas: Floats) -> list[Nuisance]:
        """The best intercept and scales at each row of `etas`."""
        logliks, thetas = self._profile(etas.copy())
        if not np.isfinite(logliks).all():
            raise _no_maximum(self.frame)
        answers = []
        for theta in thetas:
            scale = float(np.exp(-self.shares @ theta[1:]))
            scales = np.exp(-theta[1:]) if len(self.shares) else np.ones(1)
            answers.append(Nuisance(self.pieces.origin - scale * theta[0], scale, scales))
        return answers

    @cached_property
    def start(self) -> Floats:
        """The parameters of the model without covariates, from which every guess is made."""
        pieces, theta = self.pieces, np.zeros(1 + len(self.shares))
        variance = np.average(self._times**2, weights=abs(pieces.weights))
        theta[1:] = -np.log(variance or 1) / 2
        if self.search(np.zeros(len(self.weights)), theta)[0] == -np.inf:
            raise _no_maximum(self.frame)
        return theta

    def search(self, eta: Floats, theta: Floats) -> tuple[float, Floats, Floats]:
        """Move `theta` to its best; give the log-likelihood, the pieces' terms, the information."""
        terms, information = np.empty((N_TERMS, len(self.pieces.rows))), np.empty((len(theta),) * 2)
        loglik = profile(self.pieces, self.shares, eta, theta, terms, information)
        return loglik + self.constant, terms, information

    def guess(self, etas: Floats) -> tuple[Floats, Floats]:
        """Each predictor's mean over the dated events, and parameters that go with the rest of it.

        They give the events' z the mean of the model without covariates, and its covariance with
        shape x log time, as the normal distribution's score equations do.
        """
        shares, mean, deviations, variance = self._dated_events
        origins, thetas = etas @ shares, np.tile(self.start, (len(etas), 1))
        if len(self.shares):
            shape = np.exp(self.shares @ self.start[1:])
            covariance = etas @ deviations - origins * deviations.sum()
            slope = covariance * shape / max(shape**2 * variance, _LEAST_VARIANCE)
            log_factor = -np.arcsinh(slope / 2)  # the root of f^2 + slope f = 1
            thetas[:, 0] -= np.expm1(log_factor) * shape * mean
            thetas[:, 1:] += log_factor[:, None]
        return origins, thetas

    @cached_property
    def _dated_events(self) -> tuple[Floats, float, Floats, float]:
        """Their shares by row; and their log times' mean, deviations times shares, and variance."""
        pieces, n = self.pieces, len(self.weights)
        dated = np.isfinite(pieces.low) & np.isfinite(pieces.high)
        dated = dated if dated.any() else pieces.weights > 0
        shares, times = pieces.weights[dated] / pieces.weights[dated].sum(), self._times[dated]
        rows, mean = pieces.rows[dated], float(shares @ times)
        variance = float(shares @ (times - mean) ** 2)
        by_row = np.zeros((2, n))
        by_row[:, rows] = shares, shares * (times - mean)
        return by_row[0], mean, by_row[1], variance

    @property
    def _times(self) -> Floats:
        return np.where(np.isfinite(self.pieces.low), self.pieces.low, self.pieces.high)

    def _profile(self, etas: Floats) -> tuple[Floats, Floats]:
        """The log-likelihoods and parameters; `etas` become the gradients."""
        (origins, thetas), logliks = self.guess(etas), np.empty(len(etas))
        etas -= origins[:, None]
        profile_many(self.pieces, self.shares, etas, thetas, logliks)
        thetas[:, 0] -= origins
        return logliks + self.constant, thetas


class ProfileDerivatives(Derivatives):
    """The Hessian is the rows' own curvature, less what the intercept and scales take up."""

    def __init__(
        self, loss: AFTLoss, eta: Floats, guess: tuple[float, Floats] | None = None
    ) -> None:
        if guess is None:
            origins, thetas = loss.guess(eta[None])
            guess = origins[0], thetas[0]
        self._loss, (self._origin, self._theta) = loss, guess
        self._eta = eta = eta - self._origin
        self.loglik, terms, self._information = loss.search(eta, self._theta)
        by_row = np.zeros((4, len(eta)))
        self.gradient, self._curvature, self._by_own, self._by_mean = by_row
        if self.loglik > -np.inf:
            add_derivatives(loss.pieces, loss.shares, eta, self._theta, terms, by_row)
        self.diagonal = np.maximum(self._curvature, 0)

    def guess(self, eta: Floats) -> tuple[float, Floats] | None:
        """As `AFTLoss.guess`, to first order from here; None if `eta` is too far for that."""
        change = eta - self._origin - self._eta
        if not (self.loglik > -np.inf and abs(change).max() < _NEARBY):
            return None
        _, step, failed = lapack.dposv(self._information, self._crossed @ change)
        return None if failed or abs(step).max() > _NEARBY else (self._origin, self._theta - step)

    def hessian_times(self, vectors: Floats) -> Floats:
        if not self._loss.is_convex:
            return super().hessian_times(vectors)
        taken_up = self._crossed.T @ (self._inverse @ (self._crossed @ vectors))
        return self.diagonal[:, None] * vectors - taken_up

    def information(self, X: Matrix, *, centre: Reals, float32: bool = False) -> Floats:
        for _ in range(2):
            gram, crossed = centred_products(X, centre, self._curvature, self._crossed, float32)
            information = gram - crossed.T @ self._inverse @ crossed
            if not (abs(information.diagonal()) < _CANCELLED * gram.diagonal()).any():
                break
            # A wild row has drawn the centre away from the rows that count.
            centre = centre + crossed[0] / self._curvature.sum()
        return information if self._loss.is_convex else _reflected(information)

    @cached_property
    def _crossed(self) -> Floats:
        """The second derivatives by eta and by each of the intercept and the log shapes."""
        shares, strata = self._loss.shares, self._loss.frame.strata
        crossed = np.empty((len(self._theta), len(strata)))
        crossed[0] = self._curvature
        for stratum, share in enumerate(shares):
            crossed[1 + stratum] = share * self._by_mean + self._by_own * (strata == stratum)
        return crossed

    @cached_property
    def _inverse(self) -> Floats:
        return inverse(self._information) if self.loglik > -np.inf else np.eye(len(self._theta))


def _reflected(information: Floats) -> Floats:
    """With any negative eigenvalues made positive, so that Newton's step goes uphill."""
    if cholesky(information) is not None:
        return information
    size = np.sqrt(abs(information.diagonal())) + (information.diagonal() == 0)
    values, vectors = eigh(information / np.outer(size, size))
    vectors *= size[:, None]
    return matmul(vectors * abs(values), vectors.T)


def _no_events(frame: Frame, strata: Ints) -> ArcsurvError:
    if frame.n_strata == 1:
        return ArcsurvError("These rows hold no event, so there is nothing to fit.")
    return ArcsurvError(
        f"A scale cannot be estimated without events, and the rows being fitted have none in the "
        f"strata {first_few(frame.design.strata_labels[s] for s in strata)}. Merge small strata, "
        "or enter their variable as a term in place of strata()."
    )


def _no_maximum(frame: Frame) -> ArcsurvError:
    where = " of a stratum" * (frame.n_strata > 1)
    return ArcsurvError(
        f"The likelihood has no maximum in the intercept and the scale{where}. That happens when "
        "the event times are all alike or fitted exactly, when every time is left-censored, or "
        "when late entry hides the distribution's centre. Use fewer terms or strata, a penalty, or "
        "dist='exponential', whose scale is fixed."
    )
