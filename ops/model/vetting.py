"""The pure steps by which the engine limits a proposed change. ops/engine/plan/rules.py puts them in order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ops.model import acl
from ops.model.changes import Change, Decision, Note
from ops.model.exposure import STAFF_ONLY, Audience, limited_to, own_acl
from ops.model.moves import change_ending_move, is_being_moved, no_wider_than_other_copies
from ops.model.origin import DATASETS
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.rows import Row
from ops.model.selection import Selection
from ops.model.twins import has_hold_or_seal, unmet_holds


def selected(selection: Selection, found: Found, proposed: list[Decision]) -> tuple[Found, list[Decision], list[Note]]:
    """Return the rows and the decisions that the selectors admit, and a note on each change that they exclude."""
    # Guard: the selectors
    if selection.is_everything:
        return found, proposed, []
    versions = defaultdict(list, {id: list(copies) for id, copies in found.copies.items()})
    for decision in proposed:
        versions[decision.id].append(decision.row)
    chosen = {id for id, rows in versions.items() if selection.chooses(found.container, *rows)}
    admitted = {id for id in chosen if not selection.excludes(found.container, *versions[id])}
    excluded = [
        Note(found.container, each.before or each.row, "It is excluded", "excluded")
        for each in proposed
        if isinstance(each, Change) and each.id in chosen and each.id not in admitted and not each.is_noop
    ]
    copies = {id: rows for id, rows in found.copies.items() if id in admitted}
    return replace(found, copies=copies), [each for each in proposed if each.id in admitted], excluded


def with_moves_ended(found: Found, proposed: Iterable[Decision]) -> list[Decision]:
    """Replace the decisions on each half-moved document with the change that finishes its move, or cancels it."""
    decisions = list(proposed)
    for id, copies in found.copies.items():
        if is_being_moved(copies) and (ending := change_ending_move(copies)):
            is_forced = ending.cancels_a_move or acl.is_sealed(ending.row)
            if is_forced or not any(isinstance(each, Change) and each.source for each in decisions if each.id == id):
                decisions = [each for each in decisions if each.id != id] + [ending]
    return decisions


def writes_a_sealed_row(change: Change) -> bool:
    removes_one = change.source is not None and acl.is_sealed(change.source)
    alters_one = change.existing is not None and acl.is_sealed(change.existing) and change.desired != change.existing
    return removes_one or alters_one


def limited(change: Change, limit: Audience) -> Change:
    return replace(change, desired=limited_to(change.container, change.row, limit))


def raised_no_further_than(change: Change, limit: object) -> Change:
    """Cut a widening of a stored row, or of its own ACL, at the limit. What is wider already stays so."""
    before = change.stored_copies[0]
    own = own_acl(change.container, before)
    return limited(change, Audience(acl.widest([limit, before.get("read")]), acl.widest([limit, own])))


def capped_at_its_project(change: Change, parents: Parents) -> Change:
    if change.container != "documents" or change.desired is None:
        return change
    return replace(change, desired=parents.capped(change.desired))


def capped_at_other_copies(change: Change, copies: Sequence[Row]) -> Change:
    """Keep an updated copy of a document no more visible than its copies in other partitions allow."""
    if change.container != "documents" or change.action != "updated" or change.source is not None:
        return change
    others = [copy for copy in copies if copy.get("projectId") != change.row.get("projectId")]
    return replace(change, desired=no_wider_than_other_copies(change.row, others))


def capped_at_its_own_hold(change: Change) -> Change:
    """Keep a held row from widening, and a soft-deleted one from widening past staff."""
    before, row = change.before, change.row
    if before is None or not change.may_reveal:
        return change
    if acl.is_held(before) and row.get("levelHeldAt") == before["levelHeldAt"]:
        return limited(change, Audience(before["read"], own_acl(change.container, before)))
    if row.get("isDeleted"):
        return limited(change, Audience(acl.read_for(acl.STAFF), own_acl(change.container, row)))
    return change


def capped_at_its_own_acl(change: Change) -> Change:
    """Keep a comment period or other child from widening past the ACL that its owner has given it by now."""
    if not change.widens:
        return change
    own = own_acl(change.container, change.row)
    return limited(change, Audience(acl.widest([own, (change.before or {}).get("read")]), own))


def held_projects(parents: Parents, changes: Iterable[Change]) -> list[Row]:
    """Return the project rows that have a hold or a seal. Undoing a takedown lifts its twin's hold too."""
    lifted = {each.id: each.row for each in changes if each.container == "projects" and _takes_back_a_hold(each)}
    return list(filter(has_hold_or_seal, {**parents.projects, **lifted}.values()))


def _takes_back_a_hold(change: Change) -> bool:
    return str(change.row.get("levelHeldAt") or "") < str((change.before or {}).get("levelHeldAt") or "")


def capped_at_a_twins_hold(change: Change, parents: Parents, held_projects: Sequence[Row]) -> Change:
    """Apply a hold that staff set on another row of the same Eagle project. The app leaves the twin as it is."""
    if not held_projects or change.container not in DATASETS or not (change.may_reveal or change.action == "moved"):
        return change
    project = change.row if change.container == "projects" else parents.projects.get(str(change.row.get("projectId")))
    for read in unmet_holds(project, held_projects) if project else ():
        change = limited(change, Audience(read, read))
    return change


def capped_at_the_plan(change: Change, planned: Iterable[Change]) -> Change:
    """Keep a change that was decided again no more visible than the row is now, or than the plan made it."""
    rows = [each.row for each in planned] + ([change.before] if change.before else [])
    if not rows:
        return limited(change, STAFF_ONLY)
    own_acls = [own_acl(change.container, row) for row in rows]
    return limited(change, Audience(acl.widest([row.get("read") for row in rows]), acl.widest(own_acls)))
