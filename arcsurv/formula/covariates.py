"""From terms and a table to the design matrix, and the names of its columns."""

from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, product
from math import prod
from typing import Any

import numpy as np

from arcsurv.arrays import Floats, Ints, Matrix
from arcsurv.columns import Factor, Level, as_factor, as_numbers, is_duration, is_logical
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.assembly import DenseMatrix, SparseMatrix
from arcsurv.formula.evaluation import Evaluator
from arcsurv.formula.factors import check_text, recode
from arcsurv.formula.functions.bases import check_width
from arcsurv.formula.functions.contrasts import code_levels
from arcsurv.formula.missing import MissingValues, not_finite
from arcsurv.formula.syntax import Node, columns_in, label
from arcsurv.formula.table import RemoteTable, Table, Tile
from arcsurv.formula.terms import RightSide, Term
from arcsurv.formula.time_functions import TimeFunctions
from arcsurv.linalg.chunks import IN_CACHE
from arcsurv.surv import in_days

MAX_TERM_COLUMNS = 1_000_000
_SPARSE_FROM_COLUMNS = 200
_SPARSE_DENSITY = 0.1


@dataclass
class Reading:
    """A table's covariates in every row, complete or not."""

    table: Table
    plain: list[str]  # numeric columns that are terms by themselves, and are read together
    tiles: list[Tile]  # those columns, if they were kept: in a small or a scattered table
    values: Mapping[Node, Any]  # the other terms' variables


