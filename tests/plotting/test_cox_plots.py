import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

from arcsurv.exceptions import ArcsurvError
from tests.cox.fits import fit, lung_fit, simulated
from tests.reference import table


def test_the_forest_shows_each_ratio_and_its_limits():
    res, (_, own) = lung_fit(), pyplot.subplots()
    assert res.plot(own) is own
    assert [label.get_text() for label in own.get_yticklabels()] == list(res.params.index)
    assert_allclose(own.lines[1].get_xdata(), res.hazard_ratios)
    assert_allclose(np.array(own.collections[0].get_segments())[..., 0], np.exp(res.conf_int()))


def test_a_penalised_forest_shows_the_largest_that_were_kept():
    res = fit("Surv(time, status) ~ .", table("wide"), "ridge", 1)
    shown = {label.get_text() for label in res.plot().get_yticklabels()}
    assert shown == set(res.params.abs().nlargest(40).index)
    assert "no coefficient" in lung_fit(5).plot().get_title("left")


def test_each_panel_follows_a_coefficient_over_time():
    res = fit("Surv(time, status) ~ age + karno", table("veteran"))
    figure = res.test_ph().plot()
    for ax, (name, beta) in zip(figure.axes, res.params.items(), strict=True):
        points, level, line = ax.lines
        assert_allclose(points.get_ydata(), res.residuals("scaled_schoenfeld")[name])
        assert level.get_ydata()[0] == beta
        # Least squares keeps the residuals' mean, which is the coefficient.
        assert_allclose(np.interp(points.get_xdata(), *line.get_data()).mean(), beta, atol=1e-5)
    early, late = line.get_ydata()[[0, 70]]
    assert early < 1.5 * beta < beta / 2 < late  # karno's effect fades


def test_residuals_against_the_predictor_or_a_column():
    res = lung_fit()
    assert_allclose(
        res.plot_residuals().lines[0].get_xydata().T, [res.predict(), res.residuals("deviance")]
    )
    ages = res.plot_residuals("martingale", "age").lines[0].get_xdata()
    assert_allclose(ages, table("lung")["age"][res.residuals().index])
    assert len(res.plot_residuals("dfbeta").axes) == 4


def test_one_axes_takes_one_panel():
    _, own = pyplot.subplots()
    assert lung_fit().test_ph().plot(own, terms="sex") is own
    with pytest.raises(ArcsurvError, match="4 panels"):
        lung_fit().test_ph().plot(own)


def test_names_are_not_read_as_mathematics():
    name = r"$\bad{ $"
    res = fit("Surv(time, status) ~ .", simulated(0, beta=[1]).rename(columns={"x0": name}))
    for plot in (
        res.plot(),
        res.test_ph().plot(),
        res.plot_residuals("martingale", res.params.index),
    ):
        plot.figure.canvas.draw()  # bad mathematics would raise here
    assert r"\$" in res.plot().get_yticklabels()[0].get_text()


def test_what_is_no_axes_is_refused():
    res, (figure, grid) = lung_fit(), pyplot.subplots(1, 2)
    for plot, wrong in [
        (res.plot, grid),
        (res.survival_curves().plot, figure),
        (res.test_ph().plot, "age"),
    ]:
        with pytest.raises(ArcsurvError, match="one matplotlib Axes"):
            plot(wrong)
