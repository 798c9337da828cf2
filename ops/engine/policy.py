"""What a job tells the engine: how to treat its changes, and which rows the run may touch."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ops.engine.plan.file import Plan
from ops.model.changes import Change
from ops.model.selection import EVERYTHING, Selection


@dataclass(frozen=True)
class Policy:
    """What the engine checks and does for a job. The defaults suit a job that edits stored rows."""

    widening_needs_proof: bool = True
    """A row from Eagle becomes more visible only if Eagle serves it when asked by id."""
    move_needs_proof: bool = False
    """The same holds for a move, since the row may leave a hidden project."""
    delete_needs_proof: bool = True
    """A row is deleted only if Eagle denies it by id."""
    checks_new_values: bool = True
    """Rows must be storable and obey their own hold, and widenings and emptied fields count against the ceiling."""
    sets_updated_at: bool = True
    gates_dry_deletes: bool = False
    """A dry run fails, as a live one does, if it would delete and SEARCH_ENDPOINT isn't set."""
    planner_needs_eagle: bool = False
    """Whenever the planner is asked again, it gets Eagle's current records. New rows built from them need no proof."""
    hides_denied: bool = False
    """Public documents that Eagle denies are capped at staff."""
    checks_parents_exist: bool = False
    """A parent without a row must be a notification that Eagle serves, or a project to bring back from a journal."""
    raises_children: bool = False
    """The planner may make a project's comment periods and other children more visible."""
    looks_under_public_projects: bool = False
    """Children of public projects are read too, in case a hidden comment period has public comments."""
    restamps_chunks: bool = True
    """A document's chunks follow its change. Otherwise the job plans their changes itself."""
    hides_cosmos_first: bool = False
    """Containers are written in the job's order, and search only after the rows, so that its outage delays none."""
    finishes_flags: bool = True
    """Documents whose pending flag is up get their chunks re-stamped, whoever raised the flag."""
    finishes_earlier_writes: bool = True
    """Moves that an earlier run left half done are finished, and emptied project fields are cleared from search."""


class Policies:
    """Every policy in use."""

    EDIT = Policy()
    EDIT_FROM_EAGLE = Policy(planner_needs_eagle=True)
    FOLLOW_EAGLE = Policy(planner_needs_eagle=True, hides_denied=True, checks_parents_exist=True)
    HIDE = Policy(
        checks_new_values=False,
        restamps_chunks=False,
        hides_cosmos_first=True,
        finishes_flags=False,
        finishes_earlier_writes=False,
    )
    REPAIR = Policy(looks_under_public_projects=True, finishes_flags=False, finishes_earlier_writes=False)
    ADD_TEXT = Policy(finishes_flags=False, finishes_earlier_writes=False)
    UNDO = Policy(
        move_needs_proof=True,
        delete_needs_proof=False,
        checks_new_values=False,
        sets_updated_at=False,
        gates_dry_deletes=True,
        checks_parents_exist=True,
        raises_children=True,
        finishes_flags=False,
    )
    UNDO_AND_REPUBLISH = replace(UNDO, widening_needs_proof=False)


@dataclass(frozen=True)
class Bounds:
    """Which rows one run may change, and how many."""

    containers: tuple[str, ...]
    selection: Selection = EVERYTHING
    """A row outside it is written only to cap it at its parent."""
    keep: frozenset[str] = frozenset()
    """These rows, and the children of these parents, aren't hidden for being gone from Eagle."""
    include_unpublished: bool = False
    """A document may be deleted although Eagle hides its parent."""
    held_too: frozenset[str] = frozenset()
    """These documents and projects may be given new text although they are held."""
    max_surplus: int | None = None
    reviewed: Plan | None = None
    is_for_review: bool = False
    """This is a dry run whose plan will be reviewed, so it includes the changes that need a review."""
    abridged: str | None = None
    """A container of which every row may change. The plan and the journal keep only the fields that do."""

    def abridges(self, change: Change) -> bool:
        return change.container == self.abridged and change.action == "updated" and change.source is None

    def as_recorded(self, change: Change) -> Change:
        """Return the change as the plan and the journal store it."""
        return change.abridged() if self.abridges(change) else change
