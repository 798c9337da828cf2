"""Bringing the indexes into line with Cosmos at once, where waiting for the indexer would leak or wouldn't work."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ops.clients import search
from ops.clients.bounded import batched
from ops.demi.index_rows import odata_in
from ops.demi.rows import select_list
from ops.engine.apply.breaker import Breaker
from ops.engine.apply.context import MAX_ROUNDS, ApplyContext
from ops.engine.apply.emptied_columns import clear_emptied_columns
from ops.engine.apply.search_writer import describe_refusals, require_accepted
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import MOVE_MARKERS
from ops.model.chunks import current_copy
from ops.model.deletion import DELETE_MARK
from ops.model.rows import Row
from ops.runs.services import IndexName

MAX_PURGE_ROUNDS = 20
INDEX_OF: dict[str, IndexName] = {"projects": "projects", "documents": "documents"}
"""The containers whose index rows have the same id, and are served to the public as they are."""
_HIDDEN = "c.isPublished = false"
_COLUMNS = select_list(
    "id", "projectId", "read", "isPublished", "sealedAt", "updatedAt", DELETE_MARK, *MOVE_MARKERS, "_etag"
)


class SearchSync:
    def __init__(self, context: ApplyContext) -> None:
        self._context = context
        self._breaker = Breaker()  # while it is open no merge is tried, since each would hold up the writes to Cosmos
        self.unmerged: dict[str, set[str]] = defaultdict(set)  # by container, the narrowings that search lacks
        self.last_error = ""
        self._has_missed_a_sweep = False
        self.try_again()

    def try_again(self) -> None:
        """Forget an outage, at the start of a phase whose own work is in search."""
        self._breaker.reset()
        if not self._context.services.has_search:
            self._breaker.record("SEARCH_ENDPOINT isn't set.")

    def pause(self) -> None:
        """Keep each narrowing in `unmerged`, until `try_again` and `narrow_all` are called."""
        self._breaker.record("The run ended before it wrote to search.")

    def current(self, container: str, ids: list[str]) -> dict[str, Row]:
        """Read, by id, the stored row that the index should show."""
        return {id: current_copy(rows) for id, rows in self._context.copies(container, ids, _COLUMNS).items() if rows}

    def narrow(self, container: str, rows: Iterable[Row]) -> None:
        """Merge the read of these hidden rows into their index. If search can't be written, the run goes on."""
        hidden = [row for row in rows if not acl.is_public(row.get("read")) and isinstance(row.get("read"), list)]
        for _ in range(MAX_ROUNDS if container in INDEX_OF else 0):
            if not hidden or not (merged := self._merge_reads(container, hidden)):
                return
            hidden = self._narrowed_since(container, merged)

    def narrow_all(self, container: str) -> None:
        """Narrow every selected index row that is more visible than its hidden row, as a cut-off run may leave one."""
        if self._breaker.is_open:
            return
        self.narrow(container, self.current(container, sorted(self.unmerged.pop(container, ()))).values())
        stored, chosen = self._context.fresh(container), self._context.bounds.selection.chosen
        if chosen is None:
            hidden = stored.query(f"SELECT {_COLUMNS} FROM c WHERE {_HIDDEN}")
        else:
            hidden = stored.among("id", sorted(chosen.parents | chosen.rows), _COLUMNS, _HIDDEN)
        for batch in batched((row for row in hidden if not acl.is_sealed(row)), search.MAX_PAGE // 2):
            rows = {row["id"]: row for row in batch}
            try:
                indexed = self._context.services.index(INDEX_OF[container]).find(odata_in("id", rows), ["id", "read"])
            except Failed as error:
                self.last_error = str(error)
                self._breaker.record(self.last_error)
                self._has_missed_a_sweep = True
                return
            wider = [each["id"] for each in indexed if acl.is_wider(each["read"], rows[each["id"]].get("read"))]
            self.narrow(container, self.current(container, wider).values())

    def clear_emptied_projects(self) -> None:
        """Clear from the index the values that any selected project has lost. A document's flag covers its own."""
        context = self._context
        if not context.services.has_search:
            return
        ids = [id for id in context.read_parents().projects if context.bounds.selection.admits("projects", {"id": id})]
        try:
            with self._breaker.attempt():
                context.journal.tallies["index_rows_cleared"] += clear_emptied_columns(context.rows, "projects", ids)
        except Failed as error:
            context.run.warn(f"Values that projects have lost may still show in search. Run this again. {error}")

    def warn_if_behind(self) -> None:
        if self._has_missed_a_sweep or any(self.unmerged.values()):
            self._context.run.warn(
                f"Rows that are hidden in Cosmos may show in search until their indexer next runs. {self.last_error}"
            )

    def delete(self, container: str, id: str) -> None:
        """Delete the index row of a project or document."""
        require_accepted(self._context.search.delete(INDEX_OF[container], [id]), "delete", INDEX_OF[container])

    def purge_chunks(self, document_id: str) -> None:
        """Delete a document's rows from the chunks index, until a search finds no key that wasn't deleted."""
        index = self._context.services.index("chunks")
        of_document, deleted = f"documentId eq {search.literal(document_id)}", set[str]()
        for _ in range(MAX_PURGE_ROUNDS):
            found: list[Row] = []
            while len(page := index.find(of_document, ["id"], skip=len(found))) == search.MAX_PAGE:
                found += page
            keys = {row["id"] for row in found + page} - deleted  # a deleted key can be found for some seconds more
            if not keys:
                return
            require_accepted(self._context.search.delete("chunks", sorted(keys)), "delete", "chunks")
            deleted |= keys
        raise Failed(f"The {index.name} index keeps gaining rows of document {document_id}.")

    def put_back(self, index: IndexName, rows: list[Row]) -> None:
        """Upload deleted index rows. Where Cosmos has the row again by now, have the indexer overwrite the upload."""
        context = self._context
        refused = context.search.upload(index, rows)
        context.journal.tallies["index_rows_put_back"] += len(rows) - len(refused)
        context.journal.save()
        require_accepted(refused, "upload", index)
        if index == "chunks":
            ids = {row["chunkId"] for row in rows}
            chunks = context.fresh("chunks").among("documentId", (row["documentId"] for row in rows))
            context.rows.touch("chunks", [chunk for chunk in chunks if chunk["id"] in ids])
        else:
            context.rows.touch(index, self.current(index, [row["id"] for row in rows]).values())

    def _merge_reads(self, container: str, rows: list[Row]) -> list[Row]:
        """Merge the rows' read into the index, and return the rows that it accepted."""
        index, ids = INDEX_OF[container], {row["id"] for row in rows}
        try:
            with self._breaker.attempt():
                refusals = self._context.search.merge(
                    index, [{"id": row["id"], "read": row["read"], "isPublished": False} for row in rows]
                )
            refused = set(refusals)
            self.last_error = describe_refusals(refusals, "narrow", index) if refusals else self.last_error
        except Failed as error:
            refused, self.last_error = ids, str(error)
        self.unmerged[container] = self.unmerged[container] - ids | refused
        self._context.journal.tallies["index_rows_narrowed"] += len(ids - refused)
        return [row for row in rows if row["id"] not in refused]

    def _narrowed_since(self, container: str, merged: list[Row]) -> list[Row]:
        """Return the rows that narrowed further while we merged. Have the indexer pull those that widened."""
        now = self.current(container, [row["id"] for row in merged])
        changed = [(row, now[row["id"]]) for row in merged if now.get(row["id"], row).get("read") != row["read"]]
        self._context.rows.touch(
            container, (later for row, later in changed if acl.is_wider(later.get("read"), row["read"]))
        )
        return [later for row, later in changed if acl.is_wider(row["read"], later.get("read")) and later.get("read")]
