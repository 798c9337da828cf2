"""The sandboxes that the benchmarks run on. Each is built once, and copied for any run that writes."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from filelock import FileLock
from pydantic import BaseModel

from benchmarks.prose import chunk_text
from ops.clients.bounded import batched
from ops.sandbox import Corpus, Sandbox
from ops.sandbox.corpus.draw import REAL_PROJECTS
from ops.sandbox.mirrored import mirrored_rows
from ops.sandbox.seeded import LIST_ID_FIELDS, Document, Seeded, stamp

FORMAT = 3  # part of each folder's name. Raise it when what is built changes
REAL_DOCUMENTS = 60_661
CHUNKS_PER_DOCUMENT = 18.7  # makes 1.13 million
SURPLUS_EVERY = 1000
SAMPLE = 1 / 10  # of the corpus, for a baseline that costs the same for each document

Wear = Callable[[Document], list[Document]]


class Census(BaseModel):
    """What was built, so that a run can be held to the work that it should have done."""

    served: int  # documents in Eagle, those without a parent included
    documents: int = 0  # in DEMI, the surplus included
    surplus: int = 0
    chunks: int = 0
    unseeded: int = 0  # documents that a seed would create

    @property
    def with_a_parent(self) -> int:
        return self.documents - self.surplus + self.unseeded


@dataclass(frozen=True)
class Built:
    folder: Path
    census: Census

    @contextmanager
    def copy(self) -> Iterator[Built]:
        with TemporaryDirectory(prefix="copy-", dir=self.folder.parent) as folder:
            shutil.copytree(self.folder, folder, dirs_exist_ok=True)
            yield replace(self, folder=Path(folder))


@dataclass(frozen=True)
class Corpora:
    work: Path
    scale: float

    def current(self) -> Built:
        """DEMI agrees with Eagle, and has no chunks."""
        return self._built("current", self._corpus(1), lambda document: [document])

    def outdated(self, times: float = 1) -> Built:
        """Every document has another name in Eagle, and one in a thousand more has gone from there."""
        return self._built("outdated", self._corpus(times), _outdate)

    def stamped(self, times: float = 1) -> Built:
        """Every layer agrees: Eagle, the rows, their chunks and the indexes."""
        return self._built("stamped", self._corpus(times, CHUNKS_PER_DOCUMENT), lambda document: [document])

    def with_long_text(self, times: float = 1) -> Built:
        """As `stamped`, with chunks of a realistic 3 KB."""
        return self._built("long-text", self._corpus(times, CHUNKS_PER_DOCUMENT), _lengthen)

    def with_lost_text(self) -> Built:
        """Each document claims its chunks, and neither Cosmos nor search has one."""
        return self._built("lost-text", self._corpus(1, CHUNKS_PER_DOCUMENT), lambda each: [replace(each, chunks=[])])

    def unstamped(self, times: float = 1) -> Built:
        """The index is rolled out, and no chunk has its parent fields."""
        return self._built("unstamped", self._corpus(times, CHUNKS_PER_DOCUMENT), _unstamp)

    def without_list_ids(self, times: float) -> Built:
        """The documents have their List labels, and neither they nor their chunks have the ids."""
        return self._built("without-list-ids", self._corpus(times, CHUNKS_PER_DOCUMENT), _forget_list_ids)

    def empty(self, times: float) -> Built:
        """DEMI has never been seeded."""
        return self._built("empty", self._corpus(times), None)

    def _corpus(self, times: float, chunks_per_document: float = 0) -> Corpus:
        share = self.scale * times
        projects = min(REAL_PROJECTS, max(Corpus.projects, round(REAL_PROJECTS * share)))
        documents = max(round(REAL_DOCUMENTS * share), 1)
        return Corpus(documents, projects, chunks_per_document=chunks_per_document, largest_project_share=0.2)

    def _built(self, name: str, corpus: Corpus, wear: Wear | None) -> Built:
        folder = self.work / f"{name}-{corpus.documents}-v{FORMAT}"
        census = folder / "census.json"
        with FileLock(f"{folder}.lock"):  # two benchmarks may want it at once
            if not census.exists():
                print(f"Building {folder}: {asdict(corpus)}", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                census.write_text(_fill(folder, corpus, wear).model_dump_json())
        return Built(folder, Census.model_validate_json(census.read_bytes()))


def _fill(folder: Path, corpus: Corpus, wear: Wear | None) -> Census:
    seeded, census = Seeded(corpus), Census(served=corpus.documents)
    with Sandbox(folder, corpus, "empty") as sandbox:
        if wear is None:
            return Census(served=corpus.documents, unseeded=sum(1 for _ in seeded.documents()))
        sandbox.cosmos.put_many("projects", seeded.projects.values())
        sandbox.cosmos.put_many("boundaries", seeded.boundaries())
        for container, rows in mirrored_rows(seeded):
            sandbox.cosmos.put_many(container, rows)
        for batch in batched(seeded.documents(), 1000):
            stored = [worn for document in batch for worn in wear(document)]
            sandbox.cosmos.put_many("documents", (document.row for document in stored))
            sandbox.cosmos.put_many("chunks", (chunk for document in stored for chunk in document.chunks))
            census.documents += len(stored)
            census.surplus += len(stored) - len(batch)
            census.chunks += sum(len(document.chunks) for document in stored)
        sandbox.search.run_indexers()
    return census


def _outdate(document: Document) -> list[Document]:
    row = document.row
    row["displayName"] += " superseded"
    row["displayNameSort"] += " superseded"
    if document.number % SURPLUS_EVERY or not row["isPublished"]:
        return [document]
    gone = f"f{document.number:023x}"  # Eagle can't deny an id that reads as a number
    return [document, replace(document, row=row | {"id": gone, "eagleId": gone})]


def _lengthen(document: Document) -> list[Document]:
    random = Random(document.number)
    return [replace(document, chunks=[chunk | {"content": chunk_text(random)} for chunk in document.chunks])]


def _forget_list_ids(document: Document) -> list[Document]:
    document.row |= dict.fromkeys(LIST_ID_FIELDS)
    return _unstamp(document)


def _unstamp(document: Document) -> list[Document]:
    fields = stamp(document.row)
    document.chunks = [{name: chunk[name] for name in chunk if name not in fields} for chunk in document.chunks]
    return [document]
