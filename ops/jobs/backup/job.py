"""The backup's steps. With --forget, the same steps erase text from the store instead."""

from __future__ import annotations

from collections import Counter
from typing import Self

from pydantic import Field, model_validator

from ops.backups.archive import Archive, Damaged, Header, Manifest
from ops.backups.catalog import Catalog
from ops.backups.stores import Place, open_store
from ops.clients.bounded import map_in_order
from ops.errors import Failed, Refused
from ops.jobs.backup.account import Account, BackupCounters, BackupOutcome, ForgetCounters
from ops.jobs.backup.forgetting import Forgetting
from ops.jobs.backup.walk import READERS, Walk
from ops.model.ceiling import ceiling
from ops.model.naming import plural
from ops.runs.job import RUN_IT_AGAIN, Job, step
from ops.runs.parameters import MaxSurplus, Parameters, Switch
from ops.runs.paths import work_folder
from ops.runs.selectors import Ids, read_ids


class BackupParameters(Parameters):
    to: Place | None = Field(default=None, description="A folder, or a Blob container's URL. Defaults to backups/.")
    forget: Ids | None = Field(
        default=None, description="Save nothing, and erase these documents' text from every backup there."
    )
    live: Switch = Field(default=False, description="With forget, erase. Otherwise only say what would be erased.")
    max_surplus: MaxSurplus = None

    @model_validator(mode="after")
    def _only_a_forget_is_live(self) -> Self:
        if (self.live or self.max_surplus) and self.forget is None:
            raise ValueError("live and max_surplus are only for forget. A backup always saves")
        return self

    @property
    def is_live(self) -> bool:
        return self.live


