"""What an earlier model is worth, on pairs of real cohorts."""

from functools import cache, partial

import numpy as np
import pandas as pd

from arcsurv import ActiveSession, RegCoxModel, datasets
from benchmarks.labels.cohorts import cohort

LABELS = 100
SIZES = np.array([70, 100, 140, 200, 280, 420, 700, 1080])  # of the fits without a prior


@cache
def pairs():
    """Each pair's terms, source and target."""
    breast = "age + meno + I(size > 20) + I(size > 50) + I(grade == 3) + log1p(nodes)"
    breast += " + log1p(pgr) + log1p(er) + hormon"
    rotterdam, gbsg = datasets.load_rotterdam(), datasets.load_gbsg()
    bands = rotterdam["size"].astype(str).map({"<=20": 20, "20-50": 50, ">50": 51})
    rotterdam = rotterdam.assign(size=bands)
    flchain, nwtco = cohort("flchain"), cohort("nwtco")
    mgus2 = datasets.load_mgus2(raw=True).rename(columns={"futime": "time", "death": "status"})
    mgus2 = mgus2.dropna()
    return {
        "rotterdam, gbsg": (breast, rotterdam, gbsg),
        "gbsg, rotterdam": (breast, gbsg, rotterdam.query("nodes > 0")),
        "flchain": (
            "age + sex + log(kappa) + log(lambda) + log(creatinine) + mgus",
            flchain.query("sample_yr <= 1996"),
            flchain.query("sample_yr > 1996"),
        ),
        "nwtco": (
            "factor(histol) + factor(instit) + factor(stage) + age",
            nwtco.query("study == 3"),
            nwtco.query("study == 4"),
        ),
        "mgus2": (
            "age + sex + hgb + log(creat) + mspike",
            mgus2.query("dxyr < 1985"),
            mgus2.query("dxyr >= 1985"),
        ),
    }


@cache
def prepared(pair):
    terms, source, target = pairs()[pair]
    formula = f"Surv(time, status) ~ {terms}"
    earlier = RegCoxModel.from_formula(formula, source).fit("ridge")
    return formula, target, RegCoxModel.from_formula(formula, target).frame, earlier


def one_split(pair, seed):
    formula, target, frame, earlier = prepared(pair)
    rng = np.random.default_rng(seed)
    pool, held_out = np.split(rng.permutation(len(frame)), [round(0.7 * len(frame))])
    test, sd = RegCoxModel.from_frame(frame.take(held_out)), frame.X.std(axis=0)
    junk = rng.permutation(earlier.params * sd) * rng.choice([-1, 1], len(sd)) / sd

    def fit(size, **options):
        return RegCoxModel.from_frame(frame.take(pool[:size])).fit(**options)

    def risk(results):
        horizon = np.median(frame.y.stop[frame.y.event])
        return 1 - results.curves_of(test.frame).at([horizon], extend=True).mean().item()

    session = ActiveSession.from_formula(
        formula, target.iloc[pool], initial=0, prior=earlier, seed=seed
    )
    fits = {
        "prior": fit(LABELS, prior=earlier),
        "with sampler": session.run(LABELS // 20).results,
        "junk": fit(LABELS, prior=pd.Series(junk, earlier.params.index)),
    }
    ideal = risk(fit(len(pool), lam=0))
    row = {("risk", name): risk(results) / ideal for name, results in fits.items()}
    row |= {("weight", name): fits[name].prior_weight for name in ("prior", "junk")}
    row |= {("saved", name): test.loglike(results.params) for name, results in fits.items()}
    return row | {("plain", n): test.loglike(fit(n).params) for n in SIZES[len(pool) >= SIZES]}


def prior(run):
    """100 labels with an earlier model, against the default fit on random labels.

    Targets: 1.7 each and 2.4 in geometric mean; with the sampler 2 and 3; junk 0.8; risk within 3%.
    """
    rows = {}
    for pair in pairs():
        means = pd.DataFrame(run(partial(one_split, pair))).mean()
        means.index = pd.MultiIndex.from_tuples(means.index)
        # A held-out log-likelihood falls short of its limit by about a constant over the labels.
        sizes = means["plain"].index.to_numpy(float)
        means["saved"] = 1 / np.interp(means["saved"], means["plain"].cummax(), LABELS / sizes)
        rows[pair] = means[["saved", "risk", "weight"]]
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    return table


SECTIONS = [prior]
