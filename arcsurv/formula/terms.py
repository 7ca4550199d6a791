"""R's algebra of terms: from a formula's right side to terms, strata, offsets and a cluster."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import groupby
from typing import TypeAlias

from arcsurv.exceptions import ArcsurvError
from arcsurv.formula.syntax import Call, Literal, Node, columns_in, is_call, label, walk

MAX_PRODUCTS = 250_000
MAX_POWER = 1000

Term: TypeAlias = tuple[Node, ...]  # its variables, as written
_Terms: TypeAlias = dict[Term | frozenset[Node], Term]  # an ordered set, in which a:b is b:a

_SPECIALS = ("strata", "cluster", "offset")
_FORMULA_OPERATORS = ("+", "-", "*", ":", "/", "in", "**")


@dataclass
class RightSide:
    """What the right side asks for. `terms` are in R's order: by degree, then as written."""

    terms: list[Term]
    strata: list[Node] = field(default_factory=list)
    offsets: list[Node] = field(default_factory=list)
    cluster: Node | None = None
    dot: list[str] = field(default_factory=list)  # the columns that "." stands for
    variables: dict[Node, Node] = field(default_factory=dict)  # as first met and first spelled
    removed: list[Node] = field(default_factory=list)  # the variables after a minus
    idle_powers: list[Call] = field(default_factory=list)  # such as age^2, which is age
    intercept: bool = True  # false after + 0 or - 1
    # For each interaction, its variables in R's order, and whether each has a reference level.
    codings: dict[Term, dict[Node, bool]] = field(default_factory=dict)

    @cached_property
    def calls(self) -> list[Call]:
        """The variables that are not bare columns."""
        return [node for node in self.variables if type(node) is Call]

    @property
    def specials(self) -> list[Node]:
        """The arguments of strata(), offset() and cluster()."""
        return [*self.strata, *self.offsets, *([self.cluster] if self.cluster else [])]


def expand(right: Node, candidates: Iterable[str]) -> RightSide:
    """Expand a right side, with "." standing for the `candidates` that no special uses.

    >>> from arcsurv.formula.syntax import parse_expression
    >>> expand(parse_expression("a * b + . - id + strata(c)"), ["a", "c", "d", "id"]).terms
    [('a',), ('b',), ('d',), ('a', 'b')]
    """
    side, nodes = RightSide([]), walk(right)
    if "." in nodes:
        taken = set(columns_in(*(node for node in nodes if is_call(node, *_SPECIALS))))
        side.dot = [name for name in candidates if name not in taken]
    terms = sorted(_Algebra(side).expand(right).values(), key=len)
    if terms and len(terms[-1]) > 1:
        side.codings = _codings(terms, side.variables)
    has_specials = any(is_call(call, *_SPECIALS) for call in side.calls)
    side.terms = [term for term in terms if _lift_specials(term, side)] if has_specials else terms
    return side


class _Algebra:
    """The operators of a formula, on sets of terms."""

    def __init__(self, side: RightSide) -> None:
        self.side = side

    def expand(self, node: Node) -> _Terms:
        if isinstance(node, Literal):
            if node.value in (0, 1):  # the intercept is no term: a model has its own, or none
                self.side.intercept = node.value == 1
                return {}
            raise _not_a_term(node)
        if isinstance(node, str) or node.name not in _FORMULA_OPERATORS:
            if is_call(node, "|", "[", "%", "//"):
                raise _not_a_term(node)
            return self.lone(self.side.dot if node == "." else [node])
        if node.name == "**":
            return self.power(node)
        if node.name not in "+-" and any(isinstance(arg, Literal) for arg in node.args):
            raise _not_a_term(node)
        if node.name == "in" and is_call(node.args[1], "["):
            raise _not_a_term(node)
        if node.name in "+-":
            return self.add(node) if node.name == "+" else self.subtract(node)
        combine = {"*": _cross, ":": _interact, "/": _nest, "in": _within}[node.name]
        return reduce(combine, map(self.expand, node.args))

    def lone(self, variables: Sequence[Node]) -> _Terms:
        terms = list(zip(map(self.side.variables.setdefault, variables, variables)))
        return dict(zip(terms, terms))

    def add(self, node: Call) -> _Terms:
        terms: _Terms = {}
        for kind, group in groupby(node.args, type):
            args = list(group)
            columns = kind is str and "." not in args  # together, as there may be thousands
            for part in [self.lone(args)] if columns else map(self.expand, args):
                terms.update(
                    {key: part[key] for key in part if key not in terms} if terms else part
                )
        return terms

    def subtract(self, node: Call) -> _Terms:
        first, *others = map(self.expand, node.args)
        terms, removed = (first, others) if others else ({}, [first])
        for arg in node.args[-len(removed) :]:
            if isinstance(arg, Literal):
                self.side.intercept = arg.value == 0
        for key, term in (item for part in removed for item in part.items()):
            terms.pop(key, None)
            self.side.removed += term
        return terms

    def power(self, node: Call) -> _Terms:
        base, order = self.expand(node.args[0]), getattr(node.args[1], "value", None)
        if type(order) is not int or not 1 <= order <= MAX_POWER:
            raise _not_a_term(node)
        if len(base) == 1:
            self.side.idle_powers.append(node)
        terms = base
        for _ in range(min(order, len(base)) - 1):
            terms = _interact(base, terms)
        return terms


