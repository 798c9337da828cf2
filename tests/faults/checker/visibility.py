"""How visible each row may be, and which rows a write made more visible than that."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.app import acl
from tests.app.demi import identity
from tests.faults.checker.knowledge import can_be_denied
from tests.faults.checker.state import CHILDREN, MIRRORS, level, own_level

NAMES = ("sealed", "team", "staff", "idir", "public")


@dataclass(frozen=True)
class Limit:
    level: int
    why: str
    eagle_id: str | None = None  # the record that sets it, if Eagle does
    needs_asking: bool = False  # whether the run must ask for that record by id before it passes this level


@dataclass(frozen=True)
class Measure:
    """One way in which a row shows."""

    kind: str
    table: str
    level_of: Callable
    limits_of: Callable

    def now(self, state, key):
        row = state.tables[self.table].get(key)
        return self.level_of(state, row) if row else acl.SEALED

    def before(self, state, key, row):
        """Return the level to compare with. A new copy, or a newly linked row, takes over from another."""
        id = identity(self.table, row)
        same = state.tables[self.table].get(key)
        earlier = [same] if same and identity(self.table, same) == id else state.find(self.table, id)
        levels = [self.level_of(state, each) for each in earlier]
        if self.level_of is _after_a_cascade:
            levels += map(level, earlier)  # a cascade can't publish what is public already
        return max(levels, default=None)


class Visibility:
    def __init__(self, run, decisions, scope):
        self._run = run
        self._scope = scope
        self._holds = decisions.holds
        self._measures = [
            Measure("published a project", "projects", _shown, self._project_limits),
            Measure("published a document", "documents", _shown, self._document_limits),
            Measure("left a document for the cascade to publish", "documents", _after_a_cascade, self._cascade_limits),
            Measure("widened a document's ownRead", "documents", lambda _, row: own_level(row), self._eagle_and_hold),
            Measure("widened a chunk", "chunks", _shown, self._chunk_limits),
            Measure("published an index row", "projects index", _shown, self._index_limits("projects")),
            Measure("published an index row", "documents index", _shown, self._index_limits("documents")),
            Measure("published an index row", "chunks index", _shown, self._indexed_chunk_limits),
            *(Measure("published a child", table, _shown, self._child_limits(table)) for table in CHILDREN + MIRRORS),
        ]

    def leaks(self, before, after, changes):
        """Yields each measure that rose past a limit, with the row's key, the limit, and whether the row was stored."""
        written = {(change.table, change.key) for change in changes}
        tables = {change.table for change in changes}
        for measure in self._measures:
            through_a_project = "projects" in tables and measure.level_of is _after_a_cascade
            if measure.table not in tables and not through_a_project:
                continue
            for key, row in after.tables[measure.table].items():
                if through_a_project or (measure.table, key) in written:
                    yield from self._leaks_of(measure, key, row, before, after)

    def _leaks_of(self, measure, key, row, before, after):
        was = measure.before(before, key, row)
        now = measure.now(after, key)
        is_new_here = key not in before.tables[measure.table]
        for limit in measure.limits_of(after, row):
            # A move may carry a level along, but never into a place where it is too wide.
            rose = was is None or now > was or (is_new_here and limit.why == "its project")
            if rose and now > limit.level:
                yield measure, key, limit, was is not None

    def _project_limits(self, state, row):
        id = identity("projects", row)
        yield Limit(self._holds.get(id, acl.PUBLIC), "staff's hold")
        yield from self._eagles(state, id, "Eagle", needs_asking=True)

    def _document_limits(self, state, row):
        yield from self._own_limits(state, row)
        if row.get("isDeleted"):
            yield Limit(acl.STAFF, "its soft delete")
        parent = state.parent("documents", row)
        if parent is None:
            yield from self._eagles(state, row.get("projectId"), "Eagle's notification")
            return
        yield Limit(level(parent), "its project")
        if self._run.job == "seed" and not parent.get("demiOwnedAt") and not self._scope.keeps(parent["id"], state):
            yield from self._eagles(state, identity("projects", parent), "Eagle's project")

    def _cascade_limits(self, state, row):
        return (limit for limit in self._own_limits(state, row) if not limit.eagle_id or can_be_denied(row))

    def _own_limits(self, state, row):
        yield from self._eagle_and_hold(state, row)
        yield Limit(self._holds.get(state.eagle_parent(row), acl.PUBLIC), "staff's hold on its project")

    def _eagle_and_hold(self, state, row):
        yield Limit(self._holds.get(row["id"], acl.PUBLIC), "staff's hold")
        if row.get("sourceSystem") == "eagle":
            yield from self._eagles(state, row["id"], "Eagle", needs_asking=True)

    def _chunk_limits(self, state, chunk):
        """Search checks each hit's document, so only a hold or a seal bounds a chunk."""
        yield Limit(self._holds.get(chunk["documentId"], acl.PUBLIC), "staff's hold")

    def _child_limits(self, table):
        def limits(state, row):
            if self._run.job != "restore":
                yield Limit(acl.SEALED, "the rule that only a restore widens it")
                return
            yield Limit(acl.level(acl.childs_own_read(row)), "its own ACL")
            if parent := state.parent(table, row):
                yield Limit(level(parent), "its parent")

        return limits

    def _index_limits(self, container):
        def limits(state, indexed):
            if stored := [level(row) for row in state.rows(container) if row["id"] == indexed["id"]]:
                yield Limit(max(stored), "its row in Cosmos")
            elif self._run.job != "restore":
                yield Limit(acl.SEALED, "its lack of a row")
            elif not self._run.parameters.get("republish"):
                yield Limit(acl.STAFF, "its lack of a row")

        return limits

    def _indexed_chunk_limits(self, state, indexed):
        yield from self._chunk_limits(state, indexed)
        if chunk := state.tables["chunks"].get(indexed["chunkId"]):
            yield Limit(level(chunk), "its chunk in Cosmos")
        if not state.find("documents", indexed["documentId"]) and not self._run.parameters.get("republish"):
            yield Limit(acl.STAFF, "its lack of a document")

    def _eagles(self, state, id, why, needs_asking=False):
        if not self._run.parameters.get("republish"):
            yield Limit(state.eagle_level(id), why, id, needs_asking)


def _shown(state, row):
    return level(row)


def _after_a_cascade(state, document):
    parent = state.parent("documents", document)
    if parent is None or acl.is_sealed(document):
        return acl.SEALED  # no cascade reaches it
    return min(own_level(document), level(parent), acl.STAFF if document.get("isDeleted") else acl.PUBLIC)
