"""Nine clinical cohorts, and simulators for the designs of the ARC and PLANN papers."""

from arcsurv.datasets.cohorts import (
    load_colon,
    load_gbsg,
    load_heart,
    load_lung,
    load_mgus2,
    load_pbc,
    load_pbcseq,
    load_rotterdam,
    load_veteran,
)
from arcsurv.datasets.hospital import TYPICAL_LABS, make_ehr
from arcsurv.datasets.simulated import make_interactions, make_weibull, weibull_coefficients

__all__ = [
    "TYPICAL_LABS",
    "load_colon",
    "load_gbsg",
    "load_heart",
    "load_lung",
    "load_mgus2",
    "load_pbc",
    "load_pbcseq",
    "load_rotterdam",
    "load_veteran",
    "make_ehr",
    "make_interactions",
    "make_weibull",
    "weibull_coefficients",
]
