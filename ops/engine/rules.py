"""What every change passes through, whoever proposed it: when it is planned, and when it is decided again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ops.engine.denials import Denials
from ops.engine.lineage import parent_reads
from ops.engine.plan import Plan
from ops.engine.proof import Proof
from ops.engine.terms import Terms
from ops.model import acl
from ops.model.approval import approved_part, is_whole
from ops.model.changes import Change, Decision, Note, differing_fields
from ops.model.exposure import STAFF_ONLY, Audience, audience, limited_to, own_acl
from ops.model.follow_ups import has_follow_ups
from ops.model.moves import end_of_move, is_being_moved, no_wider_than_other_copies
from ops.model.naming import differences, has_sealed_level
from ops.model.origin import DATASETS, can_be_looked_up, eagle_id, is_owned_by_eagle
from ops.model.parents import Parents
from ops.model.planner import Found
from ops.model.rows import Row
from ops.model.selection import Selection, projects_named
from ops.model.twins import has_a_hold, holds_on_other_rows
from ops.runs.services import Services


class Rules:
    def __init__(self, services: Services, terms: Terms, proof: Proof, plan: Plan, denials: Denials) -> None:
        self._services = services
        self._terms = terms
        self._proof = proof
        self._plan = plan
        self._denials = denials
        self._waiting: set[str] = set()  # the projects that wait for a review, with those that share their Eagle id

    def vet(self, found: Found, proposed: Iterable[Decision], *, is_gated: bool = False) -> list[Decision]:
        """What may be done of what was proposed, and what must be done besides. `is_gated` once the plan has passed."""
        found, decisions, struck = _selected(self._terms.selection, found, list(proposed))
        if found.container == "documents" and not self._terms.only_mends:
            decisions = _with_moves_ended(found, decisions)
        if found.container in self._terms.containers and found.container not in DATASETS:
            decisions = self._within_their_parents(found, decisions, is_gated)
        if found.container == "documents" and is_gated and self._terms.hides_denied:
            self._denials.look_again(found)
        changes = [each for each in decisions if isinstance(each, Change)]
        if found.container == "projects" and self._terms.reviewed is not None:
            self._waiting |= self._waiting_together(changes, found.parents)
        unproven = [change.row for change in changes if self.needs_proof(change)]
        unasked = [row for row in unproven if eagle_id(found.container, row) not in found.answers]
        if unasked:
            found = replace(found, answers={**found.answers, **self._proof.ask(found.container, unasked)})
        if found.container == "documents" and not self._terms.follows_eagle:  # a seed has fetched the projects
            self._proof.ask_about_projects_of(unproven, found.parents)
        held = list(filter(has_a_hold, found.parents.projects.values())) if changes else []
        vetted: list[Decision] = []
        for decision in decisions:
            vetted += self._vet(decision, found, held, is_gated) if isinstance(decision, Change) else [decision]
        if found.container == "documents":
            vetted += self._owed_to_documents(found, vetted)
        return vetted + struck

    def needs_proof(self, change: Change) -> bool:
        """A new row that is built from Eagle's record has no earlier state for a late page to undo."""
        if change.desired is None or self._terms.republish or (change.before is None and self._terms.follows_eagle):
            return False
        moves_back = self._terms.is_undo and change.action == "moved"  # perhaps from under a hidden project
        # Guard: proof before publishing
        return (change.may_reveal or change.links_a_visible_project or moves_back) and is_owned_by_eagle(
            change.container, change.row
        )

    def _within_their_parents(self, found: Found, decisions: list[Decision], is_gated: bool) -> list[Decision]:
        """A chunk is sealed with its document, and no child widens past its parent."""
        container = found.container
        draft = None if is_gated else self._plan
        changes = [each for each in decisions if isinstance(each, Change) and (each.widens or container == "chunks")]
        limits = parent_reads(self._services, container, [change.row for change in changes], found.parents, draft)

        def limited(decision: Decision) -> Decision:
            if not isinstance(decision, Change) or decision.id not in limits:
                return decision
            if container == "chunks" and acl.level(limits[decision.id]) == acl.SEALED:
                return Note(container, decision.row | {"read": limits[decision.id]}, "Its document is sealed")
            widest = acl.widest([limits[decision.id], (decision.before or {}).get("read")])
            return (
                _limited(decision, Audience(widest, own_acl(container, decision.row))) if decision.widens else decision
            )

        denied = (each.row for each in changes if each.widens and found.parents.is_missing(each.row.get("projectId")))
        withheld = [Note(container, row, "Eagle doesn't serve its notification", "withheld") for row in denied]
        return [*map(limited, decisions), *(withheld if container != "chunks" else ())]

    def _vet(self, change: Change, found: Found, held: list[Row], is_gated: bool) -> Iterator[Decision]:
        """`held` are the projects that have a hold."""
        # Guard: sealed rows
        if _writes_a_sealed_row(change):
            yield Note(change.container, next(filter(acl.is_sealed, change.stored_copies)), "It is sealed")
            return
        parents = found.parents
        if change.container == "documents" and change.desired is not None:
            change = replace(change, desired=self._denials.applied_to(change.desired))
        change = _beside_its_other_copies(change, found.copies.get(change.id, []))
        change = change if self._terms.is_undo else _under_its_own_hold(change)
        change = _capped(_under_other_rows_holds(change, parents, held), parents)
        if is_gated and change.may_reveal:
            change = _limited(change, _widest_gated(change, self._plan))
        proven = self._proven(change, found)
        if proven != change:
            yield Note(change.container, _to_name(change, proven.row), "Eagle doesn't serve it", "withheld")
        part: Change | None = proven
        if self._needs_a_review(proven):
            part = approved_part(proven, self._reviewed(proven))
            if not is_whole(part, proven):
                named = _to_name(change, change.source or change.row)
                yield Note(change.container, named, _deferred(proven, part), "deferred")
            # What was deferred may be the move to a wider project.
            part = part and self._proven(_capped(part, parents), found)
        if part is not None and not part.is_noop:
            yield part

    def _needs_a_review(self, change: Change) -> bool:
        """Without a plan, only a new file key does. Eagle never gives one, so it is a migration or the wrong Eagle."""
        if self._terms.reviewed is None:
            return change.changes_file_key and not self._terms.is_for_review
        return not change.is_noop

    def _reviewed(self, change: Change) -> Change | None:
        if self._terms.reviewed is None or (change.container == "projects" and change.id in self._waiting):
            return None
        return self._terms.reviewed.find(change.container, change.id, change.partition)

    def _waiting_together(self, changes: list[Change], parents: Parents) -> set[str]:
        """Return the projects that share an Eagle id with another whose change wasn't all reviewed."""
        unreviewed = {each.id for each in changes if not is_whole(approved_part(each, self._reviewed(each)), each)}
        versions = [*parents.projects.values(), *(change.row for change in changes)]
        groups = projects_named(unreviewed, versions).values() if unreviewed else ()
        return {id for group in groups if len(group) > 1 for id in group}

    def _proven(self, change: Change, found: Found) -> Change:
        """Return the change, unless Eagle doesn't vouch for the row: then it shows the row to nobody new."""
        if not self.needs_proof(change) or self._is_vouched_for(change, found):
            return change
        if change.before is None or change.links_a_visible_project:
            return _limited(change, STAFF_ONLY)
        is_a_move = change.action == "moved"
        shown = found.parents.audience(change.before) if is_a_move else audience(change.container, change.before)
        return _limited(change, shown)

    def _is_vouched_for(self, change: Change, found: Found) -> bool:
        """Say whether Eagle serves the row, and a document under the very parent that it is to have."""
        id = eagle_id(change.container, change.row)
        record = found.answers.get(id) if id is not None and can_be_looked_up(id) else None
        if record is None or change.container != "documents":
            return record is not None
        project_id = change.row.get("projectId")
        project = found.parents.projects.get(str(project_id))
        has_denied_project = change.widens and project is not None and self._proof.has_denied(project)
        return found.parents.is_named_by(record, project_id) and not has_denied_project

    def _owed_to_documents(self, found: Found, decisions: list[Decision]) -> Iterator[Change]:
        """For the copies that no change reaches: their caps, and the chunk work that is still owed."""
        changes: dict[str, list[Change]] = defaultdict(list)
        for change in decisions:
            if isinstance(change, Change):
                changes[change.id].append(change)
        for id, copies in found.copies.items():
            reached = [row["_etag"] for change in changes.get(id, ()) for row in change.stored_copies]
            for copy in copies:
                if copy["_etag"] in reached or acl.is_sealed(copy):
                    continue
                row = found.parents.capped(no_wider_than_other_copies(self._denials.applied_to(copy), copies))
                if row != copy or (has_follow_ups(copy) and not is_being_moved(copies)):
                    yield Change("documents", copy, row)


