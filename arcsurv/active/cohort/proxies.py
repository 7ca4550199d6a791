"""What the user passes as `proxy=`: one or several outcomes, and scores with no time."""

from numbers import Real
from typing import Any, TypeAlias

import pandas as pd

from arcsurv.arrays import Floats
from arcsurv.columns import as_numbers, read_column
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Outcome
from arcsurv.formula.table import Table
from arcsurv.surv import Surv

ProxyValues: TypeAlias = Surv | Floats


def proxies_in(table: pd.DataFrame, proxy: Any) -> list[tuple[Outcome | str, ProxyValues]]:
    """Each proxy as it is named, by a formula's Surv() or as a column, with its values."""
    proxies: list[tuple[Outcome | str, ProxyValues]] = []
    for text in _listed(proxy):
        if not isinstance(text, str):
            raise ArcsurvError(
                'proxy must name columns, as in "Surv(coded_time, coded_event)" or "note_score".'
            )
        if text in table or "(" not in text:
            Table(table).require([text])
            proxies.append((text, _score(table[text], text)))
        else:
            outcome = Outcome.from_text(text).settled_by(table)
            proxies.append((outcome, outcome.read(table)))
    return proxies


def columns_of(term: Outcome | str) -> list[str]:
    """The data's columns that a proxy is made of."""
    return [term] if isinstance(term, str) else term.columns


def array_proxies(proxy: Any) -> list[ProxyValues]:
    """Those of a study of arrays: each is a Surv, or one number a row."""
    return [one if isinstance(one, Surv) else _score(one, "proxy") for one in _listed(proxy)]


def _listed(proxy: Any) -> list[Any]:
    if isinstance(proxy, list | tuple) and not any(isinstance(one, Real) for one in proxy):
        return list(proxy)
    return [] if proxy is None else [proxy]


def _score(values: Any, name: str) -> Floats:
    return as_numbers(read_column(values, name), name).copy()
