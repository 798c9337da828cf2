"""The operators and system functions of Cosmos SQL. An argument of the wrong type makes the result undefined."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from string import whitespace
from typing import Any

import orjson

from ops.model.rows import ABSENT
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.patterns import like, regex_match
from ops.sandbox.cosmos.values import COMPARISONS, KINDS, Truth, compare, identity


@dataclass(frozen=True)
class Function:
    apply: Callable[..., Any]
    least: int  # arguments
    most: float


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_integer(value: Any) -> bool:
    return _is_number(value) and value == int(value) and -(2**63) <= value < 2**63


_ACCEPTS: Mapping[str, Callable[[Any], bool]] = {
    "string": lambda value: isinstance(value, str),
    "number": _is_number,
    "integer": _is_integer,
    "boolean": lambda value: isinstance(value, bool),
    "array": lambda value: isinstance(value, list),
    "defined": lambda value: value is not ABSENT,
    "any": lambda value: True,
}


def _typed(signature: str, apply: Callable[..., Any]) -> Function:
    """Build a function from its arguments' types. One that ends in ? is optional, and the last repeats after a +."""
    kinds = [kind.rstrip("?+") for kind in signature.split()]

    def checked(*values: Any) -> Any:
        pairs = list(zip(kinds + kinds[-1:] * len(values), values, strict=False))
        if not all(_ACCEPTS[kind](value) for kind, value in pairs):
            return ABSENT
        return apply(*(int(value) if kind == "integer" else value for kind, value in pairs))

    return Function(checked, len(kinds) - signature.count("?"), math.inf if signature.endswith("+") else len(kinds))


def _connect(decisive: bool, *terms: Any) -> Truth:
    """One false term decides an AND, and one true term an OR, whatever else is undefined."""
    if any(term is decisive for term in terms):
        return decisive
    return not decisive if all(isinstance(term, bool) for term in terms) else ABSENT


def _among(needle: Any, *choices: Any) -> Truth:
    return _connect(True, *(compare("=", needle, choice) for choice in choices))


def _contains(array: list[Any], needle: Any, in_part: bool = False) -> bool:
    """With `in_part`, an object matches any object that has all its members."""
    if not (in_part and isinstance(needle, dict)):
        return identity(needle) in map(identity, array)
    objects = (each for each in array if isinstance(each, dict))
    return any(identity({name: each.get(name, ABSENT) for name in needle}) == identity(needle) for each in objects)


def _contains_several(decisive: bool, array: list[Any], *needles: Any) -> Truth:
    return _connect(decisive, *(ABSENT if needle is ABSENT else _contains(array, needle) for needle in needles))


def _text_test(test: Callable[[str, str], bool]) -> Function:
    def holds(text: str, part: str, ignore_case: bool = False) -> bool:
        return test(text.lower(), part.lower()) if ignore_case else test(text, part)

    return _typed("string string boolean?", holds)


def _trim(strip: Callable[[str, str], str]) -> Function:
    """The docs don't say what white space is, so a no-break space isn't."""
    return _typed("string string?", lambda text, characters=whitespace: strip(text, characters))


def _arithmetic(signature: str, apply: Callable[..., float]) -> Function:
    def calculate(*numbers: float) -> float:
        try:
            result = float(apply(*numbers))
        except (ArithmeticError, ValueError):
            result = math.nan
        if not math.isfinite(result):
            raise CosmosError(400, "The sandbox doesn't serve arithmetic whose result is NaN or infinite.")
        return int(result) if _is_integer(result) else result

    return _typed(signature, calculate)


def _first(sequence: str | list[Any], size: int = sys.maxsize) -> str | list[Any]:
    return sequence[: max(size, 0)]


