"""Reading the poison queue: the re-stamps that the app gave up on, each compared with its document as it is now."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

from ops.clients.decoding import parse_json
from ops.clients.queue import Message
from ops.demi.stamps import StampComparer
from ops.errors import Failed
from ops.model.chunks import is_flagged
from ops.runs.services import Services
from ops.runs.settings import Settings

MessageState = Literal["still owed", "repaired", "document deleted", "not a re-stamp message"]


class PoisonMessage(NamedTuple):
    document_id: str  # empty if the message names no document
    state: MessageState
    queued_at: datetime | None


def poison_queue_name(settings: Settings) -> str:
    return f"{settings.chunk_restamp_queue or 'chunk-restamp'}-poison"


def judge_messages(services: Services, messages: list[Message]) -> list[PoisonMessage]:
    ids = [_document_id(message) for message in messages]
    comparer = StampComparer(services)
    documents = comparer.reread({id for id in ids if id})
    compared = {each.document["id"]: each for each in comparer.compare(list(documents.values()))}

    def state_of(id: str) -> MessageState:
        if id not in compared:
            return "document deleted" if id else "not a re-stamp message"
        return "still owed" if compared[id].stale or is_flagged(documents[id]) else "repaired"

    return [PoisonMessage(id, state_of(id), message.inserted_at) for id, message in zip(ids, messages, strict=True)]


def _document_id(message: Message) -> str:
    with suppress(Failed):
        body = parse_json(message.text.encode(), "The message")
        if isinstance(body, str):  # the sender was given JSON text, and encoded it a second time
            body = parse_json(body.encode(errors="replace"), "The message")
        match body:
            case {"documentId": str(id)} if id.isprintable():
                return id
    return ""
