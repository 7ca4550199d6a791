"""From a hospital's admission and laboratory tables to one row a stay, as in the ARC paper."""

from arcsurv.ehr.labs import lab_features
from arcsurv.ehr.stays import readmissions

__all__ = ["lab_features", "readmissions"]
