"""A parsed query."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Literal:
    value: Any


@dataclass(frozen=True)
class Parameter:
    name: str


@dataclass(frozen=True)
class Field:
    """A path into the row. With no steps it is the row itself."""

    root: str
    steps: tuple[str | int, ...] = ()


@dataclass(frozen=True)
class Call:
    """An operator (AND, IN, <=) or a function (IS_NULL), named in upper case."""

    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Record:
    """A select list, or an object in braces."""

    members: tuple[tuple[str, Expression], ...]


Expression = Literal | Parameter | Field | Call | Record
COUNT = Call("COUNT", (Literal(1),))


@dataclass(frozen=True)
class Order:
    field: Field
    descending: bool


@dataclass(frozen=True)
class Query:
    alias: str
    selection: Expression
    distinct: bool = False
    top: Expression | None = None
    where: Expression | None = None
    order: Order | None = None

    @property
    def counts(self) -> bool:
        return self.selection == COUNT

    @property
    def needs_plan(self) -> bool:
        """Whether a client has to merge what the partitions answer."""
        return self.distinct or self.counts or self.top is not None or self.order is not None
