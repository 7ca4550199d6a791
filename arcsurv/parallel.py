"""Independent jobs on joblib's workers, with a progress bar."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from numbers import Integral
from types import SimpleNamespace
from typing import Any, TypeVar

from arcsurv.exceptions import ArcsurvError

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_QUIET_SECONDS = 2


def progress_bar(total: int, label: str, progress: bool | None) -> AbstractContextManager[Any]:
    """A bar with `update(steps)`. `None` shows it to a person, once the work has taken a while."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if progress is None else progress):
        return nullcontext(SimpleNamespace(update=lambda steps=1: None))
    from tqdm import tqdm

    return tqdm(total=total, desc=label, delay=0 if progress else _QUIET_SECONDS, leave=False)


def run_jobs(
    job: Callable[[Task], Answer],
    tasks: Sequence[Task],
    *,
    n_jobs: int = 1,
    progress: bool | None = False,
    label: str = "",
    prefer: str = "processes",
) -> list[Answer]:
    """Give `job(task)` for each task, in order, and the same for any number of workers.

    A task carries its own seed. `joblib.parallel_config` overrides `prefer`.
    """
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ArcsurvError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    answers = []
    with one_blas_thread(), progress_bar(len(tasks), label, progress) as bar:
        if n_jobs == 1:
            stream: Any = map(job, tasks)
        else:
            from joblib import Parallel, delayed

            workers = Parallel(n_jobs=n_jobs, prefer=prefer, return_as="generator")
            stream = workers(delayed(_on_one_thread)(job, task) for task in tasks)
        for answer in stream:
            answers.append(answer)
            bar.update(1)
    return answers


def _on_one_thread(job: Callable[[Task], Answer], task: Task) -> Answer:
    # BLAS rounds differently on different numbers of threads.
    with one_blas_thread():
        return job(task)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread for a while."""
    threaded = any(library.get_num_threads() != 1 for library in _blas().lib_controllers)
    return _blas().limit(limits=1) if threaded else nullcontext()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
