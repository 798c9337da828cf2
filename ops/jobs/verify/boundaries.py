"""The stored boundaries against their files."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.verify import problems
from ops.jobs.verify.findings import Finding
from ops.model.boundaries import merge_boundary
from ops.model.changes import differing_fields
from ops.model.rows import Row


def compare_boundaries(stored: list[Row], built: list[Row]) -> Iterator[Finding]:
    if built and not stored:
        yield Finding.of_a_whole(problems.NEVER_SEEDED, "boundaries", "boundaries", f"the files have {len(built):,}")
        return
    by_key = {(row.get("type"), row["id"]): row for row in stored}
    for wanted in built:
        if (row := by_key.pop((wanted["type"], wanted["id"]), None)) is None:
            yield Finding.of(problems.NOT_STORED, "boundaries", wanted)
        elif fields := differing_fields(row, merge_boundary(wanted, row)):
            yield Finding.of(problems.DIFFERS_FROM_EAGLE, "boundaries", row, ", ".join(fields))
    yield from (Finding.of(problems.NOT_IN_THE_FILES, "boundaries", row) for row in by_key.values())
