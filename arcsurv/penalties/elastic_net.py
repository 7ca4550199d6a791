"""The penalties that users choose, and their weights on a given design."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice, check_number
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.linalg.in_memory import InMemoryMatrix
from arcsurv.penalties.coupling import BoundedCoupling, StoredCoupling
from arcsurv.penalties.similarity import Correlated, Given, check_kernel
from arcsurv.solver.penalty import RIDGE_ENTRY, PenaltyFactory, Target
from arcsurv.solver.weighted_l1 import WeightedL1

_WIDE = 2  # the kernel's rows are kept unless all of them would be so many times the design


@dataclass(frozen=True, eq=False)
class ElasticNet:
    """The penalty ``sum_j factor_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2)``, as in glmnet.

    Parameters
    ----------
    l1_ratio : float
        1 is the lasso and 0 is ridge.
    factor : array-like or dict, optional
        One factor a column, or ``{term: factor}`` with 1 for the rest. 0 leaves a term
        unpenalised. Unlike glmnet's, the factors are not rescaled.

    Examples
    --------
    >>> from arcsurv import ElasticNet, RegCoxModel, datasets
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", datasets.load_lung())
    >>> params = model.fit(ElasticNet(l1_ratio=1, factor={"age": 0}), lam=1).params
    >>> list(params.index[params != 0])
    ['age']
    """

    l1_ratio: float = 0.5
    factor: Any = None

    def __post_init__(self) -> None:
        check_number("l1_ratio", self.l1_ratio, 0, 1)

    def __str__(self) -> str:
        name = {0: "ridge", 1: "lasso"}.get(self.l1_ratio)  # type: ignore[call-overload]
        return name or f"elastic net (l1_ratio {self.l1_ratio:g})"

    def on(self, target: Target) -> WeightedL1:
        """The penalty on the coefficients of the target's covariates."""
        covariates, size = target.covariates, target.size
        factor = self.factors(target.design, len(size))
        ridge, coupling = self.quadratic(target, factor)
        l1 = factor * size
        entry = max(self.l1_ratio, RIDGE_ENTRY) * l1
        weights = WeightedL1(self.l1_ratio * l1, ridge, entry, coupling)
        return weights.fixing_at_zero(covariates.constant) if covariates.constant.any() else weights

    def quadratic(self, target: Target, factor: Floats) -> tuple[Floats, Any]:
        """The Hessian of the penalty's quadratic part: a diagonal, and the rest or None."""
        return (1 - self.l1_ratio) * factor * target.size**2, None

    def factors(self, design: Any, n_columns: int) -> Floats:
        """One penalty factor a column."""
        factor = np.ones(n_columns)
        if isinstance(self.factor, Mapping) or _is_named(self.factor):
            for term, value in self.factor.items():
                factor[design.columns_of(term)] = check_number(f"The factor of {term!r}", value)
        elif self.factor is not None:
            if np.shape(self.factor) != (n_columns,):
                raise ArcsurvError(
                    f"factor has shape {np.shape(self.factor)}, but the design has {n_columns} "
                    f"columns ({first_few(design.names)}). Give one a column, or {{term: factor}}."
                )
            factor[:] = [check_number("A penalty factor", value) for value in self.factor]
        return factor


@dataclass(frozen=True, eq=False, init=False)
class KernelElasticNet(ElasticNet):
    """The penalty ``l1_ratio |b|_1 + (1 - l1_ratio) b'Kb`` (Eq 7 of the ARC paper).

    Parameters
    ----------
    l1_ratio : float
        The share of the l1 part.
    sigma : float
        The width in ``K_ij = exp(-(1 - corr_ij) / sigma^2)``.
    coupling : {"kernel", "laplacian"}
        "kernel" is the paper's, and pushes the coefficients of correlated columns apart.
        "laplacian" is ``b'(diag(K 1) - K) b + |b|^2 / 2``, and pulls them together.
    kernel : array or DataFrame, optional
        Your own positive semi-definite K, a row and a column for each column of the design.
    factor : array-like or dict, optional
        As in `ElasticNet`; K_ij is scaled by ``sqrt(factor_i factor_j)``.

    Examples
    --------
    >>> from arcsurv import KernelElasticNet, RegCoxModel, datasets
    >>> model = RegCoxModel.from_formula("Surv(time, status) ~ .", datasets.load_gbsg())
    >>> model.fit(KernelElasticNet(coupling="laplacian"), lam=0.05).converged
    True
    """

    sigma: float = 0.3
    coupling: str = "kernel"
    kernel: Any = None

    def __init__(
        self,
        l1_ratio: float = 0.5,
        sigma: float = 0.3,
        coupling: str = "kernel",
        kernel: Any = None,
        factor: Any = None,
    ) -> None:
        super().__init__(l1_ratio, factor)
        vars(self).update(
            sigma=check_number("sigma", sigma, strict=True),
            coupling=check_choice("coupling", coupling, ["kernel", "laplacian"]),
            kernel=None if kernel is None else check_kernel(kernel, coupling),
        )

    def __str__(self) -> str:
        kernel = f"sigma {self.sigma:g}" if self.kernel is None else "given kernel"
        return (
            f"kernel elastic net (l1_ratio {self.l1_ratio:g}, {kernel}, {self.coupling} coupling)"
        )

    def quadratic(self, target: Target, factor: Floats) -> tuple[Floats, Any]:
        """The Hessian of the penalty's quadratic part: a diagonal, and the rest or None."""
        laplacian = self.coupling == "laplacian"
        ridge = super().quadratic(target, factor)[0] * laplacian
        covariates, size = target.covariates, target.size * np.sqrt(2 * (1 - self.l1_ratio))
        scaling = (laplacian, np.sqrt(factor) * ~covariates.constant, size)
        if self.kernel is not None:
            return ridge, StoredCoupling(Given(self._aligned(target.design.names)), *scaling)
        if not isinstance(covariates, InMemoryMatrix):
            raise ArcsurvError("The kernel elastic net needs the design in memory. Use 'enet'.")
        rough = target.float32 and self.sigma >= 0.2 and covariates.is_large
        kernel = Correlated(covariates, target.loss.weights, self.sigma, rough)
        wide = len(factor) ** 2 > _WIDE * max(covariates.X.size, 2**19)
        return ridge, (BoundedCoupling if wide else StoredCoupling)(kernel, *scaling)

    def _aligned(self, names: list[str]) -> Floats:
        kernel = self.kernel
        if len(kernel) != len(names) or (_is_named(kernel) and set(kernel.index) != set(names)):
            raise ArcsurvError(
                f"kernel needs a row and a column for each of the design's {len(names)} columns "
                f"({first_few(names)}), but it has {len(kernel)}, or other names."
            )
        return np.asarray(kernel.loc[names, names] if _is_named(kernel) else kernel, float)


def as_penalty(penalty: str | PenaltyFactory) -> Any:
    """The penalty that a word stands for."""
    if isinstance(penalty, PenaltyFactory):
        return penalty
    ratios = {"enet": 0.5, "lasso": 1.0, "ridge": 0.0, "ken": 0.5}
    ratio = ratios[check_choice("penalty", penalty, ratios)]
    return KernelElasticNet(ratio) if penalty == "ken" else ElasticNet(ratio)


def _is_named(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame) and values.index.inferred_type == "string"
