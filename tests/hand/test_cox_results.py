"""Cox fits small enough to work on paper. Throughout, r = exp(beta)."""

import numpy as np
from numpy import log, sqrt
from numpy.testing import assert_allclose

from arcsurv import RegCoxModel, Surv


def fit(y, x, **settings):
    return RegCoxModel(y, np.array(x, float)[:, None], **settings).fit(lam=0)


def close(ours, theirs):
    assert_allclose(np.squeeze(np.asarray(ours)), theirs, rtol=1e-9, atol=1e-11)


TIED = Surv([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1]), [1, 1, 1, 0, 0, 0]


def test_breslow_ties():
    # The risk sets sum to 3r + 3, r + 3 (two events) and 1. The score is zero at r^2 = 3r + 6.
    res, r = fit(*TIED, ties="breslow"), (3 + sqrt(33)) / 2
    m1, m6 = r / (r + 1), r / (r + 3)
    h1, h6 = 1 / (3 * r + 3), 2 / (r + 3)
    variance = 1 / (m1 * (1 - m1) + 2 * m6 * (1 - m6))
    close(res.params, log(r))
    close(res.bse, sqrt(variance))
    close([res.llnull, res.llf], [-log(6 * 16), 2 * log(r) - log(3 * r + 3) - 2 * log(r + 3)])
    close(res.tests.loc["score", "statistic"], (2 - 1 / 2 - 2 / 4) ** 2 / (1 / 4 + 2 * 3 / 16))
    close(res.baseline_hazard()["hazard"], [h1, h6, 1])
    close(
        res.residuals("martingale"),
        [1 - r * h1, -r * h1, 1 - r * (h1 + h6), 1 - h1 - h6, -h1 - h6, -h1 - h6],
    )
    close(res.residuals("schoenfeld"), [1 - m1, 1 - m6, -m6, 0])
    close(res.residuals("score").iloc[[0, 4]], [(1 - m1) * (1 - r * h1), m1 * h1 + m6 * h6])
    se = sqrt(h1**2 + h6**2 / 2 + variance * (m1 * h1 + m6 * h6) ** 2)
    lower, _ = res.survival_curves(np.zeros((1, 1))).conf_int([6])
    close(lower, np.exp(-h1 - h6 - 1.959963984540054 * se))


def test_efron_ties():
    # The second event at 6 faces (r + 5) / 2. The score is zero at r^3 = 23r + 30.
    res, r = fit(*TIED), np.roots([1, 0, -23, -30]).real.max()
    m1, m6, m6b = r / (r + 1), r / (r + 3), r / (r + 5)
    h1, h6, h6b = 1 / (3 * r + 3), 1 / (r + 3), 2 / (r + 5)
    close(res.params, log(r))
    close(res.bse**-2, sum(m * (1 - m) for m in (m1, m6, m6b)))
    close(res.llf, 2 * log(r) + log(h1 * h6 * h6b))
    close(res.baseline_hazard()["hazard"], [h1, h6 + h6b, 1])
    # A tied event is half gone by the second step; the censored row is not.
    tied = h1 + h6 + h6b / 2
    close(res.residuals("martingale").iloc[2:5], [1 - r * tied, 1 - tied, -h1 - h6 - h6b])
    close(res.residuals("schoenfeld"), [1 - m1, 1 - (m6 + m6b) / 2, -(m6 + m6b) / 2, 0])


WEIGHTED = Surv([1, 1, 2], [1, 1, 0]), [1, 0, 0]


def test_weights_under_breslow():
    # A weight of 3 dies out of 2r + 2, so the score is 2 - 3r / (r + 1): r = 2, and the mean 2/3.
    res = fit(*WEIGHTED, weights=[2, 1, 1], ties="breslow")
    close(res.params, log(2))
    close(res.cov_params(), 3 / 2)
    close(res.llf, 2 * log(2) - 3 * log(6))
    close(res.baseline_hazard()["hazard"], 1 / 2)
    close(res.residuals("martingale"), [0, 1 / 2, -1 / 2])
    close(res.residuals("deviance"), [0, sqrt(2 * log(2) - 1), -1])
    close(res.residuals("score"), [0, -1 / 3, 1 / 3])
    close(res.residuals("dfbeta"), [0, -1 / 2, 1 / 2])
    close(res.residuals("scaled_schoenfeld"), [log(2) + 1, log(2) - 2])
    close(res.cov_params(robust=True), 1 / 2)


def test_weights_under_efron():
    # The mean weight 3/2 dies out of 2r + 2, then out of r + 3/2: 4r^2 = 5r + 12.
    res, r = fit(*WEIGHTED, weights=[2, 1, 1]), (5 + sqrt(217)) / 8
    close(res.params, log(r))
    close(res.bse**-2, 1.5 * (r / (r + 1) ** 2 + 1.5 * r / (r + 1.5) ** 2))
    close(res.llf, 2 * log(r) - 1.5 * log((2 * r + 2) * (r + 1.5)))
    close(res.baseline_hazard()["hazard"], 1.5 / (2 * r + 2) + 1.5 / (r + 1.5))


def test_start_stop():
    # Rows that enter at 2 miss the event at 2. The sets sum to r + 1 and 2r + 1: 2r^2 = 1.
    y, x = Surv([0, 0, 2, 2], [2, 3, 4, 4], [1, 1, 0, 0]), [1, 0, 1, 1]
    res, r = fit(y, x), sqrt(1 / 2)
    h2, h3 = 1 / (r + 1), 1 / (2 * r + 1)
    close(res.params, log(r))
    close(res.bse**-2, r * h2**2 + 2 * r * h3**2)
    close(res.baseline_hazard([1, 2, 2.5, 3])["cumhaz"], [0, h2, h2, h2 + h3])
    close(res.baseline_hazard([1, 2, 2.5, 3])["hazard"], [0, h2, 0, h3])
    close(res.predict(which="expected"), [r * h2, h2 + h3, r * h3, r * h3])
    close(res.residuals("schoenfeld"), [h2, -2 * r * h3])
    # With two event times, x g(t) frees each time's effect: the test sums their own score tests.
    close(res.test_ph().table["statistic"], [1 / r + 2 * r] * 2)


def test_expected_events_of_new_rows_with_an_offset():
    # The offsets multiply the risks by 1, 2 and 4. The sets sum to 5r + 2 and 4r + 2: 5r^2 = 1.
    data = {"t": [1, 2, 3], "dead": [1, 1, 0], "x": [1, 0, 1], "o": log([1, 2, 4])}
    res = RegCoxModel.from_formula("Surv(t, dead) ~ x + offset(o)", data).fit(lam=0)
    r = sqrt(1 / 5)
    h1, h2 = 1 / (5 * r + 2), 1 / (4 * r + 2)
    expected = np.array([r * h1, 2 * (h1 + h2), 4 * r * (h1 + h2)])
    close(res.params, log(r))
    close(res.predict(data, "expected"), expected)
    close(res.residuals("martingale"), data["dead"] - expected)
    close(res.predict(data | {"o": log([3, 6, 12])}, "expected"), 3 * expected)
