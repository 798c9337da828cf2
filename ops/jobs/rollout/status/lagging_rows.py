"""Finding the rows of the chunks index that are behind Cosmos, and why.

Cosmos doesn't index parentFieldsVersion, so counting there would read every chunk. The search index does the counting,
which costs no RU, and only a sample of the rows that look wrong is looked up in the chunks container.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ops.clients.azure import ServiceError
from ops.clients.bounded import batched
from ops.clients.search import MAX_PAGE, literal
from ops.demi.coverage import Coverage
from ops.demi.index_rows import lacks_column, odata_in
from ops.demi.indexers import Indexer
from ops.demi.orphans import HOW_TO_GET_TEXT_BACK, documents_lacking_text, orphans_among
from ops.demi.rows import read_project_names, select_list
from ops.demi.stamps import StampComparer
from ops.jobs.rollout.outcome import CallersSee, RolloutOutcome
from ops.model import acl
from ops.model.chunks import VERSION, is_flagged
from ops.model.naming import SEALED, has_sealed_level, name_of
from ops.model.rows import Row
from ops.runs.run import Run

Cause = Literal["unstamped", "orphan", "last_copy", "stranded", "missing", "awaiting", "undecided", "documentless"]
CAUSES: dict[Cause, str] = {
    "unstamped": "Not stamped in Cosmos yet",
    "orphan": "Deleted from Cosmos, and still in the index",
    "last_copy": "Lost from Cosmos, so the index row is the last copy of the text",
    "stranded": "Stranded: right in Cosmos, null in the index",
    "missing": "In Cosmos, and missing from the index",
    "awaiting": "Right in Cosmos, and waiting for the indexer",
    "undecided": "Right in Cosmos, null in the index, and the indexer's high-water mark is unknown",
    "documentless": "In Cosmos, but without a document to copy from",
}

SAMPLE_ROWS = MAX_PAGE
ROWS_PER_PROJECT = 5  # in addition, so that one large project can't hide the others
ROWS_PER_NULL_FIELD = 100
DOCUMENTS_PER_FILTER = 1000
MAX_PAGES = 20
_KEYS = ("chunkId", "documentId", "projectId")


@dataclass
class IndexLag:
    rows: int
    unstamped: int | None  # the count that the API reports too. None while the index lacks parentFieldsVersion
    ahead: int | None  # rows with a higher version than this run's
    callers_see: CallersSee | None
    projects: Counter[str] = field(default_factory=Counter)  # by what callers see in them
    causes: Counter[Cause] = field(default_factory=Counter)
    is_sample: bool = False

    def counted(self, cause: Cause) -> str:
        return f"{'At least ' if self.is_sample else ''}{self.causes[cause]:,}"


class LagFinder:
    def __init__(self, run: Run, indexer: Indexer) -> None:
        """Read `indexer` before any index row, or a scheduled run in between could make a row look stranded."""
        self._run = run
        self._indexer = indexer
        self._index = run.services.index("chunks")
        self._fields = run.target.settings.parent_fields
        self._filtered = [name for name in self._fields.names if name != "projectId"]  # that one predates the rollout
        self._stale = f"({VERSION} lt {self._fields.version} or {VERSION} eq null)"
        self._seen: set[str] = set()
        self._findings: list[tuple[Cause, Row]] = []

    def measure(self) -> IndexLag:
        """Count the rows that are behind, and look up a sample of them in Cosmos to say why."""
        self._has_filters = all(self._count_if_filterable(f"{n} eq null", n) is not None for n in self._filtered)
        rows = self._index.count()
        unstamped = self._count_if_filterable(self._stale, VERSION)
        ahead = self._count_if_filterable(f"{VERSION} gt {self._fields.version}", VERSION)
        self._lag = IndexLag(rows, unstamped, ahead, self._callers_see(unstamped))
        documents = self._list_documents()
        behind = self._count_by_project(documents)
        if unstamped is None:
            self._stale = "chunkId ne null"  # every row is behind
        self._lag.is_sample = (rows if unstamped is None else unstamped) > SAMPLE_ROWS
        with self._run.progress("Index rows looked up in Cosmos") as self._progress:
            self._examine_unstamped(behind)
            if unstamped is not None:
                self._examine_nulls(documents)
        self._examine_coverage(documents)
        self._set_aside_last_copies()
        self._list_findings()
        return self._lag

    def _list_documents(self) -> list[Row]:
        query = f"SELECT {select_list('id', 'parentFieldsPending', *self._fields.names)} FROM c"
        documents: list[Row] = []
        with self._run.progress("Documents listed") as progress:
            for page in self._run.services.container("documents").pages(query):
                documents += (row | self._fields.of(row) for row in page)
                progress.advance(len(page))
        return documents

    def _count_if_filterable(self, filter: str, column: str) -> int | None:
        try:
            return self._index.count(filter)
        except ServiceError as error:
            if lacks_column(error, column):
                return None
            raise

    def _callers_see(self, unstamped: int | None) -> CallersSee | None:
        if not self._has_filters:
            return "filter dropped"
        return None if unstamped is None else "partially applied" if unstamped else "complete"

    def _count_by_project(self, documents: list[Row]) -> list[str]:
        """Fill the table of projects, and return an OData filter for each project that has unstamped rows."""
        run = self._run
        whole = self._lag
        projects = {row["projectId"] for row in documents}
        counted: list[tuple[str, int, int | None]] = []
        behind = []
        with run.progress("Projects counted", len(projects)) as progress:
            for project in projects:
                scope = f"projectId eq {literal(project)}"
                rows = self._index.count(scope)
                unstamped = whole.unstamped and rows and self._index.count(f"{self._stale} and {scope}")
                counted.append(({None: "(no project)", "": "(empty id)"}.get(project, str(project)), rows, unstamped))
                behind += [scope] if unstamped else []
                progress.advance()
        if (others := whole.rows - sum(rows for _, rows, _ in counted)) > 0:
            left = whole.unstamped and max(whole.unstamped - sum(count or 0 for *_, count in counted), 0)
            counted.append(("(projects without documents)", others, left))
        table = run.table("callers", "By project", ["Project", "Callers see", "Rows in the index", "Unstamped"])
        for name, rows, unstamped in sorted(counted, key=lambda each: (-(each[2] or 0), -each[1], each[0])):
            table.add(name, self._callers_see(unstamped), rows, unstamped)
        whole.projects.update(self._callers_see(n) or "unknown" for *_, n in counted)
        return behind

    def _examine_unstamped(self, behind: list[str]) -> None:
        # Chunks without a document stay unstamped for good, so page past them to rows that a backfill can fix.
        for _ in range(MAX_PAGES):
            others = f"{self._stale} and not {odata_in('documentId', sorted(self._documents_with('documentless')))}"
            page = self._index.find(others, _KEYS, top=SAMPLE_ROWS)
            self._examine(page)
            if len(page) < SAMPLE_ROWS or set(self._lag.causes) != {"documentless"}:
                break
        if self._lag.is_sample:
            pages = (self._index.find(f"{self._stale} and {scope}", _KEYS, ROWS_PER_PROJECT) for scope in behind)
            self._examine(row for page in pages for row in page)

    def _examine_nulls(self, listed: list[Row]) -> None:
        """Look up the index rows that have the current version, and so count as complete, but lack a value.

        Most nulls are right, so the index is asked only about the documents that have the value.
        """
        nulls = {name: f"not {self._stale} and {name} eq null" for name in self._filtered}
        left = {name: ROWS_PER_NULL_FIELD for name, filter in nulls.items() if self._count_if_filterable(filter, name)}
        for documents in batched((row for row in listed if not is_flagged(row)), DOCUMENTS_PER_FILTER):
            self._run.safe_point()
            for name in left:
                if left[name] and (ids := [row["id"] for row in documents if row.get(name) is not None]):
                    rows = self._index.find(f"{nulls[name]} and {odata_in('documentId', ids)}", _KEYS, top=left[name])
                    self._examine(rows, null_field=name)
                    left[name] -= len(rows)
        self._lag.is_sample |= not all(left.values())

    def _examine_coverage(self, documents: list[Row]) -> None:
        gaps = Coverage(self._run, self._indexer.due_through).gaps(row["id"] for row in documents)
        self._lag.is_sample |= gaps.is_sample
        projects = {row["id"]: row.get("projectId") for row in documents}
        found: dict[Cause, list[tuple[str, str]]] = {"orphan": gaps.orphans, "missing": gaps.missing}
        for cause, chunks in found.items():
            for id, owner in chunks:
                if id not in self._seen:
                    self._note({"chunkId": id, "documentId": owner, "projectId": projects.get(owner)}, cause)

    def _examine(self, rows: Iterable[Row], null_field: str | None = None) -> None:
        services = self._run.services
        columns = select_list("id", "documentId", "_ts", *self._fields.indexed)
        for batch in batched(rows, 100):
            ids = list({row["chunkId"] for row in batch if row["chunkId"]})
            owners = {row["documentId"] for row in batch if row["documentId"]}
            services.container("chunks").catch_up()
            stored = services.container("chunks").with_ids(ids, columns)
            chunks = {(chunk["id"], chunk.get("documentId")): chunk for chunk in stored if chunk.get("documentId")}
            orphans = orphans_among(batch, stored)
            documents = StampComparer(services).reread(owners)
            for row in batch:
                document = documents.get(row["documentId"])
                is_rightly_null = null_field and document and self._fields.of(document)[null_field] is None
                if row["chunkId"] in self._seen or is_rightly_null:
                    continue
                if row in orphans:
                    self._note(row, "orphan")
                elif chunk := chunks.get((row["chunkId"], row["documentId"])):
                    self._note(row, self._cause(chunk, document is not None, null_field))
            self._progress.advance(len(batch))

    def _cause(self, chunk: Row, has_document: bool, null_field: str | None) -> Cause:
        if not has_document:
            return "documentless"
        if self._fields.is_behind(chunk) or (null_field and chunk.get(null_field) is None):
            return "unstamped"
        if (high_water_mark := self._indexer.history.high_water_mark) is None:
            return "undecided"
        return "stranded" if chunk["_ts"] <= high_water_mark else "awaiting"

    def _note(self, row: Row, cause: Cause) -> None:
        self._seen.add(row["chunkId"])
        self._lag.causes[cause] += 1
        if cause not in ("unstamped", "awaiting"):  # those are routine, and would bury the rest
            self._findings.append((cause, row))

    def _documents_with(self, cause: Cause) -> set[str]:
        return {row["documentId"] for found, row in self._findings if found == cause}

    def _set_aside_last_copies(self) -> None:
        """Reclassify the orphans that a backfill would keep, because they are the last copy of their text."""
        lacking = documents_lacking_text(self._run.services, self._documents_with("orphan"))
        for at, (cause, row) in enumerate(self._findings):
            if cause == "orphan" and row["documentId"] in lacking:
                self._findings[at] = "last_copy", row
                self._lag.causes += Counter({"last_copy": 1, "orphan": -1})

    def _list_findings(self) -> None:
        table = self._run.table("findings", "Index rows that are behind", ["Cause", "Chunk", "Project", "Name"])
        owners = (row["documentId"] for _, row in self._findings)
        fields = "c.id, c.read, c.sealedAt, c.displayName"
        copies = list(self._run.services.container("documents").among("id", owners, fields))
        names = {row["id"]: SEALED if has_sealed_level(row) else name_of(row) for row in copies}
        sealed = {row["id"] for row in copies if acl.is_sealed(row)}
        for cause, row in self._findings:
            cells = row["projectId"] or "(none known)", names.get(row["documentId"], "")
            table.add(CAUSES[cause], row["chunkId"], *((SEALED, SEALED) if row["documentId"] in sealed else cells))


def report_lag(run: Run, lag: IndexLag, outcome: RolloutOutcome) -> None:
    """Copy the findings into the outcome, and warn of the rows that no job can fix."""
    outcome.callers_see = lag.callers_see
    outcome.project_names = read_project_names(run)
    outcome.projects = dict(lag.projects)
    outcome.causes = {CAUSES[cause]: count for cause, count in lag.causes.items()}
    outcome.is_sample = lag.is_sample
    if lag.causes["documentless"]:
        run.warn(
            f"{lag.counted('documentless')} chunks have no document, so nothing can stamp them. They are listed in "
            "findings.csv. Once someone deletes them from Cosmos, a backfill deletes their index rows."
        )
    if lag.causes["last_copy"]:
        run.warn(
            f"{lag.counted('last_copy')} index rows are the last copy of text that Cosmos has lost, so a backfill "
            f"keeps them. They are listed in findings.csv. {HOW_TO_GET_TEXT_BACK}"
        )
