"""The de-biased estimate of a Cox model."""

from arcsurv.inference.wald import HazardRatios
from arcsurv.regression import debiased


class Debiased(debiased.Debiased, HazardRatios):
    """A penalised fit's log hazard ratios, after one Newton step on the unpenalised likelihood.

    It has `params`, `hazard_ratios`, `bse`, `pvalues`, `conf_int()`, `wald_test()`, `tidy()`,
    `plot()` and `summary()`, as an unpenalised fit has.

    Examples
    --------
    >>> from arcsurv import RegCoxModel, datasets
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung())
    >>> model.fit("lasso", lam=0.1).debiased().params.round(2).tolist()
    [0.02, -0.5]
    """