def _selected(selection: Selection, found: Found, proposed: list[Decision]) -> tuple[Found, list[Decision], list[Note]]:
    """The rows and decisions that the selectors admit, and a note on each change that is excluded."""
    # Guard: the selectors
    if selection.is_everything:
        return found, proposed, []
    versions = defaultdict(list, {id: list(copies) for id, copies in found.copies.items()})
    for decision in proposed:
        versions[decision.id].append(decision.row)
    chosen = {id for id, rows in versions.items() if selection.chooses(found.container, *rows)}
    admitted = {id for id in chosen if not selection.excludes(found.container, *versions[id])}
    struck = [
        Note(found.container, each.before or each.row, "It is excluded", "excluded")
        for each in proposed
        if isinstance(each, Change) and each.id in chosen and each.id not in admitted and not each.is_noop
    ]
    copies = {id: rows for id, rows in found.copies.items() if id in admitted}
    return replace(found, copies=copies), [each for each in proposed if each.id in admitted], struck


def _to_name(change: Change, row: Row) -> Row:
    """The version for a note to name, which is a stored one if that is secret."""
    return next(filter(has_sealed_level, change.stored_copies), row)


def _is_sealed(row: Row | None) -> bool:
    return row is not None and acl.is_sealed(row)


def _writes_a_sealed_row(change: Change) -> bool:
    return _is_sealed(change.source) or (_is_sealed(change.existing) and change.desired != change.existing)