def _to_string(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(int(value) if _is_integer(value) else value).decode()


def _to_number(text: str) -> Any:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return ABSENT
    return value if _is_number(value) else ABSENT


def _choose(condition: Any, if_true: Any, otherwise: Any) -> Any:
    return if_true if condition is True else otherwise


def _is_of_kind(*kinds: str) -> Function:
    types = {each for each, kind in KINDS.items() if kind in kinds}
    return Function(lambda value: type(value) in types, 1, 1)


_PRIMITIVES = ("null", "boolean", "number", "string")
_CONCAT = _typed("string string+", lambda *texts: "".join(texts))
_SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": math.fmod}

FUNCTIONS: Mapping[str, Function] = {
    "IS_DEFINED": _is_of_kind(*_PRIMITIVES, "array", "object"),
    "IS_PRIMITIVE": _is_of_kind(*_PRIMITIVES),
    "IS_NULL": _is_of_kind("null"),
    "IS_BOOL": _is_of_kind("boolean"),
    "IS_NUMBER": _is_of_kind("number"),
    "IS_FINITE_NUMBER": _is_of_kind("number"),  # JSON has no other
    "IS_INTEGER": Function(_is_integer, 1, 1),
    "IS_STRING": _is_of_kind("string"),
    "IS_ARRAY": _is_of_kind("array"),
    "IS_OBJECT": _is_of_kind("object"),
    "IIF": Function(_choose, 3, 3),
    "ARRAY_CONTAINS": _typed("array defined boolean?", _contains),
    "ARRAY_CONTAINS_ANY": _typed("array any+", partial(_contains_several, True)),
    "ARRAY_CONTAINS_ALL": _typed("array any+", partial(_contains_several, False)),
    "ARRAY_LENGTH": _typed("array", len),
    "ARRAY_CONCAT": _typed("array array+", lambda *arrays: [member for array in arrays for member in array]),
    "ARRAY_SLICE": _typed("array integer integer?", lambda array, at, *size: _first(array[at:], *size)),
    "CONTAINS": _text_test(str.__contains__),
    "STARTSWITH": _text_test(str.startswith),
    "ENDSWITH": _text_test(str.endswith),
    "STRINGEQUALS": _text_test(str.__eq__),
    "REGEXMATCH": _typed("string string string?", regex_match),
    "LENGTH": _typed("string", len),
    "LOWER": _typed("string", str.lower),
    "UPPER": _typed("string", str.upper),
    "TRIM": _trim(str.strip),
    "LTRIM": _trim(str.lstrip),
    "RTRIM": _trim(str.rstrip),
    "CONCAT": _CONCAT,
    "LEFT": _typed("string integer", _first),
    "RIGHT": _typed("string integer", lambda text, size: text[-size:] if size > 0 else ""),
    "SUBSTRING": _typed("string integer integer", lambda text, at, size: _first(text[max(at, 0) :], size)),
    "INDEX_OF": _typed("string string integer?", lambda text, part, start=0: text.find(part, max(start, 0))),
    "REPLACE": _typed("string string string", lambda text, old, new: text.replace(old, new) if old else text),
    "REVERSE": _typed("string", lambda text: text[::-1]),
    "TOSTRING": _typed("defined", _to_string),
    "STRINGTONUMBER": _typed("string", _to_number),
    "ABS": _arithmetic("number", abs),
    "FLOOR": _arithmetic("number", math.floor),
    "CEILING": _arithmetic("number", math.ceil),
    "TRUNC": _arithmetic("number", math.trunc),
    "ROUND": _arithmetic("number", lambda number: math.copysign(math.floor(abs(number) + 0.5), number)),
}
"""What a query may call by name."""

OPERATIONS: Mapping[str, Callable[..., Any]] = {
    **{name: function.apply for name, function in FUNCTIONS.items()},
    **{sign: partial(compare, sign) for sign in ("=", *COMPARISONS)},
    **{sign: _arithmetic("number number", apply).apply for sign, apply in _SIGNS.items()},
    "AND": partial(_connect, False),
    "OR": partial(_connect, True),
    "NOT": lambda value: not value if isinstance(value, bool) else ABSENT,
    "IN": _among,
    "LIKE": _typed("string string string?", like).apply,
    "||": _CONCAT.apply,
    "??": lambda value, otherwise: otherwise if value is ABSENT else value,
    "[]": lambda *members: [member for member in members if member is not ABSENT],
}
"""By a `Call`'s name, what computes it."""
