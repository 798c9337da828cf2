"""What saving and forgetting share: the steps, and the store's lock and header."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ops.backups.archive import Archive, Header
from ops.errors import Refused
from ops.jobs.backup.account import BackupOutcome
from ops.jobs.backup.parameters import BackupParameters
from ops.runs.run import Run


class Work(ABC):
    def __init__(self, run: Run, parameters: BackupParameters, outcome: BackupOutcome) -> None:
        self._run = run
        self._parameters = parameters
        self._outcome = outcome
        self._place = outcome.store

    @abstractmethod
    def read_store(self, archive: Archive) -> None: ...

    @abstractmethod
    def write(self) -> None: ...

    @abstractmethod
    def read_back(self) -> None: ...

    @abstractmethod
    def summarize(self) -> None: ...

    def _open(self, archive: Archive, *, to_write: bool) -> None:
        self._archive = archive
        if to_write:
            archive.store.require_private()
            self._run.resources.enter_context(archive.store.locked())
        self._header = self._own_header()

    def _own_header(self) -> Header:
        """Return the store's header, or give a new store one. Refuse another environment's store."""
        target = self._run.target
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
