"""The client for Eagle's public API. It checks each fetch and lookup, so a partial answer can't pass for whole."""

from __future__ import annotations

import itertools
import math
import secrets
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from ops.clients.bounded import batched, map_in_order
from ops.clients.web import Web
from ops.errors import Failed
from ops.model.documents import parent_ref
from ops.model.origin import can_be_looked_up
from ops.model.rows import Row

PAGE_SIZE = 100  # Eagle serves no more documents than this, whatever is asked
LARGE_PAGE_SIZE = 1000  # for the other datasets. Some versions can't sort projects, so all must fit in one page
MAX_RECORDS = 5_000_000
MAX_WALKS = 3
MAX_FAULTY_PAGES = 10
# Eagle's query parser turns more than 20 values of one name into an object, which matches nothing.
CONTROL_IDS = 2  # ids known to be served, added to each lookup
IDS_PER_LOOKUP = 20 - CONTROL_IDS
CONTROL_PAGE_SIZE = 10


class EmptyDataset(Failed):
    """Eagle serves no record of a dataset."""


@dataclass(frozen=True)
class Page:
    records: list[Row]
    total: int | None
    asked_at: float = 0.0
    answered_at: float = 0.0


class Sink(Protocol):
    """Receives a walk's records, and keeps them by id, so that its length counts distinct records."""

    def clear(self) -> None: ...
    def add(self, records: Sequence[Row]) -> None: ...
    def __len__(self) -> int: ...


class InMemory:
    def __init__(self) -> None:
        self.records: dict[str, Row] = {}

    def clear(self) -> None:
        self.records.clear()

    def add(self, records: Sequence[Row]) -> None:
        self.records.update((record["_id"], record) for record in records)

    def __len__(self) -> int:
        return len(self.records)


OnPage = Callable[[int, int], None]  # distinct records so far, and how many are wanted


