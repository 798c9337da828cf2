"""What a seed does about each relink that Track asks for, and about one that version 0.2 left half done."""

from __future__ import annotations

from ops.demi.fetch import Fetch
from ops.demi.relinks import JudgedRelink
from ops.engine import Draft, Plan
from ops.model.changes import Note, NoteKind
from ops.model.earlier_formats import PARKED_HOLDS_ADVICE, parked_holds
from ops.model.relinks import RELINK_ADVICE, Relink
from ops.runs.run import Run


def was_reviewed(relink: Relink, reviewed: Plan) -> bool:
    """Say whether the reviewed plan gives each of the rows the Eagle id that Track does now."""
    changes = {id: reviewed.find("projects", id, id) for id in relink.wanted}
    return all(change and change.row.get("eagleId") == relink.wanted[id] for id, change in changes.items())


def report_relinks(run: Run, draft: Draft, fetch: Fetch) -> int:
    """Warn of each relink, and note the rows that keep their links. Return how many rows need a person."""
    blocked = 0
    for each in fetch.relinks:
        kind, text = _fate(each, fetch)
        run.warn(f"{text}. Track relinks {each.relink.describe()}.")
        for id in each.relink.wanted if kind else ():
            draft.note(Note("projects", fetch.stored_projects.get(id, {"id": id}), text, kind or "blocked"))
            blocked += kind == "blocked"
    for row in fetch.stored_projects.values():
        if parked_holds(row) and fetch.selection.admits("projects", row):
            run.warn(
                f"A relink of project {row['id']} was cut off. It keeps its link, and both projects stay no wider "
                f"than any hold in its sources.formerEagle. {PARKED_HOLDS_ADVICE}."
            )
            draft.note(Note("projects", row, PARKED_HOLDS_ADVICE, "blocked"))
            blocked += 1
    return blocked


def _fate(judged: JudgedRelink, fetch: Fetch) -> tuple[NoteKind | None, str]:
    """Return the kind of note that its rows get, or None if the plan makes the relink, and the reason."""
    if fetch.selection.excludes("projects", judged.first_row):
        return "excluded", "Not relinked, because it is excluded"
    if judged.obstacles:
        return "blocked", f"Not relinked, because {'; '.join(judged.obstacles)}. {RELINK_ADVICE}"
    if judged.first_row["id"] in fetch.kept_links:
        return "deferred", "Not relinked, because only a reviewed plan does that"
    return None, "This plan gives projects another Eagle id and moves their documents, which restore can't undo"
