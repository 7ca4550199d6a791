"""What the results of every model share: predictions, scores and saving."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from arcsurv.base.model import Model
from arcsurv.checks import check_choice
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design
from arcsurv.io import PathLike, write_model
from arcsurv.progress import Clocked

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from arcsurv.arrays import Floats
    from arcsurv.assessment import Assessment
    from arcsurv.curves import Curves
    from arcsurv.frame import Frame
    from arcsurv.metrics.sample import Sample
    from arcsurv.tables import Summary


ModelT = TypeVar("ModelT", bound=Model)


class Results(Clocked, ABC, Generic[ModelT]):
    """A fitted model.

    A subclass gives `risk_of`, `curves_of` and `summary`. To be saved, it names its `kind`, which
    `arcsurv.loading` lists, and in `saved` the attributes (cached properties too) that those three
    methods read, each with its type. A type is a plain one, an array, a DataFrame, a dataclass of
    these, or a class with `to_dict` and `from_dict`; any value may be None. Loaded results have
    `design` and those attributes, and `model` raises.

    Parameters
    ----------
    model : Model
        What was fitted.
    options : dict
        The keywords of `model.fit`, with which `refit` repeats it.
    """

    kind: ClassVar[str]
    saved: ClassVar[dict[str, type]]

    cause: Any = None  # of competing risks, where the results are about one

    _model: ModelT | None = None

    def __init__(self, model: ModelT, options: dict[str, Any]) -> None:
        self._model = model
        self.design = model.frame.design
        self.options = options

    @abstractmethod
    def risk_of(self, frame: Frame) -> Floats:
        """One score a row of an encoded frame; higher is worse."""

    @abstractmethod
    def curves_of(self, frame: Frame) -> Curves:
        """The survival curves of an encoded frame's rows."""

    @abstractmethod
    def summary(self) -> Summary:
        """The fit, laid out for reading."""

    @property
    def model(self) -> ModelT:
        """The model that was fitted, with its training rows."""
        if self._model is None:
            raise ArcsurvError(
                "This needs the training rows, which a saved model does not hold. Pass new data "
                "where the method takes it, or fit the model again (pickle keeps the rows)."
            )
        return self._model

    def frame_of(self, newdata: Any, **needs: bool) -> Frame:
        """`newdata` encoded as at the fit; None stands for the fitted rows, and no others."""
        if newdata is None:
            return without_dropped_rows(self.model.frame)
        return self.design.encode(newdata, **needs).guarded()

    def for_cause(self, cause: object = None) -> Results:
        """The results that predict one cause of competing risks. Other models have no causes."""
        if cause is not None:
            raise ArcsurvError(
                f"This model has one kind of event, so it has no cause {cause!r}. Leave out "
                "cause=, or fit CauseSpecificModel or FineGrayModel."
            )
        return self

    def refit(self, frame: Frame, **changes: Any) -> Self:
        """Repeat the whole fit, tuning included, on other rows: on one core, with no bar."""
        quiet = {"n_jobs": 1, "progress": False}
        options = {name: quiet.get(name, value) for name, value in self.options.items()} | changes
        return self._model_on(frame).fit(**options)

    @property
    def takes_copies(self) -> bool:
        """Whether `refit` treats a row with `Frame.copies` exactly as if it were repeated."""
        return False

    def _model_on(self, frame: Frame) -> ModelT:
        return type(self.model).from_frame(frame, **self.model.settings)

    def predict(self, newdata: Any = None, which: str = "lp") -> pd.Series:
        """One risk score a row; higher is worse.

        Parameters
        ----------
        newdata : DataFrame or array, optional
            The fitted rows by default. A row with a missing value gives NaN.
        which : {"lp"}
            The model's score.
        """
        check_choice("which", which, ["lp"])
        frame = self.frame_of(newdata)
        return by_row(frame, self.risk_of(frame), which)

    def survival_curves(
        self, newdata: Any = None, *, given: float | None = None, id: Any = None
    ) -> Curves:
        """One survival curve a row, computed when it is read.

        Parameters
        ----------
        newdata : DataFrame or array, optional
            The fitted rows by default. A row with a missing value gives NaN.
        given : float, optional
            A time already survived. The curves are S(t) / S(given), and 1 before it.
        id : str or array-like, optional
            The subject of each (start, stop] row of `newdata`. There is then one curve a subject,
            which takes each row's hazard over its interval, as R's `survfit(id=)`.

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> lung = datasets.load_lung()
        >>> res = RegCoxModel.from_formula("Surv(time, status) ~ age", lung).fit(lam=0)
        >>> res.survival_curves(lung.head(2), given=90).at([180, 365]).shape
        (2, 2)
        """
        from arcsurv.curves.paths import along_paths

        if id is None:
            curves = self.curves_of(self.frame_of(newdata))
        elif newdata is None:
            raise ArcsurvError("With id=, give the subjects' rows: survival_curves(rows, id=...).")
        else:
            frame = self.design.encode_paths(newdata, id).guarded()
            curves = along_paths(self.curves_of(frame), frame)
        return curves if given is None else curves.given(given)

    def evaluate(
        self, newdata: Any, times: ArrayLike | None = None, cause: object = None
    ) -> pd.Series:
        """Score the predictions against the outcomes of `newdata`.

        Parameters
        ----------
        newdata : DataFrame
            Covariates and outcomes. Rows with a missing value are left out, and counted. A
            subject with several rows is scored once, by the forecast from its first.
        times : array-like, optional
            Where the Brier score is integrated: by default the deciles of the event times.
            Scores that need one horizon take the middle one.
        cause : optional
            For competing risks, the cause that is scored.

        Returns
        -------
        Series
            As `arcsurv.metrics.evaluate` describes. It prints its horizons and its rows.

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> lung = datasets.load_lung()
        >>> res = RegCoxModel.from_formula("Surv(time, status) ~ sex", lung[::2]).fit(lam=0)
        >>> bool(res.evaluate(lung[1::2])["concordance"] > 0.5)
        True
        """
        results = self.for_cause(cause)
        return results.scores_on(results.frame_of(newdata, outcome=True), times=times)

    def assess(
        self,
        newdata: Any,
        times: ArrayLike,
        cause: object = None,
        seed: int = 0,
        *,
        alpha: float = 0.05,
        progress: bool | None = None,
    ) -> Assessment:
        """Validate the model, as it stands, in new patients: every score with its interval.

        Parameters
        ----------
        newdata, cause
            As in `evaluate`.
        times : float or array-like
            The horizons. Every score is given at each.
        seed : int
            For the interval of the calibration index, the only one that is simulated.
        alpha : float
            The intervals have level 1 - alpha.
        progress : bool, optional
            Whether to show a bar; by default, to a person who has waited two seconds.

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> lung = datasets.load_lung()
        >>> res = RegCoxModel.from_formula("Surv(time, status) ~ age + sex", lung[::2]).fit(lam=0)
        >>> list(res.assess(lung[1::2], [180, 365]).table)
        ['score', 'time', 'estimate', 'lower', 'upper']
        """
        from arcsurv.assessment import Assessment

        results = self.for_cause(cause)
        sample = results.sample_of(results.frame_of(newdata, outcome=True))
        return Assessment(sample, times, alpha, seed, progress)

    def sample_of(self, frame: Frame) -> Sample:
        """An encoded frame's outcomes beside these predictions, as every score takes them."""
        from arcsurv.metrics.reading import frame_sample
        from arcsurv.metrics.subjects import forecast_rows

        frame = without_dropped_rows(forecast_rows(frame))
        efron = getattr(self, "ties", "efron") == "efron"
        return frame_sample(frame, self.risk_of(frame), self.curves_of(frame), efron)

    def scores_on(self, frame: Frame, **options: Any) -> pd.Series:
        """`evaluate` on an encoded frame. The options are `times` and `scores`."""
        from arcsurv.metrics.evaluation import Plan

        sample = self.sample_of(frame)
        return Plan.for_sample(sample, **options).series(sample)

    def validate(
        self,
        reps: int = 200,
        seed: int = 0,
        n_jobs: int = 1,
        progress: bool | None = None,
        *,
        times: ArrayLike | None = None,
        cause: object = None,
    ) -> pd.DataFrame:
        """Correct the scores on the fitted rows for optimism, by the bootstrap.

        Each resample repeats the whole fit, its tuning included, and keeps subjects and clusters
        whole. With more columns than events the bootstrap corrects too little, and nested
        cross-validation in 10 folds takes its place.

        Parameters
        ----------
        reps : int
            The number of resamples. Cross-validation is repeated until it has made as many fits.
        seed, n_jobs, progress
            The answer depends on the seed alone, not on the number of workers.
        times, cause
            As in `evaluate`.

        Returns
        -------
        DataFrame
            Rows `concordance`, `calibration_slope` and `brier`; columns `apparent`, `optimism`
            and `corrected`. It prints its method, horizons and rows. `attrs` has those of
            `evaluate`, and `method`, `reps` and how many `failed`.

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> model = RegCoxModel.from_formula("Surv(time, status) ~ sex", datasets.load_lung())
        >>> list(model.fit(lam=0).validate(reps=5))
        ['apparent', 'optimism', 'corrected']
        """
        from arcsurv.validation import validate

        return validate(self.for_cause(cause), reps, seed, n_jobs, progress, times)

    def save(self, path: PathLike) -> None:
        """Write the results as JSON, without the training rows, for `arcsurv.load`.

        Parameters
        ----------
        path : str or path
            A file that is already there is replaced only once the new one is whole.
        """
        self._write(path)

    def _write(self, path: PathLike, **instead: Any) -> None:
        """Save, with the values given in place of the attributes of the same names."""
        write_model(path, {"kind": self.kind, "state": self._state(**instead)})

    def _state(self, **instead: Any) -> dict[str, Any]:
        """What `from_state` reads."""
        names = ["design", *self.saved]
        return {name: instead[name] if name in instead else getattr(self, name) for name in names}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The results that `save` wrote."""
        results = cls.__new__(cls)
        results.options = {}
        for name, kind in {"design": Design, **cls.saved}.items():
            vars(results)[name] = _rebuild(name, kind, state[name])
        return results


def without_dropped_rows(frame: Frame) -> Frame:
    """The same rows, as if the table had held no others."""
    return dataclasses.replace(frame, positions=np.arange(len(frame)), source_index=frame.index)


def counts_of(frame: Frame) -> list[str]:
    """The rows and events that were fitted, in the words of R's summaries."""
    counts = f"n= {len(frame)}, number of events= {np.count_nonzero(frame.y.event)}"
    return [counts, *frame.left_out.lines()]


def by_row(frame: Frame, values: Floats, name: str) -> pd.Series:
    """One value for each row of the frame's table, with NaN where a row was dropped."""
    return pd.Series(frame.expand(values), index=frame.source_index, name=name)


def _rebuild(name: str, kind: Any, value: Any) -> Any:
    if value is None or isinstance(value, kind):
        return value
    if hasattr(kind, "from_dict") and kind is not pd.DataFrame:
        return kind.from_dict(value)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**value)
    if kind is tuple or (kind is float and isinstance(value, int)):
        return kind(value)
    raise TypeError(f"{name} should be a {kind.__name__}")
