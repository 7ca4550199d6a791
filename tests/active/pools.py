"""Simulated pools for the tests of samplers and weights, and Cox's sums written as plain loops."""

from dataclasses import replace

import numpy as np

from arcsurv import Surv
from arcsurv.active.sampling.learner import Labels, Learner
from arcsurv.formula import frame_from_arrays


def simulate(N=300, p=4, seed=0, strata=1, offset=False, entry=False, effect=0.7):
    """(y, X, strata and offset), with tied times and columns on unlike scales."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((N, p))
    extras = {
        "strata": rng.integers(strata, size=N),
        "offset": rng.normal(size=N) * (0.5 if offset else 0),
    }
    eta = effect * (Z[:, 0] - Z[:, 1]) + extras["offset"] + extras["strata"] % 2
    event, end = rng.exponential(size=N) / np.exp(eta), rng.exponential(size=N)
    stop = np.ceil(20 * np.minimum(event, end))
    times = [np.floor(stop * rng.random(N) / 2), stop] if entry else [stop]
    return Surv(*times, event <= end), 5 + Z * np.arange(1, p + 1), extras


def learner_of(y, X, extras=None, **options):
    frame = replace(frame_from_arrays(y, X, **(extras or {})), y=None)
    return Learner(frame, **{"lam": 0.01, "ties": "breslow"} | options)


def labels_of(y, rows, probability=None, **masks):
    """Labels on `rows`, by default drawn at random; `masks` list the rows in other states."""
    N, rows = len(y), np.asarray(rows)
    states = {name: np.zeros(N, bool) for name in ("unanswerable", "ineligible", "chosen")}
    for name, members in masks.items():
        states[name][members] = True
    available = ~(states["unanswerable"] | states["ineligible"])
    available[rows] = False
    if probability is None:
        probability = np.full(N, 1 - available.mean())
    return Labels(rows, y[rows], probability, available, **states)


def state_of(y, X, extras=None, n=80, probability=None, **options):
    learner, labels = learner_of(y, X, extras, **options), labels_of(y, range(n), probability)
    return learner.state(labels, learner.fit(labels))


def after_rounds(learner, y, first, batch_size, rounds, rng):
    labels = labels_of(y, rng.choice(len(y), first, replace=False))
    for _ in range(rounds):
        rows, probability = learner.draw(labels, learner.fit(labels), batch_size, rng)
        labels = labels_of(y, np.append(labels.rows, rows), probability)
    return labels


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def literal_steps(y, Z, eta, strata, stratum):
    """(t_k, dH_k, m_k) at each event time of one stratum, under Breslow's rule."""
    start = np.full(len(y), -1) if y.start is None else y.start
    steps = []
    for t in np.unique(y.stop[y.event & (strata == stratum)]):
        risk = np.exp(eta) * ((start < t) & (t <= y.stop) & (strata == stratum))
        deaths = np.sum(y.event & (y.stop == t) & (strata == stratum))
        steps.append((t, deaths / risk.sum(), risk @ Z / risk.sum()))
    return steps


def literal_incidence(y, steps, eta):
    """For each `eta`, pi and sum p_k m_k / pi."""
    survival, pi, means = np.ones(len(eta)), 0, 0
    for t, dH, m in steps:
        earlier = np.unique(y.stop[~y.event & (y.stop < t)])
        G = np.prod([1 - np.sum(~y.event & (y.stop == c)) / np.sum(y.stop >= c) for c in earlier])
        after = survival * np.exp(-dH * np.exp(eta))
        pi, means = pi + (survival - after) * G, means + np.outer((survival - after) * G, m)
        survival = after
    return pi, means / pi[:, None]
