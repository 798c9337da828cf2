"""The facts about the sources that the transform relies on, as measured by one run and beside the run before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ops.engine.describe import SEALED
from ops.model import acl
from ops.model.coordinates import NONE_USABLE
from ops.model.documents import LIST_FIELDS, parent_ref
from ops.model.registry import Registry
from ops.model.rows import Row
from ops.model.values import reference
from ops.runs.run import Run

UNSTATED = "not stated"
LARGE_MOVE_SHARE = 0.05
LARGE_MOVE_ROWS = 10


@dataclass(frozen=True)
class Figure:
    label: str
    usual: str  # what the runbook says
    count: int | None
    of: int | None = None

    @property
    def text(self) -> str:
        if self.count is None:
            return "unknown"
        return f"{self.count:,} of {self.of:,} ({self.count / self.of:.1%})" if self.of else f"{self.count:,}"

    def moved_far_from(self, earlier: Figure) -> bool:
        """A share by five points, or a count by 5% and ten rows."""
        if self.count is None or earlier.count is None:
            return False
        if self.of and earlier.of:
            return abs(self.count / self.of - earlier.count / earlier.of) > LARGE_MOVE_SHARE
        return abs(self.count - earlier.count) > max(LARGE_MOVE_ROWS, earlier.count * LARGE_MOVE_SHARE)


def measure_registry(run: Run, registry: Registry, track_records: int, eagle_projects: int, boundaries: int) -> None:
    run.result.details["facts"] = {
        "trackRecords": track_records,
        "eagleProjects": eagle_projects,
        "overlap": registry.overlap,
        "coordinatesRepaired": len({id for id, note in registry.coordinates if note != NONE_USABLE}),
        "coordinatesUnusable": sum(note == NONE_USABLE for _, note in registry.coordinates),
        "boundaries": boundaries,
    }
    for id, note in registry.coordinates:
        run.table("coordinates", "Coordinates that needed repair", ("Project", "What was done")).add(id, note)
    if missing := registry.missing_from_track:
        run.warn(
            f"Track's list lacks {len(missing):,} stored projects (the first is {missing[0]}), so it may be out of "
            "date. They keep their stored Track values."
        )


def measure_documents(
    run: Run, records: Iterable[Row], registry: Registry, labels: Mapping[str, str], sealed: Container[str]
) -> dict[str, int]:
    """Also lists the documents that have no parent, and the List refs that have no label."""
    facts = Counter(dict.fromkeys(("documents", "publicByRead", "publicAndFlagged", "underNotification"), 0))
    parent_refs: Counter[str] = Counter()
    unresolved: Counter[tuple[str, str]] = Counter()
    dropped = run.table("dropped", "Documents dropped for want of a parent", ("Id", "Name", "Parent ref"))
    for record in records:
        name, ref = record.get("displayName") or record.get("documentFileName"), parent_ref(record)
        facts["documents"] += 1
        facts["s3KeyNull"] += record.get("s3Key") is None
        facts["withoutFileKey"] += not record.get("internalURL")
        facts["sizeAsString"] += isinstance(record.get("internalSize"), str)
        facts["contentExtracted"] += record.get("contentExtracted") is True
        facts["withoutName"] += not name
        facts["publicByRead"] += acl.is_public(record.get("read"))
        facts["publicAndFlagged"] += acl.is_public(record.get("read")) and record.get("isPublished") is True
        facts["underNotification"] += ref in registry.notifications
        if registry.parent_of(ref) is not None:
            refs = ((field, reference(record.get(field))) for field in LIST_FIELDS)
            unresolved.update([(field, id) for field, id in refs if id and id not in labels])
        elif record["_id"] in sealed:
            dropped.add(record["_id"], SEALED, "")
        else:
            dropped.add(record["_id"], str(name or ""), ref or "(none)")
            parent_refs[ref or "(none)"] += 1
    for parent, count in parent_refs.most_common():
        run.table("dropped_parents", "The parents that they name", ("Parent ref", "Documents")).add(parent, count)
    for (field, id), count in unresolved.most_common():
        run.table("unresolved_refs", "List refs that keep their raw id", ("Field", "Ref", "Documents")).add(
            field, id, count
        )
    return {
        **facts,
        "dropped": len(dropped),
        "droppedParentRefs": len(parent_refs),
        "unresolvedRefs": unresolved.total(),
        "listItems": len(labels),
    }


def figures(facts: Mapping[str, Any]) -> Iterator[Figure]:
    if overlap := facts.get("overlap"):
        yield Figure("Track projects", "382", facts["trackRecords"])
        yield Figure("Eagle projects", "359", facts["eagleProjects"])
        yield Figure("Projects in both Track and Eagle", "348", overlap["matched"])
        yield Figure("Track projects without an Eagle id", "28", overlap["without_guid"])
        yield Figure("Track projects whose Eagle id matches nothing", "6", overlap["dangling"])
        yield Figure("Projects in Eagle only", "11", overlap["eagle_only"])
        yield Figure("Coordinates repaired", "7 positive longitudes, 2 in DMS", facts["coordinatesRepaired"])
        yield Figure("Projects without usable coordinates", UNSTATED, facts["coordinatesUnusable"])
    if documents := facts.get("documents"):
        public = facts.get("publicByRead", 0)
        yield Figure("Documents in Eagle", "about 61,000", facts["eagleDocuments"])
        yield Figure("s3Key is null", "100%", facts["s3KeyNull"], documents)
        yield Figure("No file key in internalURL either", UNSTATED, facts["withoutFileKey"], documents)
        yield Figure("isPublished is true, where read[] is public", "66%", facts.get("publicAndFlagged", 0), public)
        yield Figure("Size is given as a string", "number or string", facts["sizeAsString"], documents)
        yield Figure("contentExtracted is true upstream", "99%", facts["contentExtracted"], documents)
        yield Figure("Filed under a notification", "about 80", facts.get("underNotification", 0))
        yield Figure("Dropped for want of a parent", "a small share", facts["dropped"])
        yield Figure("Distinct parents that those name", UNSTATED, facts["droppedParentRefs"])
        yield Figure("List items", "213", facts["listItems"])
        yield Figure("List refs that don't resolve", UNSTATED, facts["unresolvedRefs"])
        yield Figure("Documents in a page, when 1,000 are asked for", "100", facts["pageCap"])
    if boundaries := facts.get("boundaries"):
        yield Figure("Boundaries", "281", boundaries)


def compare_with_previous(run: Run) -> None:
    """Point out large moves since the last whole live seed of this target, or else since its first whole dry one.

    Against the latest dry run, a second look at a broken source would find nothing moved.
    """
    seeds = (result for result in run.earlier_runs() if result.status == "passed" and "facts" in result.details)
    whole = [result for result in seeds if not result.details["options"]["limit_documents"]]
    alike = [
        result for result in whole if result.details["facts"].keys() >= run.result.details["facts"].keys()
    ] or whole
    result = next((result for result in alike if result.live), alike[-1] if alike else None)
    if result is None:
        return
    run.result.details["previous"] = {
        "when": f"{result.started_at:%Y-%m-%d %H:%M} UTC",
        "live": result.live,
        "facts": result.details["facts"],
        "counters": result.counters,
    }
    if moves := large_moves(run.result.details):
        shown = "; ".join(f"{now.label}, {then.text} → {now.text}" for now, then in list(moves.values())[:3])
        run.warn(f"Large moves since the previous run: {shown}{'; and more' if len(moves) > 3 else ''}.")


def large_moves(details: Mapping[str, Any]) -> dict[str, tuple[Figure, Figure]]:
    """By label: the figure now, and then. A fetch that was cut short has nothing to compare."""
    if "previous" not in details or details["options"]["limit_documents"]:
        return {}
    then = {figure.label: figure for figure in figures(details["previous"]["facts"])}
    pairs = ((figure, then[figure.label]) for figure in figures(details["facts"]) if figure.label in then)
    return {now.label: (now, earlier) for now, earlier in pairs if now.moved_far_from(earlier)}
