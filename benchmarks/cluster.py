"""The section that fits on a Dask cluster of two workers, which it starts on this machine."""

import logging
import time
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import NamedTuple

import numpy as np
import pandas as pd

from arcsurv import RegCoxModel, Surv
from arcsurv.distributed.blocks import READ
from benchmarks.rows import RUN, Row, section

WORKERS = 2
SAME = 1e-5  # in a coefficient; both fits stop at a violation of 1e-6 or less
UPPER_PATH = np.geomspace(0.2, 0.04, 30)  # on the wide design, to a few hundred active columns
FORMULA = "Surv(time, status) ~ . - site - x0 + ns(x0, 4) + drug:x1 + strata(site)"
CALLS = {
    "fit(lam=0.01)": lambda model: model.fit(lam=0.01),
    "fit(lam=0)": lambda model: model.fit(lam=0),
    "fit(lam=0), summary": lambda model: (fit := model.fit(lam=0), str(fit.summary()))[0],
    "fit_path": lambda model: model.fit_path(),
    "fit()": lambda model: model.fit(),
    "fit_path, 30 lambdas": lambda model: model.fit_path("lasso", lams=UPPER_PATH),
    "fit, 5 folds": lambda model: model.fit("lasso", lams=UPPER_PATH, cv=5),
    "fit, 3 folds in step": lambda model: model.fit("lasso", lams=UPPER_PATH, cv=3),
}


class Shape(NamedTuple):
    rows: int
    columns: int
    blocks: int
    calls: list[str]
    genotypes: bool = False
    worker_bytes: float | None = None


SHAPES = {
    "spilled": Shape(250_000, 1000, 80, ["fit(lam=0.01)"], worker_bytes=500e6),
    "tall": Shape(200_000, 250, 8, ["fit(lam=0.01)", "fit(lam=0)", "fit_path"]),
    "moderate": Shape(50_000, 100, 8, ["fit()", "fit_path"]),
    "Parquet": Shape(300_000, 100, 8, ["fit(lam=0), summary"]),
    "wide": Shape(2000, 100_000, 8, ["fit_path, 30 lambdas", "fit, 5 folds"], True),
    "square": Shape(22_000, 28_000, 10, ["fit, 3 folds in step"], True, worker_bytes=2e9),
}


class Run(NamedTuple):
    params: np.ndarray
    seconds: float
    cpu: float  # seconds, of all processes together
    moved: int  # bytes between processes
    passes: float
    client: int  # bytes by which the client's memory rose, with the scheduler in its process


