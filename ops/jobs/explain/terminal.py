"""An explanation on one screen of a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from ops.jobs.explain.outcome import BrokenLink, ExplainOutcome
from ops.jobs.verify.history import EarlierChange
from ops.runs.closing import clipped

MAX_ITEMS = 4
LINE_BYTES = 200


def as_text(title: str, outcome: ExplainOutcome) -> str:
    items = [
        *(outcome.layers or {}).items(),
        *_labelled("Broken", list(map(_broken, outcome.broken or ())) or ["nothing found"]),
        *_labelled("Changed by", list(map(_change, outcome.changed_by or ())) or ["no run on record"]),
    ]
    return "\n".join([title, *(clipped(f"  {label:<16}{text}", LINE_BYTES) for label, text in items)])


def _labelled(label: str, texts: list[str]) -> Iterator[tuple[str, str]]:
    for number, text in enumerate(texts[:MAX_ITEMS]):
        yield "" if number else label, text
    if len(texts) > MAX_ITEMS:
        yield "", f"and {len(texts) - MAX_ITEMS:,} more, in the report"


def _broken(link: BrokenLink) -> str:
    detail = f" ({link.detail})" if link.detail else ""
    return f"{link.severity.upper()} {link.kind} {link.id}: {link.problem}{detail}"


def _change(change: EarlierChange) -> str:
    return f"{change.when}, {change.job} by {change.user}: {change.what}. {change.run}"
