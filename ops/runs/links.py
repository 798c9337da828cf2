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
_BETWEEN_LINKS = re.compile(r"[,;]*\s+|[,;]+(?=[<\"']*https?://)", re.IGNORECASE)
_ENDS_IN_ANOTHER_ID = re.compile(rf"[,;](?:{_ID}|\d+)$", re.IGNORECASE)
# What may follow a project's id, in a link that is about the project itself. Any other page may have been cut short.
_PROJECTS_OWN_PAGE = re.compile(r"(/(project-details|overview))?/?([?#;].*)?")


def id_in(pasted: str, *, takes_any_project_page: bool = True) -> str:
    """Return the id that a link is about. A chunk's id stands for its document.

    A link that has another id beside a project's, or goes deeper than one of its pages, is never about the project.
    """
    text = unquote(pasted.strip().strip("<>\"'"))
    if "/" not in text:
        return checked_id(text.partition("::")[0], "id")
    for pattern in _OF_A_DOCUMENT:
        if ids := _find(pattern, text):
            return _only(ids)
    projects = _find(_OF_A_PROJECT, text)
    if others := _find(rf"(?<![0-9a-f]){_ID}", re.sub(_OF_A_PROJECT, "", text, flags=re.IGNORECASE)) - projects:
        return _only(others)
    if not projects:
        raise Refused("That link has no document's or project's id. Give the id itself.")
    page = re.split(_OF_A_PROJECT, text, flags=re.IGNORECASE)[-1]
    if _PROJECTS_OWN_PAGE.fullmatch(page) or (takes_any_project_page and re.fullmatch(r"/[a-z-]+/?([?#;].*)?", page)):
        return _only(projects)
    raise Refused(
        f"That link goes on to {page:.60}, so it may be about something under its project, or be cut short. "
        f"Give the whole link. For the whole project, give {_only(projects)}."
    )


def with_links_as_ids(value: object) -> object:
    """Replace each link in a list of ids with its id. A list without a link, or a file's path, passes as it is."""
    given = value if isinstance(value, list | tuple) else [value]
    words = [word for item in given for word in _BETWEEN_LINKS.split(str(item).strip()) if word]
    if not any(_LINK.match(word) or "::" in word for word in words):
        return given[0] if len(given) == 1 else value
    try:
        return [id for word in words for id in _ids_in(word)]
    except Refused as error:
        raise ValueError(f"can't be read. {error}") from error


def _ids_in(word: str) -> list[str]:
    if not _LINK.match(word):
        if "/" in word:
            raise Refused(f"{word!r:.60} is neither an id nor a whole link. Was a link broken across two lines?")
        return [id_in(part) for part in word.split(",") if part]
    if _ENDS_IN_ANOTHER_ID.search(word):
        raise Refused(
            f"What follows the last comma of {word!r:.200} may be another id. Put a space before it if it is."
        )
    return [id_in(word, takes_any_project_page=False)]


def _find(pattern: str, text: str) -> set[str]:
    return {match[match.lastindex or 0].lower() for match in re.finditer(pattern, text, flags=re.IGNORECASE)}


def _only(ids: set[str]) -> str:
    if len(ids) > 1:
        raise Refused(f"That link has several ids: {', '.join(sorted(ids)[:5])}. Give one of them.")
    return next(iter(ids))
