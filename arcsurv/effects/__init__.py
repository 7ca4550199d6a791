"""A regression in the data's own variables: contrasts, tests, subgroups and a journal's table."""

from arcsurv.effects.results import Effects

__all__ = ["Effects"]
