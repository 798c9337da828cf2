"""What a job tells the engine: a planner, and the terms on which its changes are made."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ops.engine.plan import Plan
from ops.model.changes import Change
from ops.model.rows import Row
from ops.model.selection import EVERYTHING, Selection


@dataclass(frozen=True)
class Terms:
    containers: tuple[str, ...]
    follows_eagle: bool = False
    """The planner works from Eagle's records, so it gets fresh ones whenever it is asked again."""
    hides_denied: bool = False
    """The run hides what Eagle denies. Any other takes a notification on trust, unless it is an undo."""
    is_for_review: bool = False
    """A dry run that makes a plan. It includes the changes that only a reviewed plan may make."""
    is_undo: bool = False
    """The journal is the authority: it may empty, widen and delete what Eagle serves, and updatedAt goes back too."""
    only_mends: bool = False
    """The run works from DEMI alone and removes no row. So it ends no move."""
    ruled: str | None = None
    """A container whose every row may change, so that the plan and the journal keep only the fields that do."""
    republish: bool = False
    include_unpublished: bool = False
    max_surplus: int | None = None
    keep: frozenset[str] = frozenset()
    """A row named here isn't hidden for being gone from Eagle, and neither are a parent's children."""
    reviewed: Plan | None = None
    selection: Selection = EVERYTHING
    """Other rows are written only to keep them under their parent."""
    audit_source: str = "demi-ops"
    on_delete: Callable[[str, Row, bool], None] = lambda container, row, succeeded: None
    """Hears whatever the audit trail does."""

    def as_kept(self, change: Change) -> Change:
        """The change as the plan and the journal hold it."""
        return change.abridged() if self.abridges(change) else change

    def abridges(self, change: Change) -> bool:
        return change.container == self.ruled and change.action == "updated" and change.source is None
