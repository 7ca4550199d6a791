"""Active learning: choose which rows an expert should label, and fit on the labels so far."""

from arcsurv.active.comparison import compare_samplers
from arcsurv.active.session import ActiveSession
from arcsurv.active.storage.reading import read_labels
from arcsurv.active.study.answering import LabelCounts

__all__ = ["ActiveSession", "LabelCounts", "compare_samplers", "read_labels"]
