"""Eagle's public API as an anonymous caller sees it, quirks included."""

from __future__ import annotations

import math
import re
import sqlite3
import threading
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from pathlib import Path
from random import Random
from urllib.parse import urlencode

import orjson

from ops.model.rows import Row
from ops.sandbox.http import Reply, Request

SEARCH_PATH = "/api/public/search"
CONFIG_PATH = "/api/config"

_PAGE_CAPS = {"Document": 100, "Project": 1000, "ProjectNotification": 1000, "Organization": 1000, "List": 1000}
_PARAMETERS = {"dataset", "pageSize", "pageNum", "sortBy", "and[_id]", "project", "and[project]", "fields", "_"}
_OBJECT_ID = re.compile(r"[0-9a-fA-F]{24}")
_NUMBER = re.compile(r"\d+(e\d+)?")
_MAX_VALUES = 20  # its query parser makes an object of any more, which matches nothing
_ORDERS = {"": "position", "+_id": "id", "-_id": "id DESC", "_id": "position"}
_NOT_FOUND = Reply(404, b"<!DOCTYPE html><html><body>Not found</body></html>", {"Content-Type": "text/html"})
_HAS_A_SERVED_PARENT = (
    "(project = 'None' OR project IN "
    "(SELECT id FROM records WHERE dataset IN ('Project', 'ProjectNotification') AND public))"
)
_SCHEMA = """
CREATE TABLE IF NOT EXISTS records (
    position INTEGER PRIMARY KEY, dataset TEXT, id TEXT, project TEXT, public INTEGER, body BLOB, UNIQUE (dataset, id)
);
CREATE INDEX IF NOT EXISTS served ON records (dataset, id, public, project);
CREATE TABLE IF NOT EXISTS config (position INTEGER PRIMARY KEY, body BLOB);
"""


class EagleService:
    """Eagle's versions differ, and so does what stands before them. The attributes switch between those behaviours."""

    def __init__(self, path: Path) -> None:
        self.latency_s = 0.0
        self.rate_limit: int | None = None  # requests per window; the real one is 200
        self.rate_window_s = 60.0
        self.pages_list = False  # earlier versions do
        self.hides_documents_of_hidden_projects = False  # later versions do, for any parent that they don't serve
        self.sorts_projects = True  # some versions can't, so their pages overlap
        self.cache_s = 0.0  # how long a proxy repeats its answer to a URL; the real one does for 60
        self._window_began = -math.inf
        self._window_requests = 0
        self._cached: dict[str, tuple[float, Reply]] = {}
        self._listings: dict[tuple[object, ...], Sequence[int]] = {}
        self._lock = threading.Lock()
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def rows(self, dataset: str) -> Iterator[Row]:
        """Every record, hidden ones too, in id order."""
        sql = "SELECT body FROM records WHERE dataset = ? AND id > ? ORDER BY id LIMIT 1000"
        last_id = ""
        while batch := self._bodies(sql, dataset, last_id):
            last_id = batch[-1]["_id"]
            yield from batch

    def get(self, dataset: str, id: str) -> Row | None:
        return next(iter(self._bodies("SELECT body FROM records WHERE dataset = ? AND id = ?", dataset, id)), None)

    def put(self, dataset: str, record: Row) -> None:
        self.put_many(dataset, [record])

    def put_many(self, dataset: str, records: Iterable[Row]) -> None:
        if dataset not in _PAGE_CAPS:
            raise ValueError(f"Eagle has no dataset {dataset!r}. It has {', '.join(_PAGE_CAPS)}.")
        self._write(
            "INSERT INTO records (dataset, id, project, public, body) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (dataset, id) DO UPDATE "
            "SET project = excluded.project, public = excluded.public, body = excluded.body",
            ((dataset, r["_id"], _project_of(r), _is_served(r), orjson.dumps(r)) for r in records),
        )

    def delete(self, dataset: str, id: str) -> None:
        self._write("DELETE FROM records WHERE dataset = ? AND id = ?", [(dataset, id)])

    @property
    def config(self) -> Row | None:
        """A copy of what /api/config answers; assign to change it. None makes it a 404."""
        return next(iter(self._bodies("SELECT body FROM config")), None)

    @config.setter
    def config(self, config: Row | None) -> None:
        self._write("REPLACE INTO config VALUES (1, ?)", [(orjson.dumps(config),)])

    def empty_cache(self) -> None:
        self._cached = {}

    def handle(self, request: Request) -> Reply:
        if not self.cache_s:
            return self._answer(request)
        url = f"{request.method} {request.path}?{urlencode(request.query, doseq=True)}"
        if url in self._cached and time.monotonic() < self._cached[url][0] + self.cache_s:
            return deepcopy(self._cached[url][1])
        reply = self._answer(request)
        if reply.status == 200:
            self._cached[url] = time.monotonic(), deepcopy(reply)
        return reply

    def _answer(self, request: Request) -> Reply:
        if refusal := self._over_the_rate_limit():
            return refusal
        time.sleep(self.latency_s)
        if (request.method, request.path) == ("GET", SEARCH_PATH):
            problem = _problem_with(request)
            return Reply(400, {"error": problem}) if problem else self._search(request)
        if (request.method, request.path) == ("GET", CONFIG_PATH) and (config := self.config) is not None:
            return Reply(200, config)
        return _NOT_FOUND

    def _over_the_rate_limit(self) -> Reply | None:
        if self.rate_limit is None:
            return None
        with self._lock:
            now = time.monotonic()
            if now >= self._window_began + self.rate_window_s:
                self._window_began, self._window_requests = now, 0
            self._window_requests += 1
            if self._window_requests <= self.rate_limit:
                return None
            wait = math.ceil(self._window_began + self.rate_window_s - now)
        return Reply(429, {"message": "Too many requests"}, {"Retry-After": str(wait)})

    def _search(self, request: Request) -> Reply:
        dataset, order = _one(request, "dataset"), _one(request, "sortBy")
        size = min(int(_one(request, "pageSize", "25")), _PAGE_CAPS[dataset])
        number = int(_one(request, "pageNum", "0"))
        with self._lock:
            matches = self._matches(dataset, _ORDERS[order], _filters(request))
            page = matches if dataset == "List" and not self.pages_list else matches[number * size :][:size]
            # Eagle takes a bare key's first character for the direction, and sorts on "id", which no record has.
            if order == "_id" or (order and dataset == "Project" and not self.sorts_projects):
                page = [matches[n] for n in Random(number).sample(range(len(matches)), len(page))]
            sql = "SELECT body FROM records WHERE position = ?"
            records = [orjson.loads(self._db.execute(sql, (position,)).fetchone()[0]) for position in page]
        if dataset == "Document":
            records = [{**record, "status": "published", "totalCount": len(matches)} for record in records]
        has_total = records or (matches and dataset == "Project")
        meta = [{"searchResultsTotal": len(matches)}] if has_total else []
        return Reply(200, [{"searchResults": records, "meta": meta}])

    def _matches(self, dataset: str, order: str, filters: list[tuple[str, list[str]]]) -> Sequence[int]:
        """The positions of all matching records. Whole listings are kept, since OFFSET slows with every page."""
        where, values = "dataset = ? AND public", [dataset]
        for column, allowed in filters:
            where += f" AND {column} IN ({', '.join('?' * len(allowed))})"
            values += allowed
        if dataset == "Document" and self.hides_documents_of_hidden_projects:
            where += f" AND {_HAS_A_SERVED_PARENT}"
        sql = f"SELECT position FROM records INDEXED BY served WHERE {where} ORDER BY {order}"
        key = (sql, *values, self._db.execute("PRAGMA data_version").fetchone())  # moves when another process writes
        if key in self._listings:
            return self._listings[key]
        positions = memoryview(array("q", (position for (position,) in self._db.execute(sql, values))))
        if "id" not in dict(filters):
            self._listings[key] = positions
        return positions

    def _bodies(self, sql: str, *values: str) -> list[Row]:
        with self._lock:
            return [orjson.loads(body) for (body,) in self._db.execute(sql, values)]

    def _write(self, sql: str, values: Iterable[tuple[object, ...]]) -> None:
        with self._lock, self._db:
            self._db.executemany(sql, values)
            self._listings.clear()


