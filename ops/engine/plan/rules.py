"""The rules that every change passes, whichever job proposed it: when it is planned, and when it is decided again.

Here a change is withheld, for want of Eagle's proof, or deferred, because the reviewed plan doesn't have all of it.
Two kinds of change are deferred before they get here: caps over the ceiling (denials.py), and relinks (the seed).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce

from ops.demi.children import parent_reads, root_parents
from ops.engine.plan.denials import Denials
from ops.engine.plan.file import Plan
from ops.engine.plan.proof import Proof
from ops.engine.policy import Bounds, Policy
from ops.model import acl, vetting
from ops.model.approval import approved_part, is_whole
from ops.model.changes import HIDDEN_REASON, VISIBILITY, Change, Decision, Note, differing_fields
from ops.model.exposure import STAFF_ONLY, Audience, audience, own_acl
from ops.model.follow_ups import has_follow_ups
from ops.model.moves import is_being_moved, no_wider_than_other_copies
from ops.model.naming import differences, has_sealed_level
from ops.model.origin import DATASETS, can_be_looked_up, eagle_id, is_notification_id, is_owned_by_eagle
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.rows import CHILD_CONTAINERS, Row
from ops.model.selection import projects_named
from ops.model.twins import unmet_holds
from ops.runs.services import Services

HIDDEN_NOTIFICATION = "Eagle doesn't serve its notification"
_HELD_TWIN = "Staff hold another row of its project. Run this again once they have released it"
_HIDDEN_INSPECTION = "Its inspection or element is less visible. Run this again once that has been raised"


class Rules:
    def __init__(
        self,
        services: Services,
        policy: Policy,
        bounds: Bounds,
        proof: Proof,
        plan: Plan,
        denials: Denials,
        planned: Parents,
    ) -> None:
        """`planned` has the projects as the plan will leave them, whole. An apply reads only each one's level."""
        self._services = services
        self._policy = policy
        self._bounds = bounds
        self._proof = proof
        self._plan = plan
        self._denials = denials
        self._planned = planned
        self._waiting_projects: set[str] = set()  # they share an Eagle id with a row that waits for a review

    def vet(self, found: Found, proposed: Iterable[Decision], *, is_applying: bool = False) -> list[Decision]:
        """Return what may be done of the proposed decisions, and the caps that must be made besides.

        While the plan `is_applying`, no row becomes more visible than the plan that passed the gates made it.
        """
        container = found.container
        found, decisions, excluded = vetting.selected(self._bounds.selection, found, list(proposed))
        if container == "documents" and self._policy.finishes_earlier_writes:
            decisions = vetting.with_moves_ended(found, decisions)
        if container in self._bounds.containers and container not in DATASETS:
            decisions = list(self._capped_at_their_parents(found, decisions, is_applying))
        if container in (*CHILD_CONTAINERS, "updates"):
            decisions = list(self._capped_under_wrongly_public_projects(container, decisions))
        if container == "documents" and is_applying and self._policy.hides_denied:
            self._denials.update(found)
        changes = [each for each in decisions if isinstance(each, Change)]
        if container == "projects" and self._bounds.reviewed is not None:
            self._waiting_projects |= self._projects_that_wait_together(changes, found.parents)
        found = self._with_answers_for(changes, found)
        held_projects = vetting.held_projects(found.parents, changes) if changes else []
        vetted: list[Decision] = []
        for each in decisions:
            vetted += self._vet_one(each, found, held_projects, is_applying) if isinstance(each, Change) else [each]
        if container == "documents":
            vetted += self._changes_to_other_copies(found, vetted)
        return vetted + excluded

    def needs_proof(self, change: Change) -> bool:
        """Say whether Eagle must be asked for the row by id before the change is made."""
        policy = self._policy
        # A new row that is built from Eagle's record has no earlier state that a stale page could undo.
        if (
            change.desired is None
            or not policy.widening_needs_proof
            or (change.before is None and policy.planner_needs_eagle)
        ):
            return False
        is_a_doubtful_move = policy.move_needs_proof and change.action == "moved"
        may_reveal = change.may_reveal or change.links_a_visible_project or is_a_doubtful_move
        was_denied = change.container not in DATASETS and HIDDEN_REASON in (change.before or {})
        # Guard: proof before publishing
        return may_reveal and (is_owned_by_eagle(change.container, change.row) or was_denied)

    def _vet_one(self, change: Change, found: Found, held_projects: list[Row], is_applying: bool) -> Iterator[Decision]:
        # Guard: sealed rows
        if vetting.writes_a_sealed_row(change):
            yield Note(change.container, next(filter(acl.is_sealed, change.stored_copies)), "It is sealed")
            return
        if change.container == "documents" and is_shown_under_a_hidden_notification(change.row, found.parents):
            yield Note("documents", _row_to_name(change, change.row), HIDDEN_NOTIFICATION, "withheld")
        wanted = self._capped(change, found)
        change = vetting.capped_at_a_twins_hold(wanted, found.parents, held_projects)
        if change != wanted and change.container == "documents":
            yield Note("documents", _row_to_name(change, change.row), _HELD_TWIN, "blocked")
        if is_applying and change.may_reveal:
            change = vetting.capped_at_the_plan(change, self._plan.of_row(change.container, change.id))
        proven = self._proven_part(change, found)
        if proven != change:
            yield Note(change.container, _row_to_name(change, proven.row), "Eagle doesn't serve it", "withheld")
        allowed: Change | None = proven
        if self._needs_a_review(proven):
            allowed = approved_part(proven, self._reviewed_change(proven))
            if not is_whole(allowed, proven):
                named = _row_to_name(change, change.source or change.row)
                yield Note(change.container, named, _describe_deferred(proven, allowed), "deferred")
            # If a move to a more visible project was deferred, the row stays under its old project's cap.
            allowed = allowed and self._proven_part(vetting.capped_at_its_project(allowed, found.parents), found)
        if allowed is not None and not allowed.is_noop:
            yield allowed

    def _capped(self, change: Change, found: Found) -> Change:
        if change.container == "documents" and change.desired is not None:
            change = replace(change, desired=self._denials.applied_to(change.desired))
        change = vetting.capped_at_other_copies(change, found.copies.get(change.id, []))
        if change.container not in DATASETS:
            change = vetting.capped_at_its_own_acl(change)
        if self._policy.checks_new_values:
            change = vetting.capped_at_its_own_hold(change)
        return vetting.capped_at_its_project(change, found.parents)

    def _capped_at_their_parents(
        self, found: Found, decisions: list[Decision], is_applying: bool
    ) -> Iterator[Decision]:
        """Keep a chunk, comment or other child from widening past its parent, and only hide sealed text."""
        container = found.container
        at_stake = [
            each.row for each in decisions if isinstance(each, Change) and (each.widens or container == "chunks")
        ]
        limits = parent_reads(
            self._services, container, at_stake, found.parents, None if is_applying else self._plan.find
        )
        for each in decisions:
            if not isinstance(each, Change) or each.id not in limits:
                yield each
            elif container == "chunks" and acl.level(limits[each.id]) == acl.SEALED and not _only_narrows(each):
                yield Note(container, each.row | {"read": limits[each.id]}, "Its document is sealed")
            elif each.widens:
                widest = acl.widest([limits[each.id], (each.before or {}).get("read")])
                yield (capped := vetting.limited(each, Audience(widest, own_acl(container, each.row))))
                if container != "chunks" and found.parents.is_missing(each.row.get("projectId")):
                    yield Note(container, each.row, HIDDEN_NOTIFICATION, "withheld")
                elif capped != each and each.row.get("kind") in ("InspectionElement", "InspectionItem"):
                    yield Note(container, each.row, _HIDDEN_INSPECTION, "blocked")  # one run raises one level of it
            else:
                yield each

    def _capped_under_wrongly_public_projects(self, container: str, decisions: list[Decision]) -> Iterator[Decision]:
        """Show no more of a child under a project that has missed Eagle's unpublish, or the hold on its twin."""
        at_stake = [each.row for each in decisions if isinstance(each, Change) and each.before and each.may_reveal]
        roots = root_parents(self._services, container, at_stake) if at_stake else {}
        named = self._projects_by_name(set(roots.values()))
        held = vetting.held_projects(self._planned, []) if named else []
        denied = self._denied_projects(row for rows in named.values() for row in rows)
        for each in decisions:
            if not isinstance(each, Change) or not (projects := named.get(roots.get(each.id))):
                yield each
                continue
            is_denied = any(row["id"] in denied for row in projects)
            limits = [read for row in projects for read in unmet_holds(row, held)]
            limits += [acl.read_for(acl.STAFF)] if is_denied else []
            yield (capped := reduce(vetting.raised_no_further_than, limits, each))
            if capped != each and is_denied:
                yield Note(container, each.stored_copies[0], "Eagle doesn't serve its project", "withheld")
            elif capped != each:
                yield Note(container, each.stored_copies[0], _HELD_TWIN, "blocked")

    def _projects_by_name(self, names: set[object]) -> dict[object, list[Row]]:
        """Return the planned project rows that each of these ids names, as the row's own id or as its Eagle id."""
        projects = self._planned.projects.values()
        return {name: [row for row in projects if name in (row["id"], row.get("eagleId"))] for name in names - {None}}

    def _denied_projects(self, projects: Iterable[Row]) -> set[str]:
        """Return the ids of those projects that are public, and that Eagle denies. A hidden one caps its children."""
        if not self._policy.widening_needs_proof:
            return set()
        public = [row for row in projects if self._planned.is_public(row["id"])]
        self._proof.ask_about_projects_of(({"projectId": row["id"]} for row in public), self._planned)
        return {row["id"] for row in public if self._proof.has_denied(row)}

    def _changes_to_other_copies(self, found: Found, decisions: list[Decision]) -> Iterator[Change]:
        """Yield, for each copy of a document that no change reaches, its cap and any unfinished work on its chunks."""
        reached: dict[str, list[str]] = defaultdict(list)
        for change in decisions:
            if isinstance(change, Change):
                reached[change.id] += [row["_etag"] for row in change.stored_copies]
        for id, copies in found.copies.items():
            for copy in copies:
                if copy["_etag"] in reached.get(id, ()) or acl.is_sealed(copy):
                    continue
                row = found.parents.capped(no_wider_than_other_copies(self._denials.applied_to(copy), copies))
                if row != copy or (has_follow_ups(copy) and not is_being_moved(copies)):
                    yield Change("documents", copy, row)

    # Eagle's proof

    def _with_answers_for(self, changes: list[Change], found: Found) -> Found:
        """Ask Eagle about the rows whose change needs proof, unless `found` has the answer."""
        unproven = [change.row for change in changes if self.needs_proof(change)]
        if unasked := [row for row in unproven if eagle_id(found.container, row) not in found.answers]:
            found = replace(found, answers={**found.answers, **self._proof.ask(found.container, unasked)})
        if found.container == "documents" and not self._policy.planner_needs_eagle:
            self._proof.ask_about_projects_of(unproven, found.parents)
        return found

    def _proven_part(self, change: Change, found: Found) -> Change:
        """Return the change, limited to the row's present audience if Eagle doesn't serve the row."""
        if not self.needs_proof(change) or self._is_served(change, found):
            return change
        if change.before is None or change.links_a_visible_project:
            return vetting.limited(change, STAFF_ONLY)
        is_a_move = change.action == "moved"
        present = found.parents.audience(change.before) if is_a_move else audience(change.container, change.before)
        return vetting.limited(change, present)

    def _is_served(self, change: Change, found: Found) -> bool:
        """Say whether Eagle serves the row, and for a document, serves it under the parent that the change gives it."""
        id = eagle_id(change.container, change.row)
        record = found.answers.get(id) if id is not None and can_be_looked_up(id) else None
        if record is None or change.container != "documents":
            return record is not None
        project_id = change.row.get("projectId")
        project = found.parents.projects.get(str(project_id))
        is_open = partial(found.parents.is_open_to_the_public, "documents")
        shows_more = change.widens or (is_open(change.row) and not (change.before and is_open(change.before)))
        has_denied_project = shows_more and project is not None and self._proof.has_denied(project)
        return found.parents.is_named_by(record, project_id) and not has_denied_project

    # The review

    def _needs_a_review(self, change: Change) -> bool:
        """Say whether the change must be in a reviewed plan. A run without one may make all but a new file key."""
        if self._bounds.reviewed is None:
            return change.changes_file_key and not self._bounds.is_for_review
        return not change.is_noop

    def _reviewed_change(self, change: Change) -> Change | None:
        if self._bounds.reviewed is None or (change.container == "projects" and change.id in self._waiting_projects):
            return None
        return self._bounds.reviewed.find(change.container, change.id, change.partition)

    def _projects_that_wait_together(self, changes: list[Change], parents: Parents) -> set[str]:
        """Return the projects that share an Eagle id with another whose change wasn't all reviewed."""
        unreviewed = {
            each.id for each in changes if not is_whole(approved_part(each, self._reviewed_change(each)), each)
        }
        versions = [*parents.projects.values(), *(change.row for change in changes)]
        groups = projects_named(unreviewed, versions).values() if unreviewed else ()
        return {id for group in groups if len(group) > 1 for id in group}


def is_shown_under_a_hidden_notification(row: Row, parents: Parents) -> bool:
    parent_id = row.get("projectId")
    is_above_staff = acl.level(row.get("read")) > acl.STAFF
    return is_above_staff and is_notification_id(str(parent_id)) and parents.is_missing(parent_id)


def _only_narrows(change: Change) -> bool:
    return change.narrows and VISIBILITY.issuperset(change.fields)


def _row_to_name(change: Change, row: Row) -> Row:
    """Return the version that a note should name: `row`, unless another is sealed, so that only the id is shown."""
    return next(filter(has_sealed_level, [*change.stored_copies, change.row]), row)


def _describe_deferred(change: Change, allowed: Change | None) -> str:
    if change.action == "moved" and change.source and (allowed is None or allowed.source is None):
        return f"would be moved from {change.source.get('projectId')}"
    if allowed is None and change.action != "updated":
        return f"would be {change.action}"
    return differences(change, differing_fields(allowed.row, change.row) if allowed else change.fields)
