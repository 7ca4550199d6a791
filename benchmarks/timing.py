"""The one rule by which everything is timed; peers.R follows it too. adelie's Python imports it."""

import os
import time

THREAD_VARIABLES = [f"{pool}_NUM_THREADS" for pool in ("OPENBLAS", "OMP", "MKL", "NUMBA", "RAYON")]
THREAD_VARIABLES.append("VECLIB_MAXIMUM_THREADS")


def thread_settings(threads):
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


def pin_environment():
    """One thread, the processor's own BLAS kernels, and cached bytecode. Call before NumPy loads."""
    os.environ.update(thread_settings(1))
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE":
        os.environ.pop(name, None)


def fastest(call, threads=1):
    """The least seconds of three calls or more, and an answer. Repeats stop after three seconds.

    One thread is timed by the CPU's clock, several by the wall's.
    """
    clock, times = time.process_time if threads == 1 else time.perf_counter, []
    while sum(times) < (3 if len(times) < 3 else 0.3):
        begun = clock()
        answer = call()
        times.append(clock() - begun)
    return min(times), answer


def warm(call, threads=1):
    """`fastest`, after a call that may compile."""
    call()
    return fastest(call, threads)
