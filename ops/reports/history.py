"""How the runs in a folder belong together: a dry run, the run that applied it, and the restore of that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ops.engine import Journal
from ops.errors import Refused
from ops.runs.folder import RunFolder
from ops.runs.result import Result

_SELECTORS = ("project", "ids", "exclude")
_LISTS_OF_DELETES = ("planned_deleted", "landed_deleted", "planned_text_deleted", "orphans", "planned_repairs")


class Link(NamedTuple):
    words: str
    run: str  # the other run's folder


def links_between(runs: Mapping[str, Result]) -> dict[str, list[Link]]:
    """By a folder's name, its links to the others."""
    links = defaultdict(list)
    for name, result in sorted(runs.items(), key=lambda run: run[1].started_at):
        if result.live and (plan := _named(runs, result, "plan")):
            links[plan].append(Link("Applied by" if result.status == "passed" else "Apply attempted by", name))
            links[name].append(Link("Reviewed in", plan))
        if result.job == "restore" and (undone := _named(runs, result, "run")):
            words = "Restored by" if result.live else "Restore planned in"
            links[undone].append(Link(words if result.status == "passed" else "Restore attempted by", name))
            links[name].append(Link("Restore of", undone))
    return links


def holds_the_only_text(folder: RunFolder, runs: Mapping[str, Result]) -> bool:
    """Whether the run's journal has text that it deleted, and no restore has put everything back."""
    result = runs[folder.path.name]
    has_deletes = any(table.rows for name, table in result.tables.items() if name in _LISTS_OF_DELETES)
    if not (result.began_writing and has_deletes and Journal.is_in(folder.path)):
        return False
    if any(_is_whole_restore(each) and _named(runs, each, "run") == folder.path.name for each in runs.values()):
        return False
    if folder.is_alive():  # a reader could hold up its writes
        return True
    try:
        with closing(Journal.open(folder.path)) as journal:
            return journal.has_text()
    except Refused:  # what is left of a damaged journal is worth keeping too
        return True


def _is_whole_restore(result: Result) -> bool:
    is_partial = result.warnings or any(result.parameters.get(name) for name in _SELECTORS)
    return result.job == "restore" and result.live and result.status == "passed" and not is_partial


def _named(runs: Mapping[str, Result], result: Result, parameter: str) -> str | None:
    """The run that a parameter names. It is found by its folder's name, since the runs may have been moved."""
    name = Path(result.parameters.get(parameter) or "").name
    return name if name in runs and runs[name].target == result.target else None
