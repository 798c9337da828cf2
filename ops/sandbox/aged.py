"""A DEMI that an older seed filled before chunks had parent fields, and that people have worked in since.

Each kind of wear comes at fixed positions in the corpus, so that even sixty documents have all of them.
"""

from __future__ import annotations

from collections.abc import Iterator

from ops.model.rows import Row
from ops.sandbox.corpus import draw
from ops.sandbox.search import index_key
from ops.sandbox.seeded import LIST_ID_FIELDS, SEEDED_AT, Document, Seeded, chunk, extract, stamp

_TOUCHED_AT = "2025-05-05T08:00:00.000Z"
_PUBLIC = ("staff", "idir", "public")
_SEALED, _HELD = 8, 9
_EMPTIED_PROJECT = "eagle-" + draw.object_id(0, "emptied project", 0)


def documents(seeded: Seeded) -> Iterator[Document]:
    for document in seeded.documents():
        if not document.is_recent:
            _age_row(document)
            _age_chunks(document)
            yield document
    yield from _uploaded_to_demi(seeded.corpus.seed)


def orphan_index_rows(seeded: Seeded) -> Iterator[Row]:
    """Index rows whose chunks were deleted, which the indexer never notices."""
    with_documents = list(seeded.projects)[: 2 + seeded.corpus.documents // 5000]
    for number, project_id in enumerate([*with_documents, _EMPTIED_PROJECT], start=1):
        for lost in _chunks_of_a_lost_document(seeded, number, project_id):
            columns = {name: lost[name] for name in ("documentId", "projectId", "pageNumber", "content", "read")}
            yield {"id": index_key(lost["id"]), "chunkId": lost["id"], **columns}


def deleted_document_index_row(seeded: Seeded) -> Row:
    """The first lost document's row in the documents index, which the public's search still serves."""
    return {
        "id": draw.object_id(seeded.corpus.seed, "lost document", 1),
        "projectId": next(iter(seeded.projects)),
        "displayName": "Withdrawn Landowner Letter",
        "read": list(_PUBLIC),
        "isPublished": True,
    }


def _age_row(document: Document) -> None:
    row, number = document.row, document.number
    if number % 20 in (3, 13):
        row.update(dict.fromkeys(LIST_ID_FIELDS))
    if number % 25 == 10:
        row["displayName"] += " superseded"
        row["displayNameSort"] += " superseded"
    if number % 200 in (11, 31):
        row.update(parentFieldsPending=True, parentFieldsPendingAt=_TOUCHED_AT)
    if number == _SEALED:
        row.update(read=["compliance"], isPublished=False, sealedAt=_TOUCHED_AT)
    if number == _HELD:
        row.update(read=["staff"], ownRead=["staff"], isPublished=False, levelHeldAt=_TOUCHED_AT)


def _age_chunks(document: Document) -> None:
    for row in document.chunks:
        row["read"] = document.row["read"]
        if document.number % 100 == 21:
            row["milestoneId"] = draw.object_id(0, "former milestone", 0)
        elif document.number % 100 == 22:
            row["parentFieldsVersion"] = 0
        else:
            for field in stamp(document.row):
                del row[field]


def _uploaded_to_demi(seed: int) -> Iterator[Document]:
    """Documents that aren't Eagle's, one in each of the three partitions that name no project."""
    partitions: dict[str, Row] = {"null": {"projectId": None}, "absent": {}, "empty": {"projectId": ""}}
    for name, partition in partitions.items():
        row = {
            "id": f"upload-{name}-project",
            **partition,
            "sourceSystem": "demi",
            "displayName": "Unfiled site visit notes",
            "displayNameSort": "unfiled site visit notes",
            "documentFileName": "site-visit-notes.pdf",
            "s3Key": f"uploads/{name}/site-visit-notes.pdf",
            "fileExt": "pdf",
            "mimeType": "application/pdf",
            "fileSize": 48_000,
            **dict.fromkeys(LIST_ID_FIELDS),
            "read": ["staff"],
            "isPublished": False,
            "dateUploaded": SEEDED_AT,
            "updatedAt": SEEDED_AT,
        }
        document = Document(0, row, [])
        extract(document, 2, draw.generator(seed, name))
        _age_chunks(document)
        yield document


def _chunks_of_a_lost_document(seeded: Seeded, number: int, project_id: str) -> list[Row]:
    seed = seeded.corpus.seed
    lost = {"id": draw.object_id(seed, "lost document", number), "projectId": project_id, "read": list(_PUBLIC)}
    random = draw.generator(seed, "lost document", number)
    return [chunk(lost, index, random) for index in range(3)]
