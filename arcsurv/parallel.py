"""Independent jobs on joblib's workers, with a progress bar."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import cache
from numbers import Integral
from threading import Thread
from typing import Any, TypeVar

from numpy.typing import NDArray

from arcsurv.exceptions import ArcsurvError
from arcsurv.progress import progress_bar

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_QUICK_SIZE = 1500**2  # numbers, whose eigenvalues take half a second


def run_jobs(
    job: Callable[[Task], Answer],
    tasks: Sequence[Task],
    *,
    n_jobs: int = 1,
    progress: bool | None = False,
    label: str = "",
    prefer: str = "processes",
    advance: Callable[[], object] = lambda: None,
) -> list[Answer]:
    """Give `job(task)` for each task, in order, and the same for any number of workers.

    A task carries its own seed. `joblib.parallel_config` overrides `prefer`. `advance` is called
    after each task, for a bar that spans several runs.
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
            advance()
    return answers


def interruptibly(work: Callable[..., Answer], *arrays: NDArray[Any]) -> Answer:
    """`work(*arrays)` on another thread, so that Ctrl-C is heard at once; here if they are small.

    The work must release the GIL, as NumPy's linear algebra does. After Ctrl-C it runs to its end.
    """
    if arrays and all(array.size <= _QUICK_SIZE for array in arrays):
        return work(*arrays)
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(work(*arrays))
        except Exception as error:
            answer.set_exception(error)

    # Unlike a pool's thread, this does not delay an exit. The context holds NumPy's `errstate`.
    Thread(target=copy_context().run, args=[run], daemon=True).start()
    while not wait([answer], timeout=0.2).done:  # on Windows, only a timed wait is interrupted
        pass
    return answer.result()


def _on_one_thread(job: Callable[[Task], Answer], task: Task) -> Answer:
    # BLAS rounds differently on different numbers of threads. The bar is the caller's to show.
    with one_blas_thread(), progress_bar(None, "", False):
        return job(task)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread for a while."""
    return _blas().limit(limits=1) if blas_has_threads() else nullcontext()


def blas_has_threads() -> bool:
    """Whether BLAS may use more than one thread just now."""
    return any(library.get_num_threads() != 1 for library in _blas().lib_controllers)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
