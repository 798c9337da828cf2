"""How runs belong together: a dry run, the live runs that applied it, and the restores of those."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import ValidationError

from ops.engine import EngineOutcome, Journal, Plan
from ops.errors import OpsError, Refused
from ops.runs.folder import RunFolder, runs_in, runs_root
from ops.runs.result import Result

_SELECTORS = ("project", "ids", "exclude")
_LISTS_OF_DELETES = ("planned_deleted", "landed_deleted", "planned_text_deleted", "orphans", "planned_repairs")
_NOT_RESTORED = ("left_alone", "blocked", "overtaken", "withheld", "deferred", "excluded")  # kinds of note


class Relation(StrEnum):
    APPLIED = "Applied by"
    PARTLY_APPLIED = "Partly applied by"
    APPLY_ATTEMPTED = "Apply attempted by"
    REVIEWED = "Reviewed in"
    CONTINUES = "Continues"
    CONTINUED = "Continued by"
    RESTORED = "Restored by"
    PARTLY_RESTORED = "Partly restored by"
    RESTORE_ATTEMPTED = "Restore attempted by"
    RESTORE_PLANNED = "Restore planned in"
    RESTORE_OF = "Restore of"


class Link(NamedTuple):
    relation: Relation
    run: RunFolder
    result: Result  # of that other run
    page: Path


def has_index(folder: RunFolder) -> bool:
    """Say whether the run is in the runs folder. A run that was put elsewhere leaves no index among other files."""
    return folder.path.parent.resolve() == runs_root().resolve()


def page_of(folder: RunFolder) -> Path:
    """Return the file to link to: the report, or the log of a run that has no report."""
    return folder.report_file if folder.report_file.exists() else folder.path / "run.log"


class History:
    """Some runs and the links between them. A run is known by its folder's name, since runs may have been moved."""

    def __init__(self, runs: Iterable[tuple[RunFolder, Result]]) -> None:
        self._runs = {folder.path.name: (folder, result) for folder, result in runs}
        self._links: dict[str, list[tuple[Relation, str]]] = defaultdict(list)
        for folder, result in sorted(self._runs.values(), key=lambda run: run[1].started_at):
            with suppress(ValidationError):  # a damaged outcome costs only that run's links
                self._add_links(folder.path.name, result)

    @classmethod
    def around(cls, folder: RunFolder) -> Self:
        """Read the runs beside this one, those in the runs folder, and those that this one names."""
        result = folder.load()
        named = []
        for path in filter(None, (result.parameters.get("plan"), result.parameters.get("run"))):
            with suppress(OpsError, OSError):
                named.append((RunFolder(Path(path)), RunFolder(Path(path)).load()))
        others = [] if has_index(folder) else runs_in(runs_root())
        return cls([*named, *others, *runs_in(folder.path.parent), (folder, result)])

    def links_of(self, folder: RunFolder) -> list[Link]:
        """Return the run's links to other runs, oldest first."""
        links = self._links.get(folder.path.name, ())
        return [Link(relation, *self._runs[name], page_of(self._runs[name][0])) for relation, name in links]

    def holds_the_only_text(self, folder: RunFolder, result: Result) -> bool:
        """Say whether the run's journal has deleted text that hasn't been put back."""
        has_deletes = any(table.rows for name, table in result.tables.items() if name in _LISTS_OF_DELETES)
        if not (result.began_writing and has_deletes and Journal.is_in(folder.path)):
            return False
        links = self.links_of(folder)
        if any(link.relation is Relation.RESTORED and not _has_selectors(link.result) for link in links):
            return False
        if folder.is_alive():  # a reader could hold up its writes
            return True
        restores = [link.run for link in links if link.relation in (Relation.RESTORED, Relation.PARTLY_RESTORED)]
        try:
            return _has_text_to_put_back(folder, restores)
        except Refused:  # what is left of a damaged journal is worth keeping too
            return True

    def _add_links(self, name: str, result: Result) -> None:
        if result.live and (plan := self._name_of(result.parameters.get("plan"), result)):
            self._link(plan, _how_applied(result), name, Relation.REVIEWED)
        if result.job == "restore" and (undone := self._name_of(result.parameters.get("run"), result)):
            self._link(undone, _how_restored(result, self._runs[undone][1]), name, Relation.RESTORE_OF)
        for each in result.details.get("continues") or ():
            if earlier := self._name_of(each["run"], result):
                self._link(earlier, Relation.CONTINUED, name, Relation.CONTINUES)

    def _link(self, earlier: str, forward: Relation, later: str, backward: Relation) -> None:
        self._links[earlier].append((forward, later))
        self._links[later].append((backward, earlier))

    def _name_of(self, path: str | None, result: Result) -> str | None:
        """Return the name of the run at `path`, if it is known and had the same target as `result`."""
        name = Path(path or "").name
        return name if name in self._runs and self._runs[name][1].target == result.target else None


def _how_applied(live: Result) -> Relation:
    if live.status != "passed":
        return Relation.APPLY_ATTEMPTED
    is_partial = _count_notes(live, "deferred") or live.details.get("narrowsThePlan")
    return Relation.PARTLY_APPLIED if is_partial else Relation.APPLIED


def _how_restored(restore: Result, undone: Result) -> Relation:
    if restore.status != "passed":
        return Relation.RESTORE_ATTEMPTED
    if not restore.live:
        return Relation.RESTORE_PLANNED
    skipped_rows = _has_selectors(restore) and not 0 < _count_landed(undone) <= _count_landed(restore)
    is_partial = skipped_rows or restore.warnings or _count_notes(restore, *_NOT_RESTORED)
    return Relation.PARTLY_RESTORED if is_partial else Relation.RESTORED


def _has_selectors(result: Result) -> bool:
    return any(result.parameters.get(name) for name in _SELECTORS)


def _count_notes(result: Result, *kinds: str) -> int:
    outcome = EngineOutcome.model_validate(result.details)
    books = filter(None, (outcome.planned, outcome.landed))
    return sum(book.count_notes(container, *kinds) for book in books for container in book.notes)


def _count_landed(result: Result) -> int:
    landed = EngineOutcome.model_validate(result.details).landed
    return sum(sum(counts.values()) for counts in landed.actions.values()) if landed else 0


def _has_text_to_put_back(folder: RunFolder, restores: list[RunFolder]) -> bool:
    """Say whether the run deleted chunks, or rows of the chunks index, that none of these passed restores put back."""
    with closing(Journal.open(folder.path)) as journal:
        documents = set(journal.ids_with_text()) - journal.ids_given_text_back()
        index_rows = journal.deleted_index_keys("chunks")
    for restore in restores:
        with closing(Journal.open(restore.path)) as journal, closing(Plan.open(restore.path)) as plan:
            documents -= journal.ids_given_text_back()
            index_rows -= {each.id for each in plan.put_backs() if each.container == "chunks"}
    return bool(documents or index_rows)
