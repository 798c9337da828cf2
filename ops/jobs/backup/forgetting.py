"""Erasing some documents' text from every backup in a store.

The old files go last, once no manifest names them. So every backup is valid at every moment, and a rerun finishes.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ops.backups.archive import Archive, Damaged, Manifest, manifest_name
from ops.backups.catalog import Entry
from ops.errors import Failed, Refused
from ops.jobs.backup.account import ForgetCounters
from ops.jobs.backup.work import Work
from ops.model.ceiling import ceiling
from ops.model.naming import plural
from ops.runs.job import RUN_IT_AGAIN
from ops.runs.selectors import read_ids


class Forgetting(Work):
    def read_store(self, archive: Archive) -> None:
        """Find the text, and check all that the live run needs."""
        run, named = self._run, frozenset(read_ids("forget", str(self._parameters.forget)))
        if archive.header() is None:
            raise Refused(f"{self._place} has no backup, so there is nothing to forget. Check --to.")
        self._open(archive, to_write=run.result.live)
        self._ids = named | self._header.unerased
        self._manifests = manifests = list(map(archive.manifest, archive.numbers()))
        self._check_catalogs()
        self._files, chunks = self._find_text()
        listed = {each.id for manifest in manifests[-1:] for each in archive.entries(manifest.catalog)}
        if unknown := sorted(named - listed - self._header.forgotten - chunks.keys()):
            raise Refused(f"In forget, no backup has a document with the id {', '.join(unknown[:5])}.")
        table = run.table("text_deleted", "Documents whose text is erased", ("Id", "Chunks"))
        for id in sorted(self._ids):
            table.add(id, chunks[id])
        saved = max((each.documents for each in manifests), default=0)
        remedy = f"Nothing was erased. If they should all go, begin again with --max-surplus {len(named)}."
        limit = ceiling(saved, self._parameters.max_surplus)
        run.gate("surplus_text", f"Documents to forget, of {saved:,} saved", len(named), limit=limit, remedy=remedy)
        self._outcome.counters = ForgetCounters(
            forgotten=len(self._ids), chunks_erased=chunks.total(), files=len(self._files), backups=len(manifests)
        )

    def write(self) -> None:
        run, archive = self._run, self._archive
        if not run.may_write:
            return
        run.result.began_writing = True
        run.save()
        header = self._header.model_copy(update={"forgotten": self._header.forgotten | self._ids})
        archive.write_header(header.model_copy(update={"unerased": self._ids}))  # recover obeys it from now on
        self._replacements: dict[str, str] = {}
        for name in self._files:
            if kept := [chunk for chunk in archive.chunks(name) if chunk["documentId"] not in self._ids]:
                self._replacements[name] = archive.write_chunks(kept)
                archive.owners(self._replacements[name])  # read back, before it is the only copy
            run.safe_point()
        archive.rewrite_checkpoints(self._rewritten)
        catalogs = set()
        with run.progress("Backups rewritten", len(self._manifests)) as progress:
            for manifest in self._manifests:
                catalogs.add(self._rewrite(manifest))
                progress.advance()
        for name in [*self._files, *{manifest.catalog for manifest in self._manifests} - catalogs]:
            archive.store.delete(name)
        archive.write_header(header.model_copy(update={"unerased": frozenset()}))

    def read_back(self) -> None:
        """Do nothing: each new file was read back before the old one went."""

    def summarize(self) -> None:
        run, result, counters = self._run, self._run.result, self._outcome.counters
        if isinstance(counters, ForgetCounters) and result.status == "passed":
            result.headline = (
                f"{'Erased' if result.live else 'Would erase'} from every backup in {self._place}: "
                f"{plural(counters.chunks_erased, 'chunk')} of {plural(counters.forgotten, 'document')}."
            )
            if result.live:
                run.suggest(
                    "No later backup saves this text. DEMI, a dump, a journal, and any copy, snapshot, version or "
                    "soft-deleted blob of the store may still have it."
                )
            else:
                run.suggest("This can't be undone. To erase the text:", "backup", "--live", *self._parameters.flags())
        elif result.began_writing:
            result.headline = "The text may still be in some files. Every backup is valid, and recover won't use it."
            run.suggest(RUN_IT_AGAIN, "backup", *self._parameters.flags())

    def _check_catalogs(self) -> None:
        for manifest in self._manifests:
            if not self._archive.is_intact(manifest.catalog):
                raise Failed(
                    f"{Damaged(self._archive.store, manifest.catalog)} Nothing was erased. Put it back, or give up "
                    f"that backup by moving {manifest_name(manifest.number)} away."
                )
            self._run.safe_point()

    def _find_text(self) -> tuple[list[str], Counter[str]]:
        """Return the files that have the text, a killed backup's too, and its chunks by document."""
        files, chunks = [], Counter[str]()
        names = [name for name in self._archive.store.names("chunks") if name.endswith(".parquet")]
        with self._run.progress("Files searched", len(names)) as progress:
            for name in names:
                if found := [id for id in self._owners(name) if id in self._ids]:
                    chunks.update(found)
                    files.append(name)
                progress.advance()
        return files, chunks

    def _owners(self, name: str) -> list[str]:
        try:
            return self._archive.owners(name)
        except Damaged as error:
            raise Failed(f"{error} It may have the text, so mend or delete that file first.") from error

    def _rewritten(self, entry: Entry) -> Entry:
        if entry.id in self._ids:
            return entry.without_text()
        return replace(entry, file=self._replacements.get(entry.file or "", entry.file))

    def _rewrite(self, manifest: Manifest) -> str:
        """Give a backup a catalog without the text, and return that file's name."""
        archive = self._archive
        catalog = archive.write_catalog(map(self._rewritten, archive.entries(manifest.catalog)))
        saved = [entry.saved for entry in archive.entries(catalog) if entry.saved]
        counts = {"catalog": catalog, "documents": len(saved), "chunks": sum(saved)}
        archive.write_manifest(manifest.model_copy(update=counts))
        return catalog