class Eagle:
    def __init__(self, web: Web, api_base: str, config_url: str) -> None:
        self._web = web
        self.api_base = api_base
        self.config_url = config_url
        self._control_ids: dict[str, list[str]] = {}

    def config(self) -> Any:
        return self._web.json("Eagle's config", "GET", self.config_url)

    def fetch_all(self, dataset: str, on_page: OnPage, in_flight: int = 4) -> list[Row]:
        sink = InMemory()
        self.fetch(dataset, sink, on_page, in_flight)
        return list(sink.records.values())

    def fetch(self, dataset: str, sink: Sink, on_page: OnPage, in_flight: int = 4, limit: int | None = None) -> int:
        """Fill `sink` with the whole dataset, or its first `limit` records, and return Eagle's total."""
        return self._walk_until_whole(partial(_Walk, dataset, sink, limit), sink, on_page, in_flight)

    def documents_under(self, parent_id: str) -> list[Row]:
        """Return the documents that Eagle serves under a project or notification. A hidden parent may give none."""
        sink = InMemory()
        self._walk_until_whole(partial(_Walk, "Document", sink, None, parent_id), sink, lambda done, total: None, 4)
        return [record for record in sink.records.values() if parent_ref(record) == parent_id]

    def comments_of(self, period_id: str) -> list[Row]:
        """Return the id and read of each comment that Eagle serves in a comment period."""
        what, size = f"Eagle's comments of period {period_id}", LARGE_PAGE_SIZE
        query = {"period": period_id, "count": "true", "fields": "period", "sortBy": "+_id"}
        comments: dict[str, Row] = {}
        for number in itertools.count():
            params = {**query, "pageNum": number, "pageSize": size, "_": secrets.randbelow(10**15)}
            reply = self._web.send(what, "GET", f"{self.api_base}/comment", params=params)
            page, total, known = reply.json(what), reply.headers.get("x-total-count", ""), len(comments)
            if not total.isdecimal() or not isinstance(page, list) or not all(map(_has_an_id, page)):
                raise Failed(f"{what} came without x-total-count, or aren't a list of records.")
            comments |= {record["_id"]: record for record in page}
            if len(comments) == int(total):
                break
            if len(comments) == known or len(comments) > min(int(total), MAX_RECORDS):
                raise Failed(f"{what} don't add up: {len(comments):,} arrived, of {total}. Run again.")
            size = len(page) if number == 0 else size  # Eagle may cap the page
        return list(comments.values())

    def _walk_until_whole(self, begin: Callable[[], _Walk], sink: Sink, on_page: OnPage, in_flight: int) -> int:
        """Repeat a walk until it is complete. Paging is by offset, so a change in Eagle can make it skip a record."""
        for _ in range(MAX_WALKS):
            sink.clear()
            walk = begin()
            with closing(self._pages(walk, in_flight)) as pages:
                for number, page in pages:
                    walk.take(number, page)
                    on_page(len(sink), walk.wanted)
            if walk.is_whole():
                return walk.total
            if not walk.total_changed:
                raise Failed(f"{walk.fault} Only {len(sink):,} distinct records of {walk.wanted:,} arrived.")
        raise Failed(
            f"Eagle's {walk.dataset} total changed during each of {MAX_WALKS} fetches, so records may be missing. "
            "Run again when Eagle is quieter."
        )

    def _pages(self, walk: _Walk, in_flight: int) -> Generator[tuple[int, Page], None, None]:
        def numbered(number: int) -> tuple[int, Page]:
            query = {"pageSize": walk.page_size, "pageNum": number, **walk.filter}
            return number, self._search(walk.dataset, f"page {number}", **query)

        yield numbered(0)
        start = 1
        while not walk.is_over:  # the List dataset ignores paging, so page 0 is all of it
            wanted = walk.wanted
            with closing(map_in_order(numbered, range(start, math.ceil(wanted / walk.page_size)), in_flight)) as pages:
                for page in pages:
                    yield page
                    if walk.must_abort:
                        return
            if walk.wanted == wanted:
                return
            start = wanted // walk.page_size  # new uploads sort last and shift nothing, so only the end is missing

    def look_up(self, dataset: str, ids: Iterable[str]) -> dict[str, Row | None]:
        """Return, by id, the record that Eagle serves now, or None. Ids that can't be looked up are left out."""
        answers: dict[str, Row | None] = {}
        for batch in batched(filter(can_be_looked_up, dict.fromkeys(ids)), IDS_PER_LOOKUP):
            records = self._look_up_with_controls(dataset, batch)
            answers |= {id: records.get(id) for id in batch}
        return answers

    def has_documents_under(self, parent_id: str) -> bool:
        """Say whether Eagle serves any document under this project or notification."""
        page = self._search("Document", "list of one project", pageSize=1, pageNum=0, project=parent_id)
        return any(parent_ref(record) == parent_id for record in page.records)

    def _look_up_with_controls(self, dataset: str, ids: list[str]) -> dict[str, Row]:
        """Look up ids together with control ids known to be served, so a broken lookup can't read as "all gone"."""
        for is_retry in (False, True):
            if is_retry or dataset not in self._control_ids:  # the control records may have been unpublished since
                served = self._search(dataset, "page 0", pageSize=CONTROL_PAGE_SIZE, pageNum=0).records
                usable = [record["_id"] for record in served if can_be_looked_up(record["_id"])]
                self._control_ids[dataset] = usable[:CONTROL_IDS]
            asked = list(dict.fromkeys([*ids, *self._control_ids[dataset]]))
            page = self._search(dataset, "lookup by id", pageSize=PAGE_SIZE, pageNum=0, **{"and[_id]": asked})
            records = {record["_id"]: record for record in page.records}
            has_control = not records.keys().isdisjoint(self._control_ids[dataset])
            if has_control and records.keys() <= set(asked) and page.total == len(records):
                return records
        raise Failed(
            f"Eagle's {dataset} lookup by id is unreliable: it left out records that it serves, or sent others."
        )

    def page_cap(self) -> int:
        """Return how many documents Eagle sends in one page when asked for a thousand."""
        return len(self._search("Document", "page-size probe", pageSize=1000, pageNum=0).records)

    def _search(self, dataset: str, request: str, **query: Any) -> Page:
        what = f"Eagle's {dataset} {request}"
        # Without its plus, the sort key loses its first character and the pages overlap.
        # Eagle's proxy caches each URL's answer for a minute, so a random parameter makes every URL new.
        params = {"dataset": dataset, **query, "sortBy": "+_id", "_": secrets.randbelow(10**15)}
        asked_at = time.monotonic()
        page = _open_envelope(self._web.json(what, "GET", f"{self.api_base}/search", params=params), what)
        return replace(page, asked_at=asked_at, answered_at=time.monotonic())


