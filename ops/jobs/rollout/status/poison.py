"""The re-stamps that the app gave up on, each held against its document as it is now."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from ops.clients.decoding import parse_json
from ops.clients.queue import Message
from ops.demi.stamps import StampComparer
from ops.errors import Failed, Refused
from ops.model.chunks import is_flagged
from ops.runs.id_file import checked_id
from ops.runs.run import Run


@dataclass(frozen=True)
class Poison:
    total: int
    seen: int
    owed: list[str]  # the document of each message that is still owed


def read_poison(run: Run, queue: str) -> Poison | None:
    """Peek at the queue and list its messages. None when it doesn't exist."""
    contents = run.services.queue(queue).peek()
    if contents is None:
        return None
    ids = [_document_id(message) for message in contents.first]
    comparer = StampComparer(run.services)
    documents = comparer.reread({id for id in ids if id})
    compared = {each.document["id"]: each for each in comparer.compare(list(documents.values()))}
    table = run.table("poison", f"Messages in {queue}", ["Document", "State", "Queued (UTC)", "Repair"])
    owed = []
    for message, id in zip(contents.first, ids, strict=True):
        queued = f"{message.inserted_at:%Y-%m-%d %H:%M}" if message.inserted_at else None
        if id is None or id not in compared:
            table.add(id or "", "document deleted" if id else "not a re-stamp message", queued, "")
        elif compared[id].stale or is_flagged(documents[id]):
            owed.append(id)
            table.add(id, "still owed", queued, run.command("backfill", *repair_flags(id)))
        else:
            table.add(id, "repaired", queued, "")
    return Poison(contents.total, len(ids), owed)


def _document_id(message: Message) -> str | None:
    with suppress(Failed):
        body = parse_json(message.text.encode(), "The message")
        if isinstance(body, str):  # a sender that was handed text has encoded it again
            body = parse_json(body.encode(errors="replace"), "The message")
        match body:
            case {"documentId": str(id)} if id and id.isprintable():
                return id
    return None


def repair_flags(*document_ids: str) -> tuple[str, ...]:
    """The backfill's flags that repair these documents. If --ids can't spell one of them, it walks the corpus."""
    with suppress(Refused):
        if all(checked_id(id, "ids") == id for id in document_ids):
            return "--live", "--ids", ",".join(dict.fromkeys(document_ids))
    return ("--live",)