def simulate(shape):
    """A Dask array whose first 20 columns have effects, and its outcome."""
    import dask
    import dask.array as da

    source, rng = da.random.default_rng(RUN.seed), np.random.default_rng(RUN.seed)
    rows, columns, blocks = shape[:3]
    if shape.genotypes:
        X = source.integers(0, 3, (rows, columns), np.int8, chunks=(rows, columns // blocks))
    else:
        X = (source.random((rows, columns), chunks=(rows // blocks, columns)) - 0.5) * 12**0.5
    X, risk = dask.persist(X, np.exp(X[:, :20] @ rng.normal(0, 0.25, 20)))
    risk = risk.compute()
    return Surv(rng.exponential(1 / risk), rng.random(len(risk)) < 0.5), X


def write_table(y, X, folder):
    """The same as Parquet files, with times in days and two columns of text."""
    rng = np.random.default_rng(RUN.seed)
    table = pd.DataFrame(X.compute()).add_prefix("x")
    table = table.assign(time=np.ceil(1000 * y.stop).clip(max=3650), status=y.event)
    table = table.assign(
        **{name: rng.choice(list("abcdefgh"), len(y)) for name in ("site", "drug")}
    )
    for number, rows in enumerate(np.array_split(np.arange(len(y)), X.npartitions)):
        table.iloc[rows].to_parquet(f"{folder}/{number}.parquet", index=False)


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
    """Import and load what a fit needs, so that no row is timed with that."""
    import dask.dataframe  # noqa: F401

    rng = np.random.default_rng(0)
    y, X = Surv(rng.random(3000), rng.random(3000) < 0.5), rng.integers(0, 3, (3000, 200), np.int8)
    for model in (RegCoxModel(y, X), RegCoxModel(y, X.astype(float))):
        model.fit(lams=[0.02, 0.005], cv=2), model.fit(lam=0)


def on_cluster(client, call, make):
    import psutil
    from distributed import SchedulerPlugin

    class Reads(SchedulerPlugin):
        """Counts as tasks finish. The scheduler forgets its own counts once they are released."""

        name, count = "reads", 0

        def transition(self, key, start, finish, *args, **details):
            self.count += (start, finish) == ("processing", "memory") and str(key).startswith(READ)

    process, finished, scheduler = psutil.Process(), Event(), client.cluster.scheduler
    sizes = [process.memory_info().rss]

    def watch():
        while not finished.wait(0.02):
            sizes.append(process.memory_info().rss)

    def counters():
        interfaces = psutil.net_io_counters(pernic=True)
        loopback = next(interfaces[name] for name in interfaces if name.startswith("lo"))
        cpu = sum(sum(each.cpu_times()[:2]) for each in [process, *process.children()])
        return np.array([time.perf_counter(), cpu, loopback.bytes_sent])

    scheduler.add_plugin(reads := Reads())
    Thread(target=watch, daemon=True).start()
    before = counters()
    try:
        params = CALLS[call](model := make()).params.to_numpy()
    finally:
        finished.set()
        scheduler.remove_plugin(reads.name)
    passes = reads.count / sum(map(len, model.frame.X.grid))
    return Run(params, *(counters() - before), passes, max(sizes) - sizes[0])


def in_memory(call, make):
    """The coefficients, and the seconds: of a second call, unless the first was long."""
    for _ in range(2):
        begun = time.perf_counter()
        params = CALLS[call](make()).params.to_numpy()
        if (seconds := time.perf_counter() - begun) > 4:
            break
    return params, seconds


@cache
def measured(name):
    """A shape's rows. A table is read from its files by both fits."""
    import dask.dataframe as dd

    shape, is_table = SHAPES[name], name.startswith("Parquet")
    with TemporaryDirectory() as folder:

        def make():
            if is_table:
                return RegCoxModel.from_formula(FORMULA, reader.read_parquet(folder))
            return RegCoxModel(y, X)

        with started(shape.worker_bytes) as client:
            (y, X), reader = simulate(shape), dd
            if is_table:
                write_table(y, X, folder)
            runs = {call: on_cluster(client, call, make) for call in shape.calls}
        X, reader = simulate(shape)[1].compute(), pd  # the same numbers, drawn here
        return {call: row(run, *in_memory(call, make), X, shape) for call, run in runs.items()}


def row(run, params, seconds, X, shape):
    """The time beside that in memory; or the client's memory, if the design has spilled."""
    difference, room = abs(run.params - params).max(), WORKERS * (shape.worker_bytes or np.inf)
    note = (
        f"{X.shape[0]:,} x {X.shape[1]:,} {X.dtype}; {run.passes:.0f} passes; "
        f"{run.moved / 1e6:,.0f} MB moved; {run.cpu:.1f} CPU s; answers differ by {difference:.0e}"
    )
    same = difference <= SAME
    if X.nbytes < room:
        note += f"; {run.client / 1e6:,.0f} MB on the client"
        return Row(run.seconds, "in memory", seconds, 3, note, cost=True, exact=same)
    note += f"; {run.seconds:.0f} s, on workers with {room / 1e6:,.0f} MB in all"
    return Row(run.client / 1e6, "the design", X.nbytes / 1e6, 0.25, note, True, "MB", same)


@section({f"{name}, {call}": (name, call) for name in SHAPES for call in SHAPES[name].calls})
def cluster(name, call):
    """Two Dask workers of one thread each, by the wall's clock. A pass reads every block once.

    Parquet files are read through a formula with a spline, factors, an interaction and strata.
    The first row is the client's memory, with a design of twice the workers' memory. In the last,
    no worker has room for a copy, so the folds share passes; elsewhere workers fit whole folds.
    """
    return measured(name)[call]
