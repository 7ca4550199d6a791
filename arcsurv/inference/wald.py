"""Standard errors, intervals and Wald tests, for any estimate with a covariance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtr

from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.inference.chisquare import chi_square, table_of_tests
from arcsurv.numerics import critical_value, exponential
from arcsurv.plotting.forest import plot_forest

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from arcsurv.arrays import Floats, Ints


class WaldInference:
    """What follows from coefficients and their covariance, under statsmodels' names."""

    design: Any
    beta: Floats  # 0 where aliased
    aliased: Ints
    active: Ints  # the rows and columns of the covariance
    nobs: Any
    n_events: Any

    # The rows that statsmodels' summary_col puts under the coefficients.
    default_model_infos: ClassVar[dict[str, Any]] = {
        "N": lambda results: str(results.nobs),
        "Events": lambda results: str(results.n_events),
    }

    def covariance(self, robust: bool | None = None) -> Floats:
        """The covariance on the active columns."""
        raise NotImplementedError

    @property
    def params(self) -> pd.Series:
        """The coefficients on the data's scale; NaN for an aliased column."""
        beta = self.beta + 0.0  # a copy, in which -0.0 is 0.0
        beta[self.aliased] = np.nan
        return pd.Series(beta, self.design.names, name="coef")

    @property
    def hazard_ratios(self) -> pd.Series:
        """exp(params)."""
        return exponential(self.params).rename("hazard_ratio")

    def cov_params(self, robust: bool | None = None) -> pd.DataFrame:
        """The covariance of `params`.

        Parameters
        ----------
        robust : bool, optional
            The sandwich or the model's own. By default the sandwich with `cluster()` or
            non-integer weights, as in R.
        """
        covariance, names = self.covariance(robust), self.design.names
        whole = np.full((len(names), len(names)), np.nan)
        whole[np.ix_(self.active, self.active)] = covariance
        return pd.DataFrame(whole, names, names)

    def standard_errors(self, robust: bool | None = None) -> Floats:
        """One for each column, from `covariance`."""
        errors = np.full(len(self.beta), np.nan)
        errors[self.active] = np.sqrt(self.covariance(robust).diagonal().clip(0))
        return errors

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return pd.Series(self.standard_errors(), self.design.names, name="se")

    @property
    def tvalues(self) -> pd.Series:
        """params / bse."""
        return (self.params / self.bse).rename("z")

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `tvalues`, from the normal distribution."""
        return (2 * ndtr(-self.tvalues.abs())).rename("pvalue")

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Limits of the coefficients at level 1 - `alpha`: columns 0 and 1, as in statsmodels."""
        margin = self.bse * critical_value(alpha)
        return pd.DataFrame({0: self.params - margin, 1: self.params + margin})

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row a term: the coefficient and hazard ratio, their limits, `se`, `z` and `pvalue`."""
        limits = self.conf_int(alpha)
        parts = [
            *(self.params, self.hazard_ratios, self.bse, self.tvalues, self.pvalues),
            limits.set_axis(["coef_lower", "coef_upper"], axis=1),
            exponential(limits).set_axis(["hazard_ratio_lower", "hazard_ratio_upper"], axis=1),
        ]
        return pd.concat(parts, axis=1).rename_axis("term")

    def plot(self, ax: Axes | None = None, *, alpha: float = 0.05) -> Axes:
        """A forest plot of the hazard ratios, with their intervals."""
        return plot_forest(self.params, self.conf_int(alpha), alpha, ax)

    def wald_test(
        self, r_matrix: Any, cov_p: Any = None, *, use_f: bool | None = None, scalar: bool = True
    ) -> Any:
        """Test linear hypotheses R params = q together.

        Parameters
        ----------
        r_matrix : str, array or tuple
            Such as ``"age = 0, sex = 2 * ph_ecog"``; or R; or (R, q).
        cov_p : array, optional
            A covariance in place of `cov_params()`.
        use_f, scalar : bool
            An F test in place of the chi-square; False for a statistic of shape (1, 1).

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung())
        >>> round(model.fit(lam=0).wald_test([[1, 0], [0, 1]]).statistic, 2)
        13.47
        """
        from statsmodels.stats.contrast import ContrastResults

        effect, null, covariance = self._contrast(r_matrix, cov_p)
        value, df = chi_square(effect - null, covariance)
        statistic = value if scalar else np.array([[value]])
        if use_f:
            return ContrastResults(
                F=statistic / df, df_num=df, df_denom=self.nobs - len(self.active)
            )
        return ContrastResults(statistic=statistic, df_denom=df, distribution="chi2")

    def t_test(self, r_matrix: Any, cov_p: Any = None) -> Any:
        """Estimate each contrast R params, with its interval and test; see `wald_test`."""
        from statsmodels.stats.contrast import ContrastResults

        effect, null, covariance = self._contrast(r_matrix, cov_p)
        sd = np.sqrt(covariance.diagonal())
        return ContrastResults(
            effect=effect, statistic=(effect - null) / sd, sd=sd, distribution="norm"
        )

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Sequence[tuple[str, Any]] | None = None,
        combine_terms: Sequence[str] | None = None,
        scalar: bool = True,
    ) -> Any:
        """Test each term of the formula, all its columns together.

        Parameters
        ----------
        skip_single : bool
            Leave out the terms with one column.
        extra_constraints : list of (name, r_matrix), optional
            Further rows, as for `wald_test`.
        combine_terms : list of str, optional
            A further row for each text, testing every term whose name contains it.
        scalar : bool
            Accepted as in statsmodels; the table always holds scalars.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults
            Its `table` has the columns `statistic`, `pvalue` and `df_constraint`.
        """
        from statsmodels.stats.contrast import WaldTestResults

        covariance, beta, terms = self.covariance(), self.beta[self.active], self.design.terms
        groups = [(name, own) for name, own in terms.items() if len(own) > 1 or not skip_single]
        for text in [combine_terms] if isinstance(combine_terms, str) else combine_terms or []:
            groups.append((text, [j for name in terms if text in name for j in terms[name]]))
            if not groups[-1][1]:
                raise ArcsurvError(f"No term's name has {text!r} in it: {first_few(terms)}.")
        tests = []
        for name, columns in groups:
            own = np.flatnonzero(np.isin(self.active, columns))
            tests.append((name, *chi_square(beta[own], covariance[np.ix_(own, own)])))
        for name, r_matrix in extra_constraints or []:
            effect, null, variance = self._contrast(r_matrix, None)
            tests.append((name, *chi_square(effect - null, variance)))
        table = table_of_tests(tests).rename(columns={"df": "df_constraint"})
        return WaldTestResults(None, "chi2", None, table[["statistic", "pvalue", "df_constraint"]])

    def _contrast(self, r_matrix: Any, cov_p: Any) -> tuple[Floats, Floats, Floats]:
        """R params, q, and the covariance of R params."""
        import patsy

        covariance, names = self.covariance(), self.design.names
        try:
            hypothesis = patsy.DesignInfo(names).linear_constraint(r_matrix)
            if cov_p is not None:
                given = np.asarray(cov_p, float).reshape(len(names), len(names))
                covariance = given[np.ix_(self.active, self.active)]
        except (patsy.PatsyError, TypeError, ValueError) as error:
            raise ArcsurvError(
                f"Cannot read the hypothesis: {error}\nGive a text such as 'a = 0, b = c', or a "
                f"matrix with a column for each of the {len(names)} terms: {first_few(names)}."
            ) from error
        touched = [names[j] for j in self.aliased if hypothesis.coefs[:, j].any()]
        if touched:
            raise ArcsurvError(f"Leave the aliased {first_few(touched)} out of the hypothesis.")
        R, q = hypothesis.coefs[:, self.active], hypothesis.constants[:, 0]
        if not (np.isfinite(R).all() and np.isfinite(q).all() and R.any(axis=1).all()):
            raise ArcsurvError("Each row of a hypothesis must be finite, and involve a term.")
        return R @ self.beta[self.active], q, R @ covariance @ R.T
