"""What formulaic and patsy compute: contrast matrices, and mgcv's cubic and tensor splines.

They get plain numbers, with the knots and levels already settled. So they keep no state, both
give the same columns, and a saved model needs only numbers.
"""

from importlib import import_module

import numpy as np

from arcsurv.arrays import Floats

ENGINES = ("formulaic", "patsy")


def contrast_matrix(kind: str, n_levels: int, scores: list[float] | None, engine: str) -> Floats:
    """The coding "Sum", "Helmert", "Poly" or "Diff": a row a level, and one column fewer."""
    levels, options = list(range(n_levels)), {} if scores is None else {"scores": scores}
    if engine == "patsy":
        import patsy

        return getattr(patsy, kind)(**options).code_without_intercept(levels).matrix
    from formulaic.transforms import contrasts

    coding = getattr(contrasts, f"{kind}Contrasts")(**options)
    return np.asarray(coding.get_coding_matrix(levels), np.float64)


def cubic_splines(
    x: Floats, knots: list[float], cyclic: bool, constraints: list[float] | None, engine: str
) -> Floats:
    """The basis `cr`, or `cc` if it is cyclic, at finite values. `knots` includes the two ends."""
    if engine == "patsy":
        library = import_module("patsy")
        make = library.cc if cyclic else library.cr
    else:
        library = import_module("formulaic.transforms")
        make = library.cyclic_cubic_spline if cyclic else library.natural_cubic_spline
    basis = make(
        x,
        knots=knots[1:-1],
        lower_bound=knots[0],
        upper_bound=knots[-1],
        constraints=None if constraints is None else np.array([constraints]),
    )
    return basis if isinstance(basis, np.ndarray) else np.column_stack(list(basis.values()))


def tensor_product(margins: list[Floats], constraints: list[float] | None = None) -> Floats:
    """The basis `te`, the last margin running fastest. formulaic has none, so it is patsy's."""
    import patsy

    return patsy.te(*margins, constraints=None if constraints is None else np.array([constraints]))
