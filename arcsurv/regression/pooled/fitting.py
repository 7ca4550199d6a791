"""Fitting a regression to each imputation, or with a penalty to all of them stacked."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from arcsurv.arrays import Bools, Floats
from arcsurv.frame import Frame
from arcsurv.imputation import completed_frames
from arcsurv.linalg.chunks import chunks
from arcsurv.parallel import run_jobs
from arcsurv.regression.job import Job
from arcsurv.regression.pooled.results import PooledResults

if TYPE_CHECKING:
    from arcsurv.regression.crossval import CrossValidation
    from arcsurv.regression.estimate import Estimate
    from arcsurv.regression.model import RegressionModel
    from arcsurv.solver.loss import Loss
    from arcsurv.solver.solver import Solver


class Imputations:
    """A model under each imputation of its missing values."""

    def __init__(
        self, model: RegressionModel[Any], seed: int, n_jobs: int, progress: bool | None
    ) -> None:
        self.model, self._seed, self._running = model, seed, (n_jobs, progress)
        self._frames = completed_frames(model.frame, seed, n_jobs, progress)
        self._stacks: dict[bytes, RegressionModel[Any]] = {}

    def _on(self, frame: Frame) -> RegressionModel[Any]:
        return type(self.model).from_frame(frame, **self.model.settings)

    def unpenalised(self, options: dict[str, Any]) -> Any:
        """Fit each, and pool the fits."""
        n_jobs, progress = self._running
        fit = methodcaller("fit", lam=0)
        fits = run_jobs(
            fit,
            list(map(self._on, self._frames)),
            n_jobs=n_jobs,
            progress=progress,
            label="fits",
            prefer="threads",
        )
        return PooledResults(fits, self.model, options)

    def results(
        self, estimate: Estimate, options: dict[str, Any], cv: CrossValidation | None = None
    ) -> Any:
        """The results of the stack's one estimate, which has a baseline in each imputation."""
        models = map(self._on, self._frames)
        fits = [model.results_class(model, estimate, options, cv) for model in models]
        return PooledResults(fits, self.model, options)

    def job(self, job: Job) -> StackedJob:
        """The job, with its solvers on the stack."""
        return StackedJob(**{f.name: getattr(job, f.name) for f in fields(job)}, imputations=self)

    def stack(self, kept: Bools | None) -> RegressionModel[Any]:
        """The model of all imputations together; a fold's are drawn from its `kept` rows alone."""
        key = b"" if kept is None else np.packbits(kept).tobytes()
        if key not in self._stacks:
            frames = self._frames
            if kept is not None:
                frames = completed_frames(self.model.frame.take(kept), self._seed)
            # Efron's rule would take a row's copies for tied events, unless they are kept apart.
            apart = getattr(self.model, "ties", None) == "efron"
            self._stacks[key] = self._on(_stacked(frames, apart))
        return self._stacks[key]


@dataclass(frozen=True, eq=False)
class StackedJob(Job):
    """Solves on the stacked imputations, and scores on rows filled in without their outcomes."""

    imputations: Imputations = field(kw_only=True)

    def _on_stack(self, kept: Bools | None) -> Job:
        model = self.imputations.stack(kept)
        own = {f.name: getattr(self, f.name) for f in fields(Job)}
        data = {name: getattr(model, name) for name in ("frame", "loss", "offset", "covariates")}
        return Job(**own | data)

    def solver(self, kept: Bools | None = None, n_lams: int = 100) -> Solver:
        return self._on_stack(kept).solver(None, n_lams)

    def estimate(
        self, lam: float, start: Floats | None = None, with_information: bool = True
    ) -> Estimate:
        return self._on_stack(None).estimate(lam, start, with_information)

    def training(
        self, kept: Bools, solver: Solver, betas: Floats, logliks: Floats
    ) -> tuple[Loss, Floats]:
        loss = self.loss.only(kept)
        runs = chunks(len(betas), len(kept))
        parts = [loss.evaluate(self.covariates.times(betas[run]), self.offset) for run in runs]
        return loss, np.concatenate(parts)


def _stacked(frames: list[Frame], apart: bool) -> Frame:
    """The frames one below the other, with weights 1 / m; `apart` gives each its own strata."""
    first, m = frames[0], len(frames)
    stack = first.take(np.tile(np.arange(len(first)), m))
    designs = [frame.X for frame in frames]
    strata = [frame.strata + apart * k * first.n_strata for k, frame in enumerate(frames)]
    return replace(
        stack,
        X=sparse.vstack(designs, "csc") if sparse.issparse(first.X) else np.vstack(designs),
        untimed=None if first.untimed is None else np.vstack([frame.untimed for frame in frames]),
        offset=np.concatenate([frame.offset for frame in frames]),
        strata=np.concatenate(strata),
        weights=stack.weights / m,
    )
