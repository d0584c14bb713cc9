"""Parses selections and derived columns, which are written as for ROOT's TTree::Draw.

An expression becomes a list of steps: columns, numbers, and names from a fixed list of operations.
None of the user's text reaches Python.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.operations import ARGUMENTS
from lookeverywhere.files.table import Kind, Table, folded

MOST_CHARACTERS = 10_000

# Operators bind as in C++. ROOT and C++ disagree on 1 << n + 1, so a shift takes no bare sum.
_GRAMMAR = r"""
?start: either | either "?" start ":" start -> choice
?either: both | either OR both -> binary
?both: negation | both AND negation -> binary
?negation: bit_or | NOT negation -> unary
?bit_or: bit_and | bit_or BIT_OR bit_and -> binary
?bit_and: equality | bit_and BIT_AND equality -> binary
?equality: ordering | equality EQUAL ordering -> binary
?ordering: shift | shift ORDER shift -> binary | shift ORDER shift (ORDER shift)+ -> chain
?shift: sum | signed SHIFT signed -> binary
?sum: product | sum SIGN product -> binary
?product: signed | product TIMES signed -> binary
?signed: power | (SIGN | BANG) signed -> unary
?power: atom | atom POWER signed -> binary
?atom: "(" start ")"
    | NUMBER -> number
    | NAME ("[" start "]")* -> column
    | NAME "[" "]" -> column
    | NAME TEXT_TEST -> text_test
    | FUNCTION "(" (start ("," start)*)? ")" -> call