class Covariates:
    """The terms of a model, with the levels and widths that their variables had at the fit."""

    def __init__(
        self, side: RightSide, evaluator: Evaluator, time: TimeFunctions | None = None
    ) -> None:
        self.side, self.evaluator, self.time = side, evaluator, time or TimeFunctions(RightSide([]))
        self.levels: dict[str, list[Level]] = {}  # of factors, by label
        self.widths: dict[str, int] = {}  # of bases, by label
        self.logicals: list[str] = []  # the labels of truth values, other than plain columns

    def to_dict(self) -> dict[str, Any]:
        """What the fit settled, as JSON can hold it."""
        for name, levels in self.levels.items():
            if any(isinstance(level, float) and not np.isfinite(level) for level in levels):
                raise ArcsurvError(f"{name} has an infinite level, which cannot be saved.")
        return deepcopy({"levels": self.levels, "widths": self.widths, "logicals": self.logicals})

    def restore(self, saved: dict[str, Any]) -> None:
        """Take back what `to_dict` gave."""
        self.levels = {name: list(dict.fromkeys(kept)) for name, kept in saved["levels"].items()}
        self.widths = {name: check_width(name, width) for name, width in saved["widths"].items()}
        self.logicals = list(map(str, saved["logicals"]))

    def read(self, table: Table, missing: MissingValues) -> Reading:
        """Compute the variables, and record their missing values."""
        terms = self.side.terms
        lone = [term[0] for term in terms if len(term) == 1 and type(term[0]) is str]
        table.require(lone)
        plain = [name for name in table.numeric(lone) if name not in self.levels]
        easy = set(zip(plain)) if len(plain) < len(terms) else None
        others = [] if easy is None else [term for term in terms if term not in easy]
        tiles = table.scan(plain, missing)
        variables = dict.fromkeys(chain.from_iterable(others))
        values = table.variables(variables, lambda v: self.evaluator.column(v, table, missing))
        return Reading(table, plain, tiles, values)

    def learn(self, reading: Reading, rows: Ints) -> list[str]:
        """Keep the levels that these rows have. Gives notes for the summary."""
        table = reading.table
        for node, value in reading.values.items():
            if is_logical(value):
                self.logicals.append(label(node))
            elif isinstance(value, Factor):
                if not value.declared and isinstance(node, str):
                    check_text(value[rows], label(node), table.index[rows])
                self.levels[label(node)] = value[rows].present()
            elif value.ndim == 2:
                self.widths[label(node)] = value.shape[1]
        if reading.values and self.width > len(set(self.names)):
            twice = Counter(self.names).most_common(1)[0][0]
            raise ArcsurvError(f"Two columns would be named {twice!r}. Rename the data's column.")
        return [in_days(name) for name in columns_in(*reading.values) if is_duration(table[name])]

    def matrix(self, reading: Reading, rows: Ints, dtype: np.dtype | None = None) -> Matrix:
        """The design matrix of these rows, in `dtype` if that changes no value.

        A large table that already holds the matrix lends it.
        """
        table, dtype = reading.table, self._type_for(reading, rows) if dtype is None else dtype
        if isinstance(table, RemoteTable):
            return table.coded(self, rows, dtype)
        as_stored = len(rows) == len(table) and not (reading.values or reading.tiles)
        if as_stored and (view := table.view(reading.plain)) is not None:
            return view
        shape = len(rows), self.width
        X = SparseMatrix(*shape) if self._is_sparse else DenseMatrix(*shape, dtype)
        starts = dict(zip(self.side.terms, self._starts))
        places = np.array(list(map(starts.pop, zip(reading.plain))), dtype=np.int64)
        for top, some, block in reading.tiles or table.tiles(reading.plain):
            first, last = np.searchsorted(rows, [top, top + len(block)])
            kept = block if last - first == len(block) else block[rows[first:last] - top]
            X.put_block(first, places[some], kept)
        self._put_terms(X, starts, reading, rows)
        return X.finish()

    def _type_for(self, reading: Reading, rows: Ints) -> np.dtype:
        """float64, unless the matrix is large and most of its columns are narrow, as genotypes."""
        table, plain = reading.table, reading.plain
        if self.time or len(rows) * self.width <= IN_CACHE:
            return np.dtype(float)
        return np.dtype(np.int8 if 2 * table.narrow(plain).sum() > self.width else float)

    def _put_terms(
        self, X: DenseMatrix | SparseMatrix, starts: dict[Term, int], reading: Reading, rows: Ints
    ) -> None:
        """Write the terms that are not plain columns, each from its start."""
        values = {node: self._clean(node, reading, rows) for node in reading.values}
        for term, start in starts.items():
            variables = []
            for node, (levels, skip) in self._coding(term).items():
                value = values[node]
                if levels and not isinstance(value, Factor):  # truth values, a column for each
                    value = recode(as_factor(value), levels, label(node), reading.table.index[rows])
                if skip and label(node) in self._contrasts:
                    coded = np.column_stack(list(self._contrasts[label(node)].values()))
                    value, skip = coded[as_factor(value).codes], False
                variables.append((value, skip))
            if suffixes := self._time_suffixes(term):
                variables.append((np.ones((len(rows), len(suffixes))), False))
            written = X.put_term(start, variables)
            if len(term) > 1 and (overflowed := _not_finite(written)).any():
                raise not_finite(_name(term), overflowed, reading.table.index[rows])

    def _clean(self, node: Node, reading: Reading, rows: Ints) -> Factor | Floats:
        """A variable in these rows, coded as at the fit."""
        name, value, index = label(node), reading.values[node], reading.table.index
        if len(rows) < len(value):
            value, index = value[rows], index[rows]
        if name in self.levels:
            value = recode(as_factor(value), self.levels[name], name, index)
            undefined = value.codes < 0
        else:
            value = as_numbers(value, name, index)
            shape = (len(rows), self.widths[name]) if name in self.widths else (len(rows),)
            if len(rows) and value.shape != shape:
                raise ArcsurvError(f"{name} does not give as many columns as it did at the fit.")
            value = value.reshape(shape)
            undefined = _not_finite(value)
        if undefined.any():
            raise not_finite(name, undefined, index)
        return value

    @cached_property
    def _contrasts(self) -> dict[str, dict[str, Floats]]:
        """The columns of each factor that is not coded against a reference level."""
        memory, engine = self.evaluator.memory, self.evaluator.engine
        return {
            name: code_levels(memory[name]["contrast"], levels, engine)
            for name, levels in self.levels.items()
            if "contrast" in memory.get(name, ()) and len(levels) > 1
        }

    def _coding(self, term: Term) -> dict[Node, tuple[list[Level], bool]]:
        """The variables in R's order, each with its levels, if any, and whether it loses the first.

        A lone level is kept. Truth values are one 0/1 column, except where R's rule keeps every
        level of a factor, as in `age:smoker` without `age`.
        """
        coding: dict[Node, tuple[list[Level], bool]] = {}
        for node, reduced in (self.side.codings.get(term) or {term[0]: True}).items():
            in_full = not reduced and label(node) in self.logicals
            levels: list[Level] = [False, True] if in_full else self.levels.get(label(node), [])
            coding[node] = (levels, reduced and len(levels) > 1)
        return coding

    def _time_suffixes(self, term: Term) -> list[str]:
        return self.time.suffixes.get(label(term[0]), [])

    def _is_simple(self, term: Term) -> bool:
        name = label(term[0])
        has_parts = name in self.levels or name in self.widths or self._time_suffixes(term)
        return len(term) == 1 and not has_parts

    def _dense_width(self, name: str, skip: bool) -> int:
        """How many columns a basis or a contrast fills in each row; 0 for other variables."""
        return self.widths.get(name) or len(self._contrasts.get(name, ()) if skip else ())

    def _width(self, term: Term) -> int:
        width = (len(self._time_suffixes(term)) or 1) * prod(
            self._dense_width(label(node), skip) or len(levels) - skip or 1
            for node, (levels, skip) in self._coding(term).items()
        )
        if width > MAX_TERM_COLUMNS:
            raise ArcsurvError(
                f"{_name(term)} would have {width:,} columns, and the limit for a term is "
                f"{MAX_TERM_COLUMNS:,}. Merge levels, or cross fewer factors."
            )
        return width

    @cached_property
    def _starts(self) -> list[int]:
        """Each term's first column, and then the number of columns."""
        if not (self.levels or self.widths or self.logicals or self.time):
            return list(range(len(self.side.terms) + 1))
        widths = (1 if self._is_simple(term) else self._width(term) for term in self.side.terms)
        return list(accumulate(widths, initial=0))

    @property
    def columns(self) -> list[str]:
        """The data's columns that the terms read."""
        return columns_in(*chain.from_iterable(self.side.terms))

    @property
    def width(self) -> int:
        """The number of columns."""
        return self._starts[-1]

    @property
    def _is_sparse(self) -> bool:
        if self.time:
            return False
        if self.width < _SPARSE_FROM_COLUMNS or len(self.side.terms) > _SPARSE_DENSITY * self.width:
            return False
        filled = sum(
            prod(self._dense_width(label(v), True) or 1 for v in term) for term in self.side.terms
        )
        return filled <= _SPARSE_DENSITY * self.width

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """Each term's columns."""
        spans = zip(self.side.terms, self._starts, self._starts[1:])
        return {_name(term): list(range(start, stop)) for term, start, stop in spans}

    @cached_property
    def variables(self) -> dict[str, list[str]]:
        """The data's columns that each term is made from."""
        return {_name(term): columns_in(*term) for term in self.side.terms}

    @cached_property
    def names(self) -> list[str]:
        """The columns' names, as in statsmodels."""
        names = []
        for term in self.side.terms:
            if self._is_simple(term):
                names.append(label(term[0]))
                continue
            slowest_first = list(self._coding(term).items())[::-1]
            order = [[node for node, _ in slowest_first].index(node) for node in term]
            cells = product(*(self._names_of(label(node), *how) for node, how in slowest_first))
            own = [":".join(cell[place] for place in order) for cell in cells]
            names += [name + suffix for suffix in self._time_suffixes(term) or [""] for name in own]
        return names

    @property
    def timed_columns(self) -> list[int]:
        """The columns of the tt() terms."""
        return [j for name in self.time.suffixes for j in self.terms[name]]

    @cached_property
    def untimed_names(self) -> list[str]:
        """The columns' names, with those of a tt() term as they would be without it."""
        names = list(self.names)
        for name, suffixes in self.time.suffixes.items():
            columns = self.terms[name]
            for j, suffix in zip(columns, np.repeat(suffixes, len(columns) // len(suffixes))):
                part = names[j].removeprefix(name).removesuffix(suffix)
                names[j] = self.time.variable_of(name) + part
        return names

    def multipliers(self, times: Floats) -> Floats:
        """What each column is multiplied by, a row a time: its g(t) in a tt() term, else 1."""
        g = np.ones((len(times), self.width))
        for name in self.time.suffixes:
            columns, own = self.terms[name], self.time.at(name, times)
            g[:, columns] = own.repeat(len(columns) // own.shape[1], axis=1)
        return g

    def _names_of(self, name: str, levels: list[Level], skip: bool) -> list[str]:
        if name in self.widths:
            return [f"{name}[{place + 1}]" for place in range(self.widths[name])]
        if skip and name in self._contrasts:
            return [name + suffix for suffix in self._contrasts[name]]
        return [f"{name}[{'T.' * skip}{level}]" for level in levels[skip:]] or [name]


def _not_finite(values: Floats) -> np.ndarray:
    finite = np.isfinite(values)
    return ~np.asarray(finite if values.ndim == 1 else finite.all(axis=1))


def _name(term: Term) -> str:
    return ":".join(map(label, term))
