"""Borrowing from an earlier model, for any regression: the data decide how far to trust it."""

from arcsurv.transfer.prior import Prior

__all__ = ["Prior"]
