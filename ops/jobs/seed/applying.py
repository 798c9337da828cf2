"""Carrying out a seed's plan, in the order that keeps every document within its project's level."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from ops.clients.bounded import batched
from ops.clients.eagle import IDS_PER_LOOKUP
from ops.engine.applier import Applier, Reconsider
from ops.engine.capping import cap_children
from ops.engine.deleting import AFTER_A_FAILURE, Deleter
from ops.engine.parents import Parents, read_projects
from ops.engine.session import Session
from ops.errors import Failed
from ops.jobs.seed.planning import Planning
from ops.jobs.seed.reconcile_log import ReconcileLog
from ops.model import acl
from ops.model.approval import only_narrowed
from ops.model.changes import Change, is_same_row
from ops.model.rows import Row, timestamp

_DATASETS = {"documents": ("Document", "id"), "projects": ("Project", "eagleId")}


class Applying:
    def __init__(self, session: Session, planning: Planning, log: ReconcileLog | None) -> None:
        self._session, self._run, self._planning, self._plan = session, session.run, planning, planning.plan
        self.applier = Applier(session, updated_at=timestamp(session.run.result.started_at))
        self.has_capped = False
        self._deleter = Deleter(session, "seed --reconcile", log.add_deleted if log else None)

    def carry_out(self, stages: tuple[str, ...]) -> None:
        self._deleter.recover()
        try:
            self._write_and_delete(stages)
        except Failed:
            with suppress(Failed):  # a project may have narrowed, and Cosmos may not be what failed
                self._cap(stages)
            raise
        self._cap(stages)
        self._session.judge()
        if "documents" in stages:
            self.applier.follow_ups.judge()

    def _write_and_delete(self, stages: tuple[str, ...]) -> None:
        if "projects" in stages:
            self._write("projects", self._project_writes(), self._reconsider_project)
            self._narrow_projects_left_wide()
        if "documents" in stages:
            parents = self._planning.documents.parents
            if self._has_failed:  # a project that couldn't be narrowed still caps its documents
                parents.cap_at(self._planning.projects.wanted(self._stored_projects()).values())
            self._write("documents", self._plan.writes("documents"), self._reconsider_document, parents)
            onward = list(self._onward_moves())
            self.applier.apply("Moving documents on", onward, len(onward), self._reconsider_document, parents)
        if "boundaries" in stages:
            self._write("boundaries", self._plan.writes("boundaries"), self._reconsider_boundary)
        self._delete("documents")
        self._delete("projects")
        if "projects" in stages and "documents" in stages and not self._has_failed:
            self._planning.projects.doomed.clear()  # not after a failure, so that a rerun still finds them surplus
            self._narrow_projects_left_wide()

    def _cap(self, stages: tuple[str, ...]) -> None:
        if "documents" not in stages:
            return
        cap_children(self._session, self.applier)
        self.has_capped = True

    def _write(
        self, container: str, changes: Iterable[Change], reconsider: Reconsider, parents: Parents | None = None
    ) -> None:
        self.applier.apply(f"Writing {container}", changes, self._plan.count(container), reconsider, parents)

    def _stored_projects(self) -> dict[str, Row]:
        return read_projects(self._session.container("projects"))

    def _project_writes(self) -> Iterator[Change]:
        """A row's own etag doesn't guard the twin that it takes over."""
        projects = self._session.container("projects")
        for change in self._plan.writes("projects"):
            twin = self._planning.projects.twin_of(change.id, self._planning.stored.projects)
            is_outdated = twin and not is_same_row(twin, projects.read(twin["id"], twin["id"]))
            yield from self._reconsider_project(change, []) if is_outdated else [change]

    def _onward_moves(self) -> Iterator[Change]:
        """A move that an earlier run began is finished first, though Eagle may have moved the document again."""
        for change in self._plan.moves():
            built = self._planning.work.built(change.id)
            if built and built["projectId"] != change.partition:
                copies = self._session.copies("documents", [change.id])[change.id]
                yield from self._reconsider_document(change, copies) if len(copies) == 1 else ()

    def _reconsider_project(self, change: Change, copies: list[Row]) -> list[Change]:
        planner = self._planning.projects
        stored = self._stored_projects()  # all of them, since a twin may have changed too
        wanted = planner.wanted(stored).get(change.id)
        again = wanted and planner.approved(stored.get(change.id), wanted, self._session.ledger)
        return [again] if again else []

    def _reconsider_document(self, change: Change, copies: list[Row]) -> list[Change]:
        return self._planning.documents.decide(self._planning.work.built(change.id), copies, self._session.ledger)

    def _reconsider_boundary(self, change: Change, copies: list[Row]) -> list[Change]:
        existing = next((row for row in copies if row.get("type") == change.partition), None)
        return self._planning.decide_boundary((change.partition, change.id), existing, self._session.ledger)

    def _delete(self, container: str) -> None:
        """Eagle is asked once more, since a plan can be hours old by now. No delete follows a failed write."""
        session, eagle, (dataset, key) = self._session, self._run.services.eagle, _DATASETS[container]
        with self._run.progress(f"Deleting {container}", self._plan.count(container, deletes=True)) as progress:
            witnesses = cache(eagle.witnesses)
            for batch in batched(self._plan.deletes(container), IDS_PER_LOOKUP):
                ids = [change.row[key] for change in batch]
                served = set() if self._has_failed else set(eagle.still_served(dataset, ids, witnesses(dataset)))
                for change in batch:
                    if self._has_failed:
                        session.ledger.leave_alone(container, change.row, AFTER_A_FAILURE)
                    elif change.row[key] in served:
                        self._planning.projects.denied.discard(change.row[key])
                        session.overtaken(change, "Not deleted: Eagle answers for it again")
                    else:
                        self._deleter.delete(change)
                    progress.advance()

    @property
    def _has_failed(self) -> bool:
        return len(self._session.failures) > 0 or self.applier.follow_ups.has_failed

    def _narrow_projects_left_wide(self) -> None:
        """One whose twin was taken down while we wrote it, or one that was to be deleted and stays."""
        planner, found = self._planning.projects, self._planning.stored.projects
        has_twins = any(planner.twin_of(id, found) for id in planner.built)
        if self._has_failed or not (has_twins or self._plan.count("projects", deletes=True)):
            return
        changes = self._narrowings()
        self.applier.apply(
            "Narrowing projects",
            changes,
            len(changes),
            lambda change, _: [again for again in self._narrowings() if again.id == change.id],
        )

    def _narrowings(self) -> list[Change]:
        stored = self._stored_projects()
        wanted = self._planning.projects.wanted(stored)
        return [
            Change("projects", row, only_narrowed(row, wanted[id]))
            for id, row in stored.items()
            if acl.is_wider(row.get("read"), wanted[id].get("read"))
        ]
