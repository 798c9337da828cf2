"""Finding the id of a document or project in what an operator pasted: an id, or a link."""

from __future__ import annotations

import re
from urllib.parse import unquote

from ops.errors import Refused
from ops.runs.id_file import checked_id

_ID = r"((?:eagle-)?[0-9a-f]{24}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?![0-9a-f])"
_OF_A_DOCUMENT = (rf"{_ID}::p\d+::c\d+", rf"\b(?:documents?|docs?|docIds?|documentId)[/=]{_ID}")
_OF_A_PROJECT = rf"\b(?:p|projects?|projectId)[/=](?:{_ID}|(\d{{1,9}})(?![\w-]))"
_LINK = re.compile(r"[<\"']*(https?://|[\w-]+(\.[\w-]+)+(:\d+)?/|/(p|api)/)", re.IGNORECASE)


def id_in(pasted: str) -> str:
    """Return the id that a link is about. A chunk's id stands for its document.

    A link that has another id beside a project's is never about the project.
    """
    text = unquote(pasted.strip().strip("<>\"'"))
    if "/" not in text:
        return checked_id(text.partition("::")[0], "id")
    for pattern in _OF_A_DOCUMENT:
        if ids := _find(pattern, text):
            return _only(ids)
    projects = _find(_OF_A_PROJECT, text)
    rest = re.sub(_OF_A_PROJECT, "", text, flags=re.IGNORECASE)
    if others := _find(rf"(?<![0-9a-f]){_ID}", rest) - projects:
        return _only(others)
    if projects and re.search(r"/\d+(?![\w.-])", rest):
        raise Refused(
            "That link has a number beside its project's id, so it is about something else. Give the id itself."
        )
    if projects:
        return _only(projects)
    raise Refused("That link has no document's or project's id. Give the id itself.")


def with_links_as_ids(value: object) -> object:
    """Replace each link in a list of ids with its id. A file's path passes as it is."""
    if not isinstance(value, str | list | tuple):
        return value
    # A comma within a link belongs to it, unless another link follows.
    items = re.split(r"\s+|,(?=\s|[<\"']*https?:)", value.strip()) if isinstance(value, str) else value
    items = [part for item in filter(None, items) for part in _parts(item)]
    if not any(isinstance(item, str) and (_LINK.match(item) or "::" in item) for item in items):
        return value if isinstance(value, str) and "/" in value else items if len(items) != 1 else items[0]
    try:
        return [id_in(str(item)) for item in items]
    except Refused as error:
        raise ValueError(f"can't be read. {error}") from error


def _parts(item: object) -> list[object]:
    """Split at its commas an item that is no link. After a link, a comma may begin further ids."""
    if not isinstance(item, str):
        return [item]
    if not _LINK.match(item):
        return list(filter(None, item.split(",")))
    return [item] if "?" in item or ";" in item else list(filter(None, item.split(",")))


def _find(pattern: str, text: str) -> set[str]:
    return {match[match.lastindex or 0].lower() for match in re.finditer(pattern, text, flags=re.IGNORECASE)}


def _only(ids: set[str]) -> str:
    if len(ids) > 1:
        raise Refused(f"That link has several ids: {', '.join(sorted(ids)[:5])}. Give one of them.")
    return next(iter(ids))
