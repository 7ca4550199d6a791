"""The section that times every public feature as the rows grow."""

import io
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from scipy import sparse

import arcsurv
from arcsurv import datasets, ehr, metrics
from benchmarks import records
from benchmarks.fits import DIAGNOSTICS, deciles, fitted_session, kaplan_meier, one_round
from benchmarks.problems import FORMULA, simulate, with_efron, with_late_entry, with_strata
from benchmarks.rows import Row, section
from benchmarks.timing import fastest, peak_megabytes

SPLINES = "Surv(time, status) ~ ns(x0, 4) + x1 * x2 + factor(x3 > 0) + strata(x4 > 0)"


def unpenalised(problem):
    return problem.model("formula").fit(lam=0)


def penalised(problem):
    return problem.model("formula").fit(lam=0.01)


def nothing(problem):
    return None


def drawn(plot):
    plot.figure.savefig(io.BytesIO(), format="png")
    pyplot.close("all")


def with_file(name, *steps):
    with tempfile.TemporaryDirectory() as folder:
        return [step(Path(folder, name)) for step in steps]


def score(metric):
    return lambda p, res: metric(p.y, res.survival_curves(), np.median(p.time))


def learner(name, **options):
    def work(problem, _):
        res = getattr(arcsurv, name).from_formula(FORMULA, problem.table).fit(**options)
        return res.survival_curves(problem.table).at(deciles(problem))

    return work


