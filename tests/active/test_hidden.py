"""No sampler and no fit sees a hidden outcome: changing them all changes nothing."""

import gc
from types import FunctionType, ModuleType

import numpy as np
import pandas as pd
import pytest

from arcsurv.active.sampling.samplers import SAMPLERS
from tests.active.studies import cohort, simulation

DATA = cohort()


def seen(session):
    fit = session.results
    return fit.params.tolist(), fit.baseline_hazard().to_dict(), list(session.query().index)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("left", ["Surv(time, status)", "Surv(time, status == 1)"])
def test_other_hidden_outcomes_give_the_same_study(sampler, left):
    def study(data):
        return simulation(data, f"{left} ~ .", sampler=sampler, test_size=0.2).run(2)

    session, other = study(DATA), DATA.copy()
    hidden = ~DATA.index.isin(session.train)
    other.loc[hidden, "time"] = 1e9
    other.loc[hidden, "status"] = 2 if "==" in left else 1 - DATA["status"][hidden]
    assert seen(study(other)) == seen(session)


def test_hidden_times_do_not_merge_the_times_in_view():
    data, first = DATA.copy(), list(DATA.index[:30])
    data.loc[first[:2], "time"], data.loc[first[:2], "status"] = [0.5, 0.5 + 1e-6], 1
    bridged = data.copy()
    bridged.loc[data.index[30:], "time"] = np.linspace(0.5, 0.5 + 1e-6, 90)
    assert seen(simulation(bridged, initial=first)) == seen(simulation(data, initial=first))


@pytest.mark.parametrize("code", [0, 1])
def test_a_hidden_status_says_nothing_of_the_coding_that_the_labels_do_not(code):
    data, first = DATA.assign(status=DATA["status"] + code), list(DATA.index[:30])
    ones = data.copy()
    ones.loc[data.index[30:], "status"] = 1
    assert seen(simulation(ones, initial=first)) == seen(simulation(data, initial=first))


def test_the_dot_leaves_out_the_id_the_outcome_and_the_proxy():
    data = DATA.assign(patient=DATA["time"].rank(method="first"), t=DATA["time"], e=DATA["status"])
    session = simulation(data, "Surv(time / 7, status == 1) ~ .", id="patient", proxy="Surv(t, e)")
    assert list(session.results.params.index) == ["a", "b"]
    assert not {"time", "status"} & set(session.query())


def numbers_within_reach(root):
    found, visited, waiting = [], {}, [root]
    while waiting:
        item = waiting.pop()
        if id(item) in visited or isinstance(item, type | ModuleType | FunctionType):
            continue
        visited[id(item)] = item
        if isinstance(item, np.ndarray):
            waiting.append(item.base)
        if isinstance(item, np.ndarray | float) and np.asarray(item).dtype.kind == "f":
            found.append(np.ravel(item))
        waiting += gc.get_referents(item)
    return np.concatenate(found)


def test_nothing_that_a_sampler_is_given_leads_to_a_hidden_time():
    class Spy:
        def select(self, state, n, rng):
            self.numbers = numbers_within_reach(state)
            return np.flatnonzero(state.available)[:n]

    data, spy = DATA.assign(time=np.random.default_rng(0).random(120)), Spy()
    session = simulation(
        pd.DataFrame(data.to_numpy(), data.index, data.columns), sampler=spy, test_size=0.2
    )
    session.query()
    assert set(data.index[data["time"].isin(spy.numbers)]) == set(session.train)
