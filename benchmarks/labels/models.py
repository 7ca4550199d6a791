"""Studies of accelerated failure times, of competing causes, and after an amendment."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from arcsurv import ActiveSession, datasets
from benchmarks.labels.cohorts import FORMULA, RIDGE, cohort, design, savings, study

CAUSES = "Surv(time, status, censored=0) ~ age + sex + hgb + log(creat) + mspike"
CASES = {
    "gbsg, weibull": ("gbsg", {"model": "weibull"}),
    "colon, lognormal": ("colon", {"model": "lognormal"}),
    "flchain, weibull": ("flchain", {"model": "weibull"}),
    "nafld1, loglogistic": ("nafld1", {"model": "loglogistic"}),
    "mgus2, progression": ("mgus2", {"cause": 1, "initial": 200, "batch_size": 60}),
    "mgus2, death": ("mgus2", {"cause": 2}),
}
AMENDED = {"flchain, cox": ("flchain", {})} | {
    case: CASES[case] for case in ("gbsg, weibull", "flchain, weibull", "mgus2, progression")
}


@cache
def whole(case):
    """The formula, the cohort, and a study that has every label."""
    name, options = (CASES | AMENDED)[case]
    formula, data = (
        (CAUSES, datasets.load_mgus2().dropna()) if name == "mgus2" else (FORMULA, cohort(name))
    )
    settings = RIDGE | options | {"initial": len(data)}
    return formula, data, ActiveSession.from_formula(formula, data, **settings)


def served(case, fit):
    """The coefficients' fit, and the mean risk at the median event time."""
    data, cause = whole(case)[1], (CASES | AMENDED)[case][1].get("cause")
    horizon = data.loc[data["status"] == (cause or 1), "time"].median()
    if cause:
        return fit[cause], fit.incidence_curves(data, cause).at(horizon, extend=True).mean().item()
    return fit, 1 - fit.survival_curves(data).at(horizon, extend=True).mean().item()


@cache
def ideals(case):
    session = whole(case)[2]
    return *served(case, session.results), served(case, session.fit(lam=0))[0].params


def measured(case, session, sampler, seed):
    (ideal, ideal_risk, truth), (fit, risk) = ideals(case), served(case, session.results)
    row = {"sampler": sampler, "repeat": seed, "n_labelled": fit.nobs, "n_rows": ideal.nobs}
    row["error"] = np.var(ideal.model.frame.X @ (fit.beta - ideal.beta))
    row["risk_ratio"] = risk / ideal_risk
    if sampler == "importance":
        lower, upper = served(case, session.fit(lam=0))[0].conf_int().to_numpy().T
        row |= ((lower <= truth) & (truth <= upper)).add_prefix("covers ").to_dict()
    return row


def one_study(case, sampler, seed):
    (name, options), (formula, data, _) = CASES[case], whole(case)
    return measured(
        case, study(formula, data, name, seed, sampler=sampler, **options), sampler, seed
    )


def one_amended_study(case, sampler, seed):
    """The oldest third of the cohort, which is half as many again, is added after two rounds."""
    (name, options), (formula, data, _) = AMENDED[case], whole(case)
    age = data["age"] + np.random.default_rng(seed).normal(0, data["age"].std(), len(data))
    first = data[age <= age.quantile(2 / 3)]
    settings = design(name) | RIDGE | {"test_size": 0, "seed": seed, "sampler": sampler} | options
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "study.db"
        ActiveSession.from_formula(formula, first, path=path, **settings).run(2)
        return measured(case, ActiveSession.open(path, data, amend=True).run(3), sampler, seed)


def compared(run, one, case):
    rows = [row for sampler in ("random", "importance") for row in run(partial(one, case, sampler))]
    covered = pd.DataFrame(rows).filter(like="covers ").astype(float).mean()
    coverage = {"coverage": covered.mean(), "worst": covered.min(), "term": covered.idxmin()[7:]}
    return savings(rows).loc["importance"].to_dict() | coverage


def models(run):
    """Targets: no loss to random, risk within 3%, and fit(lam=0) covers 90%."""
    return pd.DataFrame([compared(run, one_study, case) for case in CASES], list(CASES))


def amended(run):
    """The same targets, after mostly older patients have been added."""
    return pd.DataFrame([compared(run, one_amended_study, case) for case in AMENDED], list(AMENDED))


SECTIONS = [models, amended]
