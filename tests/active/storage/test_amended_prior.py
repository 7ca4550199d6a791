"""A prior means the same after an amendment has moved the study's knots or reference levels."""

import numpy as np
import pandas as pd
import pytest

from arcsurv import ActiveSession, RegCoxModel
from tests.active.studies import cohort, simulation

DATA = cohort(300).assign(g=["x", "y", "z"] * 100)
FIRST = DATA[(DATA["g"] != "x") & (DATA["a"] < 5.5)]


def priors_after_adding(path, formula, prior):
    """The prior's coefficients as the amended study has them, and as its next opening does."""
    simulation(FIRST, formula, prior=prior, path=path)
    opened = [ActiveSession.open(path, DATA, amend=amend) for amend in (True, False)]
    return [session._study.learner.prior.coefficients for session in opened]


def test_an_earlier_fit_of_the_amended_cohort_is_its_own_coefficients(tmp_path):
    formula = "Surv(time, status) ~ ns(a, df=3) + g * b"
    earlier = RegCoxModel.from_formula(formula, DATA).fit(lam=0)
    for prior in priors_after_adding(tmp_path / "study.db", formula, earlier):
        np.testing.assert_allclose(pd.Series(prior)[earlier.params.index], earlier.params)


def test_published_coefficients_keep_the_reference_level_that_they_were_given_under(tmp_path):
    published = pd.Series({"g[T.z]": 0.5, "g[T.x]": -0.2, "b": 1})  # against y
    for prior in priors_after_adding(
        tmp_path / "study.db", "Surv(time, status) ~ g + b", published
    ):
        assert prior == pytest.approx({"g[T.y]": 0.2, "g[T.z]": 0.7, "b": 1})