def _open_envelope(reply: Any, what: str) -> Page:
    match reply[0] if isinstance(reply, list) and len(reply) == 1 else reply:
        case {"searchResults": list(found), "meta": [{"searchResultsTotal": int(total)}]} if total >= len(found):
            page = Page(found, total)
        case {"searchResults": []}:
            page = Page([], None)
        case {"searchResults": list()}:
            raise Failed(f"{what} has no usable searchResultsTotal in its envelope, so the fetch can't be verified.")
        case _:
            raise Failed(f"{what} has an unexpected envelope: there is no searchResults array.")
    if (page.total or 0) > MAX_RECORDS:
        raise Failed(f"{what} gives a total of {page.total:,}, over the limit of {MAX_RECORDS:,} records.")
    if not all(map(_has_an_id, page.records)):
        raise Failed(f"{what} has a record without an _id.")
    return page


def _has_an_id(record: object) -> bool:
    return isinstance(record, dict) and isinstance(record.get("_id"), str)


class _Walk:
    """One pass over a dataset, and the evidence of whether it saw everything."""

    def __init__(self, dataset: str, sink: Sink, limit: int | None, parent_id: str | None = None) -> None:
        self.dataset = dataset
        self.filter = {"project": parent_id} if parent_id else {}
        self._sink = sink
        self._limit = limit or MAX_RECORDS
        self.page_size = PAGE_SIZE if dataset == "Document" else LARGE_PAGE_SIZE
        self._first_seen_at: dict[int, float] = {}  # by total, when a reply first gave that total
        self._total_fell = False
        self._faulty_pages = 0
        self.fault = ""

    @property
    def total(self) -> int:
        return max(self._first_seen_at, default=0)

    @property
    def wanted(self) -> int:
        return min(self.total, self._limit)

    @property
    def total_changed(self) -> bool:
        return len(self._first_seen_at) > 1

    @property
    def must_abort(self) -> bool:
        return self._total_fell or self._faulty_pages > MAX_FAULTY_PAGES

    @property
    def is_over(self) -> bool:
        return self.must_abort or len(self._sink) >= self.wanted

    def take(self, number: int, page: Page) -> None:
        if not self._first_seen_at and not page.total and not self.filter:
            raise EmptyDataset(
                f"Eagle's {self.dataset} dataset is empty. That is never taken to mean that nothing exists."
            )
        if total := page.total:
            # A lower total shifts every later page. Concurrent replies come in any order, so they prove no fall.
            self._total_fell |= any(seen > total and at < page.asked_at for seen, at in self._first_seen_at.items())
            self._first_seen_at.setdefault(total, page.answered_at)
        if number == 0 and len(page.records) == PAGE_SIZE:
            self.page_size = PAGE_SIZE  # this version of Eagle caps every dataset's pages at 100
        before = len(self._sink)
        records = page.records[: self._limit - before]
        self._sink.add(records)
        expected = min(self.page_size, self.wanted - number * self.page_size)
        if len(records) < expected:
            self._note_fault(number, f"is short: {len(records)} records of {expected}" if records else "is empty")
        elif repeats := before + len(records) - len(self._sink):
            self._note_fault(number, f"repeats {repeats} records that were already read")

    def is_whole(self) -> bool:
        return len(self._sink) == self.wanted and not self._total_fell

    def _note_fault(self, number: int, fault: str) -> None:
        self._faulty_pages += 1
        self.fault = self.fault or f"Eagle's {self.dataset} page {number} {fault}."