def _limited(change: Change, limit: Audience) -> Change:
    return replace(change, desired=limited_to(change.container, change.row, limit))


def _capped(change: Change, parents: Parents) -> Change:
    if change.container != "documents" or change.desired is None:
        return change
    return replace(change, desired=parents.capped(change.desired))


def _beside_its_other_copies(change: Change, copies: list[Row]) -> Change:
    if change.container != "documents" or change.action != "updated" or change.source is not None:
        return change
    others = [copy for copy in copies if copy.get("projectId") != change.row.get("projectId")]
    return replace(change, desired=no_wider_than_other_copies(change.row, others))


def _under_other_rows_holds(change: Change, parents: Parents, held: list[Row]) -> Change:
    """Staff hold an Eagle project through one of its rows, and the app leaves the other as it is."""
    if not held or change.container not in DATASETS or not (change.may_reveal or change.action == "moved"):
        return change
    project = change.row if change.container == "projects" else parents.projects.get(str(change.row.get("projectId")))
    for read in holds_on_other_rows(project, held) if project else ():
        if project and acl.is_wider(project.get("read"), read):
            change = _limited(change, Audience(read, read))
    return change


def _under_its_own_hold(change: Change) -> Change:
    before, row = change.before, change.row
    if before is None or not change.may_reveal:
        return change
    if acl.is_held(before) and row.get("levelHeldAt") == before["levelHeldAt"]:
        return _limited(change, Audience(before["read"], own_acl(change.container, before)))
    if row.get("isDeleted"):
        return _limited(change, Audience(acl.read_for(acl.STAFF), own_acl(change.container, row)))
    return change


def _widest_gated(change: Change, gated: Plan) -> Audience:
    """The wider of what the row is now and what the plan said that it would be."""
    rows = [planned.row for planned in gated.of_row(change.container, change.id)]
    rows += [change.before] if change.before else []
    reads, owns = [row.get("read") for row in rows], [own_acl(change.container, row) for row in rows]
    return Audience(acl.widest(reads), acl.widest(owns)) if rows else STAFF_ONLY


def _deferred(change: Change, part: Change | None) -> str:
    if change.action == "moved" and change.source and (part is None or part.source is None):
        return f"would be moved from {change.source.get('projectId')}"
    if part is None and change.action != "updated":
        return f"would be {change.action}"
    return differences(change, differing_fields(part.row, change.row) if part else change.fields)


def _with_moves_ended(found: Found, proposed: Iterable[Decision]) -> list[Decision]:
    """A move that is under way is finished before all else, or taken back if its old copy must stay."""
    decisions = list(proposed)
    for id, copies in found.copies.items():
        if is_being_moved(copies) and (ending := end_of_move(copies)):
            own = [each for each in decisions if each.id == id]
            is_forced = ending.cancels_a_move or acl.is_sealed(ending.row)
            if is_forced or not any(isinstance(each, Change) and each.source for each in own):
                decisions = [each for each in decisions if each.id != id] + [ending]
    return decisions
