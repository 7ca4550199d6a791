"""A labelling study, as its user meets it: ask for a batch, take the answers, refit."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from arcsurv.active.cohort.cohort import Cohort
from arcsurv.active.report import report_sections
from arcsurv.active.sampling.samplers import Sampler
from arcsurv.active.sheets.exporting import export_sheet
from arcsurv.active.sheets.importing import labels_in
from arcsurv.active.sheets.lines import Sheet
from arcsurv.active.storage import session_file
from arcsurv.active.study import agreement, steps
from arcsurv.active.study.answering import LabelCounts, Sender, checked_reviewer
from arcsurv.active.study.settings import Settings
from arcsurv.active.study.study import Study
from arcsurv.active.summary import summarise
from arcsurv.arrays import Bools, Ints
from arcsurv.checks import check_count, check_flag
from arcsurv.columns import Level
from arcsurv.documents import write_document
from arcsurv.io import PathLike, as_path
from arcsurv.plotting.learning import plot_learning_curve
from arcsurv.progress import Clocked
from arcsurv.surv import Surv
from arcsurv.tables import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ActiveSession(Clocked):
    """Choose which rows an expert should label, and fit a model on the labels so far.

    `from_formula` starts a study on a table, and `open` resumes one. This constructor is for
    arrays. Its labels have the columns ``time`` and ``status``, or ``start``, ``stop`` and
    ``status``.

    Parameters
    ----------
    y : Surv or None
        The outcomes, missing where they are not known; None if none is.
    X : array, DataFrame, scipy.sparse or numpy.memmap
        The covariates. A memory map of float64 or float32 stays on disk.
    strata, offset, cluster : array-like, optional
        One value a row.
    ids : array-like, optional
        By default a DataFrame's index, or the row numbers.
    proxy : Surv, array-like or a list of them, optional
        Error-prone outcomes, or scores with no time, known for every row.
    initial, test_size, path, **settings
        As for `from_formula`.

    Examples
    --------
    >>> from arcsurv import datasets
    >>> lung = datasets.load_lung()
    >>> y, X = Surv(lung["time"], lung["status"]), lung[["age", "sex"]].to_numpy()
    >>> ActiveSession(y, X, initial=40, lam=0.01).run(2)
    <ActiveSession: round 2, 80 labelled, 0 pending, 148 in the pool>
    """

    def __init__(
        self,
        y: Surv | None,
        X: Any,
        *,
        strata: Any = None,
        offset: Any = None,
        cluster: Any = None,
        ids: Any = None,
        proxy: Any = None,
        initial: Any = None,
        test_size: float = 0.0,
        path: PathLike | None = None,
        **settings: Any,
    ) -> None:
        options = Settings(**settings)
        beside = {"strata": strata, "offset": offset, "cluster": cluster}
        cohort = Cohort.from_arrays(y, X, options.cause is not None, ids, proxy, **beside)
        self._study = _begin(cohort, options, initial, test_size, path)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        id: str | None = None,
        sampler: str | Sampler = "importance",
        batch_size: int = 20,
        initial: Any = None,
        test_size: float = 0.0,
        proxy: str | Sequence[str] | None = None,
        prelabelled: str | None = None,
        model: str = "cox",
        cause: Level | None = None,
        causes: Sequence[Level] | None = None,
        prior: Any = None,
        penalty: Any = "enet",
        lam: float | str = "cv",
        ties: str = "efron",
        horizon: float | None = None,
        double: float = 0.0,
        unit: str | None = None,
        origin: str | None = None,
        seed: int = 0,
        path: PathLike | None = None,
    ) -> Self:
        """Start a study. Rows with an outcome are the training set, and the others the pool.

        Parameters
        ----------
        formula : str
            As for `RegCoxModel`. ``.`` leaves out the id, the outcome and the proxies.
        data : DataFrame
            The outcome's columns may be absent. Rows with a missing covariate are left out.
        id : str, optional
            The column that identifies a row; by default the index. If it repeats over (start, stop]
            rows it names their subject, and the index identifies the rows.
        sampler : {"importance", "variance", "gradient", "uncertainty", "random"} or object
            Your own needs one method, ``select(state, n, rng)``.
        batch_size : int
            The rows in a batch, test rows included.
        initial : int or ids, optional
            For a simulation: only these outcomes are in view, and the hidden ones answer `run`.
        test_size : float
            The share of rows set aside at random. They score each round, and enter no fit.
        proxy : str or list of str, optional
            Error-prone outcomes known for every row, such as "Surv(coded_time, coded_event)". A
            bare column is a score or a probability with no time.
        prelabelled : {"random", "chosen"}, optional
            Whether the rows that have outcomes are a random sample, or may have them because of
            what they are. The importance sampler must be told.
        model : {"cox", "weibull", "lognormal", "loglogistic", "exponential"}
            Cox's model, or an accelerated failure time model.
        cause : number or str, optional
            With competing risks, the cause that the sampling serves. Labels hold every cause.
        causes : list, optional
            The causes that a sheet offers, beside those in the data.
        prior : results or Series, optional
            An earlier model, or published coefficients, to borrow from. ``fit(lam=0)`` ignores it.
        penalty, lam, ties
            As for `RegCoxModel` and its `fit`.
        horizon : float, optional
            The time of the Brier score and of the uncertainty sampler; by default a median event
            time.
        double : float
            The share of each batch, drawn at random, that a second reviewer is to read.
        unit, origin : str, optional
            What the sheets say of time, such as "days" and "surgery".
        seed : int
            Fixes the test rows, the batches and the folds.
        path : str or path, optional
            A new file, to which each step is committed before its call returns.

        Examples
        --------
        >>> from arcsurv import datasets
        >>> session = ActiveSession.from_formula(
        ...     "Surv(time, status) ~ age + log(bili)", datasets.load_pbc(),
        ...     initial=50, batch_size=10, test_size=0.3, lam=0.01,
        ... )
        >>> session.run(3).history["n_labelled"].tolist()
        [50, 60, 70, 80]
        """
        settings = Settings(
            sampler=sampler,
            batch_size=batch_size,
            prelabelled=prelabelled,
            model=model,
            cause=cause,
            causes=causes,
            prior=prior,
            penalty=penalty,
            lam=lam,
            ties=ties,
            horizon=horizon,
            double=double,
            unit=unit,
            origin=origin,
            seed=seed,
        )
        cohort = Cohort.from_formula(formula, data, id, proxy)
        return cls._of(_begin(cohort, settings, initial, test_size, path))

    @classmethod
    def open(
        cls,
        path: PathLike,
        data: Any,
        *,
        amend: bool = False,
        sampler: Sampler | None = None,
        penalty: Any = None,
        **arrays: Any,
    ) -> Self:
        """Resume a study, with the same pending batch and the same draws to come.

        Parameters
        ----------
        path : str or path
        data : DataFrame
            The study's own, or `X` for one made from arrays. Data that differs by more than
            rounding is refused.
        amend : bool
            Take corrected covariates and added patients, and log them.
        sampler, penalty : object, optional
            Your own, if the study has one: the file holds no code.
        **arrays
            For a study made from arrays: `y`, `strata`, `offset`, `cluster`, `ids` and `proxy`.
        """
        return cls._of(
            session_file.resume(path, data, arrays, check_flag("amend", amend), sampler, penalty)
        )

    @classmethod
    def _of(cls, study: Study) -> Self:
        session = cls.__new__(cls)
        session._study = study
        return session

    def query(
        self, n: int | None = None, *, reviewer: str | None = None, second: bool = False
    ) -> pd.DataFrame:
        """The next `n` rows to label, by id. While rows are pending, it gives those.

        Parameters
        ----------
        n : int, optional
        reviewer : str, optional
            Leave out what this reviewer has read, who then need not wait for a second reading.
        second : bool
            Give only the rows that are to be read twice.
        """
        second = check_flag("second", second)
        return self._study.cohort.show(self._study.ask(n, checked_reviewer(reviewer), second))

    def teach(
        self, labels: Any, *, reviewer: str | None = None, final: bool = False, confirm: Any = False
    ) -> LabelCounts:
        """Take labels for any part of the batch, or corrections: all of them or none.

        Parameters
        ----------
        labels : DataFrame
            Indexed by id, with the outcome's columns. The status is in the data's own coding, or
            "event", "censored", "unanswerable" or "ineligible". A blank row stays pending. A study
            made from arrays also takes a `Surv` of the pending rows.
        reviewer : str, optional
            Whose answers they are. Another reviewer's answer never replaces the first.
        final : bool
            These answers settle their rows, whatever the reviewers said.
        confirm : bool or ids
            Take answers that were listed as unlikely.

        Returns
        -------
        LabelCounts
        """
        return self._study.take(labels, _sender(reviewer, final), confirm)

    def skip(self, ids: Any, reason: str) -> None:
        """Settle rows without a label. A skipped row is never a censored one.

        Parameters
        ----------
        ids : id or list of ids
        reason : {"deferred", "unanswerable", "ineligible"}
            A deferred row goes back to the pool. An unanswerable row's weight goes to answered
            rows like it. An ineligible row leaves the study, with its label if it has one.
        """
        study = self._study
        study.record(steps.skip(study.ledger, study.cohort, ids, reason))

    def run(
        self,
        rounds: int,
        oracle: Callable[[pd.DataFrame], Any] | None = None,
        *,
        progress: bool | None = None,
    ) -> Self:
        """Query, answer and refit, `rounds` times or until the pool is empty.

        Parameters
        ----------
        rounds : int
        oracle : callable, optional
            Takes a batch and returns labels for `teach`. By default a simulation's hidden
            outcomes answer, and a row that has none is skipped as unanswerable.
        progress : bool, optional
            Whether to show a bar; by default once the run has taken two seconds.
        """
        self._study.run(check_count("rounds", rounds, 0), oracle, progress)
        return self

    def export_batch(
        self,
        path: PathLike,
        columns: Sequence[str] = (),
        *,
        reviewer: str | None = None,
        second: bool = False,
    ) -> None:
        """Write `query()` as a shuffled sheet for the expert, with nothing of the model's in it.

        Parameters
        ----------
        path : str or path
            An .xlsx or .csv file. It may replace only a sheet of this study's that has nothing
            left to import.
        columns : list of str
            What to show between the id and the outcome's empty columns.
        reviewer, second
            As for `query`.
        """
        second = check_flag("second", second)
        export_sheet(self._study, path, columns, checked_reviewer(reviewer), second)

    def import_labels(
        self,
        path: PathLike,
        dry_run: bool = False,
        *,
        reviewer: str | None = None,
        final: bool = False,
        confirm: Any = False,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> LabelCounts:
        """Take the labels in a sheet: all of them, or none and a list of every bad row.

        Parameters
        ----------
        path : str or path
        dry_run : bool
            Check and count, and change nothing.
        reviewer, final, confirm
            As for `teach`.
        decimal : {".", ","}, optional
            The decimal mark, for a sheet whose numbers are ambiguous, such as 1,234.
        encoding : str, optional
            That of a .csv file which is neither Unicode nor Windows-1252.

        Returns
        -------
        LabelCounts
            The counts of `new`, `corrected`, `unchanged` and `blank` rows; the ids that were
            `changed`, and those that differ and were `not_applied`.
        """
        study, sender = self._study, _sender(reviewer, final, as_path(path).name)
        labels = labels_in(Sheet(path, study, encoding), study.cohort, path, decimal)
        return study.take(labels, sender, confirm, check_flag("dry_run", dry_run))

    @property
    def disagreements(self) -> pd.DataFrame:
        """By id, two reviewers' answers where they differ, until a final one settles the row."""
        return agreement.disagreements(self._study.cohort, self._study.readings)

    def agreement(self) -> pd.Series:
        """How far two reviewers agreed, before any adjudication, where both gave an outcome.

        Returns
        -------
        Series
            `n`; `status_agreement`, and Cohen's `kappa` with its 95% limits; `time_agreement`, the
            share with the same time, and the mean and the largest difference between the times.
        """
        return agreement.agreement(self._study.readings)

    @property
    def train(self) -> pd.Index:
        """The ids of the labelled rows outside the test set."""
        return self._ids(self._study.ledger.labelled & ~self._study.ledger.is_test)

    @property
    def pool(self) -> pd.Index:
        """The ids that the sampler may yet choose, deferred ones included."""
        return self._ids(self._study.ledger.waiting & ~self._study.ledger.is_test)

    @property
    def test(self) -> pd.Index:
        """The ids of the test rows, labelled or not."""
        return self._ids(self._study.ledger.is_test)

    @property
    def pending(self) -> pd.Index:
        """The ids that were asked for and lack an answer, or their second reading."""
        return self._ids(self._study.pending())

    @property
    def labels(self) -> pd.DataFrame:
        """The outcome's columns, `round`, `probability` and `weight` (0 for a test row), by id."""
        return self._study.weighted_labels()

    @property
    def results(self) -> Any:
        """The Cox, AFT or cause-specific fit on the labels so far, with their sampling weights."""
        return self._study.fit()

    def fit(self, penalty: Any = None, lam: float | str | None = None, **options: Any) -> Any:
        """`results` under another `penalty`, `lam`, `ties` or option of the model's `fit`.

        ``fit(lam=0)`` gives standard errors and intervals that allow for the sampling.
        """
        options |= {k: v for k, v in {"penalty": penalty, "lam": lam}.items() if v is not None}
        return self._study.fit(**options)

    def project(self, labels: int | Sequence[int]) -> pd.DataFrame:
        """The standard errors that ``fit(lam=0)`` is expected to have with more labels.

        Parameters
        ----------
        labels : int or list of int
            Numbers of labels outside the test set, those so far included.

        Returns
        -------
        DataFrame
            A row for each number, and a column for each coefficient.
        """
        return self._study.learner.project(self._study.labels, labels)

    @property
    def history(self) -> pd.DataFrame:
        """Each round's `n_labelled`, `n_events`, `lam`, and scores on the test rows.

        These are `concordance`, with its 95% limits, `brier`, and the ARC paper's `rmse`.
        """
        return self._study.history.table()

    def summary(self) -> Summary:
        """Where the study stands, and whether more labels still pay."""
        return summarise(self._study)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The learning curve: the test rows' concordance with its band, or else the events."""
        return plot_learning_curve(self.history, ax)

    def report(self, path: PathLike) -> None:
        """Write the study's flow, its reviewers' agreement and its model, as .html or .docx."""
        write_document(path, "Report of a chart review", lambda: report_sections(self._study))

    def __repr__(self) -> str:
        ledger = self._study.ledger
        return (
            f"<ActiveSession: round {ledger.round}, {ledger.n_labelled:,} labelled, "
            f"{len(self.pending):,} pending, {len(self.pool):,} in the pool>"
        )

    def _ids(self, rows: Ints | Bools) -> pd.Index:
        return self._study.cohort.ids[rows]


def _begin(
    cohort: Cohort, settings: Settings, initial: Any, test_size: float, path: PathLike | None
) -> Study:
    """The file is made last, when nothing else can be refused."""
    study = Study.begin(cohort, settings, initial, test_size)
    if path is not None:
        session_file.create(study, path)
    return study


def _sender(reviewer: str | None, final: bool, sheet: str = "") -> Sender:
    return Sender(checked_reviewer(reviewer) or "", check_flag("final", final), sheet)
