"""Try samplers on data whose outcomes are known, before paying for a label."""

from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.sampling.samplers import Sampler, sampler_from, sampler_name
from arcsurv.active.savings import WITHOUT_PRIOR, SamplerComparison
from arcsurv.active.study.settings import Settings
from arcsurv.active.study.study import Study
from arcsurv.arrays import Floats
from arcsurv.base import Results, without_dropped_rows
from arcsurv.checks import check_count, check_number
from arcsurv.exceptions import ArcsurvError
from arcsurv.parallel import run_jobs
from arcsurv.progress import clocked


@clocked
def compare_samplers(
    formula: str,
    data: object,
    samplers: Iterable[str | Sampler] | Mapping[str, str | Sampler],
    *,
    initial: int | Iterable[object],
    batch_size: int,
    rounds: int,
    repeats: int = 20,
    test_size: float = 0.3,
    seed: int = 0,
    n_jobs: int = 1,
    progress: bool | None = None,
    **options: Any,
) -> SamplerComparison:
    """Simulate a study with each sampler, on the same splits, and set them against random sampling.

    Parameters
    ----------
    formula : str
    data : DataFrame
        Rows with their outcomes, which each study hides until it asks for them.
    samplers : list or dict
        Names, or your own samplers; a dict gives each a label. ``"random"`` is always run too.
    initial : int or ids
        The labels that each study starts with.
    batch_size, rounds : int
        How many rows are labelled at a time, and how many times.
    repeats : int
        The number of splits. Within one, the samplers share test rows and first labels.
    test_size : float
        The share of rows on which the fits are scored.
    seed, n_jobs, progress
        The results depend on `seed`, and not on the number of workers.
    **options
        For each `ActiveSession`: `model`, `cause`, `prior`, `proxy`, `penalty`, `lam` and so on.
        With a `prior`, labels saved are counted against random sampling without it.

    Returns
    -------
    SamplerComparison
        With `table`, `summary()` and `plot()`.

    Examples
    --------
    >>> from arcsurv.datasets import load_gbsg
    >>> trial = compare_samplers("Surv(time, status) ~ age + log(nodes)", load_gbsg(),
    ...                          ["importance"], initial=100, batch_size=20, rounds=2,
    ...                          repeats=3, lam=0.01)
    >>> trial.final["labels"].to_dict()
    {'random': 140.0, 'importance': 140.0}
    """
    if "path" in options or "sampler" in options:
        raise ArcsurvError("compare_samplers takes neither path= nor sampler=; leave them out.")
    if initial is None:
        raise ArcsurvError("initial must be the number of labels to start with, or their ids.")
    check_number("test_size", test_size, 0, 1, strict=True)
    id, proxy = options.pop("id", None), options.pop("proxy", None)
    settings = Settings(batch_size=batch_size, **options)
    cohort = Cohort.from_formula(formula, data, id, proxy)
    simulation = _Simulation(cohort, settings, initial, test_size, check_count("rounds", rounds))
    repeat = partial(simulation.repeat, _labelled(samplers))
    seeds = np.random.SeedSequence(check_count("seed", seed, 0))
    tasks = seeds.generate_state(check_count("repeats", repeats)).tolist()
    tables = run_jobs(repeat, tasks, n_jobs=n_jobs, progress=progress, label="repeats")
    table = pd.concat(dict(enumerate(tables)), names=["repeat"]).reset_index()
    return SamplerComparison(table)


def _labelled(samplers: Any) -> dict[str, Sampler]:
    """The samplers by label, random first."""
    if isinstance(samplers, Mapping):
        pairs = [(str(label), sampler_from(choice)) for label, choice in samplers.items()]
    else:
        many = isinstance(samplers, Iterable) and not isinstance(samplers, str)
        chosen = map(sampler_from, samplers if many else [samplers])
        pairs = [(sampler_name(sampler), sampler) for sampler in chosen]
    labelled = {"random": sampler_from("random")} | dict(pairs)
    if not pairs or len(dict(pairs)) < len(pairs) or sampler_name(labelled["random"]) != "random":
        raise ArcsurvError(
            "samplers must hold one or more samplers under distinct labels, with 'random' kept for "
            "random sampling. To label them yourself, pass a dict such as {'mine': Mine()}."
        )
    return labelled


@dataclass(frozen=True)
class _Simulation:
    """What all the studies share. The data is read once."""

    cohort: Cohort
    settings: Settings
    initial: Any
    test_size: float
    rounds: int

    def repeat(self, samplers: dict[str, Sampler], seed: int) -> pd.DataFrame:
        """Every sampler's rounds on one split, each set against the fit on all labels."""
        everything = len(self.cohort.ids)
        complete = self._study(sampler="random", seed=seed, batch_size=everything, prior=None)
        complete.run_round(None)
        curve = partial(self._learning_curve, _Ideal(complete), seed=seed)
        tables = {label: curve(sampler=deepcopy(own)) for label, own in samplers.items()}
        if self.settings.prior is not None:
            plain = curve(sampler="random", prior=None)[["concordance", "error"]]
            plain = plain.add_suffix(WITHOUT_PRIOR)
            tables = {label: own.join(plain) for label, own in tables.items()}
        return pd.concat(tables, names=["sampler", "round"])

    def _study(self, **changes: Any) -> Study:
        settings = replace(self.settings, **changes)
        return Study.begin(copy(self.cohort), settings, self.initial, self.test_size)

    def _learning_curve(self, ideal: "_Ideal", **changes: Any) -> pd.DataFrame:
        study = self._study(**changes)
        scores = [ideal.compare(study.history.latest)]
        while len(scores) <= self.rounds and study.ledger.waiting[study.ledger.learning].any():
            study.run_round(None)
            scores.append(ideal.compare(study.history.latest))
        error, risk_ratio = np.transpose(scores)
        return study.history.table().assign(error=error, risk_ratio=risk_ratio, n_rows=ideal.n_rows)


class _Ideal:
    """The fit on all labels, and its predictions for the test rows."""

    def __init__(self, complete: Study) -> None:
        self._learner, fit = complete.learner, complete.fit()
        self.n_rows, y = complete.ledger.n_labelled, self._learner.regression(fit).model.frame.y
        self._horizon = self._learner.horizon or float(np.median(y.stop[y.event]))
        self._test = without_dropped_rows(complete.cohort.frame.take(complete.ledger.is_test))
        self._eta, self._risk = self._predictions(fit)

    def compare(self, fit: Results[Any] | None) -> tuple[float, float]:
        """The error and the risk ratio of a study's fit; NaN while it has too few events."""
        if fit is None:
            return np.nan, np.nan
        eta, risk = self._predictions(fit)
        both = np.isfinite(risk + self._risk)
        return float(np.var(eta - self._eta)), risk[both].sum() / self._risk[both].sum()

    def _predictions(self, fit: Results[Any]) -> tuple[Floats, Floats]:
        curves = self._learner.one_outcome(fit).curves_of(self._test)
        shown = curves.at([self._horizon], extend=True).to_numpy()[:, 0]
        risk = 1 - shown if self._learner.model.cause is None else shown
        return self._learner.regression(fit).risk_of(self._test), risk
