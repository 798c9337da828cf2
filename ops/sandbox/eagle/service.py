"""The routes of Eagle's public API, and the proxy and the rate limit that stand before them."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from random import Random
from urllib.parse import urlencode

from ops.model.rows import Row
from ops.sandbox.eagle.parameters import PAGING, BadRequest, Parameters, object_id
from ops.sandbox.eagle.records import DATASETS, Filters, Records, is_readable
from ops.sandbox.http import Hangup, Reply, Request

SEARCH_PATH = "/api/public/search"
COMMENTS_PATH = "/api/public/comment"
CONFIG_PATH = "/api/config"

_SEARCHABLE = tuple(dataset for dataset in DATASETS if dataset != "Comment")
_BY_ID = {"/api/public/commentperiod": "CommentPeriod", "/api/public/organization": "Organization"}
_NOT_FOUND = Reply(404, b"<!DOCTYPE html><html><body>Not found</body></html>", {"Content-Type": "text/html"})


class EagleService(Records):
    """Eagle's versions differ, and so does what stands before them. The attributes switch between those behaviours."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.latency_s = 0.0
        self.rate_limit: int | None = None  # requests per window; the real one is 200
        self.rate_window_s = 60.0
        self.pages_list = False  # earlier versions do
        # Later versions hide every child of a project, a notification or a comment period that they don't serve.
        self.hides_documents_of_hidden_projects = False
        self.sorts_projects = True  # some versions can't, so their pages overlap
        self.cache_s = 0.0  # how long a proxy repeats its answer to a URL; the real one does for 60
        self._window_began = -math.inf
        self._window_requests = 0
        self._cached: dict[str, tuple[float, Reply]] = {}

    def served(self, dataset: str, filters: Filters = ()) -> list[Row]:
        """Return the records that an anonymous caller can list, in id order."""
        with self.lock:
            return self.at(self._matches(dataset, filters, "id"))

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
        try:
            with self.lock:
                return self._route(request) if request.method == "GET" else _NOT_FOUND
        except BadRequest as error:
            return Reply(400, {"error": str(error)})

    def _over_the_rate_limit(self) -> Reply | None:
        if self.rate_limit is None:
            return None
        with self.lock:
            now = time.monotonic()
            if now >= self._window_began + self.rate_window_s:
                self._window_began, self._window_requests = now, 0
            self._window_requests += 1
            if self._window_requests <= self.rate_limit:
                return None
            wait = math.ceil(self._window_began + self.rate_window_s - now)
        return Reply(429, {"message": "Too many requests"}, {"Retry-After": str(wait)})

    def _route(self, request: Request) -> Reply:
        collection, _, id = request.path.rpartition("/")
        if request.path == SEARCH_PATH and request.query.get("dataset") == ["Item"]:
            return self._item(Parameters(request, "dataset", "_schemaName", "_id"))
        if request.path == SEARCH_PATH:
            return self._search(Parameters(request, "dataset", "and[_id]", "project", "and[project]", *PAGING))
        if request.path == COMMENTS_PATH:
            return self._comments(Parameters(request, "period", "count", *PAGING))
        if collection == COMMENTS_PATH:
            raise Hangup  # Eagle throws an error that nothing handles
        if collection in _BY_ID:
            found = self.served(_BY_ID[collection], [("id", [object_id(id)])])
            return Reply(200, _only(found, Parameters(request).fields()))
        if request.path == CONFIG_PATH and (config := self.config) is not None:
            return Reply(200, config)
        return _NOT_FOUND

    def _search(self, given: Parameters) -> Reply:
        dataset = given.choice("dataset", _SEARCHABLE)
        size = min(given.number("pageSize", "25"), 100 if dataset == "Document" else 1000)
        number, order = given.number("pageNum", "0"), given.one("sortBy")
        matches = self._matches(dataset, given.filters(), given.order())
        page = matches if dataset == "List" and not self.pages_list else matches[number * size :][:size]
        # Eagle takes a bare key's first character for the direction, and sorts on "id", which no record has.
        if order == "_id" or (order and dataset == "Project" and not self.sorts_projects):
            page = [matches[n] for n in Random(number).sample(range(len(matches)), len(page))]
        records = self.at(page)
        if dataset == "Document":
            records = [{**record, "status": "published", "totalCount": len(matches)} for record in records]
        has_total = records or (matches and dataset == "Project")
        meta = [{"searchResultsTotal": len(matches)}] if has_total else []
        return Reply(200, [{"searchResults": records, "meta": meta}])

    def _item(self, given: Parameters) -> Reply:
        """Answer with one record of any kind. Earlier versions look only at its `read`, and not at isDeleted."""
        dataset, id = given.choice("_schemaName", DATASETS), object_id(given.one("_id"))
        if self.hides_documents_of_hidden_projects:
            return Reply(200, self.served(dataset, [("id", [id])]))
        record = self.get(dataset, id)
        return Reply(200, [record] if record and is_readable(record) else [])

    def _comments(self, given: Parameters) -> Reply:
        given.choice("count", ["true"])
        given.choice("sortBy", ["", "+_id", "-_id"])
        size, number = min(given.number("pageSize"), 1000), given.number("pageNum")
        matches = self._matches("Comment", [("project", [object_id(given.one("period"))])], given.order())
        comments = self.at(matches[number * size :][:size])
        for comment in comments:
            if comment.get("isAnonymous") is True:
                comment.pop("author", None)
        return Reply(200, _only(comments, given.fields()), {"x-total-count": str(len(matches))})

    def _matches(self, dataset: str, filters: Filters, order: str) -> Sequence[int]:
        return self.positions(dataset, filters, order, checks_parents=self.hides_documents_of_hidden_projects)


def _only(records: list[Row], fields: set[str]) -> list[Row]:
    return [{name: value for name, value in record.items() if name in fields} for record in records]
