"""What the run to undo did, as far as its folder can say."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ops.clients.cosmos import Container
from ops.engine import Entry, Journal, Plan
from ops.errors import Refused
from ops.jobs.restore.hiding import audience_before, hide_what_stays
from ops.jobs.restore.links import Links
from ops.jobs.restore.outcome import RestoreOutcome
from ops.jobs.restore.rewinding import undo
from ops.model import acl
from ops.model.changes import Change, Decision
from ops.model.deletion import is_being_deleted
from ops.model.documents import own_read
from ops.model.exposure import Audience
from ops.model.planner import Found
from ops.model.rows import CHILD_CONTAINERS, Row, partition_of
from ops.model.selection import Named
from ops.model.twins import twin_id
from ops.runs.folder import RunFolder
from ops.runs.run import Run
from ops.runs.services import INDEX_NAMES
from ops.runs.store import partition_text

REGISTRY = ("projects", "documents", "boundaries")


class History:
    def __init__(self, run: Run, path: Path) -> None:
        folder = RunFolder(path)
        self.result = result = folder.load()
        if not result.live:
            raise Refused(f"{path} is a dry {result.job} run. Only a live run can be undone.")
        if not result.began_writing:
            raise Refused(f"The run in {path} wrote nothing, so there is nothing to undo.")
        if not Journal.is_in(path):
            raise Refused(f"The {result.job} run in {path} has no journal, so it can't be undone.")
        if result.target != run.target.key:
            raise Refused(f"{path} wrote to {result.target}, and this run is aimed at {run.target.key}.")
        if folder.is_alive():
            raise Refused(f"The run in {path} is still going. Stop it first.")
        self.journal = run.resources.enter_context(closing(Journal.open(path)))
        outcome = RestoreOutcome.of(result.model_copy(update={"counters": {}}))
        self.is_of_a_takedown = result.job == "takedown" or bool(outcome.is_of_a_takedown)
        self.keep_ids = frozenset(outcome.keep_ids or ())
        self._links = Links(self.journal, outcome.eagle_ids or {})
        self.hidden_instead: dict[str, set[str]] = defaultdict(set)  # by container
        self._has_passed = result.status == "passed"
        # A run that narrowed a project answers for its children's caps, although a rerun or the app made them.
        projects = (entry for _, entries in self.journal.histories("projects") for entry in entries)
        narrowings = (Change("projects", entry.before, entry.after) for entry in projects if not self._has_passed)
        self._cut_off_narrowings = {change.id for change in narrowings if change.narrows}
        has_unmade_plan = self._cut_off_narrowings and Plan.is_in(path)
        self._plan = run.resources.enter_context(closing(Plan.open(path))) if has_unmade_plan else None

    def __call__(self, found: Found) -> Iterator[Decision]:
        """Yield the changes that return these rows to their state before the run."""
        for id, copies in found.copies.items():
            decisions: list[Decision] = []
            for decision in self._undo(found.container, id, copies):
                decisions += (
                    self._links.allowed(decision, found.parents.projects)
                    if isinstance(decision, Change)
                    else [decision]
                )
            if found.container == "documents" and not self._has_written_document(id):
                as_stored: list[Decision] = [Change("documents", row, row) for row in copies]  # with nothing to undo
                decisions = list(self._uncapped(found, decisions or as_stored))
            yield from self.with_the_rest_hidden(found, id, decisions)

    def with_the_rest_hidden(self, found: Found, id: str, decisions: list[Decision]) -> list[Decision]:
        """Add to one id's decisions, so that what the run made visible, and can't be taken back, is hidden."""
        container = found.container
        if container == "chunks" or (container == "projects" and self._got_its_level_from_a_relink(id)):
            return decisions
        entries = self._entries(container, id)
        limit = self._audience_of_its_twin(found, id) or audience_before(container, entries, found.parents.projects)
        if limit is None:
            return decisions
        if container == "documents" and self._cascade_would_republish(found, id, decisions):
            limit = Audience(limit.now, limit.now)  # so its own ACL is capped too
        result = hide_what_stays(container, entries, found.copies[id], decisions, limit)
        if result != decisions:
            self.hidden_instead[container].add(id)
        return result

    def _got_its_level_from_a_relink(self, id: str) -> bool:
        """Say whether the project's level came with a new link, which stays. A stored twin's link never changes."""
        before = next((entry.before for entry in self.journal.history("projects", id)), None)
        return id in self._links.relinked and not (before and id == twin_id(before.get("eagleId")))

    def _cascade_would_republish(self, found: Found, id: str, decisions: list[Decision]) -> bool:
        """Say whether the document ends under a public project, having moved or had that project opened by the run."""
        versions = (row for entry in self._entries("documents", id) for row in (entry.before, entry.after) if row)
        moved = [each.row for each in decisions if isinstance(each, Change) and each.action == "moved"]
        ends_under = {row.get("projectId") for row in moved or found.copies[id]}
        has_moved = len(ends_under | {row.get("projectId") for row in versions}) > 1
        return any(found.parents.is_public(each) and (has_moved or self._was_widened(each)) for each in ends_under)

    def _was_widened(self, project_id: object) -> bool:
        entries = self.journal.history("projects", str(project_id))
        return any(Change("projects", each.before, each.after).widens for each in entries if each.after)

    def _audience_of_its_twin(self, found: Found, id: str) -> Audience | None:
        """For a Track row that took a project over after the run, say who could read its twin before the run."""
        twins = (twin_id(row.get("eagleId")) for row in found.copies[id] if found.container == "projects")
        return next((audience_before("projects", self._entries("projects", twin), {}) for twin in twins), None)

    def containers(self) -> tuple[str, ...]:
        """Return the containers to compare row by row. The engine takes a project's other children along with it."""
        with_their_project = CHILD_CONTAINERS if self.journal.count("projects") else ()
        others = set(self.journal.containers()) - {*REGISTRY, *with_their_project}
        return (*REGISTRY, *sorted(others))

    def ids(self, container: str, stored: Container) -> Iterator[str]:
        yield from (id for id, _ in self.journal.histories(container))
        if container == "projects":
            rows = (row for row in stored.query("SELECT c.id, c.eagleId FROM c") if not self._wrote_project(row["id"]))
            yield from [row["id"] for row in rows if self._wrote_project(twin_id(row.get("eagleId")))]
        if container == "documents":
            under = stored.among("projectId", self._cut_off_narrowings, "c.id")
            yield from dict.fromkeys(row["id"] for row in under if not self.journal.history(container, row["id"]))

    def _wrote_project(self, id: str) -> bool:
        return bool(self.journal.history("projects", id))

    def rows(self, container: str) -> Iterator[Row]:
        """Yield every version of every row that the run wrote."""
        for _, entries in self.journal.histories(container):
            yield from (row for entry in entries for row in (entry.before, entry.after) if row)

    def names(self, wanted: set[str]) -> set[str]:
        """Return those of the ids that name a row which the run wrote, or the parent of one."""
        return wanted.intersection(
            str(row.get(field)) for _, row in self._everything() for field in ("id", "documentId", "projectId")
        )

    def has_written(self, named: Named) -> bool:
        return any(named.includes(container, row) for container, row in self._everything())

    def _everything(self) -> Iterator[tuple[str, Row]]:
        """Yield every row and index row in the journal, each with its container."""
        for container in self.journal.containers():
            yield from ((container, row) for row in self.rows(container))
        for index in INDEX_NAMES:
            yield from ((index, row) for row in self.journal.deleted_index_rows(index))
        yield from (("documents", addition.row) for addition, _ in self.journal.additions())

    def _undo(self, container: str, id: str, copies: list[Row]) -> Iterator[Decision]:
        entries = self._entries(container, id)
        if self.is_of_a_takedown and container == "projects" and copies and not entries:
            entries = self._entries(container, twin_id(copies[0].get("eagleId")))  # a Track row has taken over its hold
        if entries and container in REGISTRY:
            has_text = container == "documents" and self.journal.deleted_text(id) is not None
            yield from undo(container, entries, copies, has_text=has_text, set_its_holds=self.is_of_a_takedown)
            return
        # Elsewhere no row moves, so one id in two partitions is two rows.
        for partition in dict.fromkeys(entry.partition for entry in entries):
            stored = [row for row in copies if partition_text(partition_of(container, row)) == partition]
            yield from undo(container, [entry for entry in entries if entry.partition == partition], stored)

    def _entries(self, container: str, id: str) -> list[Entry]:
        """Return the writes that landed or may have."""
        entries = self.journal.history(container, id)
        if not entries:
            return self._planned_child_caps(container, id)
        last = {entry.partition: entry for entry in entries}
        # Both halves of a move are judged by what is stored, since the first release marked neither.
        is_move = container in REGISTRY and len(last) > 1

        def may_have_landed(entry: Entry) -> bool:
            is_last = entry is last[entry.partition]
            return (is_move and (is_last or entry.before is None)) or (is_last and not self._has_passed)

        return [entry for entry in entries if entry.landed or entry.is_in_doubt or may_have_landed(entry)]

    def _planned_child_caps(self, container: str, id: str) -> list[Entry]:
        """Return a child's planned caps as entries, since a rerun or the app's cascade may have made them."""
        planned = self._plan.of_row(container, id) if self._plan and container in CHILD_CONTAINERS else ()
        return [Entry(partition_text(cap.partition), cap.existing, cap.desired, landed=False) for cap in planned]

    def _has_written_document(self, id: str) -> bool:
        """Say whether the run wrote the document, other than to delete it."""
        versions = (each.after or each.before or {} for each in self.journal.history("documents", id))
        return not all(map(is_being_deleted, versions))

    def _uncapped(self, found: Found, decisions: list[Decision]) -> Iterator[Decision]:
        """Raise a document that the run never capped, as the app's cascade would once its project is restored."""
        for each in decisions:
            row = each.row
            is_cascaded_to = "ownRead" in row and not (acl.is_held(row) or row.get("isDeleted"))
            if isinstance(each, Change) and is_cascaded_to and row.get("projectId") in self._cut_off_narrowings:
                read = acl.cap(own_read(row), (found.parents.of(row["projectId"]) or {}).get("read"))
                if acl.is_wider(read, row.get("read")):
                    yield replace(each, desired=acl.with_read(row, read))
                    continue
            yield each
