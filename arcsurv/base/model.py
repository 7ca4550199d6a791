"""What every model shares: how it is made from a formula or from arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from arcsurv.arrays import is_dask
from arcsurv.checks import check_choice, refuse_dask
from arcsurv.distributed.inputs import remote_covariates, remote_table
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import frame_from_arrays, frame_from_formula
from arcsurv.formula.design import NO_TIME_EFFECTS
from arcsurv.imputation import Imputation
from arcsurv.linalg.remote import refuse_remote
from arcsurv.progress import Clocked

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from arcsurv.arrays import Matrix
    from arcsurv.frame import Frame
    from arcsurv.surv import Surv


class Model(Clocked):
    """Data that is checked and ready to fit.

    A subclass gives `fit`, and `configure` if it has settings. The constructor takes arrays, as
    `RegCoxModel` describes. `outcomes` lists the kinds that it takes (see `Surv.kind`).
    """

    outcomes: ClassVar[tuple[str, ...]] = ("single",)
    needs_events: ClassVar[bool] = True
    takes_time_effects: ClassVar[bool] = False
    can_impute: ClassVar[bool] = False
    takes_dask: ClassVar[bool] = False

    frame: Frame
    settings: dict[str, Any]

    def __init__(
        self,
        y: Surv,
        X: Any,
        *,
        strata: Any = None,
        offset: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
        id: Any = None,
        missing: str = "drop",
        imputations: int | None = None,
        auxiliary: Any = None,
        **settings: Any,
    ) -> None:
        X = remote_covariates(X) if self._is_remote(X, missing) else X
        beside = {"strata": strata, "offset": offset, "weights": weights, "cluster": cluster}
        treatment = self._treatment(missing, imputations, auxiliary)
        frame = frame_from_arrays(y, X, id=id, missing=treatment, **beside)
        self._take(self._checked(frame), settings)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        weights: ArrayLike | None = None,
        id: Any = None,
        missing: str = "drop",
        imputations: int | None = None,
        auxiliary: Any = None,
        engine: str = "formulaic",
        **settings: Any,
    ) -> Self:
        """Build the model from a formula in R's or Python's spelling.

        Parameters
        ----------
        formula : str
            Such as ``"Surv(time, status) ~ age + strata(sex)"``.
        data : DataFrame
            Holds every column that the formula names. `RegCoxModel` also takes Dask's.
        weights : str or array-like, optional
            A column's name, or one weight a row.
        id : str or array-like, optional
            The subject, where one has several rows. A subject stays in one fold and one resample,
            and has robust errors if it has several events. Its intervals may not overlap.
        missing : {"drop", "raise", "impute"}
            What to do with rows that have a missing value. "impute" is for regressions: `fit` then
            draws the imputations with its `seed`, and gives `PooledResults`.
        imputations : int, optional
            How many: 20 by default.
        auxiliary : list of str, or DataFrame, optional
            Columns that help to impute, and are not in the model.
        engine : {"formulaic", "patsy"}
            The library that gives contrasts and the bases `cr` and `cc`.
        **settings
            The model's own, such as `ties`.

        Examples
        --------
        >>> from arcsurv import RegCoxModel, datasets
        >>> RegCoxModel.from_formula("Surv(time, status) ~ age", datasets.load_lung()).exog_names
        ['age']
        """
        data = remote_table(data, formula, weights, id) if cls._is_remote(data, missing) else data
        treatment = cls._treatment(missing, imputations, auxiliary)
        exclude = treatment.columns if isinstance(treatment, Imputation) else []
        frame = frame_from_formula(
            formula, data, weights=weights, id=id, missing=treatment, engine=engine, exclude=exclude
        )
        return cls.from_frame(cls._checked(frame), **settings)

    @classmethod
    def from_frame(cls, frame: Frame, **settings: Any) -> Self:
        """Build the model on rows that are already checked."""
        model = cls.__new__(cls)
        model._take(frame, settings)
        return model

    @classmethod
    def _is_remote(cls, data: object, missing: str) -> bool:
        """Whether the data is Dask's, and so is to stay on its workers."""
        if not cls.takes_dask:
            refuse_dask(data, cls.__name__)
        if is_dask(data) and missing == "impute":
            refuse_remote('missing="impute"')
        return is_dask(data)

    @classmethod
    def _treatment(cls, missing: str, imputations: int | None, auxiliary: Any) -> str | Imputation:
        """What is to be done with missing values."""
        if check_choice("missing", missing, ("drop", "raise", "impute")) != "impute":
            if imputations is not None or auxiliary is not None:
                raise ArcsurvError('imputations= and auxiliary= need missing="impute".')
            return missing
        if not cls.can_impute:
            raise ArcsurvError(
                f"{cls.__name__} cannot pool imputations. Cox, Fine-Gray, cause-specific and AFT "
                'models can; for this one, fill the values or use missing="drop".'
            )
        return Imputation(20 if imputations is None else imputations, auxiliary)

    @classmethod
    def _checked(cls, frame: Frame) -> Frame:
        """The user's own rows, which unlike a fold's must hold an event, and may be edited."""
        if cls.needs_events:
            frame.require_events()
        return frame.guarded()

    def _take(self, frame: Frame, settings: dict[str, Any]) -> None:
        if frame.y is not None and frame.y.kind not in self.outcomes:
            frame.y.require(self.outcomes, type(self).__name__, frame.index)
        if frame.untimed is not None and not self.takes_time_effects:
            raise ArcsurvError(NO_TIME_EFFECTS.format(type(self).__name__))
        self.frame, self.settings = frame, settings
        self.configure(**settings)

    def configure(self, *args: Any, **settings: Any) -> None:
        """Check and keep the model's settings; `self.frame` is already there."""
        if settings:
            raise ArcsurvError(f"{type(self).__name__} has no setting {', '.join(settings)}.")

    def fit(self, *args: Any, **options: Any) -> Any:
        """Fit the model, and return its results."""
        raise NotImplementedError

    @property
    def endog(self) -> Surv:
        """The outcome of the rows used."""
        return self.frame.y

    @property
    def exog(self) -> Matrix:
        """Their design matrix: a read-only array, or a copy if it is sparse."""
        X = self.frame.verified().X
        return np.broadcast_to(X, X.shape) if isinstance(X, np.ndarray) else X.copy()

    @property
    def exog_names(self) -> list[str]:
        """The names of the design's columns."""
        return list(self.frame.design.names)

    @property
    def endog_names(self) -> str:
        """The outcome's name, which heads a column of statsmodels' `summary_col`."""
        return (self.frame.design.formula or "Surv").partition("~")[0].strip()
