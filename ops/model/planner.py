"""A planner: the pure function by which a job says what rows should be."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from ops.model.changes import Decision
from ops.model.parents import Parents
from ops.model.rows import Row

Answers = Mapping[str, Row | None]
"""By Eagle id: the record that Eagle serves, or None where it denies the id. An id that wasn't asked is absent."""


@dataclass(frozen=True)
class Found:
    """Some rows of one container as they are stored, with their parents and with Eagle's answers about them.

    The rows were read before Eagle was asked. So a push that is newer than an answer has changed the row's etag.
    """

    container: str
    copies: Mapping[str, list[Row]]  # by id, from every partition
    parents: Parents
    answers: Answers = field(default_factory=dict)

    @property
    def rows(self) -> list[Row]:
        return [row for copies in self.copies.values() for row in copies]


Planner = Callable[[Found], Iterable[Decision]]
"""The engine calls it once to make the plan, and again whenever a row may have changed since."""
