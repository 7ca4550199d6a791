"""Progress bars."""

import io
import sys
import threading
from functools import cached_property

import pytest

from arcsurv import KaplanMeier, Surv, progress
from arcsurv.curves.product_limit import ProductLimit
from arcsurv.parallel import run_jobs
from arcsurv.progress import Clocked, clocked, progress_bar


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.written = threading.Condition()

    def isatty(self):
        return True

    def write(self, text):
        with self.written:
            self.written.notify_all()
            return super().write(text)

    def shows(self, text):
        """Wait until the text is written once more."""
        with self.written:
            seen = len(self.getvalue())
            return self.written.wait_for(lambda: text in self.getvalue()[seen:], 60)


@pytest.fixture
def watch(monkeypatch):
    """Gives a terminal. pytest puts its own stderr back between a fixture and its test."""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0.005)

    def watch():
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return watch


def test_a_bar_appears_during_one_long_step(watch):
    terminal = watch()
    with progress_bar(1, "fitting", None):
        assert terminal.shows("fitting:   0%")


def test_a_quick_call_shows_nothing(watch, monkeypatch):
    terminal = watch()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 60)
    with progress_bar(3, "fitting", None) as bar:
        bar.update(3)
    assert not terminal.getvalue()


def test_the_outermost_bar_that_counts_has_the_line(watch):
    terminal = watch()
    with progress_bar(1, "validate", None):
        with progress_bar(7, "resamples", None) as bar, progress_bar(5, "folds", None):
            bar.update(2)
            assert terminal.shows("2/7")
        assert terminal.shows("validate:   0%")
    assert "folds" not in terminal.getvalue()
    assert "\n" not in terminal.getvalue()


def test_methods_and_cached_properties_have_a_clock(watch):
    terminal = watch()

    class Slow(Clocked):
        def __init__(self):
            assert terminal.shows("Slow:   0%")

        @classmethod
        def read(cls):
            return terminal.shows("read:   0%")

        def summary(self):
            return terminal.shows("summary:   0%")

        @cached_property
        def errors(self):
            return terminal.shows("errors:   0%")

    slow = Slow()
    assert Slow.read() and slow.summary() and slow.errors


def test_a_model_with_no_bar_of_its_own_has_a_clock(watch, monkeypatch):
    terminal, shown, construct = watch(), [], ProductLimit.__init__

    def slowly(*arguments):
        shown.append(terminal.shows("fit:   0%"))
        construct(*arguments)

    monkeypatch.setattr(ProductLimit, "__init__", slowly)
    KaplanMeier(Surv([1, 2, 3], [1, 0, 1])).fit()
    assert shown and all(shown)


def test_progress_false_hides_every_bar_of_the_call(watch):
    terminal = watch()

    @clocked
    def fit(progress=None):
        with progress_bar(5, "inner", None):
            pass

    fit(False)
    fit(progress=False)
    assert not terminal.getvalue()
    fit()
    assert terminal.getvalue()


def test_workers_show_no_bars_of_their_own(watch):
    terminal = watch()
    assert run_jobs(clocked(lambda x: -x), [1, 2], n_jobs=2, prefer="threads") == [-1, -2]
    assert not terminal.getvalue()


def test_an_interrupted_call_leaves_no_bar_behind(watch):
    terminal, threads = watch(), set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), progress_bar(9, "first", None):
        raise KeyboardInterrupt
    assert set(threading.enumerate()) <= threads
    with progress_bar(3, "second", None):
        assert terminal.shows("second")
