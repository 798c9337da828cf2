"""Turns an expression into a function of a row, under Cosmos's three-valued logic."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ops.model.rows import ABSENT, Row
from ops.sandbox.cosmos.errors import CosmosError
from ops.sandbox.cosmos.functions import OPERATIONS
from ops.sandbox.cosmos.syntax import Call, Expression, Field, Literal, Parameter, Record
from ops.sandbox.cosmos.values import KINDS, Truth, identity, lookup

Evaluator = Callable[[Row], Any]


@dataclass(frozen=True)
class Scope:
    """What the names in one query stand for."""

    alias: str
    parameters: Mapping[str, Any]

    def compile(self, expression: Expression) -> Evaluator:
        match expression:
            case Field(root, steps):
                if root != self.alias:
                    raise CosmosError(400, f"Identifier {root!r} could not be resolved.")
                if len(steps) == 1 and isinstance(name := steps[0], str):
                    return lambda row: row.get(name, ABSENT)
                return lambda row: lookup(row, steps)
            case Record(members):
                getters = [(name, self.compile(member)) for name, member in members]
                return lambda row: {name: value for name, get in getters if (value := get(row)) is not ABSENT}
            case Call():
                return self._set_lookup(expression) or self._call(expression)
            case _:
                constant = self._constant(expression)
                return lambda row: constant

    def constants(self, expressions: Sequence[Expression]) -> list[Any] | None:
        """Their values, or None if one of them depends on the row."""
        values = [self._constant(each) for each in expressions if isinstance(each, Literal | Parameter)]
        return values if len(values) == len(expressions) else None

    def membership(self, term: Expression) -> tuple[Expression, list[Any]] | None:
        """For a term that holds only where an expression is one of some constants: the two."""
        match term:
            case Call("=" | "IN", (needle, *choices)) if values := self.constants(choices):
                return needle, values
            case Call("=", (choice, needle)) if values := self.constants([choice]):
                return needle, values
            case Call("ARRAY_CONTAINS", (array, needle)) if values := self.constants([array]):
                return (needle, values[0]) if isinstance(values[0], list) else None
        return None

    def _constant(self, expression: Literal | Parameter) -> Any:
        if isinstance(expression, Literal):
            return expression.value
        if expression.name not in self.parameters:
            raise CosmosError(400, f"The parameter {expression.name} has no value.")
        return self.parameters[expression.name]

    def _call(self, call: Call) -> Evaluator:
        if call.name not in OPERATIONS:
            raise CosmosError(400, f"The sandbox serves {call.name} only as SELECT VALUE COUNT(1).")
        operation, arguments = OPERATIONS[call.name], [self.compile(argument) for argument in call.arguments]
        match arguments:  # the usual cases, without a list for each row
            case [only]:
                return lambda row: operation(only(row))
            case [left, right]:
                return lambda row: operation(left(row), right(row))
        return lambda row: operation(*[argument(row) for argument in arguments])

    def _set_lookup(self, call: Call) -> Evaluator | None:
        """Tests a row against a long list of constants in one step."""
        if call.name == "=" or not (membership := self.membership(call)):
            return None
        needle, choices = self.compile(membership[0]), membership[1]
        members, kinds = set(map(identity, choices)), {KINDS[type(choice)] for choice in choices}

        def holds(row: Row) -> Truth:
            value = needle(row)
            if type(value) is str and value in members:
                return True
            kind = KINDS[type(value)]
            if kind == "undefined":
                return ABSENT
            if identity(value) in members:
                return True
            return ABSENT if call.name == "IN" and kinds != {kind} else False

        return holds
