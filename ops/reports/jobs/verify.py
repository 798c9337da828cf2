"""The verify's report. What is exposed comes first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ops.jobs.verify.outcome import VerifyOutcome
from ops.jobs.verify.repair_plan import BY_THE_PLAN
from ops.jobs.verify.summary import IF_IT_IS_URGENT
from ops.reports.blocks import Block, Command, Grid, Section, Selection, Text, listing
from ops.reports.changes import changes, counter_list, not_changed, planned_against_landed, visibility
from ops.runs.outcome import SavedRun
from ops.runs.result import Cell

OUTCOME = VerifyOutcome
MEANINGS = {
    "projects": "Projects that were compared",
    "documents": "Documents",
    "chunks": "Chunks",
    "indexRows": "Rows of the three indexes",
    "otherRows": "Notifications, updates, comment periods, comments, list items and boundaries",
    "exposed": "Findings of something that Eagle or staff have hidden, and that the public can read",
    "missing": "Findings of something that people can't find, and should",
    "stale": "Other findings",
    "accepted": "Findings that a person has accepted. They are counted nowhere else",
    "new": "Findings that the last verify didn't have",
    "gone": "Findings of the last verify that are gone",
    "onTheirWay": "Rows with which the app or an indexer has yet to catch up. These are no findings",
    "repairs": "Repairs of index rows and stamps: planned in a dry run, and made in a live one",
}


def findings(run: SavedRun[VerifyOutcome]) -> Iterator[Block | None]:
    problems = run.outcome.problems or []
    has_applied = run.result.live and run.result.status == "passed"
    rows: list[list[Cell]] = []
    exposed = []
    opens = {}
    for number, each in enumerate(problems):
        is_mended = has_applied and each.mend == BY_THE_PLAN
        rows.append([each.severity.capitalize(), each.text, each.rows, "✓ This run" if is_mended else each.mend])
        where = {"Severity": [each.severity], "Problem": [each.text], "Mend": [each.mend]}
        opens[number, 2] = Selection("findings", where)
        if each.severity == "exposed" and not is_mended:
            exposed.append(number)
    if rows and run.result.began_writing:
        yield Text("These are as the run found them, before it wrote.")
    if rows:
        yield Grid("", ["Severity", "Problem", "Rows", "Mended by"], rows, marked=exposed, opens=opens)
    if run.outcome.takedown:
        yield Command(IF_IT_IS_URGENT, run.outcome.takedown)
    if run.outcome.previous and rows:
        yield Text(f"New is measured against the verify in {run.outcome.previous}.")
    still_exposed = {"Severity": ["exposed"], "Mend": [problems[number].mend for number in exposed]}
    yield listing(run.result, "findings", "Each finding", vital=_is_exposed, marked_where=still_exposed)
    yield listing(run.result, "accepted", vital=_is_exposed)
    yield listing(run.result, "accepted_unmatched")


def remedies(run: SavedRun[VerifyOutcome]) -> Iterator[Block]:
    """Yield every command but the first, which is on the first screen."""
    for remedy in (run.outcome.remedies or [])[1:]:
        yield Command(remedy.note, remedy.command)


def repairs(run: SavedRun[VerifyOutcome]) -> Iterator[Block | None]:
    yield listing(run.result, "planned_repairs", vital=_is_a_delete)
    yield from changes(run)


def counters(run: SavedRun[VerifyOutcome]) -> Iterator[Block]:
    if run.outcome.counters:
        yield counter_list(run.outcome.counters, MEANINGS)


def _is_exposed(finding: Sequence[Cell]) -> bool:
    return finding[0] == "exposed"


def _is_a_delete(repair: Sequence[Cell]) -> bool:
    return repair[-1] == "unindex"


SECTIONS: dict[str, Section] = {
    "Findings": findings,
    "Other commands": remedies,
    "Planned against landed": planned_against_landed,
    "Visibility": visibility,
    "Changes": repairs,
    "Not changed": not_changed,
    "Counters": counters,
}
