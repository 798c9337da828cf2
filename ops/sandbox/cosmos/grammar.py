"""The part of Cosmos SQL that the sandbox understands."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from itertools import count
from typing import Any

import orjson
from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from ops.model.rows import ABSENT
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.syntax import Call, Expression, Field, Literal, Order, Parameter, Query, Record

MAX_QUERY_BYTES = 512 * 1024

_GRAMMAR = r"""
query: "SELECT"i [DISTINCT] ["TOP"i top] selection source ["WHERE"i either] [order]
condition: source "WHERE"i either

?top: number | parameter
?selection: "*" -> everything
          | "VALUE"i either
          | member ("," member)* -> record
member: either ["AS"i name]
source: "FROM"i name ["AS"i? name]
order: "ORDER"i "BY"i field [ASC | DESC]

?either: both ("OR"i both)*
?both: negated ("AND"i negated)*
?negated: "NOT"i negated -> negation
        | operand SIGN operand -> comparison
        | operand "IN"i "(" operands ")" -> among
        | operand "NOT"i "IN"i "(" operands ")" -> not_among
        | operand
?operand: field | parameter | number | string | constant | call | array | "(" either ")"
operands: either ("," either)*
call: NAME "(" operands ")"
array: "[" [operands] "]"
field: name ("." name | "[" subscript "]")*
subscript: string | number
name: NAME
parameter: PARAMETER
number: NUMBER
string: STRING
!constant: "true" | "false" | "null" | "undefined"

DISTINCT: "DISTINCT"i
ASC: "ASC"i
DESC: "DESC"i
SIGN: "<=" | ">=" | "<>" | "!=" | "=" | "<" | ">"
NAME: /[A-Za-z_][A-Za-z0-9_]*/
PARAMETER: /@[A-Za-z_][A-Za-z0-9_]*/
NUMBER: /-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?/
STRING: /"([^"\\]|\\.)*"/ | /'([^'\\]|\\.)*'/
%ignore /[ \t\r\n]+/
%ignore /--[^\n]*/
"""
# Keywords of the language beyond this grammar. Like those in it, they can't follow a dot.
_RESERVED = frozenset({"ARRAY", "BETWEEN", "ESCAPE", "EXISTS", "GROUP", "JOIN", "LIKE", "LIMIT", "OFFSET", "UDF"})
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": ABSENT}
_FUNCTIONS = {
    **dict.fromkeys(
        ("IS_DEFINED", "IS_NULL", "IS_STRING", "IS_NUMBER", "IS_BOOL", "IS_ARRAY", "IS_OBJECT", "COUNT"), 1
    ),
    **dict.fromkeys(("ARRAY_CONTAINS", "CONTAINS", "STARTSWITH", "ENDSWITH"), 2),
}


@lru_cache(maxsize=256)
def parse_query(text: str) -> Query:
    return _parse(text, "query")


def parse_condition(text: str) -> Query:
    """A patch's predicate: `FROM c WHERE ...`."""
    return _parse(text, "condition")


def _parse(text: str, start: str) -> Query:
    if len(text.encode()) > MAX_QUERY_BYTES:
        raise CosmosError(400, f"The query is longer than {MAX_QUERY_BYTES:,} bytes.")
    try:
        query: Any = _parser().parse(text, start=start)
    except UnexpectedInput as error:
        near = text[error.pos_in_stream :][:40]
        raise CosmosError(400, f"Syntax error, or SQL that the sandbox doesn't serve, near {near!r}.") from None
    assert isinstance(query, Query)
    return query


@cache
def _parser() -> Lark:
    # The basic lexer keeps a keyword a keyword everywhere, so that c.value fails here as it does in Cosmos.
    return Lark(_GRAMMAR, start=["query", "condition"], parser="lalr", lexer="basic", transformer=_Builder())


def _json(text: str) -> Literal:
    try:
        return Literal(orjson.loads(text))
    except orjson.JSONDecodeError as error:
        raise CosmosError(400, f"The literal {text[:40]} is invalid: {error.msg}.") from None


