"""The summary of a regression, laid out like R's summary.coxph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from arcsurv.base import counts_of
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.frame import note_on_few_clusters
from arcsurv.inference.wald import WaldInference
from arcsurv.numerics import exponential
from arcsurv.penalties import GroupLasso
from arcsurv.tables import Summary, format_p

if TYPE_CHECKING:
    from arcsurv.arrays import Floats
    from arcsurv.regression.results import RegressionResults

MOST_LISTED = 200  # of a penalised fit's coefficients
_MANY_EVENTS_LOST = 0.1
_TESTS = {
    "lr": "Likelihood ratio test",
    "wald": "Wald test            ",
    "score": "Score (logrank) test ",
    "robust_score": "Robust score test    ",
}


def summarise(fit: RegressionResults[Any], alpha: float) -> Summary:
    """The coefficients, the measures of fit and the notes."""
    footer = fit.measures()
    if fit.penalty:
        return _summarise_penalised(fit, footer)
    if not len(fit.params):
        footer = [f"Null model: log likelihood= {fit.llf:.7g}"]
        return Summary(fit.title, fit.facts, [], footer, fit.notes)
    try:
        fit.covariance()
    except ArcsurvError as refusal:
        notes = [*fit.notes, str(refusal)]
        return Summary(fit.title, fit.facts, [_estimates(fit.params)], footer, notes)
    footer += [
        f"{_TESTS[name]}= {round(statistic, 2):g}  on {df} df,   p={format_p(p, 1)}"
        for name, statistic, df, p in fit.tests.itertuples()
    ]
    return Summary(fit.title, fit.facts, fit.coefficient_tables(alpha), footer, fit.notes)


def facts(fit: RegressionResults[Any]) -> list[str]:
    """The lines that say what was fitted."""
    lines = [fit.design.formula] if fit.design.formula else []
    lines += counts_of(fit.model.frame)
    if fit.n_clusters is not None:
        lines.append(f"number of clusters= {fit.n_clusters}")
    if fit.penalty:
        how = ""
        if fit.cv is not None:
            rule = "best" if fit.lam == fit.cv.lam_min else "within one se of the best"
            how = f" ({rule} {fit.cv.scoring} in {fit.cv.n_folds}-fold cross-validation)"
        lines += [f"Penalty: {fit.penalty}", f"lambda= {fit.lam:.4g}{how}"]
    if fit.prior_weight is not None:
        lines.append(f"Prior weight= {fit.prior_weight:.2f}  (from 0, rejected by the data, to 1)")
    return lines


def wald_tables(fit: WaldInference, robust: bool, alpha: float) -> list[pd.DataFrame]:
    """R's two tables: coefficients with their tests, and their ratios with limits."""
    params = fit.params
    beta, limits = params.to_numpy(), exponential(fit.conf_int(alpha).to_numpy())
    tests = {"coef": beta, "exp(coef)": exponential(beta), "se(coef)": fit.standard_errors(False)}
    if robust:
        tests["robust se"] = fit.standard_errors(True)
    tests |= {"z": fit.tvalues.to_numpy(), "Pr(>|z|)": fit.pvalues.to_numpy()}
    ratios = {"exp(coef)": tests["exp(coef)"], "exp(-coef)": exponential(-beta)}
    return [pd.DataFrame(table, params.index) for table in (tests, ratios | headed(limits, alpha))]


def _estimates(params: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"coef": params, "exp(coef)": exponential(params)})


def headed(limits: Floats | pd.DataFrame, alpha: float) -> dict[str, Floats]:
    """Confidence limits under R's headings, such as "lower .95"."""
    level, (lower, upper) = f"{1 - alpha:.4g}".lstrip("0"), np.asarray(limits).T
    return {f"lower {level}": lower, f"upper {level}": upper}


def notes_on(fit: RegressionResults[Any]) -> list[str]:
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
    if (left_out := fit.model.frame.left_out).events > _MANY_EVENTS_LOST * left_out.all_events > 0:
        notes.append(
            f"Dropping incomplete rows lost {left_out.events / left_out.all_events:.0%} of the "
            'events, which can bias the fit. missing="impute" keeps rows that lack a covariate.'
        )
    if fit.robust and not fit.penalty:
        notes.append(fit.robust_note)
    if fit.estimate.borrowed is not None:
        notes += fit.estimate.borrowed.notes
    return [*notes, *note_on_clusters(fit), *fit.added_notes]


def note_on_clusters(fit: RegressionResults[Any]) -> list[str]:
    """A sentence if the clusters are too few for intervals to be trusted."""
    return note_on_few_clusters(fit.n_clusters, len(fit.active))


def note_on_aliased(fit: WaldInference) -> list[str]:
    """A sentence that names the aliased columns, if there are any."""
    names = first_few((fit.design.names[j] for j in fit.aliased), 50)
    why = "Not estimated, being constant or a combination of earlier columns"
    return [f"{why}: {names}."] if len(fit.aliased) else []


def _summarise_penalised(fit: RegressionResults[Any], footer: list[str]) -> Summary:
    kept, notes = fit.params[fit.params != 0], []
    if len(kept) > MOST_LISTED:
        notes.append(f"The {MOST_LISTED} largest coefficients are shown; params has them all.")
        kept = kept.iloc[np.sort(np.argsort(-kept.abs().to_numpy(), kind="stable")[:MOST_LISTED])]
    if len(zeros := np.flatnonzero(fit.beta == 0)):
        notes.append(f"Shrunk to zero: {first_few((fit.design.names[j] for j in zeros), 20)}.")
    notes += _note_on_split_terms(fit)
    notes.append(
        "A penalised fit has no valid standard errors: use debiased() or bootstrap(). The "
        "concordance is on the fitted rows: validate() corrects it."
    )
    footer.append(f"Log likelihood= {fit.llf:.2f}  (null {fit.llnull:.2f})")
    if not np.isnan(fit.df_model):
        footer.append(f"Effective df= {fit.df_model:.2f},  AIC= {fit.aic:.2f},  BIC= {fit.bic:.2f}")
    table = _estimates(kept)
    if fit.prior_beta is not None:
        table["prior coef"] = pd.Series(fit.prior_beta, fit.design.names)
    return Summary(
        f"Penalised {fit.title}",
        [*fit.facts, f"{len(fit.active)} of {len(fit.beta)} coefficients are not zero"],
        [table] if len(kept) else [],
        footer,
        [*fit.notes, *notes],
    )


def _note_on_split_terms(fit: RegressionResults[Any]) -> list[str]:
    """A sentence that names the terms of which only some columns were kept."""
    kept = fit.beta != 0
    wide = {term: kept[columns] for term, columns in fit.design.terms.items() if len(columns) > 1}
    split = [term for term, some in wide.items() if some.any() and not some.all()]
    if not split or fit.penalty == str(GroupLasso()):
        return []
    return [
        f"The penalty kept only part of {first_few(split)}, so the fit depends on the reference "
        'level or the basis. penalty="group" keeps or drops a term whole.'
    ]
