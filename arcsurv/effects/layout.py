"""Which columns of the design each of the data's variables has made."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from arcsurv.columns import Column
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula import Design
from arcsurv.formula.covariates import Covariates
from arcsurv.formula.missing import MissingValues
from arcsurv.formula.syntax import Node, columns_in, label
from arcsurv.formula.table import Table


class Layout:
    """The terms of a design, by variable.

    Attributes
    ----------
    terms : list of (variables, columns)
    nodes : dict
        The expressions of each variable, such as `log(bili)`, in the formula's order.
    plain : dict
        The one column of each variable that enters only as itself.
    """

    def __init__(self, design: Design) -> None:
        self._covariates, self.width = design.covariates, len(design.names)
        from_table = isinstance(design.covariates, Covariates)
        terms = design.covariates.side.terms if from_table else list(zip(design.names))
        self.levels: dict[str, list[Any]] = design.covariates.levels if from_table else {}
        self.logicals: list[str] = design.covariates.logicals if from_table else []
        self.bases = set(design.covariates.widths if from_table else ())
        self._strata = columns_in(*design.covariates.side.strata) if from_table else []
        self.terms: list[tuple[list[str], list[int]]] = []
        self.nodes: dict[str, list[Node]] = defaultdict(list)
        self.columns: dict[str, list[int]] = defaultdict(list)
        self.basis_columns: list[int] = []
        crossed: dict[frozenset[str], list[str]] = {}
        for term, columns in zip(terms, design.terms.values()):
            names = columns_in(*term)
            self.terms.append((names, columns))
            for name in names:
                self.columns[name] += columns
                self.nodes[name] += [
                    node
                    for node in term
                    if name in columns_in(node) and node not in self.nodes[name]
                ]
            if self.bases.intersection(map(label, term)):
                self.basis_columns += columns
            if min(len(term), len(names)) > 1:
                crossed.setdefault(frozenset(names), names)
        self.interactions = list(crossed.values())
        self.plain = {
            name: own[0]
            for name, own in self.columns.items()
            if len(own) == 1 and design.names[own[0]] == name and name not in self.levels
        }

    @cached_property
    def with_effects(self) -> list[str]:
        """The variables but those that are only strata, whose own effect is in the baseline."""
        alone = {names[0] for names, _ in self.terms if len(names) == 1}
        return [name for name in self.columns if name in alone or name not in self._strata]

    @property
    def is_additive(self) -> bool:
        """Whether each coefficient is an effect by itself: no spline, power or interaction."""
        several = any(len(nodes) > 1 for nodes in self.nodes.values())
        return not (several or self.basis_columns or self.interactions)

    def partners(self, name: str) -> list[str]:
        """The variables on whose values this one's effect depends."""
        if name in self.plain:
            return []
        shared = (other for names, _ in self.terms if name in names for other in names)
        return [other for other in dict.fromkeys(shared) if other != name]

    def require(self, name: object, *, effect: bool = True) -> str:
        """Refuse a name that is no variable; without `effect`, a variable of the strata will do."""
        known = self.with_effects if effect else [*self.columns, *self._strata]
        if str(name) in known:
            return str(name)
        why = "makes strata, and has no effect" if str(name) in self._strata else "is no variable"
        raise ArcsurvError(
            f"{name!r} {why} in this model. Name a column of the data that its terms use: "
            f"{first_few(self.with_effects, 20)}."
        )

    def evaluate(self, node: Node, table: pd.DataFrame) -> Column:
        """An expression's value in each row, with the knots and levels of the fit."""
        return self._covariates.evaluator.evaluate(node, Table(table))

    def rows(self, table: Mapping[str, Collection[Any]], count: int) -> sparse.csr_array:
        """The design's rows for these values. A plain variable that is left out is 0."""
        given = {name: table[name] for name in table if name in self.plain}
        for name, values in given.items():
            if not all(isinstance(x, Real | np.bool_) and math.isfinite(x) for x in values):
                raise ArcsurvError(f"{name} must be a finite number, not {first_few(set(values))}.")
        numbers = sparse.coo_array(np.array(list(given.values()), float).reshape(-1, count).T)
        columns = np.array([self.plain[name] for name in given], np.int64)[numbers.col]
        rows = sparse.csr_array((numbers.data, (numbers.row, columns)), (count, self.width))
        if len(self.plain) == len(self.columns):
            return rows
        others = pd.DataFrame({name: table[name] for name in table if name not in self.plain})
        zeros = pd.DataFrame(0.0, others.index, list(self.plain))
        missing = MissingValues(others.index)
        reading = self._covariates.read(Table(pd.concat([others, zeros], axis=1)), missing)
        if missing.rows.any():
            raise ArcsurvError(f"Give {first_few(missing.counts)} a value that is not missing.")
        return rows + sparse.csr_array(self._covariates.matrix(reading, np.arange(count)))
