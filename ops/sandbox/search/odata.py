"""OData filters, checked against an index's schema and compiled to SQL.

To Search, a comparison with a null field is false. SQL's NULL acts as false under AND and OR, so only `not` needs care.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import Any

import orjson
from lark import Lark, Token, Tree, UnexpectedInput

from ops.sandbox.search.errors import SearchError
from ops.sandbox.search.schema import BOOLEAN, DATE, HOLDS, STRING, STRINGS, Schema
from ops.sandbox.search.table import column

# The service publishes no figures, and warns against hundreds of clauses.
MAX_CLAUSES = 500
MAX_DEPTH = 20

# `not` binds tighter than a comparison, so the service refuses `not page eq 1`.
_GRAMMAR = r"""
    ?either: both ("or" both)*
    ?both: (unary | comparison) ("and" (unary | comparison))*
    ?unary: "not" unary -> negation
        | "(" either ")"
        | NAME -> flag
        | (TRUE | FALSE) -> constant
        | "search.in" "(" NAME "," TEXT ("," TEXT)? ")" -> membership
        | NAME "/any" "(" (NAME ":" either)? ")" -> any
    comparison: NAME operator _literal | _literal operator NAME
    !operator: "eq" | "ne" | "lt" | "le" | "gt" | "ge"
    _literal: TEXT | INTEGER | TRUE | FALSE | NULL

    TRUE: "true"
    FALSE: "false"
    NULL: "null"
    NAME: /(?!search\.)[A-Za-z][A-Za-z0-9_]*/
    TEXT: /'(?:[^']|'')*'/
    INTEGER: /-?[0-9]{1,19}(?![\w.])/
    %ignore /[ \t\r\n]+/
"""
_SQL = {"eq": "IS", "ne": "IS NOT", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="either", parser="lalr", lexer="basic")


@lru_cache(maxsize=256)
def _parse(text: str) -> Tree[Token]:
    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        raise SearchError(f"Invalid expression: syntax error at position {error.pos_in_stream}.") from None


def compile_filter(text: str, schema: Schema) -> tuple[str, list[Any]]:
    """A SQL condition and the values to bind to it."""
    compiler = _Compiler(schema)
    return compiler.condition(_parse(text), depth=0), compiler.values


class _Compiler:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.values: list[Any] = []

    def condition(self, tree: Tree[Token], depth: int) -> str:
        if depth > MAX_DEPTH:
            raise SearchError(f"Invalid expression: the filter is nested more than {MAX_DEPTH} deep.")
        parts: list[Any] = tree.children
        match tree.data:
            case "either" | "both":
                joint = " OR " if tree.data == "either" else " AND "
                return f"({joint.join(self.condition(part, depth + 1) for part in parts)})"
            case "negation":
                return f"({self.condition(parts[0], depth + 1)}) IS NOT TRUE"
            case "constant":
                return self._bind(_value(parts[0]))
            case "flag":
                self._require(parts[0], BOOLEAN)
                return f"{column(parts[0])} IS {self._bind(True)}"
            case "membership":
                self._require(parts[0], STRING)
                return self._one_of(column(parts[0]), _members(*parts[1:]))
            case "any":
                return self._any(*parts)
            case _:
                return self._comparison(*_sides(tree))

    def _comparison(self, field: str, operator: str, value: Any) -> str:
        kind = self.schema.type_of(field, "filterable")
        if kind == STRINGS:
            raise SearchError(f"Invalid expression: '{field}' is a collection, which only any() can test.")
        if value is None and operator in _MIRRORED:
            raise SearchError(f"Invalid expression: null can't be compared with '{operator}'.")
        if value is not None and (kind == DATE or not HOLDS[kind](value)):  # a date has no quotes
            raise SearchError(f"Invalid expression: '{field}' is of type {kind}, and {value!r} is not.")
        sql = f"{column(field)} {_SQL[operator]} {self._bind(value)}"
        # Most rows share a version, so steer SQLite to the index on an id where the filter offers both.
        return sql if kind == STRING else f"likely({sql})"

    def _any(self, field: str, variable: str | None = None, body: Tree[Token] | None = None) -> str:
        self._require(field, STRINGS)
        test = self._bind(True) if body is None else self._one_of("item.value", _wanted(variable, body))
        return f"EXISTS (SELECT 1 FROM json_each({column(field)}) AS item WHERE {test})"

    def _one_of(self, subject: str, members: list[str]) -> str:
        return f"{subject} IN (SELECT value FROM json_each({self._bind(orjson.dumps(members).decode())}))"

    def _require(self, field: str, kind: str) -> None:
        if self.schema.type_of(field, "filterable") != kind:
            raise SearchError(f"Invalid expression: '{field}' is not of type {kind}.")

    def _bind(self, value: Any) -> str:
        self.values.append(value)
        if len(self.values) > MAX_CLAUSES:
            raise SearchError(f"Invalid expression: the filter has more than {MAX_CLAUSES} clauses. Use search.in.")
        return "?"


def _wanted(variable: str | None, body: Tree[Token]) -> list[str]:
    """The strings that a lambda looks for. Over strings, the service allows only eq and search.in, joined by or."""
    wanted: list[str] = []
    waiting = [body]
    while waiting:
        tree = waiting.pop()
        parts: list[Any] = tree.children
        if tree.data == "either":
            waiting += parts
        elif tree.data == "membership" and parts[0] == variable:
            wanted += _members(*parts[1:])
        elif tree.data == "comparison" and (sides := _sides(tree))[:2] == (variable, "eq") and type(sides[2]) is str:
            wanted.append(sides[2])
        else:
            raise SearchError(f"Invalid expression: any() may only test '{variable}' with eq or search.in.")
    return wanted


def _sides(comparison: Tree[Token]) -> tuple[str, str, Any]:
    """Field, operator and value, whichever way round they were written."""
    parts: list[Any] = comparison.children
    left, operator, right = parts[0], str(parts[1].children[0]), parts[2]
    if left.type == "NAME":
        return str(left), operator, _value(right)
    return str(right), _MIRRORED.get(operator, operator), _value(left)


def _members(text: Token, delimiters: Token | None = None) -> list[str]:
    separators = (_value(delimiters) if delimiters else "") or " ,"
    return [member for member in re.split(f"[{re.escape(separators)}]", _value(text)) if member]


def _value(literal: Token) -> Any:
    if literal.type == "TEXT":
        return literal[1:-1].replace("''", "'")
    return int(literal) if literal.type == "INTEGER" else orjson.loads(str(literal))
