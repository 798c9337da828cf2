"""The backup's steps. With --forget, the same steps erase text from the store instead."""

from __future__ import annotations

from ops.backups.archive import Archive
from ops.backups.stores import open_store
from ops.jobs.backup.account import BackupOutcome
from ops.jobs.backup.forgetting import Forgetting
from ops.jobs.backup.parameters import BackupParameters
from ops.jobs.backup.saving import Saving
from ops.runs.job import Job, step
from ops.runs.paths import work_folder


class Backup(Job[BackupParameters]):
    name = "backup"
    parameters_type = BackupParameters
    writing_steps = ("save",)
    outcome_type = BackupOutcome
    outcome: BackupOutcome

    def prepare(self) -> None:
        self._place = self.outcome.store = self.parameters.to or str(work_folder() / "backups")
        work = Forgetting if self.parameters.forget else Saving
        self._work = work(self.run, self.parameters, self.outcome)

    @step
    def read_store(self) -> None:
        """Take the store's lock, and check what it has."""
        self._work.read_store(Archive(open_store(self._place, self.run.services)))

    @step
    def save(self) -> None:
        """Save the text that the store lacks, or erase what is to be forgotten."""
        self._work.write()

    @step
    def read_back(self) -> None:
        """Read the new files back. Only then is the manifest written, which makes this a backup."""
        self._work.read_back()

    def summarize(self) -> None:
        self._work.summarize()
