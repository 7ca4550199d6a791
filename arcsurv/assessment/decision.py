"""Decision curves (Vickers and others, 2008)."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from arcsurv.arrays import Bools
from arcsurv.checks import check_number
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.metrics.horizon import Horizon


def net_benefit(horizon: Horizon, thresholds: ArrayLike | None) -> pd.DataFrame:
    """True positives less false ones, these weighted by the threshold's odds, for each policy."""
    if thresholds is None:
        # Rare events get thresholds of their own size.
        top = np.quantile(horizon.risk, 0.99).clip(horizon.observed.value, 1)
        thresholds = np.arange(1, 100) / (100 if top > 0.1 else 1000)
    checked = [check_number("A threshold", p, 0, 1, strict=True) for p in np.ravel(thresholds)]
    cuts, weights = np.array(checked), horizon.population / horizon.population.sum()
    odds = cuts / (1 - cuts)
    model = np.zeros(len(cuts))
    for place, cut in enumerate(cuts):
        if (treated := horizon.risk >= cut).any():
            risk = _risk_among(horizon, treated)
            model[place] = (weights @ treated) * (risk - (1 - risk) * odds[place])
    overall = horizon.observed.value
    policies = {"model": model, "treat_all": overall - (1 - overall) * odds, "treat_none": 0.0}
    return pd.DataFrame(policies, pd.Index(cuts, name="threshold"))


def _risk_among(horizon: Horizon, rows: Bools) -> float:
    """Aalen-Johansen's estimate in these rows alone, carried on if their follow-up ends sooner."""
    sets = horizon.outcomes.pooled.sets.only(rows)
    if not (cases := horizon.case & rows).any():
        return 0.0
    estimate = ProductLimit(sets)
    return float(sets.weights[cases] @ (estimate.before / estimate.at_risk)[sets.last[cases] - 1])
