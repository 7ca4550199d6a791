"""Each sampler against random sampling, under a Cox model."""

from functools import partial

import numpy as np
import pandas as pd

from arcsurv import ActiveSession, RegCoxModel, compare_samplers, datasets
from arcsurv.active.sampling.samplers import SAMPLERS
from arcsurv.active.savings import SamplerComparison
from benchmarks.labels.cohorts import (
    FORMULA,
    LARGE,
    PROXY,
    RIDGE,
    SMALL,
    cohort,
    design,
    with_proxy,
)
from benchmarks.timing import warm


def with_noise(data, rng):
    noise = pd.DataFrame(rng.standard_normal((len(data), 100)), index=data.index)
    return data.join(noise.add_prefix("noise"))


def one_split(name, alter, samplers, options, seed):
    data = alter(cohort(name), rng=np.random.default_rng(seed)) if alter else cohort(name)
    settings = design(name) | options | {"rounds": 5, "repeats": 1, "seed": seed}
    return compare_samplers(FORMULA, data, samplers, **settings).table.assign(repeat=seed)


def saving(run, name, alter=None, samplers=("importance",), **options):
    """compare_samplers, with the simulated columns drawn anew in each repeat."""
    tables = run(partial(one_split, name, alter, samplers, options))
    final = SamplerComparison(pd.concat(tables)).final
    return final.filter(regex="labels_saved|risk_ratio$|difference$").drop("random")


def plain(run):
    """No proxy. Targets for importance: 1.1 each, 1.4 in geometric mean, risk within 3%."""
    samplers = ["importance", "variance", "gradient", "uncertainty"]
    table = pd.concat({name: saving(run, name, None, samplers, **RIDGE) for name in SMALL + LARGE})
    means = np.exp(np.log(table[["labels_saved"]]).groupby("sampler", sort=False).mean())
    return pd.concat([table, pd.concat({"geometric mean": means})])


def one_proxy(run, kind):
    alter = partial(with_proxy, kind=kind)
    return pd.concat({n: saving(run, n, alter, proxy=PROXY, **RIDGE) for n in SMALL + LARGE})


def proxy(run):
    """A good proxy. Targets: 2 on the large cohorts and 1.8 on the small."""
    return one_proxy(run, "good")


def shuffled(run):
    """A proxy that says nothing. Target: 0.95."""
    return one_proxy(run, "shuffled")


def noise(run):
    """100 columns of noise added. Target: risk within 5%."""
    return pd.concat({name: saving(run, name, with_noise, **RIDGE) for name in LARGE})


def default(run):
    """The default elastic net with cross-validation. Target: no loss to random."""
    return pd.concat({name: saving(run, name) for name in SMALL + LARGE})


def default_noise(run):
    """The default elastic net with cross-validation, and 100 columns of noise."""
    return pd.concat({name: saving(run, name, with_noise) for name in LARGE})


def one_inference(name, kind, seed):
    data = cohort(name)
    truth = RegCoxModel.from_formula(FORMULA, data).fit(lam=0).params
    options = design(name) | RIDGE | {"seed": seed}
    if kind != "none":
        data, options["proxy"] = with_proxy(data, kind, np.random.default_rng(seed)), PROXY
    session = ActiveSession.from_formula(FORMULA, data, **options)
    session.run(5)
    fit = session.fit(lam=0)
    lower, upper = fit.conf_int().to_numpy().T
    covered = (lower <= truth) & (truth <= upper)
    return {"age bias per sd": (fit.params - truth)["age"] * data["age"].std(), **covered}


def intervals(run):
    """fit(lam=0) against the whole cohort's. Differential: bias under 0.03, coverage 0.9."""
    rows = {}
    for name in LARGE:
        for kind in "differential", "none":
            means = pd.DataFrame(run(partial(one_inference, name, kind))).mean()
            terms = means.drop("age bias per sd")
            rows[name, kind] = {
                "age bias per sd": means["age bias per sd"],
                "age covered": terms["age"],
                "all terms": terms.mean(),
                "worst": terms.min(),
                "worst term": terms.idxmin(),
            }
    return pd.DataFrame.from_dict(rows, orient="index")


def one_weibull(seed):
    data = datasets.make_weibull(4000, 20, 0.25, 0.4, seed)
    settings = {"initial": 100, "batch_size": 25, "rounds": 10, "test_size": 0.25} | RIDGE
    samplers = ["importance", "variance", "gradient"]
    trial = compare_samplers(FORMULA, data, samplers, repeats=1, seed=seed, **settings)
    return trial.table.assign(repeat=seed)


def weibull(run):
    """Simulated data on which the model is right. Target for variance: 1.5."""
    final = SamplerComparison(pd.concat(run(one_weibull))).final
    return final.filter(regex="labels_saved|risk_ratio$").drop("random")


def one_paper_study(name, initial, batch_size, seed):
    settings = {"initial": initial, "batch_size": batch_size, "test_size": 0.3, "seed": seed}
    session = ActiveSession.from_formula(FORMULA, cohort(name), sampler="gradient", **settings)
    session.run(20)
    return session.history["concordance"].iloc[-1]


def paper(run):
    """The ARC paper's design: gradient sampler, default penalty, 20 rounds, 100 splits at most."""
    rows = {}
    sizes = {"gbsg": (100, 20, 0.665), "pbc": (50, 10, 0.82), "colon": (200, 20, 0.645)}
    for name, (initial, batch_size, target) in sizes.items():
        scores = pd.Series(run(partial(one_paper_study, name, initial, batch_size), most=100))
        rows[name] = {"concordance": scores.mean(), "se": scores.sem(), "target": target}
    return pd.DataFrame(rows).T


def under_way(data, options):
    session = ActiveSession.from_formula(FORMULA, data, **RIDGE, **options)
    session.run(3)
    session.history  # noqa: B018  (so that the earlier rounds are scored off the clock)
    return session


def one_round(session):
    session.run(1)
    return session.history


def rounds(run):
    """Milliseconds for a round at a given lambda, with its scores on test rows. Target: 30."""
    rows = {}
    for name in SMALL + LARGE:
        data = with_proxy(cohort(name), "good", np.random.default_rng(0))
        cases = {sampler: {"sampler": sampler} for sampler in SAMPLERS}
        for label, options in (cases | {"with a proxy": {"proxy": PROXY}}).items():
            table = data if "proxy" in options else cohort(name)
            took, _ = warm(one_round, setup=partial(under_way, table, design(name) | options))
            rows[name, label] = 1000 * took
    return pd.Series(rows).unstack(sort=False)


SECTIONS = [
    plain,
    proxy,
    shuffled,
    noise,
    default,
    default_noise,
    intervals,
    weibull,
    paper,
    rounds,
]
