"""A real cluster on loopback, which loses a worker in the middle of a fit."""

import dask
import dask.dataframe as dd
import psutil
import pytest
from distributed import Client, LocalCluster

from arcsurv import RegCoxModel
from arcsurv.distributed.matrix import DaskMatrix
from tests.distributed.cases import assert_same_fit, table

OPTIONS = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
OPTIONS["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its health checks' port


@pytest.fixture
def client():
    with (
        LocalCluster(**OPTIONS) as cluster,
        Client(cluster) as client,
        dask.config.set(scheduler=client),
    ):
        yield client


def test_a_fit_outlives_a_worker(client, monkeypatch, tmp_path):
    data, formula = table(), "Surv(time, status) ~ ns(age, 3) + site + a + b + cluster(family)"
    dd.from_pandas(data, npartitions=4).to_parquet(tmp_path)
    remote = RegCoxModel.from_formula(formula, dd.read_parquet(tmp_path))
    local = RegCoxModel.from_formula(formula, data)
    gradients, steps, lost = DaskMatrix.gradients, [], []

    def kill_at_the_third_step(*args):
        steps.append(args)
        if len(steps) == 3:
            held = client.has_what()
            address = max(held, key=lambda worker: len(held[worker]))
            (nanny,) = (n for n in client.cluster.workers.values() if n.worker_address == address)
            psutil.Process(nanny.pid).kill()
            lost.extend(key for key in held[address] if key.startswith("block"))
        return gradients(*args)

    monkeypatch.setattr(DaskMatrix, "gradients", kill_at_the_third_step)
    assert_same_fit(remote.fit(lam=0.01), local.fit(lam=0.01))
    assert lost and len(steps) > 3
    assert str(remote.fit(lam=0).summary()) == str(local.fit(lam=0).summary())
