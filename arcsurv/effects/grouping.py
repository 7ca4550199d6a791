"""Dividing the fitted rows into subgroups by one column of the data."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from arcsurv.arrays import dense
from arcsurv.columns import Factor, as_factor, as_numbers
from arcsurv.effects.variables import Reader
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.matrices import NumberedColumns
from arcsurv.frame import Frame

_MOST_VALUES = 10  # a number with more is split at its median
_MOST_SUBGROUPS = 50


@dataclass(frozen=True)
class Grouping:
    """A column's levels, or its two sides of a `cut`. Each imputation has its own members."""

    name: str
    levels: list[Any]
    cut: float | None = None

    @classmethod
    def of(cls, reader: Reader, name: str, variable: str) -> Self:
        """The subgroups that a column makes, for the effect of `variable`."""
        if name not in reader or name == variable:
            raise ArcsurvError(
                f"by must name columns of the data other than {variable}, not {name!r}."
            )
        outcome = reader.frame.design.outcome
        if outcome is not None and name in outcome.columns:
            raise ArcsurvError(f"{name} is part of the outcome. Use what is known at baseline.")
        column = reader[name]
        levels = as_factor(column).present()
        if not isinstance(column, Factor) and len(levels) > _MOST_VALUES:
            numbers = as_numbers(column, name)
            cut = min(np.nanmedian(numbers), numbers[numbers < np.nanmax(numbers)].max())
            return cls(name, [f"up to {cut:.4g}", f"over {cut:.4g}"], float(cut))
        if not 1 < len(levels) <= _MOST_SUBGROUPS:
            raise ArcsurvError(
                f"{name} makes {len(levels):,} subgroups of the fitted rows ({first_few(levels)}). "
                f"Use a column that makes 2 to {_MOST_SUBGROUPS}."
            )
        return cls(name, levels)

    def groups(self, reader: Reader) -> Factor:
        """Each fitted row's subgroup, or -1 where the column is missing."""
        if self.cut is None:
            return as_factor(reader[self.name]).with_levels(self.levels)
        numbers = as_numbers(reader[self.name], self.name)
        return Factor(np.where(np.isnan(numbers), -1, numbers > self.cut), self.levels)

    def interacting(self, columns: list[int], frame: Frame) -> Frame:
        """The frame with indicators of the later subgroups, and their products with `columns`."""
        X, design = dense(frame.X), copy(frame.design)
        indicators = self.groups(Reader(frame)).codes[:, None] == np.arange(1, len(self.levels))
        products = (indicators[:, :, None] * X[:, None, columns]).reshape(len(X), -1)
        added = [f"{self.name}[T.{level}]" for level in self.levels[1:]]
        added += [f"{design.names[j]}:{level}" for level in added for j in columns]
        names = [*design.names, *added]
        design.covariates = NumberedColumns(len(names))
        design.covariates.names = names
        return replace(frame, X=np.hstack([X, indicators, products]), design=design)
