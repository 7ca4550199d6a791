"""Scores for any model's predictions."""

from arcsurv.metrics.auc import time_auc
from arcsurv.metrics.brier import (
    brier_score,
    classification_accuracy,
    integrated_brier_score,
    rmse,
)
from arcsurv.metrics.c_index import Concordance, concordance
from arcsurv.metrics.calibrate import Calibration, calibration
from arcsurv.metrics.evaluation import SCORES, evaluate

__all__ = [
    "SCORES",
    "Calibration",
    "Concordance",
    "brier_score",
    "calibration",
    "classification_accuracy",
    "concordance",
    "evaluate",
    "integrated_brier_score",
    "rmse",
    "time_auc",
]