def _one(request: Request, name: str, default: str = "") -> str:
    return request.query.get(name, [default])[0]


def _filters(request: Request) -> list[tuple[str, list[str]]]:
    """Each column that the request filters on, with the values that can match. An empty `project` is no filter."""
    filters = [("project", [project])] if (project := _one(request, "project")) else []
    for column, name in (("id", "and[_id]"), ("project", "and[project]")):
        if values := request.query.get(name):
            # Eagle makes a number of a value that reads as one, and no id equals a number.
            as_text = [value for value in values if column != "id" or not _NUMBER.fullmatch(value)]
            filters.append((column, as_text if len(values) <= _MAX_VALUES else []))
    return filters


def _problem_with(request: Request) -> str | None:
    if unknown := sorted(request.query.keys() - _PARAMETERS):
        return f"The sandbox doesn't understand {', '.join(unknown)}."
    if _one(request, "dataset") not in _PAGE_CAPS:
        return f"dataset must be one of {', '.join(_PAGE_CAPS)}."
    if _one(request, "sortBy") not in _ORDERS:
        return "The sandbox sorts only by %2B_id or -_id."
    if not all(_one(request, name, "0").isdecimal() for name in ("pageSize", "pageNum")):
        return "pageSize and pageNum must be whole numbers."
    if len(request.query.get("project", ())) > 1:
        return "project may be given once. Repeat and[project] instead."
    projects = [*filter(None, request.query.get("project", ())), *request.query.get("and[project]", ())]
    if not all(map(_OBJECT_ID.fullmatch, projects)):
        return "A project must be an id of 24 hexadecimal digits."
    return None


def _is_served(record: Row) -> bool:
    """Whether an anonymous search finds the record. It never finds an Update's image, public or not."""
    return "public" in (record.get("read") or ()) and record.get("documentSource") != "UPDATE"


def _project_of(record: Row) -> str:
    project = record.get("project")
    return str(project.get("_id") if isinstance(project, dict) else project)
