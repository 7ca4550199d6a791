"""Pooling fits to tables that were imputed elsewhere."""

from collections.abc import Iterable, Sequence
from typing import Any

from arcsurv.competing.cause_specific_results import CauseSpecificResults
from arcsurv.competing.pooled import PooledCauseSpecificResults
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.progress import clocked
from arcsurv.regression import RegressionResults
from arcsurv.regression.pooled.results import PooledResults


@clocked
def pool(fits: Sequence[Any]) -> Any:
    """Combine one model's fits to several imputed tables by Rubin's rules, as R's `mice::pool`.

    Parameters
    ----------
    fits : list of results
        Unpenalised Cox, Fine-Gray, cause-specific or AFT fits of one formula. A spline of an
        imputed variable needs its knots written out, so that all the fits have the same.

    Returns
    -------
    PooledResults
        Or for cause-specific models, results that have one for each cause.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> lung, formula = datasets.load_lung(), "Surv(time, status) ~ age + ph_ecog"
    >>> tables = [lung.fillna({"ph_ecog": guess}) for guess in (0, 1, 2)]
    >>> pool([RegCoxModel.from_formula(formula, table).fit(lam=0) for table in tables]).nobs
    228
    """
    is_list = isinstance(fits, Iterable) and not isinstance(fits, CauseSpecificResults)
    if not is_list or len(fits := list(fits)) < 2:
        raise ArcsurvError("pool takes a list of at least 2 fits, one for each imputed table.")
    first = fits[0]
    if not isinstance(first, RegressionResults | CauseSpecificResults) or any(
        type(fit) is not type(first) for fit in fits
    ):
        kinds = first_few(dict.fromkeys(type(fit).__name__ for fit in fits))
        raise ArcsurvError(
            "pool takes the results of one Cox, Fine-Gray, cause-specific or AFT model, not "
            f"{kinds}."
        )
    if isinstance(first, CauseSpecificResults):
        _check_same("causes", [fit.causes for fit in fits])
        pooled = {cause: pool([fit[cause] for fit in fits]) for cause in first.causes}
        return PooledCauseSpecificResults(first.model, first.options, pooled)
    if any(fit.penalty for fit in fits):
        raise ArcsurvError(
            "Rubin's rules need standard errors, which a penalised fit does not have. Pool fits "
            'made with lam=0, or let missing="impute" fit the penalty to the stacked tables.'
        )
    _check_same("terms or levels", [list(fit.params.index) for fit in fits])
    _check_same("strata", [fit.design.strata_labels for fit in fits])
    _check_same("model", [(fit.title, fit.cause) for fit in fits])
    _check_same("rows and events", [(fit.nobs, fit.n_events) for fit in fits])
    for term, coding in first.design.learned.items():
        if any(fit.design.learned.get(term) != coding for fit in fits):
            raise ArcsurvError(
                f"{term} has other knots, breaks or scaling in each table, so its coefficients "
                "mean different things. Write them out, as in rcs(x, c(1, 2, 5)) or ns(x, knots = "
                '..., Boundary.knots = ...), or use missing="impute".'
            )
    return PooledResults(fits)


def _check_same(what: str, values: list[Any]) -> None:
    for place, value in enumerate(values):
        if value != values[0]:
            raise ArcsurvError(
                f"Fits 0 and {place} differ in their {what}: {first_few(values[0], 10)} against "
                f"{first_few(value, 10)}. Fit the same model to each completed table."
            )
