"""Reading a saved model."""

from importlib import import_module
from typing import Any

from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike, read_model, refusing_damage

# A file names a kind, never a module or a class.
_KINDS = {
    "aft": ("arcsurv.aft.results", "AFTResults"),
    "aalen_johansen": ("arcsurv.competing", "AalenJohansenResults"),
    "boostci": ("arcsurv.learners.boostci", "BoostCIResults"),
    "cause_hazard": ("arcsurv.competing.cause_hazard", "CauseHazardResults"),
    "cause_specific": ("arcsurv.competing", "CauseSpecificResults"),
    "coxboost": ("arcsurv.learners.coxboost", "CoxBoostResults"),
    "cox": ("arcsurv.cox.results", "CoxResults"),
    "cox_time_varying": ("arcsurv.cox.time_varying.results", "TimeVaryingCoxResults"),
    "fine_gray": ("arcsurv.competing", "FineGrayResults"),
    "kaplan_meier": ("arcsurv.kaplan_meier", "KaplanMeierResults"),
    "plann": ("arcsurv.neural.results", "PLANNResults"),
}


def load(path: PathLike) -> Any:
    """Read the results that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The saved model.

    Returns
    -------
    Results
        They predict, score new data and summarise. What needs the training rows raises.

    Examples
    --------
    >>> import tempfile
    >>> from arcsurv import RegCoxModel, datasets
    >>> res = RegCoxModel.from_formula("Surv(time, status) ~ age", datasets.load_lung()).fit(lam=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     res.save(f"{folder}/lung.json")
    ...     load(f"{folder}/lung.json").n_events
    165
    """
    content = read_model(path)
    with refusing_damage(path):
        if content["kind"] not in _KINDS:
            raise ArcsurvError(
                f"{path} holds a model of kind {content['kind']!r}, which this version does not "
                "know. Upgrade arcsurv."
            )
        module, name = _KINDS[content["kind"]]
        results = getattr(import_module(module), name).from_state(content["state"])
        results.summary()  # parts that do not fit together fail here, not at some later use
    return results
