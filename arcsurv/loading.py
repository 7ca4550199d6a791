"""Reading a saved model."""

from importlib import import_module
from typing import Any

from arcsurv.exceptions import ArcsurvError
from arcsurv.io import PathLike, read_model, refusing_damage
from arcsurv.progress import clocked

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
    "pooled": ("arcsurv.regression.pooled.results", "PooledResults"),
    "pooled_cause_specific": ("arcsurv.competing.pooled", "PooledCauseSpecificResults"),
}


@clocked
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
        state = content["state"]
        if "of" in content:  # pooled results name the kind of their fits
            state = state | {"of": _class_of(content["of"], path)}
        results = _class_of(content["kind"], path).from_state(state)
        results.summary()  # parts that do not fit together fail here, not at some later use
    return results


def _class_of(kind: str, path: PathLike) -> Any:
    if kind not in _KINDS:
        raise ArcsurvError(
            f"{path} holds a model of kind {kind!r}, which this version does not know. "
            "Upgrade arcsurv."
        )
    module, name = _KINDS[kind]
    return getattr(import_module(module), name)
