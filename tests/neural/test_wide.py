"""Networks with more inputs than rows, or with very many weights."""

import _thread
import signal
import threading

import numpy as np
import pytest

from arcsurv import PLANNModel, Surv
from arcsurv.neural import curvature
from arcsurv.neural.training import Recipe
from arcsurv.parallel import interruptibly


def test_the_criteria_in_the_rows_own_space_are_the_whole_hessians(monkeypatch):
    rng = np.random.default_rng(0)
    y, X = Surv(rng.exponential(size=20), rng.random(20) < 0.8), rng.normal(size=(20, 40))
    trainer = PLANNModel(y, X).trainer()
    fit = trainer.train(Recipe(hidden=2, decay=0.4, bias_decay=0.001, tol=1e-9, seed=0))
    reduced = trainer.criteria(fit)
    assert trainer._row_space.shape == (41, 20)
    trainer._row_space = None
    monkeypatch.setattr(curvature, "_QUICK", 0)
    assert reduced == pytest.approx(trainer.criteria(fit))


def test_ctrl_c_is_heard_while_long_work_goes_on(request):
    # A shell starts its background jobs deaf to Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    finished, returned = threading.Event(), []

    def work():
        _thread.interrupt_main()
        returned.append(finished.wait(30))

    with pytest.raises(KeyboardInterrupt):
        interruptibly(work)
    assert not returned
    finished.set()
    with pytest.raises(ZeroDivisionError):
        interruptibly(lambda: 1 / 0)
