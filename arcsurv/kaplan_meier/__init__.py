"""Kaplan-Meier curves and the log-rank test."""

from arcsurv.kaplan_meier.logrank import LogRank
from arcsurv.kaplan_meier.model import KaplanMeier
from arcsurv.kaplan_meier.results import KaplanMeierResults

__all__ = ["KaplanMeier", "KaplanMeierResults", "LogRank"]
