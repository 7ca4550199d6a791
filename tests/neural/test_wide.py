"""Networks with more inputs than rows, or with very many weights."""

import numpy as np
import pytest

from arcsurv import PLANNModel, Surv, parallel
from arcsurv.datasets import make_weibull
from arcsurv.linalg.products import cluster_sums
from arcsurv.neural import curvature
from arcsurv.neural.model import DECAYS
from arcsurv.neural.training import Recipe


def test_the_criteria_in_the_rows_own_space_are_the_whole_hessians(monkeypatch):
    rng = np.random.default_rng(0)
    y, X = Surv(rng.exponential(size=20), rng.random(20) < 0.8), rng.normal(size=(20, 40))
    trainer = PLANNModel(y, X).trainer()
    fit = trainer.train(Recipe(hidden=2, decay=0.4, bias_decay=0.001, tol=1e-9, seed=0))
    reduced = trainer.criteria(fit)
    assert trainer._row_space.shape == (41, 20)
    trainer._row_space = None
    monkeypatch.setattr(parallel, "_QUICK_SIZE", 0)
    assert reduced == pytest.approx(trainer.criteria(fit))


def test_the_decays_that_are_left_out_would_not_have_won():
    model = PLANNModel.from_formula("Surv(time, status) ~ .", make_weibull(150, 80, seed=0))
    tried = model.fit(3, starts=1).selection.set_index("decay")["evidence"]
    every = model.fit(3, DECAYS, starts=1).selection.set_index("decay")["evidence"]
    assert tried.index[0] == 1.6 and every.idxmax() == 3.2
    assert tried[[1.6, 3.2]].tolist() == every[[1.6, 3.2]].tolist()


@pytest.mark.parametrize("subjects", [3, 40, 200])
def test_the_scores_root_gives_the_subjects_outer_products(subjects, monkeypatch):
    monkeypatch.setattr(curvature, "IN_MEMORY", 100)
    rng = np.random.default_rng(subjects)
    inputs = rng.normal(size=(200, 2))[:, [0, 1, 1]]  # a repeated column makes the sum singular
    scores = curvature.Scores(rng.normal(size=(200, 7)), inputs, hidden=2)
    to_subjects = cluster_sums(rng.permutation(200) % subjects, rng.random(200))
    whole, root = to_subjects @ scores[:], scores.root(to_subjects)
    assert root.shape == (min(subjects, 11), 11)
    np.testing.assert_allclose(root.T @ root, whole.T @ whole, atol=1e-9)
