"""Each group's estimate minus the first group's."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from arcsurv.arrays import Floats
from arcsurv.exceptions import ArcsurvError
from arcsurv.numerics import critical_value


def check_comparable(labels: pd.Index) -> None:
    """Refuse a comparison of one group with nothing."""
    if len(labels) < 2:
        raise ArcsurvError(
            "A comparison needs two groups or more, and there is one. Name a grouping on the "
            "right of the formula, as in Surv(time, status) ~ trt."
        )


def difference_table(
    labels: pd.Index, times: pd.Index, values: Floats, se: Floats, alpha: float
) -> pd.DataFrame:
    """A row for each later group and time, with normal limits and a Wald test.

    `values` has a row for every group, and `se`, which is that of the difference, for the later.
    """
    estimate, se = (values[1:] - values[0]).ravel(), se.ravel()
    margin = critical_value(alpha) * se
    z = np.abs(estimate) / np.where(se > 0, se, np.nan)
    index = pd.MultiIndex.from_product(
        [labels[1:], times], names=[labels.name or "group", times.name]
    )
    columns = {"estimate": estimate, "lower": estimate - margin, "upper": estimate + margin}
    return pd.DataFrame({**columns, "pvalue": 2 * ndtr(-z)}, index)
