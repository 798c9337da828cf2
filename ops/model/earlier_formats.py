"""Reading what earlier releases stored, in DEMI's rows and in run folders. No current code writes any of this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ops.model.rows import Row
from ops.model.sources import source

PARKED_HOLDS_ADVICE = "Have the app's owners give what sources.formerEagle holds to its project, and remove that field"

JOURNALLED_FILE_KEY = "_s3Key"  # version 0.2 added it to a journalled index row

CHUNKS_OWED = "chunksOwed"  # version 0.1 wrote it where the pending flag now stands


def parked_holds(row: Row) -> dict[str, Row]:
    """Return, by Eagle id, the holds and edits that a relink of version 0.2 was cut off while handing over."""
    return source(row, "formerEagle")


def parked_limits(row: Row, projects: Iterable[Row]) -> Iterator[object]:
    """Yield the read list of each parked hold that was the row's once, or is its Eagle project's."""
    for other in projects:
        for eagle_id, former in parked_holds(other).items():
            is_set_by_staff = any(former.get(name) for name in ("levelHeldAt", "isDeleted", "demiOwnedAt"))
            if is_set_by_staff and (
                other["id"] == row["id"] or row.get("eagleId") in (eagle_id, other.get("eagleId") or "")
            ):
                yield former.get("read")
