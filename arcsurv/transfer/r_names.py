"""Published coefficients under R's names, such as `sexm` and `age:factor(grade)3`."""

import re
from collections import Counter, defaultdict

from arcsurv.columns import Level, spell
from arcsurv.formula import Design
from arcsurv.formula.from_formula import FormulaDesign
from arcsurv.frame import Frame

Part = tuple[str, Level | None]  # a variable of a column, and its level if it is a factor
Levels = dict[str, list[Level]]


def from_r(given: dict[str, float], frame: Frame) -> tuple[dict[str, float], Levels]:
    """The coefficients under our spelling, and the factors whose reference level is not ours.

    A name that is ours already, or that could mean two columns, stays as it is.
    """
    design = frame.design
    if not (foreign := given.keys() - design.names):
        return given, {}
    meanings = _meanings(design)
    read = {name: [meanings[_key(text)] for text in name.split(":")] for name in foreign}
    parts = {
        name: frozenset[Part]().union(*found)
        for name, found in read.items()
        if all(len(each) == 1 for each in found)
    }
    named, reordered = set[Part]().union(*parts.values()), {}
    for variable, levels in design.covariates.levels.items():
        absent = [level for level in levels if (variable, level) not in named]
        if not absent or absent[0] == levels[0]:
            continue
        if len(absent) == 1 and isinstance(design, FormulaDesign) and frame.table is not None:
            reordered[variable] = list(dict.fromkeys([*absent, *levels]))
        else:  # the coefficients are against a level that we cannot tell
            parts = {name: own for name, own in parts.items() if variable not in dict(own)}
    if reordered and isinstance(design, FormulaDesign):
        design = design.under(design.learned, design.covariates.levels | reordered)
    columns = {frozenset(own): name for name, own in _columns(design).items()}
    ours = {name: columns.get(parts.get(name, frozenset()), name) for name in given}
    uses = Counter(ours.values())
    return {ours[n] if uses[ours[n]] == 1 else n: value for n, value in given.items()}, reordered


def _columns(design: Design) -> dict[str, list[Part]]:
    """What each column is the product of."""
    of_factors: dict[str, Part] = {
        f"{variable}[{mark}{level}]": (variable, level)
        for variable, levels in design.covariates.levels.items()
        for level in levels
        for mark in ("T.", "")
    }
    return {
        name: [of_factors.get(text, (text, None)) for text in name.split(":")]
        for name in design.names
    }


def _meanings(design: Design) -> dict[str, set[Part]]:
    """The parts that each of R's spellings could stand for."""
    meanings: dict[str, set[Part]] = defaultdict(set)
    for own in _columns(design).values():
        for text in [text for text, level in own if level is None]:
            for spelling in text, f"{text}TRUE":
                meanings[_key(spelling)].add((text, None))
    for variable, levels in design.covariates.levels.items():
        bare = re.sub(r"^(?:C|factor|as\.factor)\(([^,]*).*\)$", r"\1", variable)
        for level in levels:
            suffix = str(level).upper() if isinstance(level, bool) else spell(level)
            for spelling in variable, bare, f"factor({bare})":
                meanings[_key(spelling + suffix)].add((variable, level))
    return meanings


def _key(text: str) -> str:
    """A spelling without what differs between R and Python."""
    text = re.sub(r"[\s`]", "", text).replace("**", "^").replace("as.factor(", "factor(")
    return re.sub(r"(?<=[A-Za-z])\.", "_", text)
