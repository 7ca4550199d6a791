"""The small fits that guide the sampling."""

from arcsurv.arrays import Floats, Ints
from arcsurv.cox import RegCoxModel
from arcsurv.surv import Surv


def light_ridge(
    y: Surv, Z: Floats, strata: Ints, offset: Floats, weights: Floats | None, ties: str
) -> Floats:
    """Coefficients on standardised columns, with the one unit of ridge that keeps them finite."""
    model = RegCoxModel(y, Z, strata=strata, offset=offset, weights=weights, ties=ties)
    return model.fit("ridge", lam=1 / len(Z), standardize=False).beta
