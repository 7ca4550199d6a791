"""Against R's nnet on the person-period table; nnet.R made the answers."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from arcsurv import PLANNModel, Surv
from arcsurv.neural.curvature import hessian_and_scores
from arcsurv.neural.network import Network
from tests.reference import table

ANSWERS = json.loads(Path(__file__).with_name("nnet.json").read_text())
pytestmark = pytest.mark.parametrize("case", ANSWERS["cases"], ids=["whole", "shares"])


def model_of(case):
    data, edges = table("veteran"), np.array(case["edges"])
    time = data["time"]
    if not case["shares"]:  # the censored are seen to the end of their interval
        time = time.where(data["status"] == 1, edges[np.searchsorted(edges, time)])
    y, X = Surv(time, data["status"]), data[ANSWERS["columns"]]
    return PLANNModel(y, X, intervals=case["intervals"], yeo_johnson=False)


def our_order(case):
    """nnet lists each unit's bias and inputs, time last; then the output's bias and weights."""
    places, hidden = np.arange(len(case["weights"])), case["hidden"]
    units, output = places[: -hidden - 1].reshape(hidden, -1), places[-hidden - 1 :]
    return np.concatenate([units[:, :-1].ravel(), units[:, -1], output[1:], output[:1]])


def test_loss_hazards_and_hessian_at_the_same_weights(case):
    trainer, order = model_of(case).trainer(), our_order(case)
    likelihood, decay = trainer.likelihood, case["decay"]
    theta = np.array(case["weights"])[order]
    network = Network(theta, case["hidden"])
    assert_allclose(trainer.intervals.edges, case["edges"], rtol=1e-12)
    loss = likelihood.evaluate(theta, np.full(len(theta), decay))[0]
    assert abs(loss - case["value"]) < 1e-10
    hazards = expit(network.logits(likelihood.X, likelihood.z))
    assert_allclose(hazards[:, 0], case["first_hazards"], atol=1e-12)
    hessian = hessian_and_scores(network, likelihood)[0] + 2 * decay * np.eye(len(theta))
    assert_allclose(hessian, np.array(case["hessian"])[np.ix_(order, order)], atol=1e-8)


def test_training_reaches_as_low_a_loss(case):
    res = model_of(case).fit(case["hidden"], case["decay"], starts=len(case["minima"]), tol=1e-8)
    assert res.losses.min() < min(case["minima"]) + 1e-3
