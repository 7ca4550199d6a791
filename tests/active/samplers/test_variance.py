import numpy as np

from arcsurv.active.sampling.samplers import variance
from arcsurv.active.sampling.samplers.variance import VarianceSampler, greedy_design
from tests.active.pools import simulate, state_of


def test_each_step_takes_the_row_that_most_lowers_the_variance():
    rng = np.random.default_rng(0)
    u, root = rng.standard_normal((60, 4)), rng.standard_normal((9, 4))
    information, W, expected = root.T @ root, np.diag([0.0, 1, 2, 3]), []
    chosen = greedy_design(u, np.linalg.inv(information), W, 12)
    for _ in range(12):
        after = np.array([np.trace(W @ np.linalg.inv(information + np.outer(a, a))) for a in u])
        after[expected] = np.inf
        expected.append(after.argmin())
        information += np.outer(u[expected[-1]], u[expected[-1]])
    assert list(chosen) == expected


def test_a_level_without_labels_is_explored_but_does_not_fill_the_batch(monkeypatch):
    monkeypatch.setattr(variance, "_SHORTLIST", 100)
    y, X, _ = simulate(N=2000)
    unseen = np.arange(2000) >= 1700
    state = state_of(y, np.column_stack([X, unseen]), sampler="variance")
    chosen = VarianceSampler().select(state, 25, np.random.default_rng(0))
    assert unseen[chosen[0]]
    assert not unseen[chosen].all()
