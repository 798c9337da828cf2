"""The indexer may be hours behind, and never sees a delete. So hiding and deleting write to search themselves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from ops.clients import search
from ops.clients.bounded import batched
from ops.clients.cosmos_writer import Patch
from ops.demi.index_rows import odata_in
from ops.demi.rows import select_list
from ops.engine.session import MAX_ROUNDS, Session
from ops.engine.stamping.emptied_columns import clear_emptied_columns
from ops.errors import Failed
from ops.model import acl
from ops.model.changes import MOVE_MARKERS
from ops.model.chunks import current_copy
from ops.model.deletion import DELETE_MARK
from ops.model.rows import Row, partition_of

MAX_PURGE_ROUNDS = 20
INDEXED: dict[str, Literal["projects", "documents"]] = {"projects": "projects", "documents": "documents"}
_HIDDEN = "c.isPublished = false"
_COLUMNS = select_list(
    "id", "projectId", "read", "isPublished", "sealedAt", "updatedAt", DELETE_MARK, *MOVE_MARKERS, "_etag"
)


class Indexes:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._outage = ""  # while it lasts no merge is tried, since each would hold up the writes to Cosmos
        self._unmerged: dict[str, set[str]] = defaultdict(set)  # by container
        self._has_missed_a_sweep = False
        self.last_error = ""
        self.try_again()

    def try_again(self) -> None:
        """Forget an outage, at the start of a phase whose own work is in search."""
        self._outage = "" if self._session.run.services.has_search else "SEARCH_ENDPOINT isn't set."

    def narrow(self, container: str, rows: Iterable[Row]) -> None:
        """Merge these rows' read into their index. Where search can't be written, the run goes on."""
        hidden = [row for row in rows if not acl.is_public(row.get("read")) and isinstance(row.get("read"), list)]
        if container not in INDEXED:
            return
        for _ in range(MAX_ROUNDS):
            if not hidden or not (merged := self._merge(container, hidden)):
                return
            hidden = self._narrowed_since(container, merged)

    def narrow_all(self, container: str) -> None:
        """Find the index rows that are wider than their hidden row, as a run that was cut off may have left them."""
        if self._outage:
            return
        self.narrow(container, self.current(container, sorted(self._unmerged.pop(container, ()))).values())
        stored, chosen = self._session.fresh(container), self._session.terms.selection.chosen
        if chosen is None:
            hidden = stored.query(f"SELECT {_COLUMNS} FROM c WHERE {_HIDDEN}")
        else:
            hidden = stored.among("id", sorted(chosen.parents | chosen.rows), _COLUMNS, _HIDDEN)
        for batch in batched((row for row in hidden if not acl.is_sealed(row)), search.MAX_PAGE // 2):
            rows = {row["id"]: row for row in batch}
            try:
                indexed = self._index(container).find(odata_in("id", rows), ["id", "read"])
            except Failed as error:
                self._outage = self.last_error = str(error)
                self._has_missed_a_sweep = True
                return
            wider = [each["id"] for each in indexed if acl.is_wider(each["read"], rows[each["id"]].get("read"))]
            self.narrow(container, self.current(container, wider).values())

    def current(self, container: str, ids: list[str]) -> dict[str, Row]:
        """By id, the stored row that the index should show."""
        copies = self._session.copies(container, ids, _COLUMNS)
        return {id: current_copy(rows) for id, rows in copies.items() if rows}

    def find(self, container: str, filter: str) -> list[Row]:
        return self._index(container).find_whole(filter)

    def unmerged(self, container: str) -> set[str]:
        """Return the ids whose narrowing hasn't reached the index."""
        return self._unmerged[container]

    def clear_emptied_projects(self) -> None:
        """Look at every selected project, so that a rerun finishes this. For a document, its flag says what is owed."""
        session, selection = self._session, self._session.terms.selection
        if not session.run.services.has_search:
            return
        ids = [id for id in session.read_parents().projects if selection.admits("projects", {"id": id})]
        try:
            if self._outage:
                raise Failed(self._outage)
            index = self._index("projects")
            session.ledger.emptied_in_search += clear_emptied_columns(index, session.container("projects"), ids)
        except Failed as error:
            session.run.warn(f"Values that projects have lost may still show in search. Run this again. {error}")

    def warn_if_behind(self) -> None:
        if self._has_missed_a_sweep or any(self._unmerged.values()):
            self._session.run.warn(
                f"Rows that are hidden in Cosmos may show in search until their indexer next runs. {self.last_error}"
            )

    def delete(self, container: str, ids: list[str]) -> None:
        _delete_keys(self._index(container), ids)

    def purge_chunks(self, document_id: str) -> None:
        """A deleted key can still be found for some seconds, so this ends when a search finds no key that is new."""
        index = self._session.writers.index("chunks")
        of_document, deleted = f"documentId eq {search.literal(document_id)}", set[str]()
        for _ in range(MAX_PURGE_ROUNDS):
            found: list[Row] = []
            while len(page := index.find(of_document, ["id"], skip=len(found))) == search.MAX_PAGE:
                found += page
            keys = {row["id"] for row in found + page} - deleted
            if not keys:
                return
            _delete_keys(index, sorted(keys))
            deleted |= keys
        raise Failed(f"The {index.name} index keeps gaining rows of document {document_id}.")

    def put_back(self, container: str, rows: list[Row]) -> None:
        """Deleted index rows. One whose row is in Cosmos by now gives way to what the indexer pulls."""
        session = self._session
        index = session.writers.index("chunks") if container == "chunks" else self._index(container)
        refused = index.upload(rows)
        session.ledger.index_rows_put_back += len(rows) - len(refused)
        if refused:
            status = next(iter(refused.values()))
            raise Failed(f"AI Search refused to take back {len(refused):,} rows (HTTP {status}).")
        if container == "chunks":
            ids = {row["chunkId"] for row in rows}
            chunks = session.fresh("chunks").among("documentId", (row["documentId"] for row in rows))
            self.pull_again("chunks", [chunk for chunk in chunks if chunk["id"] in ids])
        else:
            self.pull_again(container, self.current(container, [row["id"] for row in rows]).values())

    def pull_again(self, container: str, rows: Iterable[Row]) -> None:
        """Only a newer _ts makes the indexer pull a row. A conflict means that another writer has given it one."""
        writer = self._session.container(container)
        for row in rows:
            if "read" in row and not acl.is_sealed(row):
                touch = Patch(row["id"], {"read": row["read"]}, row["_etag"])
                self._session.require_answers([writer.write_one(partition_of(container, row), touch)])

    def _merge(self, container: str, rows: list[Row]) -> list[Row]:
        """Merge the rows' read into the index, and return those that it took."""
        ids = {row["id"] for row in rows}
        refused = ids
        try:
            if not self._outage:
                merges = [{"id": row["id"], "read": row["read"], "isPublished": False} for row in rows]
                statuses = self._index(container).merge(merges)
                refused = set(statuses)
                if statuses:
                    self.last_error = f"AI Search refused {len(refused):,} rows (HTTP {next(iter(statuses.values()))})."
        except Failed as error:
            self._outage = str(error)
        self.last_error = self._outage or self.last_error
        self._unmerged[container] = self._unmerged[container] - ids | refused
        self._session.ledger.hidden_in_search += len(ids - refused)
        return [row for row in rows if row["id"] not in refused]

    def _narrowed_since(self, container: str, merged: list[Row]) -> list[Row]:
        """A merge has no guard, so it may have covered a later value. One that is wider is left to the indexer."""
        now = self.current(container, [row["id"] for row in merged])
        changed = [(row, now[row["id"]]) for row in merged if now.get(row["id"], row).get("read") != row["read"]]
        self.pull_again(container, (later for row, later in changed if acl.is_wider(later.get("read"), row["read"])))
        return [later for row, later in changed if acl.is_wider(row["read"], later.get("read")) and later.get("read")]

    def _index(self, container: str) -> search.IndexWriter:
        return self._session.writers.index(INDEXED[container])


def _delete_keys(index: search.IndexWriter, keys: list[str]) -> None:
    if refused := index.delete(keys):
        status = next(iter(refused.values()))
        raise Failed(f"AI Search refused to delete {len(refused):,} rows of the {index.name} index (HTTP {status}).")