class Backup(Job[BackupParameters]):
    name = "backup"
    parameters_type = BackupParameters
    writing_steps = ("save",)
    outcome_type = BackupOutcome
    outcome: BackupOutcome

    def prepare(self) -> None:
        forget = self.parameters.forget
        self._to_forget = frozenset(read_ids("forget", forget) if forget else ())
        self._place = self.outcome.store = self.parameters.to or str(work_folder() / "backups")
        if not forget:
            del self.result.parameters["live"]  # or the report would call a backup a dry run
            self.result.alert_counts = dict.fromkeys(("lacking", "lost", "unsaved"))

    @step
    def read_store(self) -> None:
        """Take the store's lock, and check what it has."""
        run, store = self.run, open_store(self._place, self.run.services)
        self._archive = Archive(store)
        if self._to_forget and self._archive.header() is None:
            raise Refused(f"{self._place} has no backup, so there is nothing to forget. Check --to.")
        if self.result.live or not self._to_forget:
            store.require_private()
            run.resources.enter_context(store.locked())
        self._header = self._own_header()
        if self._to_forget:
            self._find_text_to_forget()
        else:
            self._read_what_is_saved()

    @step
    def save(self) -> None:
        """Save the text that the store lacks, or erase what is to be forgotten."""
        if not self._to_forget:
            self._walk = Walk(self.run, self._archive, self._number, self._catalog, self._header.forgotten)
            if strays := self._walk.save_all():
                self.run.warn(
                    f"Chunks that came during the backup, or have no documentId, and aren't saved: {strays:,}."
                )
        elif self.run.may_write:
            self.result.began_writing = True
            self.run.save()
            self._forgetting.erase()

    @step
    def read_back(self) -> None:
        """Read the new files back. Only then is the manifest written, which makes this a backup."""
        if self._to_forget:
            return
        archive, target = self._archive, self.run.target
        catalog = archive.write_catalog(self._walk.entries())
        account = Account(self.run, self._header.forgotten, is_first=self.outcome.previous is None)
        expected: dict[str, int] = Counter()
        for entry in archive.entries(catalog):
            account.add(entry, self._earlier.get(entry.id), self._walk.row(entry.id))
            if entry.file and entry.file not in self._checked:
                expected[entry.file] += entry.chunks
        with self.run.progress("Files read back", len(expected)) as progress:
            for file, owners in zip(expected, map_in_order(archive.owners, expected, READERS), strict=True):
                if len(owners) < expected[file]:
                    raise Damaged(archive.store, file)
                progress.advance()
        counters = account.counters
        archive.write_manifest(
            Manifest(
                number=self._number,
                environment=target.environment,
                account=target.account,
                taken_at=self.result.started_at,
                catalog=catalog,
                documents=counters.documents,
                chunks=counters.chunks,
            )
        )
        self.outcome.number = archive.manifest(self._number).number
        counters.chunks_read = self._walk.chunks_read
        self.outcome.counters, self._account = counters, account
        archive.delete_checkpoints()

    def summarize(self) -> None:
        counters, result = self.outcome.counters, self.result
        if isinstance(counters, BackupCounters):
            self._summarize_backup(counters)
        elif counters and result.status == "passed":
            self._summarize_forgetting(counters)
        elif result.began_writing:
            result.headline = "The text may still be in some files. Every backup is valid, and recover won't use it."
            self.run.suggest(RUN_IT_AGAIN, self.name, *self.parameters.flags())
        elif not self._to_forget and result.status != "refused":
            result.headline = "No backup was finished. The earlier ones are as they were."
            self.run.suggest("Deal with the cause. The next backup resumes:", self.name, *self.parameters.flags())

    def _own_header(self) -> Header:
        """Return the store's header, or give a new store one. Refuse another environment's store."""
        target = self.run.target
        ours = Header(environment=target.environment, database=target.settings.cosmos_nosql_database)
        header = self._archive.header()
        if header is None:
            self._archive.write_header(ours)
        elif (header.environment, header.database) != (ours.environment, ours.database):
            raise Refused(
                f"{self._place} has the backups of {header.environment} (database {header.database}), and this run is "
                f"for {ours.environment} (database {ours.database}). Give each its own --to."
            )
        return header or ours

    def _read_what_is_saved(self) -> None:
        """Begin the catalog with the last backup and any unfinished one, without the text whose file is damaged."""
        run, archive = self.run, self._archive
        try:
            last = archive.newest()
            self._earlier = Catalog(run.resources, archive.entries(last.catalog) if last else ())
        except Damaged as error:
            raise Failed(f"{error} To go on from the backup before it, move the newest manifest away.") from error
        self.outcome.previous = last.number if last else None
        self._number = (self.outcome.previous or 0) + 1
        self._catalog = catalog = Catalog(run.resources, self._earlier)
        files = sorted({entry.file for entry in catalog if entry.file})
        self._checked: set[str] = set()
        with run.progress("Saved files checked", len(files)) as progress:
            for file, is_intact in zip(files, map_in_order(archive.is_intact, files, READERS), strict=True):
                if is_intact:
                    self._checked.add(file)
                progress.advance()
        if damaged := sorted(set(files) - self._checked):
            run.call_attention(
                f"Files of the last backup that are missing or damaged: {len(damaged):,}, such as {damaged[0]}. "
                "Their text is saved again, where DEMI still has it."
            )
        unusable = [e for e in catalog if e.file and (e.file not in self._checked or e.id in self._header.forgotten)]
        catalog.put(entry.without_text() for entry in unusable)
        for entries in archive.checkpoints(self._number):
            if archive.is_intact(str(entries[0].file)):
                catalog.put(entry for entry in entries if entry.id not in self._header.forgotten)
            run.safe_point()

    def _find_text_to_forget(self) -> None:
        run = self.run
        self._forgetting = found = Forgetting(run, self._archive, self._header, self._to_forget)
        if found.unknown:
            raise Refused(f"In forget, no backup has a document with the id {', '.join(found.unknown[:5])}.")
        table = run.table("text_deleted", "Documents whose text is erased", ("Id", "Chunks"))
        for id in sorted(found.ids):
            table.add(id, found.chunks[id])
        saved, count = max((each.documents for each in found.manifests), default=0), len(self._to_forget)
        remedy = f"Nothing was erased. If they should all go, begin again with --max-surplus {count}."
        limit = ceiling(saved, self.parameters.max_surplus)
        run.gate("surplus_text", f"Documents to forget, of {saved:,} saved", count, limit=limit, remedy=remedy)
        self.outcome.counters = ForgetCounters(
            forgotten=len(found.ids),
            chunks_erased=found.chunks.total(),
            files=len(found.files),
            backups=len(found.manifests),
        )

    def _summarize_forgetting(self, counters: ForgetCounters) -> None:
        self.result.headline = (
            f"{'Erased' if self.result.live else 'Would erase'} from every backup in {self._place}: "
            f"{plural(counters.chunks_erased, 'chunk')} of {plural(counters.forgotten, 'document')}."
        )
        if self.result.live:
            self.run.suggest(
                "No later backup saves this text. DEMI, a dump, a journal, and any copy, snapshot, version or "
                "soft-deleted blob of the store may still have it."
            )
        else:
            self.run.suggest("This can't be undone. To erase the text:", self.name, "--live", *self.parameters.flags())

    def _summarize_backup(self, counters: BackupCounters) -> None:
        run, account = self.run, self._account
        self.result.headline = (
            f"Backup {self._number} in {self._place} has {plural(counters.chunks, 'chunk')} of "
            f"{plural(counters.documents, 'document')}. New: {counters.added:,}. Saved again: {counters.replaced:,}. "
            f"No longer in DEMI: {counters.only_in_backup:,}."
        )
        self.result.alert_counts = {
            "lacking": counters.lacking_text,
            "lost": counters.lost,
            "unsaved": counters.unsaved,
        }
        if counters.unsaved:
            run.warn(f"Documents whose text isn't saved whole: {counters.unsaved:,}. The next backup tries again.")
        if account.still_stored:
            run.warn(
                f"Forgotten documents whose text is still in DEMI, and isn't saved: {len(account.still_stored):,}."
            )
        if counters.lost:  # a purge resets the claim too, so these may lack nothing
            run.call_attention(f"Stored documents that have lost chunks since the last backup: {counters.lost:,}.")
        if counters.lacking_text:
            run.call_attention(
                f"Documents that claim text that they lack: {counters.lacking_text:,}. "
                f"The backup has the whole text of {account.recoverable:,}."
            )
        if unerased := ",".join(sorted(self._header.unerased)):
            run.call_attention("A forget was cut off, so the store may still have that text.")
            run.suggest("To finish it:", self.name, "--to", self._place, "--forget", unerased, "--live")
        elif counters.lacking_text or counters.lost:
            source = ("--from", self._place) if account.recoverable or counters.lost else ()
            run.suggest("To see what can be brought back:", "recover", *source)
