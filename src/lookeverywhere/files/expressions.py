"""Selections and derived columns, in the syntax of ROOT's TTree::Draw.

Column names become placeholders, formulate parses what is left, and numexpr computes it. The text
that numexpr sees is written here from the parsed tree, out of placeholders, numbers and a fixed
list of operators and functions, so none of the user's text reaches Python.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.table import Kind, Table, folded

MOST_CHARACTERS = 10_000
_CHUNK = 2**18  # events computed at a time, which bounds the copies in double precision

_TOKEN = re.compile(
    r"""(?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)
    | (?P<word>\b(and|or)\b)
    | (?P<function>(?:(?:np|numpy|math)\.|\w+::)?(?P<called>[^\W\d]\w*\$?)(?=\s*\())
    | (`(?P<quoted>[^`]+)` | (?P<name>[^\W\d]\w*(\.\w+)*))
      (?P<indices>(\s*\[\s*-?\d{1,9}\s*\])*)
      (\s*(?P<test>==|!=)\s*(?P<quote>['"])(?P<text>.*?)(?P=quote))?
    | (?P<logic>&&?|\|\|?|~)""",
    re.VERBOSE,
)
_LOGIC = {"and": "&&", "&": "&&", "&&": "&&", "or": "||", "|": "||", "||": "||", "~": "!"}
_CONSTANTS = {"pi": math.pi, "inf": math.inf, "true": 1, "false": 0}
# Variables, because numexpr leaves operations on bare numbers to Python, whose rules differ.
_PROGRAM_CONSTANTS = {"inf": math.inf, "yes": True, "one": 1.0}
_ALIASES = {"fabs": "abs", "minimum": "min", "maximum": "max"}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%"}
_ORDERINGS = {"lt": "<", "gt": ">", "lte": "<=", "gte": ">="}
_COMPARISONS = _ORDERINGS | {"eq": "==", "neq": "!="}
_OF_ONE_ARGUMENT = (
    *("abs", "sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "floor", "ceil"),
    *(
        f"{arc}{name}{h}"
        for arc in ("", "arc")
        for name in ("sin", "cos", "tan")
        for h in ("", "h")
    ),
)
_FUNCTIONS = {(name, 1): f"{name}({{0}})" for name in _OF_ONE_ARGUMENT} | {
    ("arctan2", 2): "arctan2({0}, {1})",
    ("pow", 2): "((one * {0}) ** {1})",  # as floats, because powers of integers overflow
    ("min", 2): "minimum({0}, {1})",
    ("max", 2): "maximum({0}, {1})",
}


@dataclass(frozen=True)
class Column:
    """A column, an element of it as in Jet_pt[0], or its test against text as in Type == 'G'."""

    name: str
    indices: tuple[int, ...] = ()
    equals: str | None = None


@dataclass(frozen=True, eq=False)
class Formula:
    written: str  # as the user gave it
    program: str  # for numexpr, in terms of v0, v1, ...
    inputs: tuple["Column | Formula", ...]
    columns: frozenset[Column]  # all that it needs, also through other formulas

    def compute(self, inputs: list[Array], events: int) -> Array:
        import numexpr

        pieces = []
        for start in range(0, max(events, 1), _CHUNK):
            values = {
                f"v{i}": _widened(one[start : start + _CHUNK]) for i, one in enumerate(inputs)
            }
            try:
                with np.errstate(all="ignore"):
                    piece = numexpr.evaluate(self.program, values, _PROGRAM_CONSTANTS)
            except Exception as error:  # numexpr has no exception of its own
                raise InputError(f"Cannot compute '{self.written}': {error}.") from error
            pieces.append(np.broadcast_to(piece, min(_CHUNK, events - start)))
        return np.concatenate(pieces)


Quantity = Column | Formula


def columns_of(quantity: Quantity) -> frozenset[Column]:
    return quantity.columns if isinstance(quantity, Formula) else frozenset([quantity])


def _widened(values: Array) -> Array:
    """64 bits, so that the result does not depend on how a format stores its numbers."""
    fits_integer = values.dtype.kind in "biu" and int(values.max(initial=0)) < 2**63
    return values.astype(np.int64 if fits_integer else np.float64, copy=False)


def parse(written: str, table: Table, defined: Mapping[str, Quantity]) -> Quantity:
    """Resolve a column name or an expression. `defined` holds earlier name=expression by name."""
    if name := table.find(written):
        return _column(table, Column(name))
    if len(written) > MOST_CHARACTERS:
        raise InputError(f"An expression may have {MOST_CHARACTERS:,} characters at most.")
    inputs: list[Quantity] = []

    def placeholder(token: re.Match[str]) -> str:
        if token["number"]:
            return token[0]
        if token["function"]:
            return _ALIASES.get(token["called"], token["called"])
        if token["word"] or token["logic"]:
            return _LOGIC[token[0]]
        quantity = _resolve(token, table, defined)
        if not isinstance(quantity, Quantity):
            return " inf " if quantity == math.inf else f" {quantity} "
        if quantity not in inputs:
            inputs.append(quantity)
        return f" {'!' * (token['test'] == '!=')}v{inputs.index(quantity)} "

    skeleton = _TOKEN.sub(placeholder, written)
    if skeleton.strip() == "v0":
        return inputs[0]
    columns = frozenset(column for one in inputs for column in columns_of(one))
    return Formula(written, _translate(written, skeleton), tuple(inputs), columns)


def _resolve(
    token: re.Match[str], table: Table, defined: Mapping[str, Quantity]
) -> Quantity | float:
    written = token["quoted"] or token["name"]
    indices = tuple(map(int, re.findall(r"-?\d+", token["indices"])))
    if name := table.find(written + token["indices"].strip()):  # flattened, as in "pt[0]"
        return _column(table, Column(name, (), token["text"]))
    if name := table.find(written):
        return _column(table, Column(name, indices, token["text"]))
    known: dict[str, Quantity | float] = {**_CONSTANTS, **defined}
    if folded(written) in known and not indices and token["text"] is None:
        return known[folded(written)]
    if written == "not":
        raise InputError(f"In '{token.string}', write !(...) in place of not.")
    raise table.no_column(written)


def _column(table: Table, column: Column) -> Column:
    name, kind = column.name, table.kinds[column.name]
    if column.equals is not None:
        usable, remedy = kind is Kind.TEXT and not column.indices, "Compare it with a number."
    elif column.indices:
        usable, remedy = kind is Kind.LIST, "Only a list of numbers takes an [index]."
    else:
        usable = kind in (Kind.NUMBER, Kind.INDEX)
        remedy = {
            Kind.LIST: f"Pick one element, as in {name}[0].",
            Kind.TEXT: f"It can only be compared, as in {name} == 'text'.",
            Kind.REPEATED: "Give the columns different names.",
        }.get(kind, "Leave it out.")
    if not usable:
        raise InputError(f"{table.source}: column '{name}' {kind.value}. {remedy}")
    return column


def _translate(written: str, skeleton: str) -> str:
    import formulate

    try:
        tree = formulate.from_root(skeleton)
        return _condition(tree) if _is_condition(tree) else _number(tree)
    except (formulate.ParseError, SyntaxError):
        problem = "check its brackets and operators (== compares; an index is a whole number)"
    except RecursionError:
        problem = "it is nested too deeply"
    except ValueError as error:
        problem = str(error)
    raise InputError(f"Cannot understand the expression '{written[:200]}': {problem}.")


def _is_condition(node: Any) -> bool:
    return getattr(node, "operator", None) in (*_COMPARISONS, "and", "or", "inv")


def _condition(node: Any) -> str:
    """As in C++, a number is true unless it is 0. numexpr alone would combine its bits."""
    from formulate.AST import BinaryOperator, Literal, UnaryOperator

    match node:
        case UnaryOperator("inv", operand):
            return f"({_condition(operand)} == False)"
        case BinaryOperator("and" | "or", _, Literal(mask)) if mask not in (0, 1):
            raise ValueError("& and | join conditions; test a bit as in floor(flags / 4) % 2 == 1")
        case BinaryOperator("and" | "or" as operator, left, right):
            symbol = "&" if operator == "and" else "|"
            return f"((yes & {_condition(left)}) {symbol} {_condition(right)})"
        case BinaryOperator(operator, left, right) if operator in _COMPARISONS:
            if operator in _ORDERINGS and getattr(left, "operator", None) in _ORDERINGS:
                raise ValueError("write a < x && x < b in place of a < x < b")
            return f"({_number(left)} {_COMPARISONS[operator]} {_number(right)})"
    return f"({_number(node)} != 0)"


def _number(node: Any) -> str:
    from formulate.AST import BinaryOperator, Call, Literal, Symbol, UnaryOperator

    if _is_condition(node):
        return f"where({_condition(node)}, 1, 0)"
    match node:
        case Literal(value):
            return repr(value if value < 2**63 else float(value))
        case Symbol(name):  # a placeholder, inf, or a constant that is called, as TMath::Pi() is
            return name if re.fullmatch(r"v\d+|inf", name) else f"({float(node.to_numexpr())})"
        case UnaryOperator(sign, operand):
            return f"(-{_number(operand)})" if sign == "neg" else _number(operand)
        case BinaryOperator("pow", base, exponent):
            return _number(Call("pow", (base, exponent)))
        case BinaryOperator(operator, left, right) if operator in _ARITHMETIC:
            return f"({_number(left)} {_ARITHMETIC[operator]} {_number(right)})"
        case Call("where", (condition, if_true, if_false)):
            return f"where({_condition(condition)}, {_number(if_true)}, {_number(if_false)})"
        case Call(name, arguments) if (name, len(arguments)) in _FUNCTIONS:
            return _FUNCTIONS[name, len(arguments)].format(*map(_number, arguments))
        case Call(name, arguments):
            raise ValueError(f"there is no function {name} of {len(arguments)} argument(s)")
    raise ValueError("':' is not supported, and an index is a whole number, as in Jet_pt[0]")
