"""The section that fits on a Dask cluster of two workers, which it starts on this machine."""

import logging
import time
from contextlib import contextmanager
from functools import cache
from threading import Event, Thread
from typing import NamedTuple

import numpy as np

from arcsurv import RegCoxModel, Surv
from arcsurv.distributed.blocks import READ
from benchmarks.rows import RUN, Row, section

WORKERS, WORKER_BYTES = 2, 500e6
SAME = 1e-5  # in a coefficient; both fits stop at a violation of 1e-6 or less
UPPER_PATH = np.geomspace(0.2, 0.04, 30)  # on the wide design, to a few hundred active columns
CALLS = {
    "fit(lam=0.01)": lambda model: model.fit(lam=0.01),
    "fit(lam=0)": lambda model: model.fit(lam=0),
    "fit_path": lambda model: model.fit_path(),
    "fit_path, 30 lambdas": lambda model: model.fit_path("lasso", lams=UPPER_PATH),
    "fit, 5 folds": lambda model: model.fit("lasso", lams=UPPER_PATH, cv=5),
}


class Run(NamedTuple):
    params: np.ndarray
    seconds: float
    cpu: float  # seconds, of all processes together
    passes: float
    moved: int  # bytes between processes
    client: int  # bytes by which the client's memory rose, with the scheduler in its process


def simulate(shape):
    """A Dask array whose first 20 columns have effects, and its outcome."""
    import dask
    import dask.array as da

    source, rng = da.random.default_rng(RUN.seed), np.random.default_rng(RUN.seed)
    if shape == "wide":
        X = source.integers(0, 3, (2000, 100_000), np.int8, chunks=(2000, 12_500))
    else:
        rows, columns, blocks = {"tall": (200_000, 250, 8), "spilled": (250_000, 1000, 80)}[shape]
        X = (source.random((rows, columns), chunks=(rows // blocks, columns)) - 0.5) * 12**0.5
    X, risk = dask.persist(X, np.exp(X[:, :20] @ rng.normal(0, 0.25, 20)))
    risk = risk.compute()
    return Surv(rng.exponential(1 / risk), rng.random(len(risk)) < 0.5), X


@contextmanager
def started(memory_limit):
    from distributed import Client, LocalCluster

    options = {
        "silence_logs": logging.ERROR,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "memory_limit": memory_limit,
    }
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its health checks' port
    with (
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as workers,
        Client(workers) as client,
    ):
        warm_up()
        client.run(warm_up)
        yield client


def warm_up():
    rng = np.random.default_rng(0)
    model = RegCoxModel(Surv(rng.random(3000), rng.random(3000) < 0.5), rng.random((3000, 200)))
    model.fit(lam=0.005), model.fit(lam=0)


def on_cluster(client, call, y, X):
    import psutil

    process, finished, prefixes = psutil.Process(), Event(), client.cluster.scheduler.task_prefixes
    sizes = [process.memory_info().rss]

    def watch():
        while not finished.wait(0.02):
            sizes.append(process.memory_info().rss)

    def counters():
        reads = prefixes[READ].state_counts["memory"] if READ in prefixes else 0
        interfaces = psutil.net_io_counters(pernic=True)
        loopback = next(interfaces[name] for name in interfaces if name.startswith("lo"))
        cpu = sum(sum(each.cpu_times()[:2]) for each in [process, *process.children()])
        return np.array([time.perf_counter(), cpu, reads / X.npartitions, loopback.bytes_sent])

    Thread(target=watch, daemon=True).start()
    before = counters()
    try:
        params = CALLS[call](RegCoxModel(y, X)).params.to_numpy()
    finally:
        finished.set()
    return Run(params, *(counters() - before), max(sizes) - sizes[0])


def in_memory(call, y, X):
    """The coefficients, and the seconds of a second call, since the first may compile."""
    for _ in range(2):
        begun = time.perf_counter()
        params = CALLS[call](RegCoxModel(y, X)).params.to_numpy()
    return params, time.perf_counter() - begun


def notes(run, params, X):
    """Whether the answers agree, and what the run took."""
    difference = abs(run.params - params).max()
    return difference <= SAME, (
        f"{X.shape[0]:,} x {X.shape[1]:,} {X.dtype}; {run.passes:.0f} passes; "
        f"{run.moved / 1e6:,.0f} MB moved; {run.cpu:.1f} CPU s; "
        f"answers differ by {difference:.0e}"
    )


@cache
def timed(shape):
    calls = (
        ["fit(lam=0.01)", "fit(lam=0)", "fit_path"]
        if shape == "tall"
        else ["fit_path, 30 lambdas", "fit, 5 folds"]
    )
    with started(memory_limit=None) as client:
        y, X = simulate(shape)
        runs = {call: on_cluster(client, call, y, X) for call in calls}
        X = X.compute()
    rows = {}
    for call, run in runs.items():
        params, seconds = in_memory(call, y, X)
        same, note = notes(run, params, X)
        rows[call] = Row(run.seconds, "in memory", seconds, 3, note, cost=True, exact=same)
    return rows


def spilled(call):
    with started(WORKER_BYTES) as client:
        y, X = simulate("spilled")
        run = on_cluster(client, call, y, X)
    X = simulate("spilled")[1].compute()  # with no cluster, the same numbers are drawn here
    same, note = notes(run, in_memory(call, y, X)[0], X)
    note += f"; {run.seconds:.0f} s, on workers with {WORKERS * WORKER_BYTES / 1e6:,.0f} MB in all"
    return Row(run.client / 1e6, "the design", X.nbytes / 1e6, 0.25, note, True, "MB", same)


@section(
    {"spilled, fit(lam=0.01)": ("spilled", "fit(lam=0.01)")}
    | {f"tall, {call}": ("tall", call) for call in ("fit(lam=0.01)", "fit(lam=0)", "fit_path")}
    | {f"wide, {call}": ("wide", call) for call in ("fit_path, 30 lambdas", "fit, 5 folds")}
)
def cluster(shape, call):
    """Two Dask workers of one thread each, by the wall's clock. A pass reads every block once.

    The first row is the client's memory, with a design of twice the workers' memory.
    """
    return spilled(call) if shape == "spilled" else timed(shape)[call]
