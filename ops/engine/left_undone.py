"""What a run that passed has left undone, in words. It says that nothing more is needed only when this is empty."""

from __future__ import annotations

from collections import Counter

from ops.model.changes import NoteKind

ONLY_THE_EXCLUDED = "The rows that --exclude names weren't looked at. No other row needs anything."
_MOST_REASONS = 2

# What is counted, and what to do about it.
_SENTENCES: dict[NoteKind, tuple[str, str]] = {
    "deferred": ("Changes that wait for a reviewed plan", ""),
    "withheld": ("Rows that stay hidden, because Eagle doesn't serve them", ""),
    "excluded": ("Changes that were excluded", "A run without --exclude makes them."),
    "spared": (
        "Rows that are missing from Eagle and are not deleted",
        "held.csv lists them, each with its reason.",
    ),
    "blocked": ("Rows that need something else first", "The report lists them."),
    "overtaken": ("Changes that another writer overtook", ""),
}


class LeftUndone:
    def __init__(self) -> None:
        self._reasons: dict[NoteKind, Counter[str]] = {kind: Counter() for kind in _SENTENCES}
        self.hints: set[str] = set()
        self.skipped: list[str] = []  # what a flag told the run not to look at

    def __bool__(self) -> bool:
        return any(self._reasons.values())

    def add(self, kind: NoteKind, reason: str = "", rows: int = 1) -> None:
        """Count rows. A kind of note that leaves nothing to do is ignored."""
        if kind in self._reasons and rows:
            self._reasons[kind][reason if kind in ("spared", "blocked", "overtaken") else ""] += rows

    def count(self, *kinds: NoteKind) -> int:
        return sum(self._reasons[kind].total() for kind in kinds)

    def describe(self) -> str:
        """Give the count, the reasons and the next step for each kind."""
        sentences = []
        for kind, reasons in self._reasons.items():
            if reasons:
                what, advice = _SENTENCES[kind]
                sentences += [f"{what}: {reasons.total():,}{_commonest(reasons)}.", advice]
        return " ".join(filter(None, [*sentences, *sorted(self.hints)]))


def _commonest(reasons: Counter[str]) -> str:
    named = [reason.rstrip(".") for reason, _ in reasons.most_common(_MOST_REASONS) if reason]
    more = "; and others" if len(reasons) > _MOST_REASONS else ""
    return f" ({'; '.join(named)}{more})" if named else ""
