"""A frame that keeps its incomplete rows, and the completed frames that are drawn from it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from arcsurv.arrays import Ints, dense
from arcsurv.checks import check_count, check_size
from arcsurv.columns import Factor, is_missing, shared_index
from arcsurv.exceptions import ArcsurvError, first_few
from arcsurv.formula.covariates import Covariates, Reading
from arcsurv.formula.design import Design, Inputs
from arcsurv.formula.factors import check_text, cross
from arcsurv.formula.functions.known import FUNCTIONS
from arcsurv.formula.missing import MissingValues
from arcsurv.formula.subjects import number_subjects
from arcsurv.formula.syntax import columns_in, is_call, walk
from arcsurv.formula.table import Table, as_dataframe, is_table
from arcsurv.frame import Frame, Incomplete
from arcsurv.imputation.predictors import MAX_PREDICTORS, Predictors, too_wide
from arcsurv.parallel import run_jobs

MAX_IMPUTATIONS = 1000
_AVERAGED = 5  # draws in the frame's own X
_IS_NA = [name for name, function in FUNCTIONS.items() if function is FUNCTIONS["is.na"]]
_STRATA = "the strata"
_FEWER = "Ask for fewer imputations."
_MOST_STRATA = 50  # more, as matched sets are, would be too many predictors


@dataclass(frozen=True)
class Imputation:
    """What `missing="impute"` asks for. Called with a table that was read, it gives the frame.

    That frame's own X is filled in without the outcome, as a new patient's would be. So whatever
    scores its rows, held out or not, cannot be told their outcomes by their covariates.
    """

    count: int
    auxiliary: Any

    @property
    def columns(self) -> list[str]:
        """The auxiliary variables that are named columns of the data."""
        if self.auxiliary is None or is_table(self.auxiliary):
            return []
        return list(dict.fromkeys(map(str, np.ravel(self.auxiliary))))

    def __call__(self, design: Design, inputs: Inputs) -> Frame:
        if check_count("imputations", self.count, least=2) > MAX_IMPUTATIONS:
            raise ArcsurvError(
                f"imputations is {self.count:,}, and the limit is {MAX_IMPUTATIONS}."
            )
        source = _source(design, inputs)
        names = design.columns or design.names
        kept = _without_covariates(design, inputs, names)
        if not len(rows := kept.usable_rows()):
            return design.fit(kept, "drop")
        extra = self._auxiliary(design, source, names)
        table = source.data[list(map(source.label_of, names))].rename(columns=str).assign(**extra)
        factors = design.factor_columns
        if design.formula is None and inputs.strata:
            table[_STRATA], factors = cross(inputs.strata).codes, [_STRATA]
        read = Table(table := table.take(rows))
        counts = {name: int(is_missing(read[name]).sum()) for name in read.places}
        imputed = [name for name in names if counts[name] and name in inputs.missing.counts]
        _refuse_tests_for_missing(design, imputed)
        for name in read.places:
            if name not in factors and isinstance(text := read[name], Factor) and not text.declared:
                check_text(text, name, table.index)
        only_strata = set(factors) - {*design.covariates.columns, *imputed}
        modelled = [n for n in table if n not in only_strata or table[n].nunique() <= _MOST_STRATA]
        assert inputs.y is not None
        y = inputs.y.bare()[rows]
        incomplete = Incomplete(table, modelled, imputed, list(extra), factors, y, self.count)
        return _first_frame(design, kept, source, incomplete, counts)

    def _auxiliary(self, design: Design, source: Table, taken: list[str]) -> dict[str, Any]:
        if is_table(self.auxiliary):
            shared_index({"auxiliary": self.auxiliary}, source.index)
            if len(table := as_dataframe(self.auxiliary)) != len(source):
                raise ArcsurvError(f"auxiliary has {len(table):,} rows, not {len(source):,}.")
            table = table.rename(columns=str)
        else:
            source.require(self.columns)
            table = source.data[list(map(source.label_of, self.columns))].rename(columns=str)
        outcome = [] if design.outcome is None else design.outcome.answers
        if repeated := [name for name in table if name in outcome]:
            raise ArcsurvError(
                f"{first_few(repeated)} is the outcome, which the imputation already uses in the "
                "form that suits a survival model. Leave it out of auxiliary."
            )
        return {name: column.array for name, column in table.items() if name not in taken}


def _refuse_tests_for_missing(design: Design, imputed: list[str]) -> None:
    if not isinstance(design.covariates, Covariates):
        return
    side = design.covariates.side
    nodes = walk(*(node for term in side.terms for node in term), *side.specials)
    tested = columns_in(*(node for node in nodes if is_call(node, *_IS_NA)))
    if name := next((name for name in tested if name in imputed), None):
        raise ArcsurvError(
            f"is.na({name}) would be false in every row, since {name} is imputed before the "
            "formula is applied. Leave it out; or, to keep who lacked a value, add a column such "
            f"as data[{name + '_missing'!r}] = data[{name!r}].isna(), and use that."
        )


def _source(design: Design, inputs: Inputs) -> Table:
    if isinstance(inputs.covariates, Reading):
        return inputs.covariates.table
    if (width := inputs.covariates.shape[1]) > MAX_PREDICTORS:
        raise too_wide(width, design.names)
    return Table(pd.DataFrame(dense(inputs.covariates), inputs.missing.index, design.names))


def _without_covariates(design: Design, inputs: Inputs, names: list[str]) -> Inputs:
    """The inputs, with only those rows left out that lack what is never imputed."""
    missing = MissingValues(inputs.missing.index)
    others = [inputs.weights, inputs.cluster, inputs.subject]
    if design.formula is None:
        others += [inputs.offset, *inputs.strata.values()]
    assert inputs.y is not None
    lacking = [is_missing(column) for column in others if column is not None]
    missing.rows = np.logical_or.reduce([inputs.y.missing, *lacking])
    outcome = [] if design.outcome is None else design.outcome.columns
    counts = inputs.missing.counts.items()
    missing.counts.update({name: n for name, n in counts if name not in names or name in outcome})
    return replace(inputs, missing=missing)


def _first_frame(
    design: Design, inputs: Inputs, source: Table, incomplete: Incomplete, counts: dict[str, int]
) -> Frame:
    """Settle the design on one draw, and let the frame's X be the mean of a few."""
    rows = inputs.usable_rows()
    weights = np.ones(len(rows)) if inputs.weights is None else inputs.weights[rows]
    subject = None if inputs.subject is None else number_subjects(inputs.subject[rows])[0]
    draws: list[dict[str, Ints]] = [{}]
    if incomplete.imputed:
        Predictors(incomplete, weights, subject, rows, informed=True).check_rows()
        predictors = Predictors(incomplete, weights, subject, rows, informed=False)
        draws = list(predictors.donors(np.random.default_rng(0), _AVERAGED))
    table = _filled(source.data, rows, incomplete, draws[0])
    frame = design.fit(design.read_again(inputs, Table(table)), "drop")
    frames = [_completed(frame, incomplete, donors) for donors in draws if donors]
    means: dict[str, Any] = {
        name: sum(getattr(each, name) for each in frames) / len(frames)
        for name in ("X", "offset", "untimed")
        if frames and getattr(frame, name) is not None
    }
    named = first_few((f"{name} ({counts[name]:,})" for name in incomplete.imputed), 50)
    design.notes.append(f"Values imputed: {named}." if named else "No value had to be imputed.")
    return replace(frame, incomplete=incomplete, **means)