OR.3: /\|\||or\b/
AND.3: /&&|and\b/
NOT.3: /not\b/
BANG: /[!~]/
BIT_OR: "|"
BIT_AND: "&"
TEXT_TEST.2: /[=!]=\s*('[^']*'|"[^"]*")/
EQUAL: /[=!]=/
SHIFT.2: /<<|>>/
ORDER: /[<>]=?/
SIGN: /[-+]/
POWER.2: /\*\*|\^/
TIMES: /[*\/%]/
NUMBER: /0[xX][0-9a-fA-F]+|0[bB][01]+|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
FUNCTION.2: /((np|numpy|math)\.|\w+::)?[^\W\d]\w*\$?(?=\s*\()/
NAME: /`[^`]+`|[^\W\d]\w*(\.\w+)*\$?/
%ignore /\s+/
"""
_CONSTANTS = {"pi": math.pi, "inf": math.inf, "true": True, "false": False}
_CALLED_CONSTANTS = {  # as in TMath::Pi()
    "pi": math.pi,
    "twopi": math.tau,
    "piover2": math.pi / 2,
    "e": math.e,
    "infinity": math.inf,
}
_ALIASES = {
    **{"and": "&&", "or": "||", "not": "!", "~": "!", "^": "pow", "**": "pow", "power": "pow"},
    **{"fabs": "abs", "ln": "log", "minimum": "min", "maximum": "max", "finite": "isfinite"},
    **{name.replace("arc", "a"): name for name in ARGUMENTS if name.startswith("arc")},
}
_CONDITIONS = ("<", "<=", ">", ">=", "==", "!=", "&&", "||", "!", "& condition", "| condition")


@dataclass(frozen=True)
class Column:
    """A column, or its test against text as in Type == 'G'."""

    name: str
    equals: str | None = None


@dataclass(frozen=True)
class Element:
    """The step that takes a list and an index."""

    written: str  # as in Jet_pt[0], for the count of events that lack it
    from_end: bool  # only for a written -1: a computed -1 is NanoAOD's mark for "no match"


@dataclass(frozen=True, eq=False)
class Formula:
    """Steps in postfix order: each operation follows its arguments. A number is a 0-D array."""

    written: str
    steps: tuple["Column | Formula | Element | Array | str", ...]
    columns: frozenset[Column]  # all that it needs, also through other formulas


Quantity = Column | Formula
_Steps = list[Any]


def columns_of(quantity: Quantity) -> frozenset[Column]:
    return quantity.columns if isinstance(quantity, Formula) else frozenset([quantity])


def parse(written: str, table: Table, defined: Mapping[str, Quantity]) -> Quantity:
    """Resolve a column name or an expression. `defined` holds earlier name=expression by name."""
    if name := table.find(written):
        return _column(table, Column(name))
    if len(written) > MOST_CHARACTERS:
        raise InputError(f"An expression may have {MOST_CHARACTERS:,} characters at most.")
    steps = _Compiler(written, table, defined).steps()
    if len(steps) == 1 and isinstance(steps[0], Quantity):
        return steps[0]
    needed = (columns_of(step) for step in steps if isinstance(step, Quantity))
    return Formula(written, tuple(steps), frozenset().union(*needed))


def _column(table: Table, column: Column, *, indexed: bool = False) -> Column:
    name, kind = column.name, table.kinds[column.name]
    if column.equals is not None:
        usable, remedy = kind is Kind.TEXT, "Compare it with a number."
    elif indexed:
        usable, remedy = kind is Kind.LIST, "Only a list of numbers takes an [index]."
    else:
        usable = kind in (Kind.NUMBER, Kind.INDEX, Kind.LIST)
        remedy = {
            Kind.TEXT: f"It can only be compared, as in {name} == 'text'.",
            Kind.REPEATED: "Give the columns different names.",
        }.get(kind, "Leave it out.")
    if not usable:
        raise InputError(f"{table.source}: column '{name}' {kind.value}. {remedy}")
    return column


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr")


def _is_condition(steps: _Steps) -> bool:
    last = steps[-1].steps[-1] if isinstance(steps[-1], Formula) else steps[-1]
    return isinstance(last, str) and last in _CONDITIONS


def _whole_number(steps: _Steps) -> int | None:
    """The number, if the steps are just a written whole number such as 2 or -1."""
    first, *rest = steps
    if not (isinstance(first, np.ndarray) and first.dtype.kind == "i" and len(rest) < 2):
        return None
    return int(first) if not rest else -int(first) if rest[0] == "negative" else None


@dataclass(frozen=True)
class _Compiler:
    """Has a method for each rule of the grammar, which gives that rule's steps."""

    written: str
    table: Table
    defined: Mapping[str, Quantity]

    def steps(self) -> _Steps:
        from lark import UnexpectedInput

        try:
            tree = _parser().parse(self.written)
        except UnexpectedInput as error:
            raise self.refusal(
                f"check its brackets and operators near character {error.column} (== compares; "
                "a name with symbols goes between backticks)"
            ) from None
        # Children come first, so a long chain of || needs no recursion.
        done: dict[int, _Steps] = {}
        for node in tree.iter_subtrees():
            parts = [one if isinstance(one, str) else done.pop(id(one)) for one in node.children]
            done[id(node)] = getattr(self, node.data)(*parts)
        return done[id(tree)]

    def refusal(self, problem: str) -> InputError:
        return InputError(f"Cannot understand the expression '{self.written[:200]}': {problem}.")

    def number(self, text: str) -> _Steps:
        is_decimal = text[:2].lower() not in ("0x", "0b")
        if is_decimal and not (text.isdigit() and len(text) <= 20):
            return [np.array(float(text))]
        value = int(text, 10 if is_decimal else 0)
        if value >= 2**64 and not is_decimal:
            raise self.refusal("a bit mask has 64 bits at most")
        return [np.array(value if value < 2**64 else float(value))]

    def column(self, token: str, *indices: _Steps) -> _Steps:
        written = token.strip("`")
        fixed = [_whole_number(index) for index in indices]
        brackets = [f"[{'...' if number is None else number}]" for number in fixed]
        if name := self.table.find(written + "".join(brackets)):  # a name may itself be "pt[0]"
            return [_column(self.table, Column(name))]
        known = {**_CONSTANTS, **self.defined}.get(folded(written))
        steps: _Steps
        if name := self.table.find(written):
            steps = [_column(self.table, Column(name), indexed=True)]
        elif known is not None:
            steps = [known if isinstance(known, Quantity) else np.array(known)]
        elif written.endswith("$"):
            raise self.refusal(f"{written} is not supported without an argument")
        else:
            raise self.table.no_column(written)
        for index, number, bracket in zip(indices, fixed, brackets, strict=True):
            written += bracket
            steps += [*index, Element(written, from_end=number is not None and number < 0)]
        return steps

    def text_test(self, token: str, test: str) -> _Steps:
        if not (name := self.table.find(token.strip("`"))):
            raise self.table.no_column(token.strip("`"))
        column = _column(self.table, Column(name, equals=test[2:].strip()[1:-1]))
        return [column, "!"] if test.startswith("!") else [column]

    def unary(self, sign: str, operand: _Steps) -> _Steps:
        return operand if sign == "+" else [*operand, "negative" if sign == "-" else "!"]

    def binary(self, left: _Steps, symbol: str, right: _Steps) -> _Steps:
        operation = _ALIASES.get(symbol, str(symbol))
        if operation in ("&", "|") and (_is_condition(left) or _is_condition(right)):
            operation += " condition"
        return [*left, *right, operation]

    def choice(self, condition: _Steps, if_true: _Steps, if_false: _Steps) -> _Steps:
        return [*condition, *if_true, *if_false, "where"]

    def chain(self, *_: object) -> _Steps:
        raise self.refusal("write a < x && x < b in place of a < x < b")

    def call(self, token: str, *arguments: _Steps) -> _Steps:
        written = token.rpartition(":")[2].rpartition(".")[2]
        name = _ALIASES.get(written.lower(), written.lower())
        if name in _CALLED_CONSTANTS and not arguments:
            return [np.array(_CALLED_CONSTANTS[name])]
        if ARGUMENTS.get(name) == len(arguments):
            return [*(step for argument in arguments for step in argument), name]
        fitting = [one for one, count in ARGUMENTS.items() if count == len(arguments)]
        nearest = get_close_matches(name, fitting, n=1)
        hint = f". Nearest: {nearest[0].capitalize()}" if nearest else ""
        raise self.refusal(f"there is no function {written} of {len(arguments)} argument(s){hint}")
