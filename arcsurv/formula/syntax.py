"""R's and Python's spellings of a formula, read into one tree.

The grammar has columns, literals, operators and calls by name, and nothing else. No text is
ever given to `eval`, so attributes, lambdas and comprehensions cannot even be written.
"""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from arcsurv.exceptions import ArcsurvError

MAX_NESTING = 100

_NAME = r"(?:[^\W\d]|\.)[\w.]*"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?L?"
_TOKEN = re.compile(
    rf"""{_NUMBER}|{_NAME}(?:::{_NAME})?|`[^`]+`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    r"|%(?:in|/|)%|\*\*|&&|\|\||//|[<>=!]=|\S"
)
_is_name, _is_number = re.compile(_NAME).match, re.compile(_NUMBER).fullmatch

# A spelling -> the operator, and how tightly it binds in R.
_INFIX = {
    **dict.fromkeys(["|", "||", "or"], ("|", 1)),
    **dict.fromkeys(["&", "&&", "and"], ("&", 2)),
    **{sign: (sign, 4) for sign in ["==", "!=", "<", "<=", ">", ">=", "in"]},
    **{sign: (sign, 5) for sign in "+-"},
    **{sign: (sign, 6) for sign in ["*", "/", "//", "%"]},
    **{"%%": ("%", 7), "%/%": ("//", 7), "%in%": ("in", 7), ":": (":", 8)},
    **dict.fromkeys(["^", "**"], ("**", 10)),
}
_PREFIX = {"!": ("~", 3), "not": ("~", 3), "~": ("~", 9), "-": ("-", 9), "+": ("+", 9)}
_COMPARISON, _UNARY, _POWER = 4, 9, 10
# Terms are named in Python's spelling, where & and | bind more tightly than comparisons.
_PRINTED_BINDING = {
    **{sign: 0 if binding == _COMPARISON else binding for sign, binding in _INFIX.values()},
    **{"in": 0, "%": 6, "//": 6},
}
_WORDS = {
    **dict.fromkeys(["TRUE", "True"], (True, "True")),
    **dict.fromkeys(["FALSE", "False"], (False, "False")),
    **dict.fromkeys(["NULL", "None"], (None, "None")),
    **dict.fromkeys(["Inf", "np.inf"], (math.inf, "np.inf")),
    **{"np.pi": (math.pi, "np.pi"), "np.e": (math.e, "np.e")},
}
_PYTHON_NAMES = {"factor": "C", "as.factor": "C", "c": "["}
# Only here are T and F truth values: elsewhere they are common names for columns.
_SWITCHES = {"raw", "center", "scale", "intercept", "right", "include.lowest", "na.rm", "byrow"}


class Quoted(str):
    """A column written as `Q("a b")`: the same column, under that name."""

    text: str


@dataclass(frozen=True)
class ContrastName:
    """A bare name in the place of a contrast, as in `C(g, Sum)`. It is no column."""

    name: str


@dataclass(frozen=True)
class TimeFunction:
    """The second argument of `tt(x, g(t))`, in which `t` is no column of the data."""

    node: "Node"


@dataclass(frozen=True)
class Literal:
    """A number, a string or a truth value."""

    value: Any
    text: str = field(compare=False)


@dataclass(frozen=True)
class Call:
    """A function or an operator, with its arguments. `a + b + c` is one call; "[" is a list."""

    name: str
    args: tuple["Node", ...]
    named: tuple[tuple[str, "Node"], ...] = ()
    depth: int = field(default=1, compare=False)

    @property
    def is_operator(self) -> bool:
        """Whether it is written between or before its arguments."""
        return self.name in _PRINTED_BINDING or self.name == "~"

    @property
    def time_function(self) -> "Node":
        """The g(t) of a call to tt()."""
        return self.args[1].value.node  # type: ignore[union-attr]

    @cached_property
    def text(self) -> str:
        """The call in Python's spelling."""
        if not self.is_operator:
            named = (f"{key}={_source(value)}" for key, value in self.named)
            inner = ", ".join([*map(_source, self.args), *named])
            return f"[{inner}]" if self.name == "[" else f"{self.name}({inner})"
        binding = _binding(self)
        if len(self.args) == 1:
            return self.name + _source(self.args[0], binding)
        left, right = (binding + 1, _UNARY) if self.name == "**" else (binding, binding + 1)
        if binding == 0:  # R and Python disagree on a & b > c, so it is never printed
            left = right = _COMPARISON
        operands = [_source(self.args[0], left), *(_source(arg, right) for arg in self.args[1:])]
        return (":" if self.name == ":" else f" {self.name} ").join(operands)


Node: TypeAlias = str | Literal | Call  # a string is a column's name


def label(node: Node) -> str:
    """The name that a node goes by in results and messages."""
    return node if type(node) is str else node.text  # type: ignore[union-attr]


def walk(*nodes: Node) -> list[Node]:
    """The nodes and all inside them, in the order written."""
    found = []
    for node in nodes:
        found.append(node)
        if type(node) is Call:
            found += walk(*node.args, *dict(node.named).values())
    return found


def columns_in(*nodes: Node) -> list[str]:
    """The columns that the nodes read, once each."""
    return list(dict.fromkeys([str(node) for node in walk(*nodes) if isinstance(node, str)]))


def is_call(node: Node | None, *names: str) -> bool:
    """Whether the node calls one of these functions."""
    return isinstance(node, Call) and node.name in names


def parse_formula(formula: str) -> tuple[Node | None, Node]:
    """The two sides of a formula; the left may be absent.

    >>> [label(side) for side in parse_formula("Surv(t, s==2) ~ I(ph.ecog^2)")]
    ['Surv(t, s == 2)', 'I(ph.ecog ** 2)']
    """
    parser = _Parser(formula)
    left = None if parser.next == "~" else parser.expression()
    parser.expect("~")
    return left, parser.rest()


def parse_expression(text: str) -> Node:
    """One side of a formula, or one term."""
    return _Parser(text).rest()


def _binding(call: Call) -> int:
    return _UNARY if len(call.args) == 1 else _PRINTED_BINDING[call.name]


def _source(node: Node, least: int = 0) -> str:
    if type(node) is str:
        return node if re.fullmatch(_NAME, node) else f"`{node}`"
    loose = isinstance(node, Call) and node.is_operator and _binding(node) < least
    return f"({label(node)})" if loose else label(node)


class _Parser:
    """Precedence climbing over the tokens, of which `next` is the first unread."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise ArcsurvError(
                f"A formula is text, such as 'Surv(time, status) ~ age', not {type(text).__name__}."
            )
        self.tokens = [*_TOKEN.findall(text), "", ""]
        self.place, self.next = 0, self.tokens[0]

    def take(self) -> str:
        self.place += 1
        token, self.next = self.next, self.tokens[self.place]
        return token

    def expect(self, token: str) -> None:
        if self.next != token:
            raise self.refusal(repr(token) if token else "an operator")
        self.take()

    def refusal(self, wanted: str) -> ArcsurvError:
        before = " ".join(self.tokens[max(0, self.place - 6) : self.place])
        return ArcsurvError(
            f"Cannot read the formula: expected {wanted} "
            f"{f'after {before!r}' if before else 'at the start'}, but found "
            f"{repr(self.next) if self.next else 'the end'}. A formula reads like "
            "'Surv(time, status) ~ age + log(bili)', with awkward names in `backticks`."
        )

    def rest(self) -> Node:
        node = self.expression()
        self.expect("")
        return node

    def expression(self, least: int = 0, depth: int = 0) -> Node:
        """Read on while the operators bind more tightly than `least`."""
        _check_nesting(depth)
        node = self.operand(depth + 1)
        while (infix := _INFIX.get(self.next)) and infix[1] > least:
            name, binding = infix
            operands = [node]
            while _INFIX.get(self.next) == infix:
                self.take()
                if name == "+":
                    operands += self.summed_columns()
                operands.append(self.expression(binding - (binding == _POWER), depth + 1))
                if (
                    binding == _COMPARISON
                    and self.next in _INFIX
                    and _INFIX[self.next][1] == binding
                ):
                    raise self.refusal("& between two comparisons")
            node = _call(name, operands, {})
        return node

    def summed_columns(self) -> list[str]:
        """Skip ahead over `a + b + ...` but for its last term: there may be thousands."""
        tokens, first = self.tokens, self.place
        last = first
        while (
            tokens[last].isidentifier() and tokens[last + 1] == "+" and tokens[last] not in _WORDS
        ):
            last += 2
        self.place, self.next = last, tokens[last]
        return tokens[first:last:2]

    def operand(self, depth: int) -> Node:
        token = self.next
        if _is_number(token):
            digits = self.take().rstrip("L")
            whole = digits.isdigit() and len(digits) < 19
            return Literal(int(digits) if whole else float(digits), digits)
        if token in _WORDS:
            return Literal(*_WORDS[self.take()])
        if token in _PREFIX and not (token == "not" and self.tokens[self.place + 1] in ("", "+")):
            name, binding = _PREFIX[self.take()]
            return _call(name, [self.expression(binding, depth)], {})
        if _is_name(token):
            self.take()
            return self.call(token.rpartition(":")[2], depth) if self.next == "(" else token
        if token in ("(", "["):
            args, named = self.arguments(depth)
            grouped = token == "(" and len(args) == 1 and not named
            return args[0] if grouped else _call("[", args, named)
        if len(token) > 1 and token[0] == "`":
            return self.take()[1:-1]
        if len(token) > 1 and token[0] in "'\"":
            return Literal(re.sub(r"\\([\\'\"])", r"\1", token[1:-1]), self.take())
        raise self.refusal("a column, a number or a call")

    def call(self, name: str, depth: int) -> Node:
        args, named = self.arguments(depth)
        if name == "tt":
            args = _with_time_function(args, named)
        if name == "C":
            args[1:2] = map(_as_contrast, args[1:2])
            named |= {key: _as_contrast(named[key]) for key in ("contr", "contrast") & named.keys()}
        call = _call(_PYTHON_NAMES.get(name, name), args, named)
        if name != "Q":
            return call
        if named or len(args) != 1 or not isinstance(args[0], Literal):
            raise ArcsurvError(f'Q() takes a column\'s name, as in Q("a b"), not {call.text}.')
        column = Quoted(args[0].value)
        column.text = call.text
        return column

    def arguments(self, depth: int) -> tuple[list[Node], dict[str, Node]]:
        closing = ")" if self.take() == "(" else "]"
        args: list[Node] = []
        named: dict[str, Node] = {}
        while self.next != closing:
            if args or named:
                if self.next != ",":
                    raise self.refusal(f"a comma or {closing!r}")
                self.take()
            if _is_name(self.next) and self.tokens[self.place + 1] == "=":
                if self.next in named:
                    raise self.refusal("each keyword once")
                key, _ = self.take(), self.take()
                named[key] = value = self.expression(0, depth)
                if value in ("T", "F") and key in _SWITCHES:
                    named[key] = Literal(value == "T", str(value == "T"))
            else:
                args.append(self.expression(0, depth))
        self.take()
        return args, named


def _with_time_function(args: list[Node], named: dict[str, Node]) -> list[Node]:
    x = label(args[0]) if args else "x"
    if len(args) != 2 or named:
        raise ArcsurvError(
            f"Say how the effect of {x} changes with the time t, as in tt({x}, log(t + 20)), "
            f"tt({x}, cut(t, c(0, 90, Inf))) or tt({x}, ns(t, df = 3)). R's default for a bare "
            "tt(x), a ranking of x, is seldom what is meant."
        )
    if columns_in(args[1]) != ["t"] or any(is_call(node, "tt") for node in walk(*args)):
        raise ArcsurvError(
            f"In tt({x}, {label(args[1])}), the second argument must be a function of t alone, "
            "which is the time since follow-up began, as in log(t + 20)."
        )
    return [args[0], Literal(TimeFunction(args[1]), label(args[1]))]


def _as_contrast(node: Node) -> Node:
    return Literal(ContrastName(node), node) if type(node) is str else node


def _call(name: str, args: list[Node], named: dict[str, Node]) -> Call:
    inner = (node.depth for node in [*args, *named.values()] if isinstance(node, Call))
    depth = 1 + max(inner, default=0)
    _check_nesting(depth)
    return Call(name, tuple(args), tuple(named.items()), depth)


def _check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ArcsurvError(
            f"The formula is nested more than {MAX_NESTING} deep, which is the limit. "
            "Compute the long expression as a column of the data."
        )
