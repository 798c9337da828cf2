"""DEMI's rows as a seed and the app's extraction would leave them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from ops.model.boundaries import build_boundary
from ops.model.documents import LIST_FIELDS, build_document, merge_document
from ops.model.projects import merge_project
from ops.model.registry import build_registry
from ops.model.rows import Row
from ops.sandbox.corpus import Corpus, draw, words

SEEDED_AT = "2025-03-03T08:00:00.000Z"
EXTRACTED_AT = "2025-03-10T08:00:00.000Z"
STAMPED_AT = "2025-04-07T08:00:00.000Z"
LIST_ID_FIELDS = tuple(LIST_FIELDS.values())

# Of every twenty documents, three are recent and one more has no text. The rest have chunks.
_RECENT = (6, 12, 19)
_WITHOUT_TEXT = 14
_SHARE_EXTRACTED = 16 / 20
_CHUNKS_PER_PAGE = 2


@dataclass
class Document:
    number: int  # its position in the corpus
    row: Row
    chunks: list[Row]

    @property
    def is_recent(self) -> bool:
        return self.number % 20 in _RECENT


class Seeded:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        notification_ids = [notification["_id"] for notification in corpus.notifications()]
        self._registry = build_registry(
            corpus.track_projects(), corpus.eagle_projects(), notification_ids=notification_ids
        )
        self.projects = {built["id"]: _dated(merge_project(built, None)) for built in self._registry.projects}

    def boundaries(self) -> list[Row]:
        return [_dated(build_boundary(record)) for records in self.corpus.boundaries().values() for record in records]

    def documents(self) -> Iterator[Document]:
        labels = {item["_id"]: item["name"] for item in self.corpus.list_items()}
        for number, record in enumerate(self.corpus.eagle_documents()):
            project_id = self._registry.parent_of(record["project"])
            if project_id is None:
                continue
            row = merge_document(build_document(record, project_id, labels), None, self.projects.get(project_id))
            document = Document(number, _dated(row), [])
            if not document.is_recent and number % 20 != _WITHOUT_TEXT:
                random = draw.generator(self.corpus.seed, "chunks", number)
                extract(document, _chunk_count(random, self.corpus.chunks_per_document / _SHARE_EXTRACTED), random)
            yield document


def extract(document: Document, count: int, random: Random) -> None:
    """Give the document stamped chunks, and note on its row that it has them."""
    if not count:
        return
    row = document.row
    row.update(contentExtracted=True, contentExtractedAt=EXTRACTED_AT)
    row["contentPageCount"] = count  # despite its name
    document.chunks = [{**chunk(row, number, random), **stamp(row)} for number in range(count)]


def chunk(document: Row, number: int, random: Random) -> Row:
    """A chunk as the app wrote them before it copied the List ids."""
    page = number // _CHUNKS_PER_PAGE + 1
    return {
        "id": f"{document['id']}::p{page}::c{number}",
        "documentId": document["id"],
        "projectId": document.get("projectId"),
        "pageNumber": page,
        "chunkIndex": number,
        "content": f"{words.sentence(random)} {words.sentence(random)}",
        "read": document["read"],
        "extractedAt": EXTRACTED_AT,
    }


def stamp(document: Row) -> Row:
    list_ids = {field: document.get(field) for field in LIST_ID_FIELDS}
    return {**list_ids, "parentFieldsVersion": 1, "parentStampedAt": STAMPED_AT}


def _chunk_count(random: Random, mean: float) -> int:
    """Most documents are short and a few are very long."""
    if mean <= 1:
        return int(random.random() < mean)
    return 1 + int((mean - 1) * random.lognormvariate(-0.5, 1) + random.random())


def _dated(row: Row) -> Row:
    return {**row, "updatedAt": SEEDED_AT}
