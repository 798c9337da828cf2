"""Read a request's query string as Eagle does, and refuse what the sandbox doesn't understand."""

from __future__ import annotations

import re
from collections.abc import Collection

from ops.sandbox.eagle.records import Filters
from ops.sandbox.http import Request

PAGING = ("pageSize", "pageNum", "sortBy")

_OBJECT_ID = re.compile(r"[0-9a-fA-F]{24}")
_NUMBER = re.compile(r"\d+(e\d+)?")
_MAX_VALUES = 20  # its query parser makes an object of any more, which matches nothing
_ORDERS = {"": "position", "+_id": "id", "-_id": "id DESC", "_id": "position"}


class BadRequest(Exception):
    """Answered as a 400."""


class Parameters:
    def __init__(self, request: Request, *known: str) -> None:
        if unknown := sorted(request.query.keys() - {*known, "fields", "_"}):
            raise BadRequest(f"The sandbox doesn't understand {', '.join(unknown)}.")
        self._query = request.query

    def one(self, name: str, default: str = "") -> str:
        if len(values := self._query.get(name, [default])) > 1:
            raise BadRequest(f"{name} may be given once.")
        return values[0]

    def choice(self, name: str, allowed: Collection[str]) -> str:
        if (value := self.one(name)) not in allowed:
            raise BadRequest(f"{name} must be one of {', '.join(map(repr, allowed))}.")
        return value

    def number(self, name: str, default: str = "") -> int:
        if not (value := self.one(name, default)).isdecimal():
            raise BadRequest(f"{name} must be a whole number.")
        return int(value)

    def order(self) -> str:
        """Return the ORDER BY clause for `sortBy`."""
        return _ORDERS[self.choice("sortBy", _ORDERS)]

    def filters(self) -> Filters:
        """Return a search's filters. An empty `project` is no filter."""
        filters = [("project", [object_id(project)])] if (project := self.one("project")) else []
        # Eagle makes a number of a value that reads as one, and no id equals a number.
        ids = [id for id in self._query.get("and[_id]", ()) if not _NUMBER.fullmatch(id)]
        projects = [object_id(id) for id in self._query.get("and[project]", ())]
        for column, name, values in (("id", "and[_id]", ids), ("project", "and[project]", projects)):
            if name in self._query:
                filters.append((column, values if len(self._query[name]) <= _MAX_VALUES else []))
        return filters

    def fields(self) -> set[str]:
        """Return the fields that a route other than the search answers with: two, and those that were asked for."""
        return {"_id", "read", *self.one("fields").split("|")}


def object_id(text: str) -> str:
    if not _OBJECT_ID.fullmatch(text):
        raise BadRequest(f"{text!r} isn't an id of 24 hexadecimal digits.")
    return text