def _as_in_json(found: re.Match[str]) -> str:
    text = found[0]
    if text == r"\'":
        return "'"
    return text if text.startswith("\\") else f"\\u{ord(text):04x}"


@v_args(inline=True)
class _Builder(Transformer[Token, Query]):
    def query(
        self,
        distinct: Token | None,
        top: Expression | None,
        selection: Expression | None,
        alias: str,
        where: Expression | None,
        order: Order | None,
    ) -> Query:
        query = Query(alias, selection or Field(alias), bool(distinct), top, where, order)
        if distinct and not selection:
            raise CosmosError(400, "SELECT DISTINCT * isn't valid.")
        if query.counts and (distinct or top or order):
            raise CosmosError(400, "The sandbox doesn't serve COUNT with DISTINCT, TOP or ORDER BY.")
        return query

    def condition(self, alias: str, where: Expression) -> Query:
        return Query(alias, Field(alias), where=where)

    def everything(self) -> None:
        return None

    def record(self, *members: tuple[str | None, Expression]) -> Record:
        unnamed = count(1)
        named = {name or f"${next(unnamed)}": expression for name, expression in members}
        if len(named) < len(members):
            raise CosmosError(400, "Two members of the select list have the same name.")
        return Record(tuple(named.items()))

    def member(self, expression: Expression, name: str | None) -> tuple[str | None, Expression]:
        if name is None and isinstance(expression, Field):
            last = (expression.root, *expression.steps)[-1]
            name = last if isinstance(last, str) else None
        return name, expression

    def source(self, container: str, alias: str | None) -> str:
        return alias or container

    def order(self, field: Field, direction: Token | None) -> Order:
        return Order(field, descending=direction is not None and direction.type == "DESC")

    def either(self, *terms: Expression) -> Call:
        return Call("OR", terms)

    def both(self, *terms: Expression) -> Call:
        return Call("AND", terms)

    def negation(self, term: Expression) -> Call:
        return Call("NOT", (term,))

    def comparison(self, left: Expression, sign: Token, right: Expression) -> Call:
        return Call(str(sign), (left, right))

    def among(self, needle: Expression, choices: tuple[Expression, ...]) -> Call:
        return Call("IN", (needle, *choices))

    def not_among(self, needle: Expression, choices: tuple[Expression, ...]) -> Call:
        return self.negation(self.among(needle, choices))

    def operands(self, *operands: Expression) -> tuple[Expression, ...]:
        return operands

    def call(self, name: Token, arguments: tuple[Expression, ...]) -> Call:
        if _FUNCTIONS.get(name.upper()) != len(arguments):
            raise CosmosError(400, f"The sandbox has no function {name} of {len(arguments)} arguments.")
        return Call(name.upper(), arguments)

    def array(self, members: tuple[Expression, ...] | None) -> Literal:
        values = [member.value if isinstance(member, Literal) else ABSENT for member in members or ()]
        if ABSENT in values:
            raise CosmosError(400, "The sandbox serves only arrays of literals. Pass the array as a parameter.")
        return Literal(values)

    def field(self, root: str, *steps: str | int) -> Field:
        return Field(root, steps)

    def subscript(self, literal: Literal) -> str | int:
        if isinstance(literal.value, str) or (isinstance(literal.value, int) and literal.value >= 0):
            return literal.value
        raise CosmosError(400, f"{literal.value} is no array index.")

    def name(self, token: Token) -> str:
        if token.upper() in _RESERVED:
            raise CosmosError(400, f"{token} is a keyword that the sandbox doesn't serve, and can't be a name.")
        return str(token)

    def parameter(self, token: Token) -> Parameter:
        return Parameter(str(token))

    def number(self, token: Token) -> Literal:
        return _json(str(token))

    def string(self, token: Token) -> Literal:
        return _json('"' + re.sub(r'\\.|["\x00-\x1f]', _as_in_json, token[1:-1]) + '"')

    def constant(self, token: Token) -> Literal:
        return Literal(_CONSTANTS[token])
