"""The takedown's steps. It reads neither Eagle nor Track, and takes no lock, so that nothing can hold it up."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from ops.clients.audit import AuditTrail
from ops.demi.rows import read_after_catch_up, read_projects
from ops.engine import Draft, PlannedJob, Policies
from ops.errors import Failed, Refused
from ops.jobs.takedown.audit import audit_events
from ops.jobs.takedown.outcome import TakedownCounters, TakedownOutcome
from ops.jobs.takedown.parameters import TakedownParameters
from ops.jobs.takedown.planner import TakedownPlanner, new_hold
from ops.jobs.takedown.read_back import LayerCount, PublicView
from ops.jobs.takedown.records import Record, find_records, notifications_among
from ops.model import acl
from ops.model.changes import Change
from ops.model.naming import ROW_COLUMNS, plural, row_cells
from ops.model.planner import Found
from ops.model.repairs import Repair
from ops.model.rows import CHILD_CONTAINERS, Row, by_id
from ops.model.selection import Named, Selection
from ops.runs.job import step

# In the order in which they are written, which is that of how much each shows.
CONTAINERS = ("projects", "documents", "updates", *CHILD_CONTAINERS, "chunks")
LEVELS = {"staff": acl.STAFF, "team": acl.TEAM}
INDEX_PAUSES_S = (0.2, 0.5, 1.0, 3.0, 5.0)  # a merge takes a moment to show in a query
FRONT_DOOR_PURGE = (
    "az afd endpoint purge --resource-group RESOURCE_GROUP --profile-name PROFILE --endpoint-name ENDPOINT "
    "--content-paths '/*'"
)


class Takedown(PlannedJob[TakedownParameters]):
    name = "takedown"
    parameters_type = TakedownParameters
    outcome_type = TakedownOutcome
    decisive = ("reason", "level")
    writes = None
    outcome: TakedownOutcome

    @step
    def plan(self) -> None:
        """Find the records, and plan the hold on each, with the caps on its chunks or its children."""
        services = self.run.services
        for name in ("projects", "documents"):  # a record that came a moment ago must be found
            services.container(name).catch_up()
        projects = read_projects(services.container("projects"))
        self._records = self._chosen_records(projects)
        named = frozenset((record.container, id) for record in self._records for id in record.row_ids)
        held_at = new_hold(datetime.now(UTC), (row for record in self._records for row in record.rows))
        self._planner = TakedownPlanner(acl.read_for(LEVELS[self.options.level]), held_at, named)
        self._eagle_ids = self._eagle_ids_of_projects(projects)
        self.selection = self._selection()
        draft = self.begin_plan(Policies.HIDE, CONTAINERS, self._decide, projects, abridged="chunks")
        self._plan_projects(draft)
        self._plan_documents(draft)
        self.finish_plan(self._parent_ids())
        if sealed := sum(any(map(acl.is_sealed, record.rows)) for record in self._records):
            self.run.warn(
                f"Records that are sealed, and so get no hold: {sealed:,}. If one is unsealed, run this again."
            )
        self.outcome.counters = TakedownCounters(
            documents=len(self._of("documents")), projects=len(self._of("projects"))
        )

    @step
    def check(self) -> None:
        self.check_plan()

    @step
    def apply(self) -> None:
        """Hide the records, and then send the audit event of each that has its hold."""
        if not self.run.may_write:
            return
        self.outcome.held_at = self._planner.held_at
        trail = self.run.writers().audit_trail()
        try:
            self.apply_plan()
        finally:
            self._audit(trail)

    @step
    def read_back(self) -> None:
        """Ask every layer what it serves of each record to the public. A live run fails unless that is nothing."""
        assert self.outcome.counters is not None
        run, view = self.run, PublicView(self.run.services)
        title = "Layers that were read " + ("back afterwards" if run.result.began_writing else "as they are now")
        table = run.table("layers", title, (*ROW_COLUMNS[:3], "Layer", "Public rows"))
        counts: list[LayerCount] = []
        for record in self._records:
            cells = row_cells(record.container, record.row_to_name)[:3]
            counts += (layers := self._settled_counts(view, record))
            for each in layers:
                table.add(*cells, each.layer, each.public)
            shown = sum(each.public or 0 for each in layers)
            run.log.info(f"{cells[0].capitalize()} {cells[1]} {cells[2]!r:.80}: public rows in all layers: {shown:,}.")
        public, unread = sum(each.public or 0 for each in counts), sum(each.public is None for each in counts)
        self.outcome.counters.public_rows, self.outcome.counters.unread_layers = public, unread
        if run.result.began_writing:
            run.gate("hidden_everywhere", "Rows that the public can still read", public, table="layers")
            is_hidden = not any(each.public for each in counts if not each.is_index)
            remedy = f"{'Cosmos is hidden all the same. ' * is_hidden}Search may still show the records. {view.error}"
            run.gate("layers_read", "Layers that couldn't be read back", unread, remedy=remedy)
        elif unread:
            run.warn(f"Search couldn't be read, so a live run would hide only what is in Cosmos. {view.error}")

    def require_matches(self, containers: tuple[str, ...]) -> None:
        """Do nothing, since `find_records` has refused any id that names no record."""

    def summarize(self) -> None:
        super().summarize()
        counters, result = self.outcome.counters, self.result
        if counters is None or result.status != "passed":
            return
        records = " and ".join(
            plural(count, kind)
            for kind, count in (("project", counters.projects), ("document", counters.documents))
            if count
        )
        if not result.live:
            result.headline = f"Would take down {records}, to {self.options.level}. {result.headline}"
            return
        result.headline = (
            f"Took down {records}, to {self.options.level}. The public can read none of it. {result.headline}"
        )
        advice = "Eagle may still serve it, so have it unpublished there. Copies outside can't be recalled"
        result.next_note = ". ".join(filter(None, (advice, self.how_to_undo, "Now purge Front Door:")))
        result.next_command = FRONT_DOOR_PURGE

    def _of(self, container: str) -> list[Record]:
        return [record for record in self._records if record.container == container]

    def _chosen_records(self, projects: dict[str, Row]) -> list[Record]:
        """Return each record that the ids name once, without those that exclude names."""
        chosen, excluded = self.selectors.selectors.chosen or (), self.selectors.selectors.exclude or ()
        found = find_records(self.run.services, projects, list(dict.fromkeys([*chosen, *excluded])))
        records = {(record.container, record.id): record for name in chosen for record in found[name]}
        left_out = {(record.container, record.id) for name in excluded for record in found[name]}
        if not left_out < records.keys():
            raise Refused("exclude must name some of the ids, and not all. A project comes down with all its children.")
        return [record for key, record in records.items() if key not in left_out]

    def _decide(self, found: Found) -> Iterator[Change]:
        """Yield the planner's changes, but spare the chunks of a document that staff have released since its hold."""
        changes = list(self._planner(found))
        if found.container != "chunks" or not self.result.began_writing:
            return iter(changes)
        ids = {change.row["documentId"] for change in changes}
        documents = read_after_catch_up(self.run.services.container("documents"), "id", ids, "*")
        held = {row["id"] for row in documents if acl.is_held(row)}
        return (change for change in changes if change.row["documentId"] in held)

    def _eagle_ids_of_projects(self, projects: dict[str, Row]) -> dict[str, set[str]]:
        """Return, by a project record's id, its Eagle id if it has one. Its updates are filed under that."""
        ids = {
            record.id: {row["eagleId"] for row in record.rows if row.get("eagleId")} for record in self._of("projects")
        }
        notifications = notifications_among(self.run.services, projects, set().union(*ids.values()))
        return {id: eagle_ids - notifications for id, eagle_ids in ids.items()}

    def _parent_ids(self) -> set[str]:
        """Return every projectId that a child of the projects may have. The app has misfiled some under Eagle's id."""
        return set().union(*(record.row_ids for record in self._of("projects")), *self._eagle_ids.values())

    def _selection(self) -> Selection:
        parents = self._parent_ids()
        under = self.run.services.container("documents").among("projectId", sorted(parents), "c.id")
        documents = itertools.chain((record.id for record in self._of("documents")), (row["id"] for row in under))
        return Selection(Named(frozenset(parents), frozenset(documents)))

    def _plan_projects(self, draft: Draft) -> None:
        records, updates = self._of("projects"), self.run.services.container("updates")
        eagle_ids = sorted(set().union(*self._eagle_ids.values()))
        draft.count_hidden("projects", len(records))
        draft.decide("projects", by_id(row for record in records for row in record.rows))
        draft.limit({"id": id, "read": self._planner.limit} for id in eagle_ids)
        for id in sorted(self._parent_ids()) if self.run.services.has_search else ():
            draft.add(Repair("narrow orphans", "documents", id))
        with suppress(Failed):  # the holds go ahead, and the read-back fails
            if eagle_ids and updates.exists():
                updates.catch_up()
                draft.decide("updates", by_id(updates.among("projectId", eagle_ids)))

    def _plan_documents(self, draft: Draft) -> None:
        records, services = self._of("documents"), self.run.services
        draft.count_hidden("documents", len(records))
        draft.decide("documents", {record.id: record.rows for record in records})
        draft.recheck_after_writing(record.id for record in records)
        for record in records if services.has_search else ():
            draft.add(Repair("narrow", "chunks", record.id))
        with suppress(Failed):  # the holds go ahead, and the read-back fails
            chunks = services.container("chunks")
            if records:
                chunks.catch_up()
            for record in records:
                query = "SELECT c.id, c.documentId, c.read, c.isPublished, c._etag FROM c"
                draft.decide("chunks", by_id(chunks.query(query, partition=record.id)))

    def _audit(self, trail: AuditTrail | None) -> None:
        """Send the audit event of each row that has this run's hold. The gate `audited` fails if one can't be sent."""
        assert self.outcome.counters is not None
        if trail is None:
            self.run.warn(
                "No audit event was sent, because AUDIT_DCR_ENDPOINT and AUDIT_DCR_IMMUTABLE_ID aren't both set."
            )
            return
        events = list(audit_events(self.run, self.journal, self._records)) if self.journal else []
        error = ""
        try:
            trail.record_takedowns(events, str(self.options.reason), operator=f"{self.result.user}@{self.result.host}")
            self.outcome.counters.audit_events = len(events)
        except Failed as failure:
            error = str(failure)
        self.run.gate("audited", "Takedowns that the audit trail lacks", len(events) if error else 0, remedy=error)

    def _settled_counts(self, view: PublicView, record: Record) -> list[LayerCount]:
        """Read a record's layers. After a write, wait a little for an index that still shows it."""
        for pause_s in (*INDEX_PAUSES_S, 0):
            counts = list(
                view.of_document(record)
                if record.container == "documents"
                else view.of_project(record, self._eagle_ids[record.id])
            )
            if (
                not self.result.began_writing
                or self.result.failed_gates
                or not any(each.is_index and each.public for each in counts)
            ):
                break
            self.run.stop.sleep(pause_s)
        return counts
