"""The List-id backfill's report."""

from __future__ import annotations

from collections.abc import Iterator

from ops.reports.blocks import Block, Grid, Section
from ops.reports.changes import changes, not_changed, planned_against_landed, visibility
from ops.runs.folder import RunFolder
from ops.runs.result import Result

TITLE = "List-id backfill"
MEANINGS = {
    "scanned": "Stored Eagle documents that were read",
    "expected": "How many Cosmos counts",
    "unmatched": "Not served by Eagle, so left as they are",
    "current": "Already right",
    "leftAlone": "Sealed, or not in the reviewed plan",
    "planned": "Need a List id or its label",
    "patched": "Written",
    "failed": "Couldn't be written",
    "requestCharge": "Request units spent",
}


def counters(result: Result, folder: RunFolder) -> Iterator[Block]:
    if rows := [
        [meaning, result.counters[name], name] for name, meaning in MEANINGS.items() if name in result.counters
    ]:
        yield Grid("", ["What is counted", "Count", "Counter"], rows)


SECTIONS: dict[str, Section] = {
    "Planned against landed": planned_against_landed,
    "Counters": counters,
    "Visibility": visibility,
    "Changes": changes,
    "Not changed": not_changed,
}
