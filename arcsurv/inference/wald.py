"""Standard errors, intervals and Wald tests, for any estimate with a covariance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtr, stdtrit

from arcsurv.checks import check_flag
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.inference.chisquare import chi_square, upper_tail
from arcsurv.linalg.square import matmul
from arcsurv.numerics import critical_value, exponential
from arcsurv.progress import Clocked

if TYPE_CHECKING:
    from arcsurv.arrays import Floats, Ints
    from arcsurv.formula import Design

INTERCEPT = "Intercept"


class Ratio(NamedTuple):
    """What exp(coefficient) is called: in a DataFrame, on an axis, and in a narrow heading."""

    column: str
    label: str
    short: str


class WaldInference(Clocked):
    """What follows from coefficients and their covariance, under statsmodels' names."""

    design: Design
    beta: Floats  # one a column of the design; 0 where aliased
    ancillary: dict[str, float]  # parameters of no column; only "Intercept" joins `params`
    aliased: Ints
    active: Ints  # the covariance has these columns, and then the ancillary parameters
    ratio = Ratio("ratio", "Ratio", "Ratio")
    nobs: Any  # a count, which results compute when it is first read
    n_events: Any

    # The rows that statsmodels' summary_col puts under the coefficients.
    default_model_infos: ClassVar[dict[str, Any]] = {
        "N": lambda results: str(results.nobs),
        "Events": lambda results: str(results.n_events),
    }

    def covariance(self, robust: bool | None = None) -> Floats:
        """The covariance of `estimates`."""
        raise NotImplementedError

    @property
    def estimates(self) -> Floats:
        """The active columns' coefficients, and then the ancillary parameters."""
        return np.append(self.beta[self.active], list(self.ancillary.values()))

    def degrees_of_freedom(self, R: Floats) -> Floats:
        """Those of the t distribution of each entry of ``R @ estimates``: here it is normal."""
        return np.full(len(R), np.inf)

    def joint_test(self, R: Floats, q: Floats | float = 0) -> tuple[float, int, float]:
        """The statistic, degrees of freedom and p-value of ``R @ estimates == q``."""
        used = np.flatnonzero(R.any(axis=0))
        R, covariance = R[:, used], self.covariance()[np.ix_(used, used)]
        statistic, df = chi_square(R @ self.estimates[used] - q, matmul(R, covariance, R.T))
        return statistic, df, upper_tail(statistic, df)

    @property
    def params(self) -> pd.Series:
        """The coefficients on the data's scale; NaN for an aliased column."""
        return pd.Series(self._values, self._names, name="coef")

    @property
    def _values(self) -> Floats:
        beta = self.beta + 0.0  # a copy, in which -0.0 is 0.0
        beta[self.aliased] = np.nan
        if INTERCEPT in self.ancillary:
            beta = np.append(self.ancillary[INTERCEPT], beta)
        return beta

    @property
    def ratios(self) -> pd.Series:
        """exp(params), without the intercept."""
        return exponential(self.params.iloc[self._n_leading :]).rename(self.ratio.column)

    @property
    def _n_leading(self) -> int:
        return int(INTERCEPT in self.ancillary)

    @property
    def _names(self) -> list[str]:
        return [INTERCEPT] * self._n_leading + self.design.names

    @property
    def _places(self) -> Ints:
        """Where each of `params` is among the `estimates`; -1 if it is not."""
        places = np.full(len(self.beta), -1)
        places[self.active] = np.arange(len(self.active))
        if INTERCEPT not in self.ancillary:
            return places
        return np.append(len(self.active) + list(self.ancillary).index(INTERCEPT), places)

    def _by_param(self, values: Floats) -> Floats:
        return np.append(values, np.nan)[self._places]

    def cov_params(self, robust: bool | None = None) -> pd.DataFrame:
        """The covariance of `params`.

        Parameters
        ----------
        robust : bool, optional
            The sandwich or the model's own. By default the sandwich with `cluster()` or
            non-integer weights, as in R.
        """
        covariance = self.covariance(None if robust is None else check_flag("robust", robust))
        padded, places = np.pad(covariance, (0, 1), constant_values=np.nan), self._places
        return pd.DataFrame(padded[np.ix_(places, places)], self._names, self._names)

    def standard_errors(self, robust: bool | None = None) -> Floats:
        """One for each of `params`, from `covariance`."""
        return self._by_param(np.sqrt(self.covariance(robust).diagonal().clip(0)))

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return pd.Series(self.standard_errors(), self._names, name="se")

    @property
    def tvalues(self) -> pd.Series:
        """params / bse."""
        return pd.Series(self._t, self._names, name="z")

    @property
    def _t(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._values / self.standard_errors()

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values of `tvalues`."""
        return pd.Series(two_sided(self._t, self._df), self._names, name="pvalue")

    @property
    def _df(self) -> Floats:
        return self._by_param(self.degrees_of_freedom(np.eye(len(self.estimates))))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Limits of the coefficients at level 1 - `alpha`: columns 0 and 1, as in statsmodels."""
        margin = self.standard_errors() * reach(alpha, self._df)
        return pd.DataFrame(self._values[:, None] + margin[:, None] * [-1, 1], self._names)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row a term: the coefficient and its ratio, their limits, `se`, `z` and `pvalue`."""
        limits, ratio = self.conf_int(alpha), self.ratio.column
        of_ratios = exponential(limits.iloc[self._n_leading :])
        parts = [
            *(self.params, self.ratios, self.bse, self.tvalues, self.pvalues),
            limits.set_axis(["coef_lower", "coef_upper"], axis=1),
            of_ratios.set_axis([f"{ratio}_lower", f"{ratio}_upper"], axis=1),
        ]
        return pd.concat(parts, axis=1).rename_axis("term")

    def wald_test(
        self,
        r_matrix: Any,
        cov_p: ArrayLike | None = None,
        *,
        use_f: bool | None = None,
        scalar: bool = True,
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
        statistic = value if check_flag("scalar", scalar) else np.array([[value]])
        if use_f is not None and check_flag("use_f", use_f):
            return ContrastResults(
                F=statistic / df, df_num=df, df_denom=self.nobs - len(self.active)
            )
        return ContrastResults(statistic=statistic, df_denom=df, distribution="chi2")

    def t_test(self, r_matrix: Any, cov_p: ArrayLike | None = None) -> Any:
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

        self.covariance()  # a fit that has none says why, even if it has no term
        terms, skip_single = self.design.terms, check_flag("skip_single", skip_single)
        groups = [(name, own) for name, own in terms.items() if len(own) > 1 or not skip_single]
        for text in [combine_terms] if isinstance(combine_terms, str) else combine_terms or []:
            groups.append((text, [j for name in terms if text in name for j in terms[name]]))
            if not groups[-1][1]:
                raise ArcsurvError(f"No term's name has {text!r} in it: {first_few(terms)}.")
        tests = [self.joint_test(self.selecting(columns)) for _, columns in groups]
        extra = list(extra_constraints or [])
        tests += [self.joint_test(*self._hypothesis(r_matrix)) for _, r_matrix in extra]
        names = [name for name, _ in (*groups, *extra)]
        table = pd.DataFrame(tests, names, ["statistic", "df_constraint", "pvalue"])
        return WaldTestResults(None, "chi2", None, table[["statistic", "pvalue", "df_constraint"]])

    def selecting(self, columns: Sequence[int]) -> Floats:
        """The R that picks out of `estimates` those of these columns that are active."""
        places = np.flatnonzero(np.isin(self.active, columns))
        return (places[:, None] == np.arange(len(self.active) + len(self.ancillary))).astype(float)

    def _contrast(self, r_matrix: Any, cov_p: ArrayLike | None) -> tuple[Floats, Floats, Floats]:
        """R params, q, and the covariance of R params."""
        covariance, (R, q) = self.covariance(), self._hypothesis(r_matrix)
        if cov_p is not None:
            places, size = self._places, len(self._names)
            if np.size(cov_p) != size**2:
                raise ArcsurvError(f"cov_p must have {size} rows and columns, as cov_params() has.")
            given, known = np.asarray(cov_p, float).reshape(size, size), places >= 0
            covariance = np.zeros(covariance.shape)
            covariance[np.ix_(places[known], places[known])] = given[np.ix_(known, known)]
        return R @ self.estimates, q, R @ covariance @ R.T

    def _hypothesis(self, r_matrix: Any) -> tuple[Floats, Floats]:
        """R and q of ``R @ estimates == q``, from a user's hypothesis about `params`."""
        import patsy

        names, places = self._names, self._places
        try:
            hypothesis = patsy.DesignInfo(names).linear_constraint(r_matrix)
        except (patsy.PatsyError, TypeError, ValueError) as error:
            raise ArcsurvError(
                f"Cannot read the hypothesis: {error}\nGive a text such as 'a = 0, b = c', or a "
                f"matrix with a column for each of the {len(names)} terms: {first_few(names)}."
            ) from error
        touched = [names[j] for j in np.flatnonzero(places < 0) if hypothesis.coefs[:, j].any()]
        if touched:
            raise ArcsurvError(f"Leave the aliased {first_few(touched)} out of the hypothesis.")
        R, q = np.zeros((len(hypothesis.coefs), len(self.estimates))), hypothesis.constants[:, 0]
        R[:, places[places >= 0]] = hypothesis.coefs[:, places >= 0]
        if not (np.isfinite(R).all() and np.isfinite(q).all() and R.any(axis=1).all()):
            raise ArcsurvError("Each row of a hypothesis must be finite, and involve a term.")
        return R, q


class HazardRatios(WaldInference):
    """Inference on coefficients that are log hazard ratios."""

    ratio = Ratio("hazard_ratio", "Hazard ratio", "HR")

    @property
    def hazard_ratios(self) -> pd.Series:
        """exp(params)."""
        return self.ratios


def two_sided(t: Floats, df: Floats) -> Floats:
    """The p-value of each t statistic; infinite degrees of freedom make it normal."""
    return 2 * np.where(np.isfinite(df), stdtr(df, -abs(t)), ndtr(-abs(t)))


def reach(alpha: float, df: Floats | float) -> Floats:
    """How many standard errors each two-sided interval reaches."""
    normal = critical_value(alpha)
    return np.where(np.isfinite(df), -stdtrit(df, alpha / 2), normal)
