"""Which terms of a filter Cosmos answers from its index. For any other, it has to load the row."""

from __future__ import annotations

from collections.abc import Iterator

from ops.sandbox.cosmos.containers import Container
from ops.sandbox.cosmos.syntax import Call, Expression, Field, Literal, Parameter
from ops.sandbox.cosmos.values import COMPARISONS


def conjuncts(where: Expression | None) -> Iterator[Expression]:
    """The terms that all have to hold."""
    if isinstance(where, Call) and where.name == "AND":
        for term in where.arguments:
            yield from conjuncts(term)
    elif where:
        yield where


def served_by_index(term: Expression, container: Container) -> bool:
    """ARRAY_CONTAINS(@values, c.field) isn't: the docs promise the index only where the row holds the array."""
    match term:
        case Literal() | Parameter():
            return True
        case Field(_, steps):
            return container.indexes(steps)
        case Call("AND" | "OR" | "NOT", terms):
            return all(served_by_index(each, container) for each in terms)
        case Call("ARRAY_CONTAINS", (Field(_, steps), Literal() | Parameter())):
            return container.indexes((*steps, 0))
        case Call(name, arguments) if name in ("=", "IN", "IS_DEFINED", "IS_NULL", "IS_STRING", *COMPARISONS):
            match [each for each in arguments if not isinstance(each, Literal | Parameter)]:
                case [Field(_, steps)]:
                    return container.indexes(steps)
    return False
