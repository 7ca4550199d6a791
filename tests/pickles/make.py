"""Write the sample pickles. Run it with release 0.1.0 (commit e4979c2), in this folder.

Each file holds results, and what that release computed from them.
"""

import lzma
import pickle

import numpy as np
from scipy import sparse

import arcsurv as a
from arcsurv.datasets import load_lung

assert a.__version__ == "0.1.0"
lung = load_lung()[["time", "status", "age", "sex", "ph_ecog", "wt_loss"]].head(90)
lung = lung.assign(w=1 + lung.index % 3, ward=lung.index % 15, arm=list("abc") * 30)
X, y = lung[["age", "sex"]], a.Surv(lung.time, lung.status)
plain = "Surv(time, status) ~ age + sex + ph_ecog + wt_loss"
rich = "Surv(time, status) ~ ns(age, df = 2) + arm * wt_loss + strata(sex) + cluster(ward)"
cox = a.RegCoxModel.from_formula(plain, lung)
session = a.ActiveSession.from_formula(plain, lung.dropna(), initial=30, batch_size=10)
session.run(2)

SAMPLES = {
    "cox": a.RegCoxModel.from_formula(rich, lung, weights="w", ties="breslow").fit(lam=0),
    "cv": cox.fit(a.ElasticNet(0.8, factor={"age": 0}), cv=4, seed=3),
    "kernel": cox.fit("ken", 0.05),
    "own_function": a.RegCoxModel.from_formula("Surv(time, status) ~ np.cbrt(age)", lung).fit(),
    "table": a.RegCoxModel(y, X, offset=lung.w / 10).fit(lam=0),
    "sparse": a.RegCoxModel(y, sparse.csr_array(np.asarray(X, float))).fit("lasso", 0.01),
    "session": session.fit(lam=0),
    "coxboost": a.CoxBoostModel.from_formula(plain, lung).fit(steps=20),
    "boostci": a.BoostCIModel.from_formula(plain, lung).fit(steps=20),
    "plann": a.PLANNModel.from_formula(plain, lung).fit(hidden=2, decay=1, seed=2),
    "kaplan_meier": a.KaplanMeier.from_formula(
        "Surv(time, status) ~ arm + strata(sex)", lung
    ).fit(),
    "path": cox.fit_path("lasso", n_lams=5),
    "debiased": cox.fit("lasso", 0.05).debiased(),
    "test_ph": cox.fit(lam=0).test_ph("rank"),
}


def computed(name, results):
    if name == "kaplan_meier":
        return results.tidy()
    if name == "test_ph":
        return results.table
    if name in ("path", "debiased"):
        return results.params
    if name in ("cox", "table", "session"):
        return results.bse
    return results.predict()


with lzma.open("release_0_1_0.pickle.xz", "wb") as file:
    pickle.dump({n: (res, np.asarray(computed(n, res))) for n, res in SAMPLES.items()}, file)
