"""Eagle against its mirrors in DEMI: which rows exist, and who can see them. Their other fields aren't compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from ops.demi.mirrors import ask_about, served_records
from ops.demi.rows import read_projects
from ops.demi.same_eagle import SameEagle
from ops.errors import Failed
from ops.jobs.verify import problems
from ops.jobs.verify.accepted import Accepted
from ops.jobs.verify.eagle import EagleView
from ops.jobs.verify.findings import Diagnosis, Finding
from ops.jobs.verify.mirrored_rows import MirroredRows
from ops.model import acl
from ops.model.changes import Change
from ops.model.mirrors import COMMENTS, MIRRORS, NOTIFICATIONS, PERIODS, UPDATES, Mirror, follows_eagle
from ops.model.origin import can_be_looked_up, eagle_id, hidden_as_denied
from ops.model.rows import Row
from ops.model.selection import Selection
from ops.runs.run import Run

PERIODS_IN_A_SAMPLE = 8
UNKNOWN_ROWS_ALLOWED = 5  # by same_eagle. Fewer than for documents, as prod has only 17 notifications
_PARENTS = {UPDATES: [NOTIFICATIONS], PERIODS: [NOTIFICATIONS], COMMENTS: [NOTIFICATIONS, PERIODS]}


class MirrorComparison:
    def __init__(
        self, run: Run, view: EagleView, keep: frozenset[str], max_surplus: int | None, accepted: Accepted
    ) -> None:
        self._run = run
        self._services = run.services
        self._view = view
        self._keep = keep
        self._accepted = accepted
        self._same_eagle = SameEagle(run.services, max_surplus, lambda check: None)
        self._trusted: set[Mirror] = set()  # same_eagle has passed for each
        self.failures: dict[Mirror, str] = {}  # why each couldn't be compared
        self.checked: Counter[Mirror] = Counter()
        self.served_ids: set[str] = set()  # of the selected records

    def compare(self, mirrors: Collection[Mirror], selection: Selection) -> list[Diagnosis]:
        """Return how the selected rows of these mirrors differ from Eagle. One that can't be compared is unknown."""
        if not mirrors:
            return []
        wanted = {*mirrors, *(parent for each in mirrors for parent in _PARENTS.get(each, ()))}
        projects = read_projects(self._services.container("projects"))
        rows = MirroredRows(projects, self._view, self._keep, datetime.now(UTC))
        diagnoses: list[Diagnosis] = []
        for mirror in (each for each in MIRRORS if each in wanted):
            try:
                found = list(self._compare(mirror, selection, rows))
            except Failed as error:
                self.failures[mirror] = str(error)
            else:
                diagnoses += found if mirror in mirrors else []
        return diagnoses

    def _compare(self, mirror: Mirror, selection: Selection, rows: MirroredRows) -> Iterator[Diagnosis]:
        stored, served = self._read_comments(selection, rows) if mirror is COMMENTS else self._read(mirror, rows)
        container = mirror.container
        public = [row for row in stored if rows.should_be_served(container, row)]
        unlisted = [row for row in public if eagle_id(container, row) not in served]
        if mirror not in self._trusted:
            if public and not served and mirror is not COMMENTS:
                raise Failed(
                    f"Eagle's {mirror.dataset} dataset is empty. That is never taken to mean that all are gone."
                )
            self._same_eagle.judge(mirror.name, len(public), len(unlisted), UNKNOWN_ROWS_ALLOWED)
            self._trusted.add(mirror)
        chosen = [row for row in stored if selection.admits(container, row)]
        self.checked[mirror] = max(self.checked[mirror], len(chosen))
        # An update is hidden with its notification, so that is asked about whatever the selection.
        asked = [row for row in unlisted if mirror is NOTIFICATIONS or selection.admits(container, row)]
        for diagnosis in self._denials(mirror, asked, rows):
            yield from [diagnosis] if selection.admits(container, *diagnosis.copies) else []
        for row in chosen:
            yield from rows.judge(container, row, served.get(eagle_id(container, row) or ""))
        yield from self._missing(mirror, stored, served, selection, rows)

    def _read(self, mirror: Mirror, rows: MirroredRows) -> tuple[list[Row], dict[str, Row]]:
        """Read the stored rows, and then Eagle's records. So a push in between shows as a conflict."""
        container = self._services.container(mirror.container)
        stored = []
        if container.exists():
            container.catch_up()
            stored = list(container.among("kind", [mirror.kind]) if mirror.kind else container.query("SELECT * FROM c"))
        rows.add_stored(mirror, stored)
        served = served_records(self._services.eagle, mirror)
        rows.add_served(mirror, served)
        return stored, served

    def _read_comments(self, selection: Selection, rows: MirroredRows) -> tuple[list[Row], dict[str, Row]]:
        """Read the comments of the selected periods, and of a sample of all, by which to judge which Eagle this is."""
        container, periods = self._services.container("comments"), rows.served_periods()
        if PERIODS in self.failures:
            raise Failed(self.failures[PERIODS])
        ids = sorted(periods)
        if selection.chosen:
            named = container.among("id", sorted(selection.chosen.rows), "c.periodId") if container.exists() else ()
            sample = [] if COMMENTS in self._trusted else ids[:: len(ids) // PERIODS_IN_A_SAMPLE + 1]
            wanted = {*sample, *(row["periodId"] for row in named)}
            ids = [id for id in ids if id in wanted or selection.admits("commentPeriods", periods[id])]
        stored = []
        if container.exists():
            container.catch_up()
            stored = list(container.among("periodId", ids))
        served: dict[str, Row] = {}
        with self._run.progress("Eagle's comments, by period", len(ids)) as progress:
            for id in ids:
                comments = self._services.eagle.comments_of(str(eagle_id("commentPeriods", periods[id])))
                served |= {record["_id"]: record | {"period": id} for record in comments}
                progress.advance()
        return stored, served

    def _denials(self, mirror: Mirror, unlisted: list[Row], rows: MirroredRows) -> Iterator[Diagnosis]:
        """Ask Eagle again about rows that its list lacked, and then about their parents, which hide their children."""
        container = mirror.container
        askable = [row for row in unlisted if can_be_looked_up(str(eagle_id(container, row)))]
        answers = ask_about(self._services, container, askable)
        denied = [row for row in askable if not answers[str(eagle_id(container, row))]]
        hidden_parents = self._hidden_parents(mirror, denied, rows) if denied and mirror in _PARENTS else set()
        for row in unlisted:
            is_exposed = rows.is_open_to_the_public(container, row)
            if row not in askable:
                yield Diagnosis(Finding.of(problems.UNCONFIRMED, container, row, is_exposed=is_exposed), copies=[row])
            elif row in denied and rows.parent_in_eagle(container, row) not in hidden_parents:
                finding = Finding.of(problems.MIRROR_GONE_FROM_EAGLE, container, row, is_exposed=is_exposed)
                if self._accepted.covers(finding):  # it stays public, and so do its children
                    yield Diagnosis(finding, copies=[row])
                    continue
                rows.add_denied(container, row)
                yield Diagnosis(finding, [Change(container, row, hidden_as_denied(container, row))], copies=[row])

    def _hidden_parents(self, mirror: Mirror, children: list[Row], rows: MirroredRows) -> set[str]:
        eagle = self._services.eagle
        ids = sorted(set(filter(None, (rows.parent_in_eagle(mirror.container, row) for row in children))))
        if mirror is COMMENTS:
            return {id for id, record in eagle.look_up(PERIODS.dataset, ids).items() if record is None}
        notifications = served_records(eagle, NOTIFICATIONS) if ids else {}
        answers = eagle.look_up("Project", (id for id in ids if id not in notifications))
        return {id for id, record in answers.items() if record is None}

    def _missing(
        self, mirror: Mirror, stored: list[Row], served: dict[str, Row], selection: Selection, rows: MirroredRows
    ) -> Iterator[Diagnosis]:
        """Yield the records that have no row. A copy of DEMI's or ENGAGE's own row has one, by its eagleId."""
        container = mirror.container
        known = {id for row in stored for id in (row["id"], row.get("eagleId"))}
        stubs = filter(None, (rows.stub_of(mirror, record) for id, record in served.items() if id not in known))
        missing = [stub for stub in stubs if selection.admits(container, stub)]
        self.served_ids.update(stub["id"] for stub in missing)
        if len(missing) > 1 and not any(follows_eagle(row) and not acl.is_sealed(row) for row in stored):
            detail = f"{mirror.name} in Eagle: {len(served):,}"
            yield Diagnosis(Finding.of_a_whole(problems.NEVER_MIRRORED, "dataset", mirror.dataset, detail))
        else:
            yield from (Diagnosis(Finding.of(problems.NOT_MIRRORED, container, row), copies=[row]) for row in missing)
