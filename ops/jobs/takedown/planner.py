"""What a takedown makes of each row. It is what the app's own level route writes, except that it never widens."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from ops.model import acl
from ops.model.changes import HIDDEN_REASON, Change
from ops.model.documents import own_read
from ops.model.planner import Found
from ops.model.projects import was_created_in_demi
from ops.model.rows import Row, timestamp
from ops.model.values import to_number, to_timestamp


@dataclass(frozen=True)
class TakedownPlanner:
    limit: list[str]  # the read list of the level to go down to
    held_at: str
    named: frozenset[tuple[str, str]]  # the container and id of each row that gets the hold

    def __call__(self, found: Found) -> Iterator[Change]:
        """Yield the changes of the named rows and their chunks or children. The engine caps a project's documents."""
        for row in found.rows:
            if (found.container, row["id"]) in self.named:
                yield Change(found.container, row, self._held(found.container, row))
            elif found.container not in ("projects", "documents"):
                yield Change(found.container, row, self._narrowed(row))

    def _held(self, container: str, row: Row) -> Row:
        # The app ignores a hold on a row without a read list, so such a row gets the narrowest there is.
        read = acl.narrowed(row["read"], self.limit) if isinstance(row.get("read"), list) else acl.from_upstream([])
        held = acl.with_read(row, read) | {"levelHeldAt": self.held_at}
        if container == "documents":
            held.pop(HIDDEN_REASON, None)  # or a reconcile would delete the row, and its hold with it
            return held | {"ownRead": acl.narrowed(own_read(row) or read, self.limit)}
        if (was_created_in_demi(row) or row.get("demiOwnedAt")) and row.get("levelHeldAt") != self.held_at:
            held["syncVersion"] = (to_number(row.get("syncVersion")) or 0) + 1  # so that the app tells Eagle
        return held

    def _narrowed(self, row: Row) -> Row:
        if not isinstance(row.get("read"), list) or not acl.is_wider(row["read"], self.limit):
            return row
        skipped = [name for name in ("notifySkippedAt", "notifySkipReason") if row.get(name)]  # only an update has them
        return acl.with_read(row, acl.cap(row["read"], self.limit)) | dict.fromkeys(skipped)


def new_hold(now: datetime, rows: Iterable[Row]) -> str:
    """Return the time of a new hold. It is later than any that the rows have, whatever clock set that."""
    holds = filter(None, (to_timestamp(row.get("levelHeldAt")) for row in rows))
    return timestamp(max([now, *(datetime.fromisoformat(hold) + timedelta(milliseconds=1) for hold in holds)]))
