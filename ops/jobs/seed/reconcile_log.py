"""reconcile-<timestamp>.ndjson: a line for each row that the fetch didn't produce, in the Node scripts' format."""

from __future__ import annotations

import orjson

from ops.engine import Plan
from ops.errors import Refused
from ops.model.naming import has_sealed_level
from ops.model.rows import PARTITION_FIELD, Row, timestamp
from ops.model.surplus import WhySpared
from ops.runs.run import Run

_FLAGS: dict[WhySpared | None, str] = {WhySpared.KEPT: "kept", WhySpared.STILL_SERVED: "keptLive"}


class ReconcileLog:
    def __init__(self, run: Run) -> None:
        name = f"reconcile-{timestamp(run.result.started_at).replace(':', '-').replace('.', '-')}.ndjson"
        path = run.target.settings.reconcile_log or run.folder.path
        path = path / name if path.is_dir() else path
        try:
            self._file = run.resources.enter_context(path.open("ab", buffering=0))
        except OSError as error:
            raise Refused(f"Can't write RECONCILE_LOG, {path}: {error.strerror}.") from error
        self.path = path
        self._logged: set[tuple[str, str]] = set()

    def add_spared(self, container: str, row: Row, reason: WhySpared | None) -> None:
        """Log a row that isn't to be deleted. Without a reason, its delete waits for a review."""
        named = {"id": row["id"]} if has_sealed_level(row) else row
        self._add(container, named, deleted=False, flag=_FLAGS.get(reason, "held"))

    def add_delete(self, container: str, row: Row, succeeded: bool) -> None:
        """Log a delete just before its row goes, so that a kill can't lose the line. Another says if the row stayed."""
        self._logged.add((container, row["id"]))
        self._add(container, row, deleted=succeeded)

    def add_the_rest(self, plan: Plan) -> None:
        """Log the planned deletes that weren't made. In a dry run, that is all of them."""
        for container in ("documents", "projects"):
            for change in plan.deletes(container):
                if (container, change.id) not in self._logged:
                    self._add(container, change.row, deleted=False)

    def _add(self, container: str, row: Row, *, deleted: bool, flag: str | None = None) -> None:
        line = {"label": container, "id": row["id"], "partitionKey": row.get(PARTITION_FIELD[container])}
        self._file.write(orjson.dumps(line | {"deleted": deleted} | ({flag: True} if flag else {})) + b"\n")
