"""The rows of an AI Search index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from azure.core.exceptions import ResourceNotFoundError
from azure.search.documents import SearchClient

from ops.clients.azure import plain_errors
from ops.clients.bounded import batched
from ops.clients.retry import GaveUp, RetryPolicy, Transient
from ops.model.rows import Row

API_VERSION = "2024-07-01"
ROLE = "Search Index Data Contributor"
MAX_PAGE = MAX_BATCH = 1000
RETRYABLE_KEY_STATUSES = frozenset({409, 422, 503})


def literal(text: str | None) -> str:
    """A value for an OData filter."""
    return "null" if text is None else "'" + text.replace("'", "''") + "'"


class Index:
    """Reads only."""

    def __init__(self, name: str, client: SearchClient, retry: RetryPolicy) -> None:
        self.name, self._client, self._retry = name, client, retry

    def count(self, filter: str | None = None) -> int:
        with self._errors("search"):
            return int(self._client.search("*", filter=filter, top=0, include_total_count=True).get_count())

    def find(self, filter: str | None, select: Sequence[str], top: int = MAX_PAGE, skip: int = 0) -> list[Row]:
        """One page. The keys can't be sorted, so pages read with `skip` only line up while the index holds still."""
        with self._errors("search"):
            found = self._client.search("*", filter=filter, select=list(select), top=top, skip=skip)
            return [{name: row.get(name) for name in select} for row in found]

    def find_whole(self, filter: str) -> list[Row]:
        """One page of rows with every field, as `upload` takes them."""
        with self._errors("search"):
            found = self._client.search("*", filter=filter, top=MAX_PAGE)
            return [{name: value for name, value in row.items() if not name.startswith("@")} for row in found]

    def has(self, key: str) -> bool:
        with self._errors("search"):
            try:
                self._client.get_document(key, selected_fields=["id"])
            except ResourceNotFoundError:
                return False
        return True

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
            if RETRYABLE_KEY_STATUSES.intersection(refused.values()):
                raise Transient(f"AI Search is busy with some rows of the {self.name} index.")

        try:
            replace(self._retry, error_attempts=3).call(attempt)
        except GaveUp:
            if not refused:
                raise
        return refused
