"""What each missing value is predicted from, and the donors that chained equations find for it."""

from collections.abc import Iterator

import numpy as np

from arcsurv.arrays import Floats, Ints
from arcsurv.checks import check_size
from arcsurv.columns import Column, Factor, as_factor, as_numbers, is_missing
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.table import Table
from arcsurv.frame import Incomplete
from arcsurv.risk.riskset import RiskSets
from arcsurv.surv import Surv

MAX_PREDICTORS = 500
_ROUNDS = 5  # of the chain before each imputation, as in R's mice


class Predictors:
    """A frame's variables as standardised columns.

    With `informed`, the outcome and the auxiliary variables are among them. Without, they are as
    they would be for a new patient.
    """

    def __init__(
        self,
        incomplete: Incomplete,
        weights: Floats,
        subject: Ints | None,
        positions: Ints,
        informed: bool,
    ) -> None:
        table = Table(incomplete.table)
        names = [
            name for name in incomplete.modelled if informed or name not in incomplete.auxiliary
        ]
        columns = {n: as_factor(table[n]) if n in incomplete.factors else table[n] for n in names}
        self.width = sum(map(_width, columns.values()))
        if self.width > MAX_PREDICTORS:
            raise too_wide(self.width, sorted(names, key=lambda name: -_width(columns[name])))
        check_size("The imputation's table", len(table), self.width, "Use fewer variables.")
        self.counts = {name: int((~is_missing(column)).sum()) for name, column in columns.items()}
        if empty := [name for name, count in self.counts.items() if not count]:
            raise ArcsurvError(
                f"{first_few(empty)} has no value in any row that is used, so there is nothing to "
                "impute it from. Leave it out."
            )
        self._coded = {name: _coded(column) for name, column in columns.items()}
        self._outcome = np.empty((len(table), 0))
        if informed:
            self._outcome = _outcome_columns(incomplete.y, weights)
            self.width += self._outcome.shape[1]
        self._subject, self._first = _subjects(subject, incomplete.y)
        self._copies = np.bincount(positions)[positions]  # in a bootstrap sample

    def check_rows(self) -> None:
        """Refuse a variable with too few values for its regression on all the others."""
        for name, count in self.counts.items():
            if count < len(self._copies) and count <= self.width + 1:
                raise ArcsurvError(
                    f"{name} has {count:,} values, too few to model from {self.width:,} columns. "
                    "Leave it out, use fewer variables, or impute elsewhere and give the fits to "
                    "arcsurv.pool."
                )

    def donors(self, rng: np.random.Generator, count: int = 1) -> Iterator[dict[str, Ints]]:
        """For each incomplete variable, the row whose value each row takes: `count` draws.

        A variable that is the same in all of a subject's rows is imputed once for the subject.
        """
        coded, subject, first = self._coded, self._subject, self._first
        if len(first) == len(subject):
            yield from _draws(coded, self._outcome, rng, count)
            return
        fixed = {
            n: v[first] for n, v in coded.items() if np.array_equal(v, v[first][subject], True)
        }
        varying = {name: values for name, values in coded.items() if name not in fixed}
        totals = [np.bincount(subject, column / self._copies) for column in self._outcome.T]
        at_entry = [np.nan_to_num(values[first]) for values in varying.values()]
        beside = np.column_stack([np.empty((len(first), 0)), *totals, *at_entry])
        for by_subject in _draws(fixed, beside, rng, count):
            drawn = {name: first[donors][subject] for name, donors in by_subject.items()}
            known = [coded[name][drawn.get(name, slice(None))] for name in fixed]
            yield drawn | next(_draws(varying, np.column_stack([self._outcome, *known]), rng, 1))


def too_wide(width: int, names: list[str]) -> ArcsurvError:
    """The refusal of more columns than the regressions can hold."""
    return ArcsurvError(
        f"The imputation would model {width:,} columns (from {first_few(names)}), and the limit is "
        f"{MAX_PREDICTORS}. Use fewer variables, or impute elsewhere and use arcsurv.pool."
    )


def _draws(
    coded: dict[str, Floats], beside: Floats, rng: np.random.Generator, count: int
) -> Iterator[dict[str, Ints]]:
    from arcsurv.imputation.chain import Chain

    incomplete = {name: values for name, values in coded.items() if np.isnan(values[:, 0]).any()}
    if not incomplete:
        yield from [{}] * count
        return
    complete = np.column_stack([beside, *(coded[name] for name in coded if name not in incomplete)])
    chain = Chain(list(incomplete.values()), complete, rng)
    chain.update_all(_ROUNDS - 1)
    for _ in range(count):
        chain.update_all(1)
        yield {name: donors.copy() for name, donors in zip(incomplete, chain.donors.values())}


def _width(column: Column) -> int:
    return max(len(column.present()) - 1, 1) if isinstance(column, Factor) else 1


def _coded(column: Column) -> Floats:
    """A standardised column; or for a factor of over two levels, an indicator for each."""
    if not isinstance(column, Factor):
        dates = column.dtype.kind == "M"
        return _standardised(as_numbers(column - np.datetime64(0, "s") if dates else column, "it"))
    present = np.flatnonzero(column.counts())
    indicators = np.where(column.codes[:, None] < 0, np.nan, column.codes[:, None] == present)
    return indicators if len(present) > 2 else _standardised(indicators[:, 0])


def _standardised(values: Floats) -> Floats:
    values = np.where(np.isinf(values), np.nan, values)
    values = values / (np.nanmax(abs(values)) or 1)  # so that no square overflows
    return ((values - np.nanmean(values)) / (np.nanstd(values) or 1))[:, None]


def _outcome_columns(y: Surv, weights: Floats) -> Floats:
    """For each cause, its indicator and its Nelson-Aalen hazard over the row's follow-up.

    These make the imputation agree with a hazards model (White and Royston, 2009, Stat Med 28,
    1982-1998). An interval stands at its middle, and weights that vary are a predictor too.
    """
    stop = y.stop if y.after is None else (y.after + y.stop) / 2
    events = [y.event] if y.cause is None else [y.cause == k for k in np.unique(y.cause[y.event])]
    columns = [weights] if np.ptp(weights) else []
    for event in events:
        sets = RiskSets(Surv.from_clean(stop, event, y.start), None, weights)
        cumhaz = np.append(0, np.cumsum(sets.dead_weight / sets.at_risk(weights)))
        columns += [event.astype(np.float64), cumhaz[sets.last] - cumhaz[sets.first]]
    return np.column_stack([np.empty((len(y), 0)), *map(_standardised, columns)])


def _subjects(subject: Ints | None, y: Surv) -> tuple[Ints, Ints]:
    """Each row's subject, from 0, and each subject's earliest row."""
    if subject is None:
        return np.arange(len(y)), np.arange(len(y))
    order = np.argsort(y.stop, kind="stable")
    subjects, first = np.unique(subject[order], return_index=True)
    return subjects.searchsorted(subject), order[first]
