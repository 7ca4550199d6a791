"""The options of a study, checked before anyone is asked for a label."""

from dataclasses import dataclass
from typing import Any

from arcsurv.checks import check_choice, check_count, check_number
from arcsurv.penalties.elastic_net import as_penalty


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

    def __post_init__(self) -> None:
        check_count("batch_size", self.batch_size)
        check_count("seed", self.seed, 0)
        as_penalty(self.penalty)
        if self.prelabelled is not None:
            check_choice("prelabelled", self.prelabelled, ("random", "chosen"))
        if isinstance(self.lam, str):
            check_choice("lam, unless it is a number,", self.lam, ["cv"])
        else:
            check_number("lam", self.lam)

    @property
    def learning(self) -> dict[str, Any]:
        """The options of the `Learner`."""
        names = ("sampler", "penalty", "lam", "ties", "horizon", "seed")
        return {name: getattr(self, name) for name in names}
