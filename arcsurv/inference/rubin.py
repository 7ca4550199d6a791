"""Rubin's rules, as R's mice applies them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from arcsurv.arrays import Floats
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.inference.chisquare import chi_square, pseudo_inverse
from arcsurv.inference.wald import WaldInference

_NO_VARIANCE = 1e-5  # between imputations, relative; it keeps degrees of freedom finite


class RubinInference(WaldInference):
    """The mean of several imputations' estimates, with the variance within and between them."""

    fits: list[Any]

    def pool(self, fits: Sequence[Any]) -> None:
        """Take the fits' mean. A coefficient must be estimated in all of them, or in none."""
        self.fits, first = list(fits), fits[0]
        self.design, self.ratio = first.design, first.ratio
        self.nobs, self.n_events = first.nobs, first.n_events
        self.aliased, self.active = first.aliased, first.active
        for fit in fits:
            if len(odd := np.setxor1d(fit.aliased, first.aliased)):
                raise ArcsurvError(
                    f"{first_few(self.design.names[j] for j in odd)} can be estimated in some "
                    "imputations only. Merge its rare levels, or leave it out."
                )
        self.beta = np.mean([fit.beta for fit in fits], axis=0)
        self.beta.flags.writeable = False
        self.ancillary = {
            name: float(np.mean([fit.ancillary[name] for fit in fits])) for name in first.ancillary
        }

    @property
    def complete_df(self) -> float:
        """The degrees of freedom were nothing missing: events less coefficients, as in mice.

        A model with an intercept counts rows, as survreg does.
        """
        return max((self.nobs if self.ancillary else self.n_events) - len(self.estimates), 1)

    @cached_property
    def within(self) -> Floats:
        """The mean of the fits' covariances."""
        return np.mean([fit.covariance() for fit in self.fits], axis=0)

    @cached_property
    def between(self) -> Floats:
        """The covariance of the fits' estimates, times 1 + 1 / m."""
        m = len(self.fits)
        spread = np.array([fit.estimates for fit in self.fits]) - self.estimates
        return (1 + 1 / m) * spread.T @ spread / (m - 1)

    def covariance(self, robust: bool | None = None) -> Floats:
        """The total covariance."""
        if robust is None:
            return self.within + self.between
        return np.mean([fit.covariance(robust) for fit in self.fits], axis=0) + self.between

    def _shares(self, R: Floats) -> Floats:
        """The share of the variance of each of ``R @ estimates`` that is due to missing values."""
        total, between = (((R @ V) * R).sum(axis=1) for V in (self.covariance(), self.between))
        return between / np.where(total > 0, total, 1)

    def degrees_of_freedom(self, R: Floats) -> Floats:
        """Barnard and Rubin's (1999, Biometrika 86, 948-955)."""
        share = self._shares(R)
        return 1 / (share**2 / (len(self.fits) - 1) + 1 / (self._adjusted_df * (1 - share)))

    @property
    def _adjusted_df(self) -> float:
        return self.complete_df * (self.complete_df + 1) / (self.complete_df + 3)

    @property
    def df(self) -> pd.Series:
        """The degrees of freedom of each coefficient's t distribution."""
        return pd.Series(self._df, self._names, name="df")

    @property
    def fmi(self) -> pd.Series:
        """The fraction of the information on each coefficient that is missing."""
        share = self._by_param(self._shares(np.eye(len(self.estimates))))
        return pd.Series(share + (1 - share) * 2 / (self._df + 3), self._names, name="fmi")

    def f_test(self, R: Floats, q: Floats | float = 0) -> tuple[float, int, float]:
        """The F statistic of ``R @ estimates == q`` and its two degrees of freedom: mice's D1.

        See Li, Raghunathan and Rubin (1991, JASA 86, 1065-1073), and for the second degrees of
        freedom Reiter (2007, Biometrika 94, 502-508). One coefficient keeps its own t test.
        """
        within = R @ self.within @ R.T
        statistic, k = chi_square(R @ self.estimates - q, within)
        if not k:
            return statistic, k, np.nan
        r = float(np.sum(pseudo_inverse(within) * (R @ self.between @ R.T))) / k
        if k == 1:
            df = float(self.degrees_of_freedom(R[[within.diagonal().argmax()]])[0])
        else:
            df = _reiter_df(r, k, k * (len(self.fits) - 1), self._adjusted_df)
        return statistic / (k * (1 + r)), k, df

    def joint_test(self, R: Floats, q: Floats | float = 0) -> tuple[float, int, float]:
        """The F statistic times its first degrees of freedom, those, and its p-value."""
        statistic, k, df = self.f_test(R, q)
        return k * statistic, k, float(fdtrc(k, df, statistic))

    def wald_test(
        self,
        r_matrix: Any,
        cov_p: ArrayLike | None = None,
        *,
        use_f: bool | None = None,
        scalar: bool = True,
    ) -> Any:
        """As for one fit, but by default the F test for pooled estimates."""
        from statsmodels.stats.contrast import ContrastResults

        if cov_p is not None or use_f is False:
            return super().wald_test(r_matrix, cov_p, use_f=use_f, scalar=scalar)
        statistic, k, df = self.f_test(*self._hypothesis(r_matrix))
        value = statistic if scalar else np.array([[statistic]])
        return ContrastResults(F=value, df_num=k, df_denom=df)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row a term, as for one fit, and its `df` and `fmi`."""
        return super().tidy(alpha).assign(df=self.df, fmi=self.fmi)


def combine_tests(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One table of chi-square tests from each imputation's: mice's D2, on the chi-square's scale.

    See Li, Meng, Raghunathan and Rubin (1991, Statistica Sinica 1, 65-92).
    """
    m, k = len(tables), tables[0]["df"].clip(lower=1).to_numpy()
    statistics = np.array([table["statistic"] for table in tables])
    r = ((1 + 1 / m) * np.sqrt(statistics).var(axis=0, ddof=1)).clip(_NO_VARIANCE)
    F = ((statistics.mean(axis=0) / k - (m + 1) / (m - 1) * r) / (1 + r)).clip(0)
    df = k ** (-3 / m) * (m - 1) * (1 + 1 / r) ** 2
    return tables[0].assign(statistic=k * F, pvalue=fdtrc(k, df, F))


def _reiter_df(r: float, k: int, t: int, complete: float) -> float:
    a = r * t / max(t - 2, 1)
    c1, c2 = complete - 2 * (1 + a), complete - 4 * (1 + a)
    if t <= 4 or c2 <= 0:  # too few imputations or events for the expansion
        return min(t * (1 + 1 / k) * (1 + 1 / max(r, _NO_VARIANCE)) ** 2 / 2, complete)
    terms = c1 / ((1 + a) ** 2 * c2) + (8 * c1 / c2 + 4) / ((1 + a) * c2)
    terms += 4 / (c1 * c2) + 16 * c1 / c2**3 + 8 / c2**2
    return 4 + 1 / (1 / c2 + a * a * terms / (t - 4))
