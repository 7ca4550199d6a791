"""The options of a study, checked before anyone is asked for a label."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from arcsurv.checks import check_choice, check_count, check_number
from arcsurv.columns import Level
from arcsurv.exceptions import ArcsurvError
from arcsurv.penalties.choices import as_penalty


@dataclass(frozen=True)
class Settings:
    """What `ActiveSession.from_formula` takes, but for what is spent at the start."""

    sampler: Any = "importance"
    batch_size: int = 20
    prelabelled: str | None = None
    penalty: Any = "enet"
    lam: float | str = "cv"
    ties: str = "efron"
    horizon: float | None = None
    seed: int = 0
    double: float = 0.0
    unit: str | None = None
    origin: str | None = None
    prior: Any = None
    model: str = "cox"
    cause: Level | None = None
    causes: Sequence[Level] | None = None

    def __post_init__(self) -> None:
        check_count("batch_size", self.batch_size)
        check_count("seed", self.seed, 0)
        check_number("double", self.double, 0, 1)
        as_penalty(self.penalty)
        if self.causes is not None and (
            self.cause is None or not isinstance(self.causes, list | tuple)
        ):
            raise ArcsurvError("causes must be a list, beside the cause= that the sampling serves.")
        for cause in [*(self.causes or ()), *[self.cause] * (self.cause is not None)]:
            if not isinstance(cause, str | Real):
                raise ArcsurvError(f"A cause is one value of the status, not {cause!r}.")
        for name, example in (("unit", "days"), ("origin", "surgery")):
            if not isinstance(text := getattr(self, name), str | None):
                raise ArcsurvError(f'{name} must be text, such as "{example}", not {text!r}.')
        if self.prelabelled is not None:
            check_choice("prelabelled", self.prelabelled, ("random", "chosen"))
        if isinstance(self.lam, str):
            check_choice("lam, unless it is a number,", self.lam, ["cv"])
        else:
            check_number("lam", self.lam)

    @property
    def learning(self) -> dict[str, Any]:
        """The options of the `Learner`."""
        names = ("sampler", "penalty", "lam", "ties", "horizon", "seed", "prior", "model", "cause")
        return {name: getattr(self, name) for name in names}
