"""Reading and writing the rows of an AI Search index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from azure.core.exceptions import ResourceNotFoundError
from azure.core.rest import HttpRequest
from azure.search.documents import SearchClient

from ops.clients.azure import ServiceError, plain_errors
from ops.clients.bounded import batched
from ops.clients.retry import GaveUp, RetryPolicy, Transient
from ops.model.rows import Row

API_VERSION = "2024-07-01"
_VERSIONED = {"api-version": API_VERSION}
ROLE = "Search Index Data Contributor"
MAX_PAGE = MAX_BATCH = 1000
BUSY = 503  # how AI Search throttles, both a whole request and single keys in a 207
THROTTLE_STATUSES = frozenset({429, BUSY})
RETRYABLE_KEY_STATUSES = frozenset({409, 422, BUSY})


def literal(text: str | None) -> str:
    """Quote a value for an OData filter."""
    return "null" if text is None else "'" + text.replace("'", "''") + "'"


def lacks_column(error: Exception, name: str) -> bool:
    """Say whether a query failed because the index lacks this column, or can't filter on it or return it.

    The service has no error code for that. Its message puts the column's name in quotes.
    """
    return isinstance(error, ServiceError) and error.status == 400 and f"'{name}'" in error.detail


class Index:
    """A read-only client of one index."""

    def __init__(self, name: str, client: SearchClient, retry: RetryPolicy) -> None:
        self.name, self._client, self._retry = name, client, retry

    def count(self, filter: str | None = None) -> int:
        with self._errors("search"):
            return int(self._client.search("*", filter=filter, top=0, include_total_count=True).get_count())

    def find(self, filter: str | None, select: Sequence[str], top: int = MAX_PAGE, skip: int = 0) -> list[Row]:
        """Return one page of rows. Paging with `skip` can miss or repeat rows while the index changes."""
        return self._search({"filter": filter, "select": ",".join(select), "top": top, "skip": skip})

    def walk(self, filter: str, select: Sequence[str]) -> Iterator[Row]:
        """Yield every matching row, paging by key so that none is missed. The chunks index can't sort by its key."""
        query = {"select": ",".join(select), "top": MAX_PAGE, "orderby": "id"}
        page = self._search(query | {"filter": filter})
        while page:
            yield from page
            rest = f"({filter}) and id gt {literal(page[-1]['id'])}"
            page = self._search(query | {"filter": rest}) if len(page) == MAX_PAGE else []

    def columns_among(self, names: Sequence[str]) -> list[str]:
        """Return the columns in `names` that the index has. A query tells, without the role that reads definitions."""
        try:
            self.find(None, names, top=1)
        except ServiceError as error:
            lacking = [name for name in names if lacks_column(error, name)]
            if not lacking:
                raise
            rest = [name for name in names if name not in lacking]
            return self.columns_among(rest) if rest else []
        return list(names)

    def find_whole(self, filter: str) -> list[Row]:
        """Return one page of rows with every field, as `upload` takes them."""
        return self._search({"filter": filter, "top": MAX_PAGE})

    def has(self, key: str) -> bool:
        with self._errors("search"):
            try:
                self._client.get_document(key, selected_fields=["id"])
            except ResourceNotFoundError:
                return False
        return True

    def _search(self, query: Mapping[str, Any]) -> list[Row]:
        """Send a query and parse its reply directly. Building the SDK's model of each row takes ten times the CPU."""
        path = f"/indexes('{self.name}')/docs/search.post.search"
        body: Row | None = {"search": "*"} | {name: value for name, value in query.items() if value is not None}
        rows: list[Row] = []
        while body:  # the service may send a page in parts
            with self._errors("search"):
                reply = self._client.send_request(HttpRequest("POST", path, params=_VERSIONED, json=body))
                reply.raise_for_status()
            part = reply.json()
            rows += part["value"]
            body = part.get("@search.nextPageParameters")
        for row in rows:
            del row["@search.score"]
        return rows

    def _errors(self, doing: str) -> AbstractContextManager[None]:
        return plain_errors("AI Search", f"{doing} the {self.name} index", ROLE)


class IndexWriter(Index):
    """Each method returns the keys that the service refused, with their statuses. A missing key is no failure."""

    def delete(self, keys: Iterable[str]) -> dict[str, int]:
        return self._write(self._client.delete_documents, ({"id": key} for key in keys))

    def merge(self, rows: Iterable[Row]) -> dict[str, int]:
        return self._write(self._client.merge_documents, rows)

    def upload(self, rows: Iterable[Row]) -> dict[str, int]:
        return self._write(self._client.upload_documents, rows)

    def _write(self, send: Callable[[list[Row]], Iterable[Any]], rows: Iterable[Row]) -> dict[str, int]:
        refused: dict[str, int] = {}
        for batch in batched(rows, MAX_BATCH):
            refused |= self._write_batch(send, {row["id"]: row for row in batch})
        return refused

    def _write_batch(self, send: Callable[[list[Row]], Iterable[Any]], rows: Mapping[str, Row]) -> dict[str, int]:
        refused: dict[str, int] = {}

        def attempt() -> None:
            keys = [key for key, status in refused.items() if status in RETRYABLE_KEY_STATUSES] or list(rows)
            with self._errors("write to"):
                results = send([rows[key] for key in keys])
            for result in results:  # a 207 doesn't raise
                refused.pop(result.key, None)
                if not result.succeeded and result.status_code != 404:
                    refused[result.key] = result.status_code
            if retryable := RETRYABLE_KEY_STATUSES.intersection(refused.values()):
                status = BUSY if BUSY in retryable else min(retryable)  # throttling gets more attempts than a conflict
                raise Transient(f"AI Search is busy with some rows of the {self.name} index (HTTP {status}).", status)

        try:
            replace(self._retry, error_attempts=3).call(attempt)
        except GaveUp:
            if not refused:
                raise
        return refused
