"""How one mirrored row stands to its parent and to Eagle's record. Nothing here makes a request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from ops.jobs.verify import problems
from ops.jobs.verify.eagle import EagleView
from ops.jobs.verify.findings import Diagnosis, Finding
from ops.model import acl
from ops.model.documents import parent_ref
from ops.model.exposure import audience, is_open_to_the_public, is_public_now
from ops.model.mirrors import COMMENTS, NOTIFICATIONS, PERIODS, UPDATES, Mirror, follows_eagle, is_due
from ops.model.naming import visibility
from ops.model.origin import eagle_id
from ops.model.rows import Row, timestamp
from ops.model.twins import matched_eagle_id

CLOCK_MARGIN = timedelta(minutes=5)  # an update that falls due within this of now is judged by neither clock


class MirroredRows:
    """What is known of the parents. It grows as notifications, and then comment periods, are read."""

    def __init__(self, projects: Mapping[str, Row], view: EagleView, keep: frozenset[str], now: datetime) -> None:
        self._projects = projects
        self._view = view
        self._keep = keep
        self._earlier, self._later = timestamp(now - CLOCK_MARGIN), timestamp(now + CLOCK_MARGIN)
        self._stored: dict[Mirror, dict[str, Row]] = {NOTIFICATIONS: {}, PERIODS: {}}
        self._served = {*view.served_projects, *view.notifications}
        # Soft-deleted projects, and later the notifications that Eagle denies.
        self._hidden_by_the_plan = {id for id, row in projects.items() if row.get("isDeleted")}

    def add_stored(self, mirror: Mirror, rows: list[Row]) -> None:
        if mirror in self._stored:
            self._stored[mirror] = {row["id"]: row for row in rows}

    def add_served(self, mirror: Mirror, records: Mapping[str, Row]) -> None:
        if mirror is PERIODS:
            self._served.update(records)

    def add_denied(self, container: str, row: Row) -> None:
        if container == "notifications":
            self._hidden_by_the_plan.add(row["id"])

    def served_periods(self) -> dict[str, Row]:
        return {id: row for id, row in self._stored[PERIODS].items() if eagle_id("commentPeriods", row) in self._served}

    def should_be_served(self, container: str, row: Row) -> bool:
        """Say whether Eagle's list should have this row, so that its absence means that Eagle has hidden it."""
        parent_id = self.parent_in_eagle(container, row)
        is_kept = not self._keep.isdisjoint(map(str, (row["id"], row.get("periodId"), row.get("projectId"), parent_id)))
        is_live = container != "updates" or is_due(row, self._earlier)
        is_eagles = follows_eagle(row) and eagle_id(container, row) is not None and not is_kept
        has_a_served_parent = parent_id is None or parent_id in self._served
        return is_eagles and is_live and has_a_served_parent and is_open_to_the_public(container, row)

    def parent_in_eagle(self, container: str, row: Row) -> str | None:
        """Return Eagle's id of the parent that caps this row. An update whose parent has no row here has none."""
        parents = self._parents(container, row)
        if container == "updates":
            return row["projectId"] if parents else None
        if container in ("commentPeriods", "comments"):
            own_id = row.get("periodId" if container == "comments" else "projectId")
            return str((parents[0].get("eagleId") if parents else None) or own_id)
        return None

    def is_open_to_the_public(self, container: str, row: Row) -> bool:
        """Say whether the public can read the row, now or after its project's next cascade."""
        parents = self._parents(container, row)
        if container == "updates" and parents and not any(map(is_public_now, parents)):
            return False  # the app checks an update's parent as it serves it
        if container == "comments" and any(self.is_open_to_the_public("commentPeriods", each) for each in parents):
            return is_open_to_the_public(container, row)  # one cascade raises the period and then its comments
        is_cascaded = container == "comments" or any(each["id"] in self._projects for each in parents)
        parent_read = acl.widest([each.get("read") for each in parents]) if parents and is_cascaded else None
        return audience(container, row, parent_read).level == acl.PUBLIC

    def judge(self, container: str, row: Row, record: Row | None) -> Iterator[Diagnosis]:
        """Yield what is wrong with a stored row, apart from Eagle's denial of the row itself."""
        if acl.is_sealed(row):
            return
        if container == "updates":
            yield from self._under_a_closing_parent(row)
        if not follows_eagle(row):
            yield from self._left_hidden(container, row)
            return
        if record is None:
            return
        if container == "commentPeriods" and (home := self._home_of(record)) not in (None, row.get("projectId")):
            yield Diagnosis(Finding.of(problems.MISFILED, container, row, f"it belongs under {home}"), copies=[row])
        elif record.get("read") is not None and self._is_hidden_by_itself(container, row):
            yield Diagnosis(
                Finding.of(problems.MIRROR_SHOWN_IN_EAGLE, container, row, self._state(container, row)), copies=[row]
            )

    def stub_of(self, mirror: Mirror, record: Row) -> Row | None:
        """Return enough of the row that a record would become to name and select it. None if it has no parent here."""
        stub = {"id": record["_id"], "name": record.get("name"), "kind": mirror.kind}
        if mirror is COMMENTS:
            period = self._stored[PERIODS][record["period"]]
            is_engages = period.get("sourceSystem") == "engage"  # the app's script copies none of its comments
            return None if is_engages else stub | {"periodId": period["id"], "projectId": period.get("projectId")}
        needs_a_parent = mirror is PERIODS or (mirror is UPDATES and parent_ref(record))
        home = self._home_of(record) if needs_a_parent else None
        return None if needs_a_parent and home is None else stub | {"projectId": home}

    def _parents(self, container: str, row: Row) -> list[Row]:
        """Return the stored rows that stand over this one. A project and its twin share their updates."""
        parent_id, notifications = row.get("projectId"), self._stored[NOTIFICATIONS]
        if container == "comments":
            return list(filter(None, [self._stored[PERIODS].get(str(row.get("periodId")))]))
        if container not in ("updates", "commentPeriods") or not isinstance(parent_id, str):
            return []
        if parent_id in notifications:
            return [notifications[parent_id]]
        field = "eagleId" if container == "updates" else "id"
        return [project for project in self._projects.values() if project.get(field) == parent_id]

    def _home_of(self, record: Row) -> str | None:
        """Return the id under which the app files a record: its notification's, or its project's main row's."""
        id = parent_ref(record)
        made_here = (row["id"] for row in self._stored[NOTIFICATIONS].values() if id and row.get("eagleId") == id)
        projects = [row["id"] for row in self._projects.values() if id and matched_eagle_id(row) == id]
        main = min(projects, key=lambda each: each.startswith("eagle-"), default=None)
        return next(made_here, id if id in self._view.notifications else main)

    def _is_hidden_by_itself(self, container: str, row: Row) -> bool:
        """Say whether the public can't read the row, although its parents would allow it."""
        parents = self._parents(container, row)
        is_capped = container != "commentPeriods" or row.get("projectId") in self._projects  # a notification caps none
        if parents and is_capped and not any(map(is_public_now, parents)):
            return False
        parent_id = row.get("projectId") if container == "updates" else self.parent_in_eagle(container, row)
        is_closing = any(map(self._is_closing, parents))
        is_hidden = not acl.is_public(audience(container, row).now)
        is_not_due = container == "updates" and not is_due(row, self._later)
        return (is_hidden or is_not_due) and not is_closing and (parent_id is None or parent_id in self._served)

    def _is_closing(self, parent: Row) -> bool:
        return parent["id"] in self._view.closing_projects or parent["id"] in self._hidden_by_the_plan

    def _left_hidden(self, container: str, row: Row) -> Iterator[Diagnosis]:
        """Yield the finding of DEMI's or ENGAGE's own row that was hidden with a parent which is public again."""
        parents, readers = self._parents(container, row), audience(container, row)
        has_an_open_parent = any(is_public_now(each) and not self._is_closing(each) for each in parents)
        if not (has_an_open_parent and acl.is_public(readers.after_cascade)) or acl.is_public(readers.now):
            return
        if row.get("projectId") in self._stored[NOTIFICATIONS] and container != "comments":
            yield Diagnosis(Finding.of(problems.AWAITS_ITS_OWNER, container, row, visibility(row)), copies=[row])
        elif container == "updates":  # a project's other children are examined in children.py
            yield Diagnosis(Finding.of(problems.AWAITS_CASCADE, container, row, visibility(row)), copies=[row])

    def _state(self, container: str, row: Row) -> str:
        if container == "updates" and is_public_now(row):
            return "a draft, or scheduled"
        return "soft-deleted" if row.get("isDeleted") else visibility(row)

    def _under_a_closing_parent(self, update: Row) -> Iterator[Diagnosis]:
        """Yield the finding of an update that is served only because its parent is yet to be hidden.

        The update itself needs no write, since the app checks its parent as it serves it.
        """
        open_parents = [each["id"] for each in self._parents("updates", update) if is_public_now(each)]
        if not (open_parents and is_public_now(update) and is_due(update, self._later)):
            return
        if self._hidden_by_the_plan.issuperset(open_parents):
            finding = Finding.of(problems.UNDER_A_PARENT_THAT_THE_PLAN_HIDES, "updates", update, is_exposed=True)
            yield Diagnosis(finding, copies=[update])
        elif self._view.closing_projects.issuperset(open_parents):
            named = update | {"projectId": open_parents[0]}
            yield Diagnosis(
                Finding.of(problems.UNDER_A_HIDDEN_PARENT, "updates", named, is_exposed=True), copies=[update]
            )
