"""The cohort of a study that is reopened, and how its data differs from what the file knows."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.cohort.ids import by_id, plain_ids
from arcsurv.active.storage import format_1
from arcsurv.active.storage.column_types import blank_text, respelled, with_type
from arcsurv.active.storage.fingerprint import changes
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import Design, Outcome, as_dataframe
from arcsurv.formula.syntax import parse_expression


@dataclass
class Comparison:
    """Reads the data that was passed to `open`, and refuses what the study cannot take.

    `saved` is the study's description. With `amend`, rows may be added and covariates corrected.
    """

    saved: dict[str, Any]
    amend: bool
    new_ids: list[Any] = field(default_factory=list)
    corrected_ids: list[Any] = field(default_factory=list)
    corrected_columns: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._ids = np.array(self.saved["ids"], object)
        self._rows = np.delete(np.arange(len(self._ids)), self.saved["left_out"])
        self._is_format_1 = "fingerprint" not in self.saved
        digest = (
            self.saved["checksums"] if self._is_format_1 else self.saved["fingerprint"]["columns"]
        )
        self._names = list(digest)

    def cohort(self, data: Any, arrays: dict[str, Any]) -> Cohort:
        """The cohort, with the study's rows first and in their order."""
        # Rebuilding the design refuses a formula that would run the file's own code.
        formula = Design.from_dict(self.saved["design"]).formula
        if formula is not None and arrays:
            raise ArcsurvError(f"A study of a formula opens without {first_few(arrays)}.")
        cohort = self._of_arrays(data, arrays) if formula is None else self._of_table(formula, data)
        if formula is not None:
            self._check_rows(cohort)
        return cohort

    def _of_arrays(self, X: Any, arrays: dict[str, Any]) -> Cohort:
        has_causes = self.saved["settings"].get("cause") is not None
        cohort = Cohort.from_arrays(arrays.pop("y", None), X, has_causes, **arrays)
        places = self._places_of(plain_ids(cohort.frame.source_index))
        if (places != np.arange(len(places))).any():
            _refuse(["the rows are in another order, or new ones are not at the end"])
        self._check_rows(cohort)
        if self._is_format_1:
            self._compare(format_1.array_sources(cohort, len(self._ids), len(self._rows)))
        else:
            self._compare({name: v[: len(self._rows)] for name, v in cohort.sources.items()})
        return cohort

    def _of_table(self, formula: str, data: Any) -> Cohort:
        saved, id = self.saved, self.saved["id_column"]
        row_id, data = None if saved["has_subjects"] else id, as_dataframe(data)
        if row_id is None and (name := saved["id_name"]) in data and name not in saved["columns"]:
            data = data.set_index(name)  # an index comes back from a file as a column
        table = self._in_order(by_id(data, id, saved["has_subjects"]), row_id)
        if self._is_format_1 and len(table) == len(self._ids):
            table = self._restored(table)
        as_given, table = table, self._with_blank_levels(table)
        types = {n: kind for n, kind in saved.get("types", {}).items() if n in table}
        table = table.assign(**{n: with_type(table[n], kind) for n, kind in types.items()})
        known = as_given.iloc[: len(self._ids)] if self._is_format_1 else table.iloc[self._rows]
        self._compare({name: known[name] for name in self._names if name in known})
        if self.amend:  # a row that was left out may now be complete, and joins at the end
            others = np.delete(np.arange(len(table)), self._rows)
            table = table.take(np.append(self._rows, others))
        table = table[list(dict.fromkeys([*(n for n in saved["columns"] if n in table), *table]))]
        gained = [n for n in saved["outcome"] if n in table and n not in self._names]
        table = table.assign(**{n: table[n].iloc[:0].reindex(table.index) for n in gained})
        added = [n for n in table if n not in saved["columns"]]
        return Cohort.from_formula(formula, table, id, _checked_proxies(saved), exclude=added)

    def _restored(self, table: pd.DataFrame) -> pd.DataFrame:
        """Format 1 records no types, so they are guessed, and checked by its exact checksums."""
        levels = Design.from_dict(self.saved["design"]).covariates.levels
        columns = {
            name: format_1.restored(table[name], digest, levels.get(name, []))
            for name, digest in self.saved["checksums"].items()
            if name in table
        }
        return table.assign(**columns)

    def _with_blank_levels(self, table: pd.DataFrame) -> pd.DataFrame:
        """A study begun under format 1 keeps its rows with blank text, which is a level there."""
        if self._is_format_1:
            used = [name for name in self._names if name in table]
            self.saved["blank_is_level"] = [name for name in used if blank_text(table[name]).any()]
        names = [name for name in self.saved.get("blank_is_level", ()) if name in table]
        filled = {n: table[n].astype(object).mask(blank_text(table[n]), "(blank)") for n in names}
        return table.assign(**filled)

    def _in_order(self, table: pd.DataFrame, id: str | None) -> pd.DataFrame:
        """The known rows in their order, and then any new ones."""
        ids = plain_ids(table.index)
        if ids == self.saved["ids"]:
            return table
        spelled = ids if set(ids) >= set(self.saved["ids"]) else respelled(ids, self.saved["ids"])
        if spelled is not ids and len(set(spelled)) == len(ids):
            table, ids = table.set_axis(pd.Index(spelled, name=table.index.name)), spelled
            table = table if id is None or id not in table else table.assign(**{id: table.index})
        places = self._places_of(ids)
        return table.take(np.append(places, np.delete(np.arange(len(ids)), places)))

    def _places_of(self, ids: list[Any]) -> Any:
        """Where each known id is among these."""
        places = pd.Index(ids, dtype=object).get_indexer(pd.Index(self._ids, dtype=object))
        lost = self._ids[places < 0].tolist()
        self.new_ids = np.delete(np.array(ids, object), places[places >= 0]).tolist()
        faults = [
            f"{len(some):,} ids are {word} ({first_few(map(repr, some))})"
            for word, some in (("missing", lost), ("new", self.new_ids))
            if some
        ]
        if lost:
            _refuse(faults, _KEEP_ROWS)
        if faults and not self.amend:
            _refuse(faults, _AMEND)
        return places

    def _compare(self, sources: dict[str, Any]) -> None:
        absent = [f"{name} is missing" for name in self._names if name not in sources]
        absent += [f"{name} is new" for name in sources if name not in self._names]
        if self._is_format_1:
            columns = format_1.changed_columns(self.saved["checksums"], sources)
        else:
            rows, columns = changes(self.saved["fingerprint"], sources)
            self.corrected_ids = [] if absent else self._ids[self._rows[rows]].tolist()
        self.corrected_columns = columns
        faults = [f"{name} has other values" for name in columns]
        if self.corrected_ids:
            faults.append(f"the ids at fault are {first_few(map(repr, self.corrected_ids))}")
        if absent:
            _refuse(absent + faults)
        exact = _EXACT * self._is_format_1
        if not set(self.saved["asked"]).isdisjoint(columns):
            _refuse(faults, f"{exact}An outcome is corrected with teach(), and not in the data.")
        if faults and not self.amend:
            _refuse(faults, exact + _AMEND)

    def _check_rows(self, cohort: Cohort) -> None:
        """Rows keep their numbers, so none may leave for a missing value."""
        then, now = self._ids[self._rows].tolist(), plain_ids(cohort.ids)
        if now[: len(then)] == then and (self.amend or len(now) == len(then)):
            return
        if lost := sorted(set(then) - set(now), key=str):
            _refuse([f"the ids {first_few(map(repr, lost))} now lack a covariate"], _KEEP_ROWS)
        joined = first_few(map(repr, sorted(set(now) - set(then), key=str)))
        remedy = "With arrays, add such a row at the end, under a new id." if self.amend else _AMEND
        _refuse([f"the ids {joined} were left out for a missing value, and now have it"], remedy)


_AMEND = "If covariates were corrected or patients added, pass amend=True."
_EXACT = (
    "A file of release 0.1.0 cannot tell a change in the last digit from a correction. Read a .csv "
    'file with float_precision="round_trip". A covariate that was computed again needs amend=True '
    "once, which keeps every label. "
)
_KEEP_ROWS = 'To take a patient out, keep the row as it was, and call skip(id, "ineligible").'


def _refuse(faults: list[str], remedy: str = "") -> NoReturn:
    raise ArcsurvError(
        f"The data differs from the study's: {'; '.join(faults[:20])}. {remedy}{' ' * bool(remedy)}"
        "The study opens with its own data, and arcsurv.active.read_labels(path) gives the labels "
        "without any."
    )


def _checked_proxies(saved: dict[str, Any]) -> list[str]:
    """Rebuilding a proxy from its saved form refuses one that would run the file's own code."""
    return [
        proxy if isinstance(proxy, str) else Outcome(parse_expression(proxy["text"]), proxy).text
        for proxy in saved["proxies"]
    ]
