"""Tables of (start, stop] rows, for effects and covariates that change over time."""

from arcsurv.followup.merging import merge_visits
from arcsurv.followup.splitting import split_follow_up

__all__ = ["merge_visits", "split_follow_up"]