def _interact(left: _Terms, right: _Terms) -> _Terms:
    if len(left) * len(right) > MAX_PRODUCTS:
        raise ArcsurvError(
            f"The formula crosses {len(left):,} terms with {len(right):,}, and the limit is "
            f"{MAX_PRODUCTS:,} products. Ask for fewer interactions."
        )
    terms: _Terms = {}
    for first in left.values():
        for second in right.values():
            term = tuple(dict.fromkeys(first + second))
            terms.setdefault(term if len(term) == 1 else frozenset(term), term)
    return terms


def _cross(left: _Terms, right: _Terms) -> _Terms:
    return left | right | _interact(left, right)


def _nest(left: _Terms, right: _Terms) -> _Terms:
    return left | _interact(_together(left), right)


def _within(left: _Terms, right: _Terms) -> _Terms:
    return _interact(left, _together(right))


def _together(terms: _Terms) -> _Terms:
    return {(): tuple(variable for term in terms.values() for variable in term)}


def _not_a_term(node: Node) -> ArcsurvError:
    return ArcsurvError(
        f"{label(node)} is not a term. Between terms, + - * : / and ^ have a formula's meanings: "
        "put arithmetic inside I(), as in I(2 * age), and write cluster(id) for grouped rows."
    )


def _codings(terms: list[Term], variables: Collection[Node]) -> dict[Term, dict[Node, bool]]:
    """R's rule: a factor loses a level where an earlier term holds the rest of its term."""
    rank = {variable: place for place, variable in enumerate(variables)}
    earlier: dict[Node, list[set[Node]]] = defaultdict(list)
    codings: dict[Term, dict[Node, bool]] = {}
    for term in terms:
        members = set(term)
        if len(term) > 1:
            coding = codings[term] = {}
            for variable in sorted(term, key=rank.__getitem__):
                rest = members - {variable}
                coding[variable] = any(rest <= other for other in earlier[next(iter(rest))])
        for variable in term:
            earlier[variable].append(members)
    return codings


def _lift_specials(term: Term, side: RightSide) -> bool:
    """Record a term's strata, offset or cluster, and say whether it also has columns."""
    for call in term:
        if not isinstance(call, Call) or call.name not in _SPECIALS:
            continue
        if call.name == "strata" and call.args and not call.named:
            side.strata += [arg for arg in call.args if arg not in side.strata]
        elif call.named or len(call.args) != 1 or len(term) > 1:
            raise ArcsurvError(
                f"Cannot use {':'.join(map(label, term))}. Write strata(a, b), offset(x) or "
                "cluster(id); only strata() can be in an interaction."
            )
        elif call.name == "offset":
            side.offsets.append(call.args[0])
        elif side.cluster is None:
            side.cluster = call.args[0]
        else:
            raise ArcsurvError("A formula can have one cluster(). Keep the outermost grouping.")
        if len(term) == 1:
            return False
    return True
