"""Indexer runs: the pull from Cosmos, the high-water mark, resets and the execution history."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING

import orjson

from ops.model.rows import Row, timestamp
from ops.sandbox.search.errors import SearchError
from ops.sandbox.search.mapping import FailedRow, map_row
from ops.sandbox.search.sign_in import check_sign_in
from ops.sandbox.search.store import Store
from ops.sandbox.search.table import Table

if TYPE_CHECKING:
    from ops.sandbox.cosmos import CosmosService

NO_MARK = -1
HISTORY_LENGTH = 50
BATCH_SIZE = 1_000
SECONDS_BETWEEN_RUNS = 300
DEFAULT_QUERY = "SELECT * FROM c WHERE c._ts >= @HighWaterMark ORDER BY c._ts"


class Indexers:
    """Each indexer has a progress record: its mark, its past executions, and the run under way, if any."""

    def __init__(self, store: Store, cosmos: CosmosService) -> None:
        self._store, self._cosmos = store, cosmos
        with store.transaction():
            for progress in store.all("progress"):
                if progress["run"] and not progress["run"]["held"]:
                    self._end(progress["name"], progress["mark"], 0, "The service stopped during the run.")

    def status(self, name: str) -> Row:
        with self._store.transaction():
            history = self._progress(name)["history"]
        return {
            "name": name,
            "status": "running",  # means healthy, whether or not a run is under way
            "lastResult": _in_progress(history) or next(iter(history), None),
            "executionHistory": history[:HISTORY_LENGTH],
            "limits": {
                "maxRunTime": "PT2H",
                "maxDocumentExtractionSize": 0,
                "maxDocumentContentCharactersToExtract": 0,
            },
        }

    def reset(self, name: str, takes: bool) -> None:
        """A reset during a run is lost, since the run writes its own mark as it ends."""
        with self._store.transaction():
            progress = self._progress(name)
            if takes and not progress["run"]:
                progress["mark"] = NO_MARK
            entry = _execution("reset")
            progress["history"].insert(0, entry | {"endTime": entry["startTime"]})
            self._store.save("progress", progress)

    def start(self, name: str, held: bool) -> None:
        """A run keeps the definitions that it starts with."""
        with self._store.transaction():
            progress = self._progress(name)
            if progress["run"]:
                raise SearchError("Another indexer invocation is currently in progress.", 409)
            indexer = self._store.get("indexers", name)
            source = self._store.find("datasources", indexer["dataSourceName"])
            progress["run"] = {"indexer": indexer, "source": source, "held": held}
            progress["history"] = [_execution("inProgress"), *progress["history"][: HISTORY_LENGTH - 1]]
            self._store.save("progress", progress)

    def running(self) -> list[str]:
        with self._store.transaction():
            return [progress["name"] for progress in self._store.all("progress") if progress["run"]]

    def release_held(self) -> list[str]:
        with self._store.transaction():
            held = [each for each in self._store.all("progress") if each["run"] and each["run"]["held"]]
            for progress in held:
                progress["run"]["held"] = False
                self._store.save("progress", progress)
        return [progress["name"] for progress in held]

    def finish(self, name: str, failure: str | None) -> None:
        """Do the work of a started run. The store is free between batches, so callers can watch it."""
        with self._store.transaction():
            progress = self._progress(name)
        mark, processed, failed_key = progress["mark"], 0, None
        if failure is None:
            indexer, source = progress["run"]["indexer"], progress["run"]["source"]
            try:
                rows, next_mark = self._changes(source, mark)
                while batch := list(islice(rows, BATCH_SIZE)):
                    self._write(indexer, source, batch)
                    processed += len(batch)
                mark = next_mark
            except Exception as error:  # whatever stops a run belongs in its history, and not in the caller's reply
                failure = str(error) or repr(error)
                failed_key = error.key if isinstance(error, FailedRow) else None
        self._end(name, mark, processed, failure, failed_key)

    def _changes(self, source: Row | None, mark: int) -> tuple[Iterator[Row], int]:
        """The rows written since the mark, and the mark to keep once they are all indexed.

        A test writes in one second what real life spreads over hours, and `>=` would pull all of that second again.
        So each run closes its last second, by moving the Cosmos clock on, and the next run starts just after it.
        """
        if source is None:
            raise SearchError("The indexer's data source is missing.")
        check_sign_in(source)
        container, query = source["container"]["name"], source["container"]["query"] or DEFAULT_QUERY
        next_mark = NO_MARK
        if source["dataChangeDetectionPolicy"]:
            newest = list(self._cosmos.select(container, "SELECT TOP 1 c._ts FROM c ORDER BY c._ts DESC", {}))
            next_mark = max([mark, *(row["_ts"] for row in newest)])
            if next_mark > mark:
                self._cosmos.advance(SECONDS_BETWEEN_RUNS)
        return self._cosmos.select(container, query, {"@HighWaterMark": mark + 0.5}), next_mark

    def _write(self, indexer: Row, source: Row, batch: list[Row]) -> None:
        if source["dataChangeDetectionPolicy"] and "_ts" not in batch[0]:
            raise SearchError("The data source's query must project _ts, its high-water mark column.")
        with self._store.transaction():
            table = Table(self._store, indexer["targetIndexName"])
            # The Cosmos indexer can't tell a null from a missing field, so it never clears one.
            table.merge_ignoring_nulls(map_row(row, indexer["fieldMappings"], table.schema) for row in batch)

    def _end(self, name: str, mark: int, processed: int, failure: str | None, failed_key: str | None = None) -> None:
        errors = [] if failed_key is None else [{"key": failed_key, "errorMessage": failure, "statusCode": 400}]
        with self._store.transaction():
            progress = self._store.find("progress", name)
            if progress is None or (entry := _in_progress(progress["history"])) is None:
                return  # the indexer was deleted during its run
            entry.update(
                status="success" if failure is None else "transientFailure",
                errorMessage=failure,
                endTime=timestamp(datetime.now(UTC)),
                itemsProcessed=processed + len(errors),
                itemsFailed=len(errors),
                errors=errors,
                # The service spells the two differently, and doesn't promise either while the run is under way.
                initialTrackingState=orjson.dumps({"highWaterMark": progress["mark"]}).decode(),
                finalTrackingState=orjson.dumps({"HighWaterMark": mark}).decode(),
            )
            self._store.save("progress", progress | {"mark": mark, "run": None})

    def _progress(self, name: str) -> Row:
        self._store.get("indexers", name)
        return self._store.find("progress", name) or {"name": name, "mark": NO_MARK, "history": [], "run": None}


def _execution(status: str) -> Row:
    return {
        "status": status,
        "errorMessage": None,
        "startTime": timestamp(datetime.now(UTC)),
        "endTime": None,
        "itemsProcessed": 0,
        "itemsFailed": 0,
        "initialTrackingState": None,
        "finalTrackingState": None,
        "errors": [],
        "warnings": [],
    }


def _in_progress(history: list[Row]) -> Row | None:
    return next((entry for entry in history if entry["status"] == "inProgress"), None)
