"""Try samplers on data whose outcomes are known, before paying for a label."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort.ids import by_id, names_subjects
from arcsurv.active.sampling.samplers import Sampler, sampler_from, sampler_name
from arcsurv.active.savings import WITHOUT_PRIOR, SamplerComparison
from arcsurv.active.session import ActiveSession
from arcsurv.arrays import Floats
from arcsurv.base import Results
from arcsurv.checks import check_count, check_number
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import as_dataframe
from arcsurv.parallel import run_jobs
from arcsurv.progress import clocked
from arcsurv.regression import AnyResults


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
    settings: dict[str, Any] = options | {
        "initial": initial,
        "batch_size": check_count("batch_size", batch_size),
        "test_size": check_number("test_size", test_size, 0, 1, strict=True),
    }
    repeat = partial(
        _one_repeat,
        partial(ActiveSession.from_formula, formula, **settings),
        as_dataframe(data),
        by_id(data, options.get("id"), names_subjects(formula, data, options.get("id"))),
        _labelled(samplers),
        check_count("rounds", rounds),
        options,
    )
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


def _one_repeat(
    start: Callable[..., ActiveSession],
    data: pd.DataFrame,
    identified: pd.DataFrame,
    samplers: dict[str, Sampler],
    rounds: int,
    options: dict[str, Any],
    seed: int,
) -> pd.DataFrame:
    """Every sampler's rounds on one split, each set against the fit on all labels.

    `identified` is the `data` with a session's ids as its index.
    """
    complete = start(data, sampler="random", seed=seed, batch_size=len(data), prior=None)
    ideal = _Ideal(complete.run(1, progress=False), identified.loc[complete.test], options)

    def learning_curve(sampler: Sampler, **changes: object) -> pd.DataFrame:
        session = start(data, sampler=deepcopy(sampler), seed=seed, **changes)
        scores = [ideal.compare(session)]
        while len(scores) <= rounds and len(session.pool):
            scores.append(ideal.compare(session.run(1, progress=False)))
        error, risk_ratio = np.transpose(scores)
        return session.history.assign(
            error=error, risk_ratio=risk_ratio, n_rows=len(complete.train)
        )

    tables = {label: learning_curve(sampler) for label, sampler in samplers.items()}
    if options.get("prior") is not None:
        plain = learning_curve(samplers["random"], prior=None)[["concordance", "error"]]
        tables = {label: own.join(plain.add_suffix(WITHOUT_PRIOR)) for label, own in tables.items()}
    return pd.concat(tables, names=["sampler", "round"])


class _Ideal:
    """The fit on all labels, and its predictions for the `test` rows."""

    def __init__(
        self, complete: ActiveSession, test: pd.DataFrame, options: dict[str, Any]
    ) -> None:
        self._cause, fit = options.get("cause"), complete.results
        y = self._regression(fit).model.frame.y
        self._horizon = options.get("horizon") or float(np.median(y.stop[y.event]))
        self._test = fit.design.encode(test)
        self._eta, self._risk = self._predictions(fit)

    def compare(self, session: ActiveSession) -> tuple[float, float]:
        """The error and the risk ratio of the session's fit; NaN while it has too few events."""
        try:
            fit = session.results
        except ArcsurvError:
            return np.nan, np.nan
        eta, risk = self._predictions(fit)
        both = np.isfinite(risk + self._risk)
        return float(np.var(eta - self._eta)), risk[both].sum() / self._risk[both].sum()

    def _regression(self, fit: Any) -> AnyResults:
        return fit if self._cause is None else fit[self._cause]

    def _predictions(self, fit: Results[Any]) -> tuple[Floats, Floats]:
        curves = fit.for_cause(self._cause).curves_of(self._test)
        shown = curves.at([self._horizon], extend=True).to_numpy()[:, 0]
        return self._regression(fit).risk_of(
            self._test
        ), 1 - shown if self._cause is None else shown
