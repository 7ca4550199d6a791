"""The one rule by which everything is timed; peers.R follows it too. adelie's Python imports it."""

import os
import sys
import time
import tracemalloc

THREAD_VARIABLES = [f"{pool}_NUM_THREADS" for pool in ("OPENBLAS", "OMP", "MKL", "NUMBA", "RAYON")]
THREAD_VARIABLES.append("VECLIB_MAXIMUM_THREADS")


def thread_settings(threads):
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


def pin_environment():
    """One thread, native BLAS kernels and cached bytecode. NumPy must load later."""
    os.environ.update(thread_settings(1), MPLBACKEND="agg")
    sys.dont_write_bytecode = False
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE":
        os.environ.pop(name, None)


def fastest(call, threads=1, setup=None):
    """The least seconds of three calls or more, and an answer. Repeats stop after a second.

    One thread is timed by the CPU's clock, several by the wall's. With `setup`, each call gets a
    new `setup()`, made off the clock, so that it cannot answer from a cache.
    """
    clock, times = time.process_time if threads == 1 else time.perf_counter, []
    first = clock()
    while clock() - first < (1 if len(times) < 3 else 0.2):
        arguments = [setup()] if setup else []
        begun = clock()
        answer = call(*arguments)
        times.append(clock() - begun)
    return min(times), answer


def warm(call, threads=1, setup=None):
    """`fastest`, after a call that may compile."""
    call(*[setup()] if setup else [])
    return fastest(call, threads, setup)


def peak_megabytes(call):
    """The most memory that Python, NumPy and numba hold for `call` at any one time."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
