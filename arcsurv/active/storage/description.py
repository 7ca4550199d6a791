"""What a session file says of its study: the settings, and how to know the data again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.cohort.ids import plain_ids
from arcsurv.active.sampling.samplers import SAMPLERS, Sampler, sampler_from, sampler_name
from arcsurv.active.storage.column_types import type_of
from arcsurv.active.storage.fingerprint import fingerprint
from arcsurv.active.study.settings import Settings
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design
from arcsurv.penalties.choices import PENALTIES, as_penalty
from arcsurv.penalties.factors import is_named
from arcsurv.solver.penalty import PenaltyFactory
from arcsurv.transfer import Prior

_PENALTIES = {kind.__name__: kind for kind in PENALTIES.values()}


def describe(cohort: Cohort, settings: Settings) -> dict[str, Any]:
    """All that reopening needs beside the data, as JSON can hold it."""
    design, name = cohort.frame.design, cohort.frame.source_index.name
    sampler = sampler_from(settings.sampler)
    objects = {
        "sampler": sampler_name(sampler),
        "penalty": _describe_penalty(as_penalty(settings.penalty), design),
        "prior": settings.prior and settings.prior.to_dict(),
    }
    return describe_data(cohort) | {
        "settings": vars(settings) | objects,
        "own_sampler": type(sampler) not in SAMPLERS.values(),
        "design": design.to_dict(),
        "proxies": [
            p if isinstance(p, str) else p.to_dict() | {"text": p.text} for p in cohort.proxy_terms
        ],
        "outcome": cohort.outcome.columns,
        "asked": cohort.asked if design.formula else ["y", "y's causes"],
        "id_name": None if name is None else str(name),
        "id_column": cohort.id_column,
        "has_subjects": cohort.subject_column is not None,
        "columns": list(cohort.table.columns),
    }


def describe_data(cohort: Cohort) -> dict[str, Any]:
    """The part of the description that an amendment replaces."""
    ids, has_formula = cohort.frame.source_index, cohort.frame.design.formula is not None
    types = {name: type_of(values) for name, values in cohort.sources.items() if has_formula}
    return {
        "ids": plain_ids(ids),
        "left_out": np.delete(np.arange(len(ids)), cohort.frame.positions).tolist(),
        "types": {name: kind for name, kind in types.items() if kind},
        "fingerprint": fingerprint(cohort.sources, len(cohort.ids)),
    }


def restore_settings(study: dict[str, Any], sampler: Sampler | None, penalty: Any) -> Settings:
    """The settings. The file holds no code, so the user's sampler or penalty is passed again."""
    saved = study["settings"]
    kind, fields = saved["penalty"]["kind"], saved["penalty"]["fields"]
    given = None if sampler is None else sampler_name(sampler_from(sampler))
    _check_passed("sampler", saved["sampler"], study["own_sampler"], given)
    given = None if penalty is None else type(as_penalty(penalty)).__name__
    if "checksums" in study and given not in (None, *_PENALTIES):
        kind, fields = given, None  # format 1 did not record a subclass
    _check_passed("penalty", kind, fields is None, given)
    if fields is not None:
        penalty = _PENALTIES[kind](**fields)
    prior = saved.get("prior") and Prior.from_dict(saved["prior"])
    objects = {"sampler": sampler or saved["sampler"], "penalty": penalty, "prior": prior}
    return Settings(**saved | objects)


def _check_passed(option: str, saved: str, is_own: bool, given: str | None) -> None:
    if is_own and given is None:
        raise ArcsurvError(f"This study has a {option} of your own, {saved}: pass {option}=.")
    if given not in (None, saved):
        raise ArcsurvError(f"This study's {option} is {saved}, and cannot be changed.")


def _describe_penalty(penalty: PenaltyFactory, design: Design) -> dict[str, Any]:
    """Its class and its fields; of a class of the user's own, only the name."""
    kind = type(penalty)
    if kind not in _PENALTIES.values():
        return {"kind": kind.__name__, "fields": None}
    fields = vars(penalty).copy()
    for name in fields.keys() & {"factor", "groups"}:
        if isinstance(values := fields[name], Mapping) or is_named(values):
            fields[name] = dict(values)
        elif values is not None:
            fields[name] = pd.Series(values).tolist()
    if isinstance(kernel := fields.get("kernel"), pd.DataFrame):
        named = set(kernel.index) == set(design.names)
        fields["kernel"] = (kernel.loc[design.names, design.names] if named else kernel).to_numpy()
    return {"kind": kind.__name__, "fields": fields}
