"""Progress bars."""

import io
import sys
from threading import Event

from arcsurv import parallel


def test_a_bar_appears_during_one_long_step(monkeypatch):
    shown = Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "fitting" in text:
                shown.set()
            return super().write(text)

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(parallel, "_QUIET_SECONDS", 0.2)
    with parallel.progress_bar(1, "fitting", None):
        assert shown.wait(60)
