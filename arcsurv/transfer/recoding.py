"""An earlier model's terms in our own coding, where its knots or reference levels differ."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import dense
from arcsurv.exceptions import first_few
from arcsurv.formula import Design
from arcsurv.formula.from_formula import FormulaDesign
from arcsurv.formula.table import RemoteTable
from arcsurv.frame import Frame
from arcsurv.linalg.remote import refuse_remote

Coding = dict[str, dict[str, Any]]  # a formula's "memory" of knots and scales, and its "levels"


def coding_of(earlier: Design | None, ours: Design) -> Coding | None:
    """What the earlier coefficients refer to: that model's knots and levels, or else ours."""
    if ours.formula is None:
        return None
    own = _coding(ours)
    theirs = own if earlier is None or earlier.formula is None else _coding(earlier)
    return {part: own[part] | theirs[part] for part in own}


def _coding(design: Design) -> Coding:
    memory = {call: kept for call, kept in design.learned.items() if not callable(kept)}
    return deepcopy({"memory": memory, "levels": design.covariates.levels})


def recoded(given: dict[str, float], theirs: Coding | None, frame: Frame) -> dict[str, float]:
    """The coefficients on our columns that best give the earlier model's predictor on our rows.

    Under other knots or another reference level, a column of the same name means something else.
    """
    design = frame.design
    if theirs is None or not isinstance(design, FormulaDesign):
        return given
    ours = _coding(design)
    memory = {call: theirs["memory"].get(call, own) for call, own in ours["memory"].items()}
    levels = {
        name: list(dict.fromkeys([*theirs["levels"].get(name, []), *own]))
        for name, own in ours["levels"].items()
    }
    changed = [call for call in memory if memory[call] != ours["memory"][call]]
    changed += [name for name in levels if levels[name] != ours["levels"][name]]
    affected = [term for term in design.terms if any(name in term for name in changed)]
    if not affected or frame.table is None:
        return given
    if isinstance(frame.table, RemoteTable):
        refuse_remote(f"prior= with other knots or levels in {first_few(affected)}")

    as_earlier = design.under(memory, levels)
    table = frame.table.take(frame.positions).rename(columns=str).reset_index(drop=True)
    omitted = [name for name in design.columns if name not in table]  # a large table's numbers
    values = dense(frame.X[:, [design.terms[name][0] for name in omitted]])
    table = pd.concat([table, pd.DataFrame(values, table.index, omitted)], axis=1)
    rows = as_earlier.encode(table)
    # A new reference level in age * group moves the coefficient of age too.
    variables = {part for term in affected for part in term.split(":")}
    terms = [term for term in design.terms if variables.issuperset(term.split(":"))]
    old = [j for term in terms for j in as_earlier.terms[term]]
    new = [j for term in terms for j in design.terms[term]]
    old_names = [as_earlier.names[j] for j in old]
    if not given.keys() & old_names:
        return given
    eta = rows.X[:, old] @ np.array([given.get(name, 0.0) for name in old_names])
    X = dense(frame.X[:, new][rows.positions])
    sd = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    beta = np.linalg.lstsq((X - X.mean(axis=0)) / sd, eta - eta.mean(), rcond=None)[0] / sd
    rest = {name: value for name, value in given.items() if name not in set(old_names)}
    return rest | {design.names[j]: value for j, value in zip(new, beta.tolist())}
