"""Fill a new sandbox: first the sources, then DEMI as it would stand."""

from __future__ import annotations

from contextlib import closing
from itertools import islice
from pathlib import Path

import orjson

from ops.model.rows import Row
from ops.sandbox import aged
from ops.sandbox.corpus import Corpus
from ops.sandbox.cosmos import CosmosService
from ops.sandbox.eagle import EagleService
from ops.sandbox.folder import Contents, Files
from ops.sandbox.mirrored import mirrored_rows
from ops.sandbox.search import SearchService, write_definitions
from ops.sandbox.seeded import Seeded

_UNUSED_KEY = ""  # nothing is served while a folder is filled
_DOCUMENTS_AT_ONCE = 1000


def fill(files: Files, contents: Contents) -> None:
    _write_sources(files, contents.corpus)
    write_definitions(files.definitions)
    with (
        closing(CosmosService(files.cosmos, _UNUSED_KEY)) as cosmos,
        closing(SearchService(files.search, _UNUSED_KEY, cosmos)) as search,
    ):
        cosmos.create_containers()
        search.install(rolled_out=contents.stored != "aged")
        if contents.stored != "empty":
            _store_rows(cosmos, search, contents)


def _store_rows(cosmos: CosmosService, search: SearchService, contents: Contents) -> None:
    seeded = Seeded(contents.corpus)
    cosmos.put_many("projects", seeded.projects.values())
    cosmos.put_many("boundaries", seeded.boundaries())
    for container, rows in mirrored_rows(seeded):
        cosmos.put_many(container, rows)
    documents = aged.documents(seeded) if contents.stored == "aged" else seeded.documents()
    while batch := list(islice(documents, _DOCUMENTS_AT_ONCE)):
        cosmos.put_many("documents", (document.row for document in batch))
        cosmos.put_many("chunks", (chunk for document in batch for chunk in document.chunks))
    if contents.stored == "aged":
        for orphan in aged.orphan_index_rows(seeded):
            search.put("chunks", orphan)
        search.put("documents", aged.deleted_document_index_row(seeded))
    search.run_indexers()


def _write_sources(files: Files, corpus: Corpus) -> None:
    _write_json(files.track, corpus.track_projects())
    files.boundaries.mkdir()
    for name, records in corpus.boundaries().items():
        _write_json(files.boundaries / name, records)
    projects, engagement = corpus.eagle_projects(), corpus.engagement()
    with closing(EagleService(files.eagle)) as eagle:
        eagle.put_many("Project", projects)
        eagle.put_many("ProjectNotification", corpus.notifications())
        eagle.put_many("Organization", corpus.organizations())
        eagle.put_many("List", corpus.list_items())
        eagle.put_many("Document", corpus.eagle_documents())
        eagle.put_many("RecentActivity", engagement.updates())
        eagle.put_many("CommentPeriod", engagement.periods())
        eagle.put_many("Comment", engagement.comments())
        eagle.config = _config(projects[0]["_id"])


def _config(featured_project: str) -> Row:
    return {
        "ENVIRONMENT": "sandbox",
        "BANNER_COLOUR": "green",
        "LOG_LEVEL": 0,
        "API_PATH": "/api",
        "ADMIN_PATH": "/admin/",
        "CONTENT_SEARCH": True,
        "SHOW_SURVEY_BANNER": False,
        "SURVEY_URL": "",
        "EAGLE_ANALYTICS_URL": None,
        "EXTENDED_PROJECT_PAGES": {featured_project: "featured-project"},
        "KEYCLOAK_CLIENT_ID": "staff-console",  # not one of the public keys
    }


def _write_json(path: Path, records: list[Row]) -> None:
    path.write_bytes(orjson.dumps(records, option=orjson.OPT_INDENT_2))
