"""The elastic net, and the kernel elastic net of the ARC paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arcsurv.arrays import Floats
from arcsurv.checks import check_choice, check_number
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.penalties.coupling import BoundedCoupling, StoredCoupling
from arcsurv.penalties.factors import is_named, read_factors
from arcsurv.penalties.similarity import Correlated, Given, check_kernel
from arcsurv.solver.penalty import RIDGE_ENTRY, Target
from arcsurv.solver.weighted_l1 import WeightedL1

_WIDE = 2  # the kernel's rows are kept unless all of them would be so many times the design


@dataclass(frozen=True, eq=False)
class ElasticNet:
    """The penalty ``sum_j factor_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2)``, as in glmnet.

    Parameters
    ----------
    l1_ratio : float or list of float
        1 is the lasso and 0 is ridge. From a list, cross-validation chooses one with lambda.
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

    l1_ratio: Any = 0.5
    factor: Any = None

    def __post_init__(self) -> None:
        several = isinstance(self.l1_ratio, list | tuple | np.ndarray) and np.size(self.l1_ratio)
        given = np.ravel(self.l1_ratio).tolist() if several else [self.l1_ratio]
        ratios = tuple(dict.fromkeys(check_number("l1_ratio", ratio, 0, 1) for ratio in given))
        vars(self).update(l1_ratio=ratios if len(ratios) > 1 else ratios[0])

    @property
    def _ratios(self) -> str:
        return "l1_ratio " + " or ".join(f"{ratio:g}" for ratio in np.ravel(self.l1_ratio))

    def __str__(self) -> str:
        name = {0: "ridge", 1: "lasso"}.get(self.l1_ratio)
        return name or f"elastic net ({self._ratios})"

    def on(self, target: Target) -> WeightedL1:
        """The penalty on the coefficients of the target's covariates."""
        if isinstance(self.l1_ratio, tuple):
            raise ArcsurvError(
                f"Only cross-validation can choose among {self._ratios}. Use fit(lam='cv'), or "
                "give one l1_ratio."
            )
        covariates, size = target.covariates, target.size
        factor = read_factors(self.factor, target.design)
        ridge, coupling = self.quadratic(target, factor)
        l1 = factor * size
        entry = max(self.l1_ratio, RIDGE_ENTRY) * l1
        weights = WeightedL1(self.l1_ratio * l1, ridge, entry, coupling)
        return weights.fixing_at_zero(covariates.constant) if covariates.constant.any() else weights

    def quadratic(self, target: Target, factor: Floats) -> tuple[Floats, Any]:
        """The Hessian of the penalty's quadratic part: a diagonal, and the rest or None."""
        return (1 - self.l1_ratio) * factor * target.size**2, None


@dataclass(frozen=True, eq=False, init=False)
class KernelElasticNet(ElasticNet):
    """The penalty ``l1_ratio |b|_1 + (1 - l1_ratio) b'Kb`` (Eq 7 of the ARC paper).

    Parameters
    ----------
    l1_ratio : float
        The share of the l1 part, or a list to choose from.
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
        l1_ratio: float | Sequence[float] = 0.5,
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
        return f"kernel elastic net ({self._ratios}, {kernel}, {self.coupling} coupling)"

    def quadratic(self, target: Target, factor: Floats) -> tuple[Floats, Any]:
        """The Hessian of the penalty's quadratic part: a diagonal, and the rest or None."""
        laplacian = self.coupling == "laplacian"
        ridge = super().quadratic(target, factor)[0] * laplacian
        covariates, size = target.covariates, target.size * np.sqrt(2 * (1 - self.l1_ratio))
        scaling = (laplacian, np.sqrt(factor) * ~covariates.constant, size)
        if self.kernel is not None:
            return ridge, StoredCoupling(Given(self._aligned(target.design.names)), *scaling)
        float32 = target.standardize and target.tol >= 1e-6 and self.sigma >= 0.2
        kernel = Correlated(covariates, target.loss.weights, self.sigma, float32)
        wide = len(factor) ** 2 > _WIDE * max(covariates.size, 2**19)
        return ridge, (BoundedCoupling if wide else StoredCoupling)(kernel, *scaling)

    def _aligned(self, names: list[str]) -> Floats:
        kernel = self.kernel
        if len(kernel) != len(names) or (is_named(kernel) and set(kernel.index) != set(names)):
            raise ArcsurvError(
                f"kernel needs a row and a column for each of the design's {len(names)} columns "
                f"({first_few(names)}), but it has {len(kernel)}, or other names."
            )
        return np.asarray(kernel.loc[names, names] if is_named(kernel) else kernel, float)
