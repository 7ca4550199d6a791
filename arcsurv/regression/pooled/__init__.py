"""Regressions on imputed tables."""
