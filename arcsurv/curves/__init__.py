"""Survival curves: one public type, and the shapes that models give it."""

from arcsurv.curves.base import Curves, log_interval
from arcsurv.curves.grid import GridCurves
from arcsurv.curves.proportional import ProportionalCurves, Steps, last_times
from arcsurv.curves.times import read_time, read_times

__all__ = [
    "Curves",
    "GridCurves",
    "ProportionalCurves",
    "Steps",
    "last_times",
    "log_interval",
    "read_time",
    "read_times",
]
