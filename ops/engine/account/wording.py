"""An account in words: a run's headline, and what it left undone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from ops.engine.outcome import OtherWork, Totals
from ops.model.changes import ACTIONS, NoteKind
from ops.model.naming import counted

LOOSE_ENDS: dict[OtherWork, str] = {
    "halfDone": "Repairs and put-backs that were begun and not finished",
    "halfMoved": "Moves whose old copy may still be stored",
    "halfDeleted": "Deletes that were begun and not finished",
    "deletesCalledOff": "Deletes that were begun and called off",
    "deletedByAnother": "Deletes that another writer finished",
    "movesCalledOff": "Moves that were begun and called off",
    "inDoubt": "Writes that got no answer, and may have landed",
}
# For each kind of work, what a plan says and what a live run says.
_OTHER_WORK: dict[OtherWork, tuple[str, str]] = {
    "followedUp": ("Documents whose pending re-stamp is to be finished", "Pending re-stamps finished"),
    "textsPutBack": ("Documents to give their text back", "Documents given their text back"),
    "chunksPutBack": ("Chunks to put back", "Chunks put back"),
    "textsRemoved": ("Documents to lose their recovered text", "Documents that lost their recovered text"),
    "chunksRemoved": ("Chunks to delete", "Chunks deleted"),
    "indexRowsPutBack": ("Index rows to put back", "Index rows put back"),
    "indexRowsNarrowed": ("", "Index rows narrowed"),
    "indexRowsCleared": ("", "Index rows cleared of an emptied value"),
    "chunksAligned": ("", "Chunks given their document's level"),
    "repairs": ("Repairs of index rows and stamps to make", "Repairs of index rows and stamps"),
    **{work: ("", text) for work, text in LOOSE_ENDS.items()},
    "inDoubtPublic": ("", "Rows that those may have made public"),
}
# For each kind of note that leaves something to do: what is counted, and what to do about it.
_LEFT_UNDONE: dict[NoteKind, tuple[str, str]] = {
    "deferred": ("Changes that wait for a reviewed plan", ""),
    "withheld": ("Rows that stay hidden, because Eagle doesn't serve them", ""),
    "excluded": ("Changes that were excluded", "A run without --exclude makes them."),
    "spared": ("Rows that are missing from Eagle and are not deleted", "held.csv lists them, each with its reason."),
    "blocked": ("Rows that are blocked until someone acts", "The report lists them."),
    "overtaken": ("Planned changes that were no longer right when their turn came", ""),
}
_MOST_REASONS = 2


def planned_headline(totals: Totals, *, has_passed: bool) -> str:
    """Describe a plan, as in "Would create 2 projects and 40 documents; update 1 document. New public rows: 38." """
    if totals.is_empty:
        return "Nothing would change." if has_passed else "It didn't pass, so what needs changing is unknown."
    return " ".join(_sentences(totals, is_past=False))


def landed_headline(totals: Totals, *, is_certain: bool) -> str:
    """Describe what a live run did. It isn't certain if a write to an index or a chunk may have gone unanswered."""
    nothing = (
        "Nothing was changed." if is_certain else "No write is known to have landed, but one may have had no answer."
    )
    unsent = [f"Planned changes that were never sent: {totals.never_sent:,}."] if totals.never_sent else []
    return " ".join([*(list(_sentences(totals, is_past=True)) or [nothing]), *unsent])


def left_undone(reasons: Mapping[NoteKind, Counter[str]]) -> str:
    """Give the count, the commonest reasons and the next step for each kind of note. It is empty if nothing is left."""
    sentences = []
    for kind, (what, advice) in _LEFT_UNDONE.items():
        if texts := reasons.get(kind):
            why = _commonest(texts) if kind in ("spared", "blocked", "overtaken") else ""
            sentences += [f"{what}: {texts.total():,}{why}.", advice]
    return " ".join(filter(None, sentences))


def _sentences(totals: Totals, *, is_past: bool) -> Iterator[str]:
    clauses = []
    for action in ACTIONS:
        if rows := [counted(counts[action], name) for name, counts in totals.actions.items() if counts[action]]:
            listed = " and ".join(filter(None, [", ".join(rows[:-1]), rows[-1]]))
            clauses.append(f"{action if is_past else action[:-1]} {listed}")
    if clauses:
        yield f"{'; '.join(clauses).capitalize()}." if is_past else f"Would {'; '.join(clauses)}."
    counts = {
        "Stored rows made public": totals.visibility.made_public,
        "New public rows": totals.visibility.new_public,
        "Made less visible": totals.visibility.narrowed,
    }
    counts |= {labels[is_past]: totals.other[work] for work, labels in _OTHER_WORK.items() if work in totals.other}
    yield from (f"{label}: {count:,}." for label, count in counts.items() if count)


def _commonest(reasons: Counter[str]) -> str:
    named = [reason.rstrip(".") for reason, _ in reasons.most_common(_MOST_REASONS)]
    return f" ({'; '.join(named)}{'; and others' if len(reasons) > _MOST_REASONS else ''})"
