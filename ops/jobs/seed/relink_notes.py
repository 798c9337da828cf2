"""What a seed says about each relink that Track asks for, and about one that version 0.2 left half done."""

from __future__ import annotations

from ops.engine.ledger import Ledger
from ops.jobs.seed.fetching import Fetch
from ops.jobs.seed.relinking import JudgedRelink
from ops.model.changes import Note, NoteKind
from ops.model.earlier_formats import PARKED_HOLDS_ADVICE, parked_holds
from ops.model.relinks import RELINK_ADVICE
from ops.runs.run import Run


def report_relinks(run: Run, ledger: Ledger, fetch: Fetch) -> int:
    """Warn of each, and note the rows that keep their links. Returns how many rows need a person."""
    blocked = 0
    for each in fetch.relinks:
        kind, text = _fate(each, fetch)
        run.warn(f"{text}. Track relinks {each.relink.describe()}.")
        for id in each.relink.wanted if kind else ():
            ledger.note(Note("projects", fetch.stored_projects.get(id, {"id": id}), text, kind or "blocked"))
            blocked += kind == "blocked"
    for row in fetch.stored_projects.values():
        if parked_holds(row) and fetch.selection.admits("projects", row):
            run.warn(
                f"A relink of project {row['id']} was cut off. It keeps its link, and both projects stay no wider "
                f"than any hold in its sources.formerEagle. {PARKED_HOLDS_ADVICE}."
            )
            ledger.note(Note("projects", row, PARKED_HOLDS_ADVICE, "blocked"))
            blocked += 1
    return blocked


def _fate(judged: JudgedRelink, fetch: Fetch) -> tuple[NoteKind | None, str]:
    """Return the kind of note that its rows get, or None if the plan makes the relink, and the reason."""
    some_row = {"id": min(judged.relink.wanted)}
    if fetch.selection.excludes("projects", some_row):
        return "excluded", "Not relinked, because it is excluded"
    if judged.obstacles:
        return "blocked", f"Not relinked, because {'; '.join(judged.obstacles)}. {RELINK_ADVICE}"
    if some_row["id"] in fetch.kept_links:
        return "deferred", "Not relinked, because only a reviewed plan does that"
    return None, "This plan gives projects another Eagle id and moves their documents, which restore can't undo"
