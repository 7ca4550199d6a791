"""Results that release 0.1.0 pickled, fitted again from what the file holds."""

import pickle
from dataclasses import fields, replace
from functools import partial
from types import MethodType, SimpleNamespace
from typing import Any

import arcsurv
from arcsurv.active.sampling.weights import SamplingWeights
from arcsurv.exceptions import ArcsurvError
from arcsurv.formula import Design
from arcsurv.frame import Frame, LeftOut
from arcsurv.io import PathLike, as_path
from arcsurv.progress import clocked
from arcsurv.regression.crossval import CrossValidation
from arcsurv.surv import Surv


@clocked
def migrate_pickle(path: PathLike) -> Any:
    """Rebuild results that arcsurv 0.1.0 pickled, from the data, options and seed in the file.

    A lambda that cross-validation chose is kept. As with any pickle, reading the file can run
    code: use only one that you trust.

    Parameters
    ----------
    path : str or path
        It holds results, a path, a model, what `debiased()` or `test_ph()` gave, or lists, tuples
        and dicts of these.
    """
    try:
        with as_path(path).open("rb") as file:
            old = _Reader(file).load()
    except OSError as error:
        raise ArcsurvError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # a damaged pickle can raise anything
        remedy = (
            "A function of your own in its formula must be importable, as it was then."
            if isinstance(error, ImportError | AttributeError)
            else "It must be whole, and as pickle.dump wrote it. arcsurv.load reads a saved model."
        )
        raise ArcsurvError(
            f"Cannot read {path} as a pickle of arcsurv 0.1.0 ({type(error).__name__}: {error}). "
            f"{remedy}"
        ) from error
    return _rebuilt(old)


class _Old(SimpleNamespace):
    """The attributes of one of 0.1.0's objects. A subclass stands for its class, by name."""

    def __new__(cls, *args: Any, **named: Any) -> "_Old":
        return super().__new__(cls)

    __hash__ = object.__hash__  # type: ignore[assignment]


def _attribute(owner: Any, name: str) -> Any:
    """pickle looks a bound method up by name. An old one is never called, and keeps its owner."""
    if isinstance(owner, _Old):
        return MethodType(lambda self: None, owner)
    return getattr(owner, name)


class _Reader(pickle.Unpickler):
    """Reads arcsurv's own objects as bare attributes, so that it matters not what has moved."""

    def find_class(self, module: str, name: str) -> Any:
        if name == "getattr" and module in ("builtins", "__builtin__"):
            return _attribute
        if not module.startswith("arcsurv."):
            return super().find_class(module, name)
        if name in ("ElasticNet", "KernelElasticNet"):  # a user's subclass needs the real one
            return getattr(arcsurv, name)
        return type(name, (str if name == "Quoted" else _Old,), {})


def _rebuilt(old: Any) -> Any:
    if type(old) in (list, tuple):
        return type(old)(map(_rebuilt, old))
    if type(old) is dict:
        return {key: _rebuilt(value) for key, value in old.items()}
    if not isinstance(old, _Old):
        return old
    if (kind := type(old).__name__) == "CoxResults":
        return _cox_results(old)
    if kind.endswith("Results"):
        return _rebuilt(old._model).fit(**old.options)
    if kind.endswith("Model") or kind == "KaplanMeier":
        return getattr(arcsurv, kind).from_frame(_frame(old.frame), **old.settings)
    if kind == "CoxPath":
        return _rebuilt(old.model).fit_path(lams=old.lams, **old._options)
    if kind == "Debiased":
        return _cox_results(old._fit).debiased()
    if kind == "ProportionalityTest":
        return _cox_results(old._fit).test_ph(old.transform)
    if kind == "Bootstrap":
        raise ArcsurvError(
            "The pickle holds a Bootstrap, which did not keep its seed. Migrate the results that "
            f"it came from, and call bootstrap(reps={old.reps}) on them with the same seed."
        )
    raise ArcsurvError(
        f"The pickle holds a {kind}, and only results, paths and models can be rebuilt. Compute "
        "it again from the results that it came from; open a session from its own file."
    )


def _cox_results(old: _Old) -> Any:
    fit = _rebuilt(old._model).fit(**old.options | {"lam": old.lam})
    cv = old.cv and CrossValidation(**_fields_of(CrossValidation, old.cv))
    results = type(fit)(fit.model, fit.estimate, fit.options | old.options, cv)
    variance = vars(old).get("custom_score_variance")
    if isinstance(variance, partial) and isinstance(
        owner := getattr(variance.func, "__self__", None), _Old
    ):
        weights = SamplingWeights(**_fields_of(SamplingWeights, owner))
        variance = partial(weights.score_variance, **variance.keywords)
    return results.adjusted(variance, vars(old).get("added_notes", ()))


def _fields_of(kind: Any, old: _Old) -> dict[str, Any]:
    return {field.name: vars(old)[field.name] for field in fields(kind) if field.name in vars(old)}


def _frame(old: _Old) -> Frame:
    y = Surv.from_clean(old.y.stop, old.y.event, old.y.start)
    frame = Frame(**_fields_of(Frame, old))
    return replace(frame, y=y, design=_design(old.design), left_out=LeftOut(frame.n_dropped))


def _design(old: _Old) -> Design:
    """By way of the form that 0.1.0 saved, which every release reads."""
    saved = vars(old.covariates) | {"formula": None, "strata": old.strata_labels} | vars(old)
    if saved["formula"] is None:
        terms = old.covariates.side.terms if old._named else None
        saved["columns"] = saved["width"] if terms is None else [name for (name,) in terms]
    else:
        outcome = old.outcome
        memory, outcome_memory = (e.memory | e.own for e in (old._evaluator, outcome._evaluator))
        coding = {"event_code": outcome.event_code, "seen": outcome._seen, "memory": outcome_memory}
        saved |= {"dot": old._side.dot, "groups": old._groups, "weights": old._weights}
        saved |= {"memory": memory, "outcome": coding}
    design = Design.from_dict(saved)
    design.comparison = saved.get("comparison")
    return design
