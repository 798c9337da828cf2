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
from ops.sandbox.cosmos.functions import FUNCTIONS
from ops.sandbox.cosmos.syntax import COUNT, Call, Expression, Field, Literal, Order, Parameter, Query, Record

MAX_QUERY_BYTES = 512 * 1024

_GRAMMAR = r"""
query: "SELECT"i [DISTINCT] ["TOP"i top] selection source ["WHERE"i choice] [order]
condition: source "WHERE"i choice

?top: number | parameter
?selection: STAR -> everything
          | "VALUE"i choice
          | member ("," member)* -> record
member: choice ["AS"i name]
source: "FROM"i name ["AS"i? name]
order: "ORDER"i "BY"i field [ASC | DESC]

?choice: fallback
       | fallback "?" choice ":" choice -> conditional
?fallback: either
         | fallback COALESCE either -> binary
?either: both ("OR"i both)*
?both: negated ("AND"i negated)*
?negated: NOT negated -> negation
        | joined SIGN joined -> binary
        | joined [NOT] "IN"i "(" operands ")" -> among
        | joined [NOT] "LIKE"i joined ["ESCAPE"i string] -> like
        | joined [NOT] "BETWEEN"i joined "AND"i joined -> between
        | joined
?joined: sum
       | joined BARS sum -> binary
?sum: product
    | sum (PLUS | MINUS) product -> binary
?product: signed
        | product (STAR | DIVIDE) signed -> binary
?signed: operand
       | MINUS signed -> negative
?operand: field | parameter | number | string | constant | call | array | object | "(" choice ")"
operands: choice ("," choice)*
call: NAME "(" operands ")"
array: "[" [operands] "]"
object: "{" (property ("," property)*)? "}" -> record
property: (name | string) ":" choice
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
NOT: "NOT"i
COALESCE: "??"
BARS: "||"
PLUS: "+"
MINUS: "-"
STAR: "*"
DIVIDE: "/" | "%"
SIGN: "<=" | ">=" | "<>" | "!=" | "=" | "<" | ">"
NAME: /[A-Za-z_][A-Za-z0-9_]*/
PARAMETER: /@[A-Za-z_][A-Za-z0-9_]*/
NUMBER: /[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?/
STRING: /"([^"\\]|\\.)*"/ | /'([^'\\]|\\.)*'/
%ignore /[ \t\r\n]+/
%ignore /--[^\n]*/
"""
# Keywords of the language beyond this grammar. Like those in it, they can't follow a dot.
_RESERVED = frozenset({"ARRAY", "EXISTS", "GROUP", "JOIN", "LEFT", "LIMIT", "OFFSET", "RIGHT", "UDF"})
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": ABSENT}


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

    def everything(self, star: Token) -> None:
        return None

    def record(self, *members: tuple[str | None, Expression]) -> Record:
        unnamed = count(1)
        named = {f"${next(unnamed)}" if name is None else name: expression for name, expression in members}
        if len(named) < len(members):
            raise CosmosError(400, "Two members of a select list or an object have the same name.")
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

    def conditional(self, *parts: Expression) -> Call:
        return Call("IIF", parts)

    def negation(self, keyword: Token | None, term: Expression) -> Expression:
        return Call("NOT", (term,)) if keyword else term

    def binary(self, left: Expression, sign: Token, right: Expression) -> Call:
        return Call(str(sign), (left, right))

    def negative(self, sign: Token, operand: Expression) -> Expression:
        if isinstance(operand, Literal) and type(operand.value) in (int, float):
            return Literal(-operand.value)
        return self.binary(Literal(0), sign, operand)

    def among(self, needle: Expression, negated: Token | None, choices: tuple[Expression, ...]) -> Expression:
        return self.negation(negated, Call("IN", (needle, *choices)))

    def like(self, text: Expression, negated: Token | None, pattern: Expression, escape: Literal | None) -> Expression:
        return self.negation(negated, Call("LIKE", (text, pattern, escape) if escape else (text, pattern)))

    def between(self, value: Expression, negated: Token | None, low: Expression, high: Expression) -> Expression:
        return self.negation(negated, self.both(Call(">=", (value, low)), Call("<=", (value, high))))

    def operands(self, *operands: Expression) -> tuple[Expression, ...]:
        return operands

    def call(self, name: Token, arguments: tuple[Expression, ...]) -> Call:
        call, function = Call(name.upper(), arguments), FUNCTIONS.get(name.upper())
        if call != COUNT and not (function and function.least <= len(arguments) <= function.most):
            raise CosmosError(400, f"The sandbox has no function {name} of these {len(arguments)} arguments.")
        return call

    def array(self, members: tuple[Expression, ...] | None) -> Expression:
        values = [member.value if isinstance(member, Literal) else ABSENT for member in members or ()]
        return Call("[]", members) if members and ABSENT in values else Literal(values)

    def property(self, name: str | Literal, expression: Expression) -> tuple[str, Expression]:
        return name if isinstance(name, str) else name.value, expression

    def field(self, root: str, *steps: str | int) -> Field:
        return Field(root, steps)

    def subscript(self, literal: Literal) -> str | int:
        if isinstance(literal.value, str | int):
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
