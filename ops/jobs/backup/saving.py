"""Making one backup: from the last one, through the walk, to its manifest and summary."""

from __future__ import annotations

from collections import Counter

from ops.backups.archive import Archive, Damaged, Manifest, manifest_name
from ops.backups.catalog import Catalog
from ops.backups.lost_holds import LostHolds
from ops.clients.bounded import map_in_order
from ops.errors import Failed
from ops.jobs.backup.account import Account, BackupCounters, BackupOutcome
from ops.jobs.backup.listing import current
from ops.jobs.backup.parameters import BackupParameters
from ops.jobs.backup.walk import READERS, Walk
from ops.jobs.backup.work import Work
from ops.model.naming import plural
from ops.runs.run import Run


class Saving(Work):
    def __init__(self, run: Run, parameters: BackupParameters, outcome: BackupOutcome) -> None:
        super().__init__(run, parameters, outcome)
        del run.result.parameters["live"]  # or the report would call a backup a dry run
        run.result.alert_counts = dict.fromkeys(("lacking", "lost", "unsaved", "attention"))

    def read_store(self, archive: Archive) -> None:
        """Begin the catalog with the last backup and any unfinished one, and check their files."""
        self._open(archive, to_write=True)
        run, forgotten = self._run, self._header.forgotten
        try:
            last = archive.newest()
            self._earlier = Catalog(run.resources, archive.entries(last.catalog) if last else ())
        except Damaged as error:
            raise Failed(f"{error} To go on from the backup before it, move the newest manifest away.") from error
        self._outcome.previous = last.number if last else None
        self._number = (self._outcome.previous or 0) + 1
        self._catalog = Catalog(run.resources, (e.without_text() if e.id in forgotten else e for e in self._earlier))
        self._check_files()
        for entries in archive.checkpoints(self._number):
            if archive.is_intact(str(entries[0].file)):
                self._catalog.put(entry for entry in entries if entry.id not in forgotten)
            run.safe_point()

    def write(self) -> None:
        run = self._run
        self._walk = Walk(run, self._archive, self._number, self._catalog, self._header.forgotten, self._damaged)
        if strays := self._walk.save_all():
            run.warn(f"Chunks that came during the backup, or have no documentId, and aren't saved: {strays:,}.")

    def read_back(self) -> None:
        run, archive, walk = self._run, self._archive, self._walk
        catalog = archive.write_catalog(walk.entries())
        damaged = frozenset(file for file in self._damaged if not archive.is_intact(file))  # saving may have mended one
        self._account = Account(run, self._header.forgotten, damaged, is_first=self._outcome.previous is None)
        self._lost_holds = LostHolds(run, walk.listing.restrictions)
        in_new_files: Counter[str] = Counter()
        for entry in archive.entries(catalog):
            copies = walk.listing.copies(entry.id)
            self._account.add(entry, self._earlier.get(entry.id), current(copies))
            if copies:
                self._lost_holds.add(copies, entry.restrictions)
            if entry.file and entry.file not in self._checked:
                in_new_files[entry.file] += entry.saved
        self._require_chunks(in_new_files)
        counters = self._account.close()
        archive.write_manifest(
            Manifest(
                number=self._number,
                environment=run.target.environment,
                account=run.target.account,
                taken_at=run.result.started_at,
                catalog=catalog,
                documents=counters.documents,
                chunks=counters.chunks,
            )
        )
        self._outcome.number = archive.manifest(self._number).number
        counters.chunks_read = walk.chunks_read
        self._outcome.counters = counters
        archive.delete_checkpoints()

    def summarize(self) -> None:
        run, counters = self._run, self._outcome.counters
        if not isinstance(counters, BackupCounters):
            if run.result.status != "refused":
                run.result.headline = "No backup was finished. The earlier ones are as they were."
                run.suggest("Deal with the cause. The next backup resumes:", "backup", *self._parameters.flags())
            return
        run.result.headline = (
            f"Backup {self._number} in {self._place} has {plural(counters.chunks, 'chunk')} of "
            f"{plural(counters.documents, 'document')}. New: {counters.added:,}. Saved again: {counters.replaced:,}. "
            f"No longer in DEMI: {counters.only_in_backup:,}."
        )
        self._say_what_is_wrong(counters)
        self._suggest(counters)
        run.result.alert_counts = {
            "lacking": counters.lacking_text,
            "lost": counters.lost,
            "unsaved": counters.unsaved,
            "attention": len(run.result.attention),
        }

    def _check_files(self) -> None:
        files = sorted({entry.file for entry in self._catalog if entry.file})
        damaged = []
        with self._run.progress("Saved files checked", len(files)) as progress:
            for file, is_intact in zip(files, map_in_order(self._archive.is_intact, files, READERS), strict=True):
                if not is_intact:
                    damaged.append(file)
                progress.advance()
        self._checked, self._damaged = frozenset(files), frozenset(damaged)
        if damaged:
            self._run.call_attention(
                f"Files of the last backup that are missing or damaged: {len(damaged):,}, such as {damaged[0]}. "
                "Their text is saved again, where DEMI still has it."
            )

    def _require_chunks(self, expected: Counter[str]) -> None:
        """Fail unless each of these files reads back with that many chunks."""
        archive = self._archive
        with self._run.progress("Files read back", len(expected)) as progress:
            for file, owners in zip(expected, map_in_order(archive.owners, expected, READERS), strict=True):
                if len(owners) < expected[file]:
                    raise Damaged(archive.store, file)
                progress.advance()

    def _say_what_is_wrong(self, counters: BackupCounters) -> None:
        run, account = self._run, self._account
        self._outcome.takedowns = self._lost_holds.call_attention()
        if account.in_damaged_files:
            run.call_attention(
                f"Documents whose last whole copy is in a missing or damaged file: {len(account.in_damaged_files):,}. "
                "Put that file back. If it is gone for good, --forget them."
            )
        if counters.lost:  # a purge resets the claim too, so these may lack nothing
            run.call_attention(f"Documents that have lost chunks since the last backup: {counters.lost:,}.")
        if counters.lacking_text:
            run.call_attention(
                f"Documents that claim text that they lack: {counters.lacking_text:,}. "
                f"The backup has the whole text of {account.recoverable:,}."
            )
        if account.shortened:
            run.call_attention(
                f"Documents saved again with fewer chunks: {account.shortened:,}. If a recover did that, restore it. "
                f"Their earlier text is in --from {self._place}/{manifest_name(self._number - 1)}"
            )
        if account.unsaved_again:
            run.call_attention(
                f"Documents whose text wasn't saved whole twice running: {account.unsaved_again:,}. "
                "Their chunks don't match their claim, so have them extracted again."
            )
        elif counters.unsaved:
            run.warn(f"Documents whose text isn't saved whole: {counters.unsaved:,}. The next backup tries again.")
        if account.forgotten_in_demi:
            run.warn(
                f"Forgotten documents whose text DEMI still has, or claims: {len(account.forgotten_in_demi):,}. "
                "Delete them in the app, or take them down, so that recover can't give them text from the index."
            )
        if self._header.unerased:
            run.call_attention("A forget was cut off, so the store may still have that text.")

    def _suggest(self, counters: BackupCounters) -> None:
        run, account = self._run, self._account
        if unerased := ",".join(sorted(self._header.unerased)):
            run.suggest("To finish the forget:", "backup", "--to", self._place, "--forget", unerased, "--live")
        elif counters.lacking_text or counters.lost:
            # The index knows of no forget and no lost hold.
            is_index_safe = not (account.forgotten_in_demi or self._lost_holds.table)
            tries_the_index = is_index_safe and not (account.recoverable or counters.lost)
            source = () if tries_the_index else ("--from", self._place)
            run.suggest("To see what can be brought back:", "recover", *source)
