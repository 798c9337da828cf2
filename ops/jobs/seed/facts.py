"""The facts about the sources that the transform relies on, as measured by one run and beside the run before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ops.demi.fetch import Fetch
from ops.errors import Failed
from ops.jobs.seed.outcome import Facts, Previous, SeedOutcome
from ops.model import acl
from ops.model.coordinates import NONE_USABLE
from ops.model.documents import LIST_FIELDS, list_labels, parent_ref
from ops.model.naming import SEALED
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
        """Say whether a share has moved by five points, or a count by 5% and ten rows."""
        if self.count is None or earlier.count is None:
            return False
        if self.of and earlier.of:
            return abs(self.count / self.of - earlier.count / earlier.of) > LARGE_MOVE_SHARE
        return abs(self.count - earlier.count) > max(LARGE_MOVE_ROWS, earlier.count * LARGE_MOVE_SHARE)


def measure_projects(fetch: Fetch, outcome: SeedOutcome) -> None:
    """Record the facts and counts of the projects and boundaries, and list the coordinates that needed repair."""
    run, registry, track = fetch.run, fetch.registry, fetch.track
    outcome.sources = {"Eagle": run.services.eagle.api_base, "Track": fetch.track_source}
    pairs = zip(track.newest(fetch.stored_projects), track.records, strict=True)
    if differing := sum(any(pushed[name] != exported[name] for name in exported) for pushed, exported in pairs):
        run.warn(f"Projects where Track's own push differs from the export, and is kept: {differing:,}.")
    if missing := registry.missing_from_track:
        run.warn(
            f"Track's list lacks {len(missing):,} stored projects (the first is {missing[0]}), so it may be out of "
            "date. They keep their stored Track values."
        )
    for id, note in registry.coordinates:
        run.table("coordinates", "Coordinates that needed repair", ("Project", "What was done")).add(id, note)
    outcome.facts = Facts(
        track_records=len(track.records),
        eagle_projects=len(fetch.eagle_projects),
        overlap=registry.overlap,
        coordinates_repaired=len({id for id, note in registry.coordinates if note != NONE_USABLE}),
        coordinates_unusable=sum(note == NONE_USABLE for _, note in registry.coordinates),
        boundaries=len(fetch.boundaries),
    )
    _count(outcome, "projects", sum(fetch.selection.chooses("projects", row) for row in registry.projects))
    _count(outcome, "boundaries", len(fetch.boundaries))


def measure_documents(fetch: Fetch, outcome: SeedOutcome) -> None:
    """Record the facts and counts of Eagle's documents."""
    assert outcome.facts is not None
    page_cap = None
    if not (fetch.limit_documents or fetch.selection.chosen):
        with suppress(Failed):  # only a measurement, so it stays unknown
            page_cap = fetch.run.services.eagle.page_cap()
    measured = _document_facts(
        fetch.run, fetch.work.records(), fetch.registry, list_labels(fetch.list_items), fetch.sealed
    )
    outcome.facts = outcome.facts.model_copy(
        update=measured | {"eagle_documents": fetch.eagle_total, "page_cap": page_cap}
    )
    _count(outcome, "documents", len(fetch.work), measured["dropped"])


def _count(outcome: SeedOutcome, stage: str, fetched: int, dropped: int = 0) -> None:
    if counters := outcome.counters.get(stage):
        counters.fetched = fetched
        counters.dropped = dropped


def _document_facts(
    run: Run, records: Iterable[Row], registry: Registry, labels: Mapping[str, str], sealed: Container[str]
) -> dict[str, int]:
    """Count the facts of these records, and list the documents without a parent and the List refs without a label."""
    facts: Counter[str] = Counter()
    parent_refs: Counter[str] = Counter()
    unresolved: Counter[tuple[str, str]] = Counter()
    dropped = run.table("dropped", "Documents dropped for want of a parent", ("Id", "Name", "Parent ref"))
    for record in records:
        name, ref = record.get("displayName") or record.get("documentFileName"), parent_ref(record)
        facts["documents"] += 1
        facts["s3_key_null"] += record.get("s3Key") is None
        facts["without_file_key"] += not record.get("internalURL")
        facts["size_as_string"] += isinstance(record.get("internalSize"), str)
        facts["content_extracted"] += record.get("contentExtracted") is True
        facts["without_name"] += not name
        facts["public_by_read"] += acl.is_public(record.get("read"))
        facts["public_and_flagged"] += acl.is_public(record.get("read")) and record.get("isPublished") is True
        facts["under_notification"] += ref in registry.notifications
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
        "dropped_parent_refs": len(parent_refs),
        "unresolved_refs": unresolved.total(),
        "list_items": len(labels),
    }


