"""A real cluster on loopback, which loses a worker in the middle of a fit."""

import dask
import dask.dataframe as dd
import psutil
import pytest
from distributed import Client, LocalCluster

from arcsurv import RegCoxModel
from arcsurv.distributed import folds
from arcsurv.distributed.matrix import DaskMatrix
from arcsurv.exceptions import ArcsurvError
from tests.distributed.cases import assert_same_fit, table

OPTIONS = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
OPTIONS["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its health checks' port


@pytest.fixture
def client():
    with (
        dask.config.set(scheduler=None),
        LocalCluster(**OPTIONS) as cluster,
        Client(cluster) as client,
    ):
        yield client


def kill_a_worker(client, prefix):
    """Kill the worker that holds most of the tasks with this prefix, and give their number."""
    held = {
        address: sum(str(key).startswith(prefix) for key in keys)
        for address, keys in client.has_what().items()
    }
    address = max(held, key=held.get)
    (nanny,) = (n for n in client.cluster.workers.values() if n.worker_address == address)
    psutil.Process(nanny.pid).kill()
    return held[address]


def test_a_fit_outlives_a_worker(client, monkeypatch, tmp_path):
    data, formula = table(), "Surv(time, status) ~ ns(age, 3) + site + a + b + cluster(family)"
    dd.from_pandas(data, npartitions=4).to_parquet(tmp_path)
    remote = RegCoxModel.from_formula(formula, dd.read_parquet(tmp_path))
    local, read = RegCoxModel.from_formula(formula, data), dd.read_parquet(tmp_path)
    for shuffled in read.shuffle("family"), read.merge(read[["family"]], on="family"):
        with pytest.raises(ArcsurvError, match="another order"):  # a cluster has its own shuffles
            RegCoxModel.from_formula(formula, shuffled, weights=shuffled["w"])
    gradients, compute, steps, rounds, lost = DaskMatrix.gradients, folds.compute, [], [], []

    def kill_at_the_third_step(*args):
        steps.append(args)
        if len(steps) == 3:
            lost.append(kill_a_worker(client, "block"))
        return gradients(*args)

    def kill_after_the_first_fold(*args):
        rounds.append(answers := compute(*args))
        if len(rounds) == 1:
            lost.append(kill_a_worker(client, "copy"))
        return answers

    monkeypatch.setattr(DaskMatrix, "gradients", kill_at_the_third_step)
    assert_same_fit(remote.fit(lam=0.01), local.fit(lam=0.01))
    assert len(steps) > 3
    assert str(remote.fit(lam=0).summary()) == str(local.fit(lam=0).summary())
    client.wait_for_workers(2, timeout=60)  # the first has been started again
    monkeypatch.setattr(folds, "compute", kill_after_the_first_fold)
    options = {"cv": 4, "lams": [0.1, 0.03, 0.01], "scoring": "concordance"}
    assert_same_fit(remote.fit(**options), local.fit(**options))
    assert len(lost) == 2 and all(lost)
