"""Competing risks: the Aalen-Johansen estimate, cause-specific Cox models, and Fine and Gray's."""

from arcsurv.competing.aalen_johansen import AalenJohansen, AalenJohansenResults
from arcsurv.competing.cause_specific import CauseSpecificModel, CauseSpecificPath
from arcsurv.competing.cause_specific_results import CauseSpecificResults
from arcsurv.competing.fine_gray import FineGrayModel, FineGrayResults
from arcsurv.competing.gray import GrayTest

__all__ = [
    "AalenJohansen",
    "AalenJohansenResults",
    "CauseSpecificModel",
    "CauseSpecificPath",
    "CauseSpecificResults",
    "FineGrayModel",
    "FineGrayResults",
    "GrayTest",
]