def completed_frames(
    frame: Frame, seed: int, n_jobs: int = 1, progress: bool | None = False
) -> list[Frame]:
    """The frame under each imputation. They depend on the seed, and not on the workers."""
    incomplete = frame.incomplete
    assert incomplete is not None
    check_size("The imputed tables", len(frame) * incomplete.count, frame.X.shape[1], _FEWER)
    if not incomplete.imputed:
        return [replace(frame, incomplete=None)] * incomplete.count
    if seed not in incomplete.draws:  # the causes of a competing-risks model share theirs
        predictors = Predictors(incomplete, frame.weights, frame.subject, frame.positions, True)
        seeds = np.random.SeedSequence(seed).spawn(incomplete.count)
        draw = partial(_draw, predictors)
        draws = run_jobs(draw, seeds, n_jobs=n_jobs, progress=progress, label="imputations")
        incomplete.draws.clear()
        incomplete.draws[seed] = draws
    return [_completed(frame, incomplete, donors) for donors in incomplete.draws[seed]]


def _draw(predictors: Predictors, seed: np.random.SeedSequence) -> dict[str, Ints]:
    return next(predictors.donors(np.random.default_rng(seed)))


def _completed(frame: Frame, incomplete: Incomplete, donors: dict[str, Ints]) -> Frame:
    """The frame with each missing value taken from its donor, under the design's own coding."""
    frame = replace(frame, incomplete=None)
    rows = _filled(incomplete.table, np.arange(len(frame)), incomplete, donors)
    table = (
        None if frame.table is None else _filled(frame.table, frame.positions, incomplete, donors)
    )
    return replace(frame.design.recoded(frame, Table(rows)), table=table)


def _filled(
    table: pd.DataFrame, rows: Ints, incomplete: Incomplete, donors: dict[str, Ints]
) -> pd.DataFrame:
    """The table, in whose `rows` each imputed variable has its donors' values."""
    filled, labels = table.copy(deep=False), {str(label): label for label in table.columns}
    for name in incomplete.imputed:
        if name in labels:
            source = np.zeros(len(table), np.int64)  # the other rows are in no fit
            source[rows] = donors.get(name, np.arange(len(rows)))
            filled[labels[name]] = incomplete.table[name].array.take(source)
    return filled