def figures(facts: Facts) -> Iterator[Figure]:
    if overlap := facts.overlap:
        yield Figure("Track projects", "382", facts.track_records)
        yield Figure("Eagle projects", "359", facts.eagle_projects)
        yield Figure("Projects in both Track and Eagle", "348", overlap["matched"])
        yield Figure("Track projects without an Eagle id", "28", overlap["without_guid"])
        yield Figure("Track projects whose Eagle id matches nothing", "6", overlap["dangling"])
        yield Figure("Projects in Eagle only", "11", overlap["eagle_only"])
        yield Figure("Coordinates repaired", "7 positive longitudes, 2 in DMS", facts.coordinates_repaired)
        yield Figure("Projects without usable coordinates", UNSTATED, facts.coordinates_unusable)
    if documents := facts.documents:
        public = facts.public_by_read
        yield Figure("Documents in Eagle", "about 61,000", facts.eagle_documents)
        yield Figure("s3Key is null", "100%", facts.s3_key_null, documents)
        yield Figure("No file key in internalURL either", UNSTATED, facts.without_file_key, documents)
        yield Figure("isPublished is true, where read[] is public", "66%", facts.public_and_flagged, public)
        yield Figure("Size is given as a string", "number or string", facts.size_as_string, documents)
        yield Figure("contentExtracted is true upstream", "99%", facts.content_extracted, documents)
        yield Figure("Filed under a notification", "about 80", facts.under_notification)
        yield Figure("Dropped for want of a parent", "a small share", facts.dropped)
        yield Figure("Distinct parents that those name", UNSTATED, facts.dropped_parent_refs)
        yield Figure("List items", "213", facts.list_items)
        yield Figure("List refs that don't resolve", UNSTATED, facts.unresolved_refs)
        yield Figure("Documents in a page, when 1,000 are asked for", "100", facts.page_cap)
    if boundaries := facts.boundaries:
        yield Figure("Boundaries", "281", boundaries)


def compare_with_previous(run: Run, outcome: SeedOutcome) -> None:
    """Point out large moves since the last whole live seed of this target, or else since its first whole dry one.

    Against the latest dry run, a second look at a broken source would find nothing moved.
    """
    seeds = (each for each in run.earlier(SeedOutcome, "seed", "reconcile_review") if each.result.status == "passed")
    whole = [each for each in seeds if each.outcome.facts and each.outcome.has_fetched_all]
    comparable = [each for each in whole if "documents" in each.outcome.counters] or whole
    earlier = next((each for each in comparable if each.result.live), comparable[-1] if comparable else None)
    if earlier is None or earlier.outcome.facts is None:
        return
    outcome.previous = Previous(
        when=f"{earlier.result.started_at:%Y-%m-%d %H:%M} UTC",
        live=earlier.result.live,
        facts=earlier.outcome.facts,
        counters=earlier.outcome.counters,
    )
    if moves := large_moves(outcome):
        shown = "; ".join(f"{now.label}, {then.text} → {now.text}" for now, then in list(moves.values())[:3])
        run.warn(f"Large moves since the previous run: {shown}{'; and more' if len(moves) > 3 else ''}.")


def large_moves(outcome: SeedOutcome) -> dict[str, tuple[Figure, Figure]]:
    """Return, by label, each figure that moved far, now and then. A fetch that was cut short has nothing to compare."""
    if outcome.facts is None or outcome.previous is None or not outcome.has_fetched_all:
        return {}
    then = {figure.label: figure for figure in figures(outcome.previous.facts)}
    pairs = ((figure, then[figure.label]) for figure in figures(outcome.facts) if figure.label in then)
    return {now.label: (now, earlier) for now, earlier in pairs if now.moved_far_from(earlier)}
