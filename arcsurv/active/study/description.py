"""What a session file says of its study, and the check that a study resumes on the same data."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.active.sampling.samplers import SAMPLERS, Sampler, sampler_from, sampler_name
from arcsurv.active.study.cohort import Cohort
from arcsurv.active.study.ids import by_id, plain_ids
from arcsurv.active.study.settings import Settings
from arcsurv.columns import Factor, read_column
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import Design, Outcome
from arcsurv.formula.syntax import parse_expression
from arcsurv.linalg.standardised import CHUNK_CELLS, spans
from arcsurv.penalties.elastic_net import ElasticNet, KernelElasticNet, as_penalty


def describe(cohort: Cohort, settings: Settings) -> dict[str, Any]:
    """All that `restore` needs beside the data, as JSON can hold it."""
    design, proxy, ids = cohort.frame.design, cohort.proxy_outcome, cohort.frame.source_index
    sampler = sampler_from(settings.sampler)
    in_study = np.zeros(len(ids), bool)
    in_study[cohort.frame.positions] = True
    return {
        "settings": vars(settings)
        | {
            "sampler": sampler_name(sampler),
            "penalty": _penalty_fields(as_penalty(settings.penalty), design),
        },
        "own_sampler": type(sampler) not in SAMPLERS.values(),
        "design": design.to_dict(),
        "proxy": proxy and {"text": proxy.text, **proxy.to_dict()},
        "outcome": cohort.outcome.columns,
        "id_name": None if ids.name is None else str(ids.name),
        "id_is_column": cohort.id_is_column,
        "columns": list(cohort.table.columns),
        "ids": plain_ids(ids),
        "left_out": np.flatnonzero(~in_study).tolist(),
        "checksums": {name: checksum(values) for name, values in cohort.sources.items()},
    }


def restore(
    study: dict[str, Any], data: Any, sampler: Sampler | None, arrays: dict[str, Any]
) -> tuple[Cohort, Settings]:
    """The study's cohort and settings, if the data is what it began with."""
    saved = study["settings"]
    if study["own_sampler"] and sampler is None:
        raise ArcsurvError(
            f"This study has a sampler of your own, {saved['sampler']}: pass sampler=."
        )
    if sampler is not None and sampler_name(sampler_from(sampler)) != saved["sampler"]:
        raise ArcsurvError(f"This study's sampler is {saved['sampler']}, and cannot be changed.")
    kind = KernelElasticNet if "sigma" in saved["penalty"] else ElasticNet
    options = {"sampler": sampler or saved["sampler"], "penalty": kind(**saved["penalty"])}
    # Rebuilding the design and the proxy refuses a formula that would run the file's own code.
    formula, proxy = Design.from_dict(study["design"]).formula, study["proxy"]
    if formula is None:
        cohort = Cohort.from_arrays(arrays.pop("y", None), data, **arrays)
        _check_ids(study["ids"], plain_ids(cohort.frame.source_index))
        _check_sources(study["checksums"], cohort.sources)
    else:
        if arrays:
            raise ArcsurvError(f"A study of a formula opens without {first_few(arrays)}.")
        id = study["id_name"] if study["id_is_column"] else None
        table = _as_at_first(study, by_id(data, id))
        text = proxy and Outcome(parse_expression(proxy["text"]), proxy).text
        added = [name for name in table if name not in study["columns"]]
        cohort = Cohort.from_formula(formula, table, id, text, exclude=added)
    return cohort, Settings(**saved | options)


def _as_at_first(study: dict[str, Any], table: pd.DataFrame) -> pd.DataFrame:
    """The table in the study's order, less the outcomes that it has gained since."""
    ids = plain_ids(table.index)
    _check_ids(study["ids"], ids, in_order=False)
    if ids != study["ids"]:
        table = table.take(pd.Index(ids).get_indexer(study["ids"]))
    checksums = study["checksums"]
    _check_sources(checksums, {name: table[name] for name in checksums if name in table})
    table = table[list(dict.fromkeys([*(n for n in study["columns"] if n in table), *table]))]
    gained = [name for name in study["outcome"] if name in table and name not in checksums]
    return table.assign(**{name: table[name].iloc[:0].reindex(table.index) for name in gained})


def _check_ids(then: list[Any], now: list[Any], in_order: bool = True) -> None:
    if then == now:
        return
    old, new = set(then), set(now)
    lost, gained = [key for key in then if key not in new], [key for key in now if key not in old]
    faults = [
        f"{len(ids):,} ids are {word} ({first_few(map(repr, ids))})"
        for word, ids in (("missing", lost), ("new", gained))
        if ids
    ]
    if faults:
        _refuse([f"it has {len(now):,} rows for {len(then):,}", *faults])
    if in_order:
        _refuse(["the rows are in another order"])


def _check_sources(checksums: dict[str, str], sources: dict[str, Any]) -> None:
    faults = [f"{name} is missing" for name in checksums if name not in sources]
    for name, values in sources.items():
        if checksum(values) != checksums.get(name):
            faults.append(f"{name} has other values" if name in checksums else f"{name} is new")
    if faults:
        _refuse(faults)


def _refuse(faults: list[str]) -> None:
    raise ArcsurvError(
        f"The data differs from what the study began with: {'; '.join(faults[:20])}. Open it with "
        "the original data; arcsurv.active.read_labels(path) gives the labels without any."
    )


def checksum(values: Any) -> str:
    """SHA-256 of a column or a matrix, the same for any dtype that holds the same values."""
    digest = hashlib.sha256()
    for part in _canonical(values):
        digest.update(part)
    return digest.hexdigest()


def _canonical(values: Any) -> Iterator[bytes]:
    if sparse.issparse(values):
        for part in (values.indptr, values.indices, values.data):
            yield from _canonical(part[:, None])
        return
    if isinstance(values, pd.DataFrame):
        values = values.to_numpy()
    if np.ndim(values) == 2:
        values = np.asarray(values)
        for rows in spans(len(values), CHUNK_CELLS // max(1, values.shape[1])):
            yield from _canonical(values[rows].ravel())
        return
    column = read_column(values, str(getattr(values, "name", "A column")))
    if isinstance(column, Factor):
        column = column.with_levels(column.present())
        yield json.dumps(column.levels).encode()
        column = column.codes
    elif column.dtype.kind in "mM":
        origin = np.zeros((), column.dtype)
        column = (column - origin) / np.timedelta64(1, "s")
    numbers = column.astype(np.float64) + 0.0  # no negative zero
    numbers[np.isnan(numbers)] = np.nan  # and one kind of NaN
    yield numbers.astype("<f8", copy=False).tobytes()


def _penalty_fields(penalty: ElasticNet, design: Design) -> dict[str, Any]:
    fields = vars(penalty).copy()
    if penalty.factor is not None:
        fields["factor"] = penalty.factors(design, len(design.names))
    if isinstance(kernel := fields.get("kernel"), pd.DataFrame):
        named = set(kernel.index) == set(design.names)
        fields["kernel"] = (kernel.loc[design.names, design.names] if named else kernel).to_numpy()
    return fields
