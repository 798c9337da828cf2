"""Erasing some documents' text from every backup in a store.

The old files go last, once no manifest names them. So every backup is valid at every moment, and a rerun finishes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ops.backups.archive import Archive, Damaged, Header, Manifest
from ops.backups.catalog import Entry
from ops.errors import Failed
from ops.runs.run import Run


class Forgetting:
    def __init__(self, run: Run, archive: Archive, header: Header, ids: frozenset[str]) -> None:
        """Find the text. Every file is read, since a killed backup's may have some that no manifest names."""
        self._run = run
        self._archive = archive
        self._header = header.model_copy(update={"forgotten": header.forgotten | ids})
        self.ids = ids | header.unerased
        self.chunks: Counter[str] = Counter()  # by document
        self.files: list[str] = []
        self.manifests = list(map(archive.manifest, archive.numbers()))
        names = [name for name in archive.store.names("chunks") if name.endswith(".parquet")]
        with run.progress("Files searched", len(names)) as progress:
            for name in names:
                if found := [id for id in self._owners(name) if id in self.ids]:
                    self.chunks.update(found)
                    self.files.append(name)
                progress.advance()
        listed = {each.id for manifest in self.manifests[-1:] for each in archive.entries(manifest.catalog)}
        self.unknown = sorted(ids - listed - header.forgotten - self.chunks.keys())

    def erase(self) -> None:
        archive = self._archive
        archive.write_header(self._header.model_copy(update={"unerased": self.ids}))  # recover obeys it from now on
        replacements = {}
        for name in self.files:
            if kept := [chunk for chunk in archive.chunks(name) if chunk["documentId"] not in self.ids]:
                replacements[name] = archive.write_chunks(kept)
                archive.owners(replacements[name])  # read back, before it is the only copy
            self._run.safe_point()
        catalogs = set()
        with self._run.progress("Backups rewritten", len(self.manifests)) as progress:
            for manifest in self.manifests:
                catalogs.add(self._rewrite(manifest, replacements))
                progress.advance()
        for name in [*self.files, *{manifest.catalog for manifest in self.manifests} - catalogs]:
            archive.store.delete(name)
        archive.write_header(self._header.model_copy(update={"unerased": frozenset()}))

    def _owners(self, name: str) -> list[str]:
        try:
            return self._archive.owners(name)
        except Damaged as error:
            raise Failed(f"{error} It may have the text, so mend or delete that file first.") from error

    def _rewrite(self, manifest: Manifest, replacements: dict[str, str]) -> str:
        """Give a backup a catalog without the text, and return that file's name."""

        def entries() -> Iterator[Entry]:
            for entry in self._archive.entries(manifest.catalog):
                moved = replace(entry, file=replacements.get(entry.file or "", entry.file))
                yield entry.without_text() if entry.id in self.ids else moved

        catalog = self._archive.write_catalog(entries())
        saved = [entry.chunks for entry in self._archive.entries(catalog) if entry.chunks]
        counts = {"catalog": catalog, "documents": len(saved), "chunks": sum(saved)}
        self._archive.write_manifest(manifest.model_copy(update=counts))
        return catalog
