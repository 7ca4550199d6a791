"""The summary of a Cox fit, laid out like R's summary.coxph."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from arcsurv.base import counts_of
from arcsurv.exceptions import first_few
from arcsurv.inference.wald import WaldInference
from arcsurv.numerics import exponential
from arcsurv.tables import Summary, format_p

if TYPE_CHECKING:
    from arcsurv.cox.results import CoxResults

MOST_LISTED = 200  # of a penalised fit's coefficients
_TESTS = {
    "lr": "Likelihood ratio test",
    "wald": "Wald test            ",
    "score": "Score (logrank) test ",
    "robust_score": "Robust score test    ",
}


def summarise(fit: CoxResults, alpha: float) -> Summary:
    """The coefficients, the measures of fit and the notes."""
    footer = [f"Concordance= {fit.concordance:.3f}  (se = {fit.concordance_se:.3f} )"]
    if fit.penalty:
        return _summarise_penalised(fit, footer)
    title = f"Cox proportional hazards model ({fit.ties.capitalize()} ties)"
    if not len(fit.beta):
        return Summary(
            title, fit.facts, [], [f"Null model: log likelihood= {fit.llf:.7g}"], fit.notes
        )
    footer += [
        f"{_TESTS[name]}= {round(statistic, 2):g}  on {df} df,   p={format_p(p, 1)}"
        for name, statistic, df, p in fit.tests.itertuples()
    ]
    return Summary(title, fit.facts, wald_tables(fit, fit.robust, alpha), footer, fit.notes)


def facts(fit: CoxResults) -> list[str]:
    """The lines that say what was fitted."""
    lines = [fit.design.formula] if fit.design.formula else []
    lines += counts_of(fit.model.frame)
    if fit.penalty:
        how = ""
        if fit.cv is not None:
            rule = "best" if fit.lam == fit.cv.lam_min else "within one se of the best"
            how = f" ({rule} {fit.cv.scoring} in {fit.cv.n_folds}-fold cross-validation)"
        lines += [f"Penalty: {fit.penalty}", f"lambda= {fit.lam:.4g}{how}"]
    return lines


def wald_tables(fit: WaldInference, robust: bool, alpha: float) -> list[pd.DataFrame]:
    """R's two tables: coefficients with their tests, and hazard ratios with their limits."""
    params, ratios = fit.params, fit.hazard_ratios
    tests = {"coef": params, "exp(coef)": ratios, "se(coef)": fit.standard_errors(robust=False)}
    if robust:
        tests["robust se"] = fit.standard_errors(robust=True)
    intervals = {"exp(coef)": ratios, "exp(-coef)": exponential(-params)}
    return [
        pd.DataFrame(tests | {"z": fit.tvalues, "Pr(>|z|)": fit.pvalues}),
        pd.DataFrame(intervals | headed(exponential(fit.conf_int(alpha)), alpha)),
    ]


def headed(limits: pd.DataFrame, alpha: float) -> dict[str, pd.Series]:
    """Confidence limits under R's headings, such as "lower .95"."""
    level = f"{1 - alpha:.4g}".lstrip("0")
    return {f"lower {level}": limits[0], f"upper {level}": limits[1]}


def notes_on(fit: CoxResults) -> list[str]:
    """What a reader must know about the data and the fit."""
    names, notes = fit.design.names, [*fit.design.notes, *note_on_aliased(fit)]
    if len(fit.unbounded):
        notes.append(
            "The likelihood has no finite maximum: the coefficient of "
            f"{first_few((names[j] for j in fit.unbounded), 50)} may be infinite, and "
            "its standard error and Wald test mean nothing. A penalty gives a finite estimate."
        )
    elif not fit.converged:
        notes.append(f"The fit did not converge: optimality is violated by {fit.kkt:.2g}.")
    if fit.robust and not fit.penalty:
        notes.append(
            "The likelihood ratio and score tests take the rows as independent and the weights as "
            "counts; the Wald and robust score tests do not."
        )
    return [*notes, *fit.added_notes]


def note_on_aliased(fit: WaldInference) -> list[str]:
    """A sentence that names the aliased columns, if there are any."""
    names = first_few((fit.design.names[j] for j in fit.aliased), 50)
    why = "Not estimated, being constant or a combination of earlier columns"
    return [f"{why}: {names}."] if len(fit.aliased) else []


def _summarise_penalised(fit: CoxResults, footer: list[str]) -> Summary:
    kept, notes = fit.params.iloc[fit.active], []
    if len(kept) > MOST_LISTED:
        notes.append(f"The {MOST_LISTED} largest coefficients are shown; params has them all.")
        kept = kept.iloc[np.sort(np.argsort(-kept.abs().to_numpy(), kind="stable")[:MOST_LISTED])]
    zeros = np.flatnonzero(fit.params.to_numpy() == 0)
    if len(zeros):
        notes.append(f"Shrunk to zero: {first_few((fit.design.names[j] for j in zeros), 20)}.")
    notes.append(
        "A penalised fit has no valid standard errors: use debiased() or bootstrap(). The "
        "concordance is on the fitted rows: validate() corrects it."
    )
    footer.append(f"Log likelihood= {fit.llf:.2f}  (null {fit.llnull:.2f})")
    if not np.isnan(fit.df_model):
        footer.append(f"Effective df= {fit.df_model:.2f},  AIC= {fit.aic:.2f},  BIC= {fit.bic:.2f}")
    return Summary(
        f"Penalised Cox proportional hazards model ({fit.ties.capitalize()} ties)",
        [*fit.facts, f"{len(fit.active)} of {len(fit.beta)} coefficients are not zero"],
        [pd.DataFrame({"coef": kept, "exp(coef)": exponential(kept)})] if len(kept) else [],
        footer,
        [*fit.notes, *notes],
    )