def many_levels(problem, _):
    table = problem.table.assign(site=np.arange(len(problem.time)) // 20)
    return arcsurv.RegCoxModel.from_formula("Surv(time, status) ~ x0 + C(site)", table).fit(
        lam=0.01
    )


def logged_study(problem, path):
    one_round(fitted_session(problem, initial=200, lam=0.01, path=path))
    return arcsurv.ActiveSession.open(path, problem.table).summary()


def health_records(problem):
    return records.simulate(len(problem.time))


def lab_features(_, tables):
    stays = ehr.readmissions(tables[0], id="id", admitted="admitted", discharged="discharged")
    return ehr.lab_features(tables[1], stays, id="id", taken="taken", test="test", value="value")


def session(problem):
    return fitted_session(problem, initial=200, test_size=0.3, lam=0.01)


# What is made off the clock, and the features that start from it: work(problem, what was made).
QUICK = {
    nothing: {
        "formula with splines": lambda p, _: arcsurv.RegCoxModel.from_formula(SPLINES, p.table),
        "fit(lam=0), arrays": lambda p, _: p.model().fit(lam=0).bse,
        "fit(lam=0), (start, stop]": lambda p, _: with_late_entry(p).model().fit(lam=0).bse,
        "fit(lam=0), strata of 4": lambda p, _: (
            with_strata(p, len(p.X) // 4).model().fit(lam=0).bse
        ),
        "fit_path, arrays": lambda p, _: p.model().fit_path().params,
        "make_weibull": lambda p, _: datasets.make_weibull(*p.X.shape),
        "Kaplan-Meier plot": lambda p, _: drawn(kaplan_meier(p).plot()),
    },
    unpenalised: DIAGNOSTICS
    | {
        "summary": lambda p, res: str(res.summary()),
        "robust errors": lambda p, res: res.cov_params(robust=True),
        "tests": lambda p, res: (res.tests, res.wald_test_terms()),
        "predict": lambda p, res: res.predict(p.table),
        "baseline_hazard": lambda p, res: res.baseline_hazard(),
        "every row's median": lambda p, res: res.survival_curves().median(),
        "every row's rmst": lambda p, res: res.survival_curves().rmst(np.median(p.time)),
        "every row's intervals": lambda p, res: res.survival_curves().conf_int(deciles(p)),
        "Uno's C": lambda p, res: metrics.concordance(p.y, p.X[:, 0], kind="uno").se,
        "time_auc": lambda p, res: metrics.time_auc(p.y, p.X[:, 0], deciles(p)),
        "brier_score": score(metrics.brier_score),
        "calibration": score(metrics.calibration),
        "classification_accuracy": score(metrics.classification_accuracy),
        "evaluate": lambda p, res: res.evaluate(p.table),
        "assess": lambda p, res: res.assess(p.table, deciles(p)[::4]),
        "decision_curve": lambda p, res: res.assess(p.table, deciles(p)[4]).decision_curve(),
        "compare frozen models": lambda p, res: arcsurv.compare_models(
            {"a": res, "b": res}, p.table, refit=False
        ),
        "conditional curves": lambda p, res: res.survival_curves(given=deciles(p)[1]).median(),
        "save and load": lambda p, res: with_file("fit.json", res.save, arcsurv.load),
        "forest plot": lambda p, res: drawn(res.plot()),
        "residual plot": lambda p, res: drawn(res.plot_residuals()),
        "report": lambda p, res: with_file("report.html", res.report),
    },
    penalised: {
        "debiased": lambda p, res: res.debiased().bse,
        "validate, 5 resamples": lambda p, res: res.validate(5),
        "bootstrap, 5 resamples": lambda p, res: res.bootstrap(5).selection,
    },
}
SLOW = {
    nothing: {
        "fit(), formula": lambda p, _: p.model("formula").fit(),
        "fit(), by concordance": lambda p, _: p.model().fit(scoring="concordance"),
        "fit(), sparse": lambda p, _: replace(p, X=sparse.csc_array(p.X * (p.X > 1))).model().fit(),
        "fit(), ken": lambda p, _: p.model().fit("ken"),
        "fit, global curvature": lambda p, _: p.model().fit(lam=0.01, curvature="global"),
        "fit, a level for 20 rows": many_levels,
        "PLANN, one start": learner("PLANNModel", hidden=5, decay=0.1, starts=1),
        "CoxBoost, 100 steps": learner("CoxBoostModel", steps=100),
        "BoostCI, 50 steps": learner("BoostCIModel", steps=50),
        "forest, 5 trees": learner("SurvivalForestModel", trees=5),
        "logged session": lambda p, _: with_file("study.db", partial(logged_study, p)),
        "compare_samplers": lambda p, _: arcsurv.compare_samplers(
            FORMULA,
            p.table,
            ["importance"],
            initial=200,
            batch_size=20,
            rounds=2,
            repeats=2,
            lam=0.01,
        ),
    },
    penalised: {
        "compare_models": lambda p, res: arcsurv.compare_models({"a": res, "b": res}, p.table),
    },
    health_records: {"readmissions, lab_features": lab_features},
    session: {
        "session round": lambda p, study: one_round(study),
        "export_batch": lambda p, study: with_file("batch.xlsx", study.export_batch),
    },
}


@section(
    {
        name: (prepare, work, sizes)
        for table, sizes in [(QUICK, [1000, 10_000, 100_000]), (SLOW, [1000, 10_000])]
        for prepare, features in table.items()
        for name, work in features.items()
    }
)
def growth(prepare, work, sizes):
    """Each feature on 10 columns and untied times. Its target is the growth of n log n."""
    seconds, peaks = [], []
    for n in sizes:
        problem = with_efron(simulate(n, 10))
        call, setup = partial(work, problem), partial(prepare, problem)
        if not seconds:
            call(setup())  # imports and compiles
        peaks.append(peak_megabytes(partial(call, setup())))  # compiles what only this size needs
        seconds.append(fastest(call, setup=setup)[0])
    small, large = sizes[0], sizes[-1]
    allowed = round(large * np.log(large) / (small * np.log(small)), 1)
    note = f"{large:,} rows; the last tenfold step costs {seconds[-1] / seconds[-2]:.1f}x; "
    note += f"peak {peaks[-2]:.1f} to {peaks[-1]:.1f} MB"
    return Row(seconds[-1], f"{small:,} rows", seconds[0], allowed, note, cost=True)
