"""All that the public is served besides projects and documents: the mirrors, the other children and the boundaries."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from ops.demi.children import named_parent_ids, root_parents
from ops.demi.sources import read_boundaries
from ops.errors import Failed
from ops.jobs.verify import problems
from ops.jobs.verify.boundaries import compare_boundaries
from ops.jobs.verify.children import examine_children, examine_loose_rows
from ops.jobs.verify.eagle import EagleView
from ops.jobs.verify.findings import Diagnosis
from ops.jobs.verify.mirrors import MirrorComparison
from ops.model.mirrors import COMMENTS, MIRRORED_CONTAINERS, MIRRORS, NOTIFICATIONS, PERIODS, UPDATES, Mirror, mirror_of
from ops.model.parents import Parents
from ops.model.rows import CHILD_CONTAINERS, Row
from ops.model.selection import Named, Selection
from ops.runs.run import Run

CONTAINERS = tuple(dict.fromkeys((*MIRRORED_CONTAINERS, *CHILD_CONTAINERS, "boundaries")))


class OtherRows:
    def __init__(
        self, run: Run, view: EagleView | None, mirrors: MirrorComparison | None, *, reads_comments: bool
    ) -> None:
        """Without `mirrors`, the rows are compared only with each other."""
        self._services = run.services
        self._view = view
        self.mirrors = mirrors
        self._reads_comments = reads_comments
        self._unread: dict[str, str] = {}
        self.named: dict[str, list[tuple[str, Row]]] = {}  # by id, the container and row of each that a selector names
        self.parent_ids: set[str] = set()  # the projects, and whatever else a child names as its parent
        self._boundary_ids: set[str] = set()
        self._boundaries_checked = 0

    @property
    def unknown(self) -> dict[str, str]:
        """By what couldn't be compared, why not."""
        failures = self.mirrors.failures if self.mirrors else {}
        return {f"the {mirror.name}": why for mirror, why in failures.items()} | self._unread

    @property
    def met(self) -> set[str]:
        """The selectors' ids that DEMI or a source has."""
        return {*self.named, *self._boundary_ids, *(self.mirrors.served_ids if self.mirrors else ())}

    @property
    def checked(self) -> int | None:
        """How many rows were compared with their source. None if none was read."""
        return self.mirrors.checked.total() + self._boundaries_checked if self.mirrors else None

    def find_named(self, ids: Collection[str], containers: Collection[str] = CONTAINERS) -> None:
        """Look in each container for these ids, which name no project or document."""
        for name in containers if ids else ():
            container = self._services.container(name)
            for row in container.among("id", sorted(ids)) if container.exists() else ():
                self.named.setdefault(row["id"], []).append((name, row))

    def look(self, selection: Selection, parents: Parents, unknown_ids: Collection[str]) -> list[Diagnosis]:
        """Examine the selected rows. `unknown_ids` are chosen ids that DEMI lacks, which any source may have."""
        named = [each for rows in self.named.values() for each in rows if selection.chooses(*each)]
        mirrors = {mirror for each in named if (mirror := mirror_of(*each))}
        if selection.chosen is None or unknown_ids:
            mirrors |= set(MIRRORS) - {COMMENTS}
        elif selection.chosen.parents:
            mirrors |= {NOTIFICATIONS, UPDATES, PERIODS}
        if self._reads_comments and PERIODS in mirrors:
            mirrors.add(COMMENTS)
        # No seed could widen a child again, so none is capped for want of a project that a seed will bring.
        to_come = {row["id"] for row in self._view.registry.projects if row["isPublished"]} if self._view else set()
        self.parent_ids = {*parents.projects, *(named_parent_ids(self._services) - to_come)}
        walked = {id for id in self.parent_ids if selection.admits("projects", {"id": id})} | self._roots_of(named)
        reads_boundaries = selection.chosen is None or unknown_ids or any(name == "boundaries" for name, _ in named)
        boundaries = list(self._compare_boundaries(selection)) if reads_boundaries and self.mirrors else []
        diagnoses = self._examine(mirrors, selection, parents, walked)
        if COMMENTS not in mirrors:
            diagnoses = self._with_comments_that_a_cascade_would_show(diagnoses, selection)
        loose = examine_loose_rows(self._services) if selection.chosen is None else ()
        return [
            *diagnoses,
            *boundaries,
            *(Diagnosis(each) for each in loose if not selection.excludes(each.container, {"id": each.id})),
        ]

    def look_again(self, rows: list[tuple[str, Row]], selection: Selection, parents: Parents) -> list[Diagnosis]:
        """Examine just these rows once more, each given with its container."""
        mirrors = {mirror for each in rows if (mirror := mirror_of(*each))} - self._not_compared()
        ids = {row["id"] for _, row in rows}
        chosen = Named(rows=frozenset(ids | {row["periodId"] for name, row in rows if name == "comments"}))
        diagnoses = self._examine(mirrors, replace(selection, chosen=chosen), parents, self._roots_of(rows))
        return [each for each in diagnoses if each.finding.id in ids]

    def _with_comments_that_a_cascade_would_show(self, found: list[Diagnosis], selection: Selection) -> list[Diagnosis]:
        """Add the comments that Eagle denies under a period that awaits a cascade, since we advise one."""
        waiting = {
            each.finding.id
            for each in found
            if each.finding.problem is problems.AWAITS_CASCADE and each.finding.container == PERIODS.container
        }
        if not (waiting and self.mirrors):
            return found
        of_comments = self.mirrors.compare({COMMENTS}, replace(selection, chosen=Named(rows=frozenset(waiting))))
        denied = {each.finding.id: each for each in of_comments if each.changes}
        return [*(each for each in found if each.finding.id not in denied), *denied.values()]

    def _not_compared(self) -> set[Mirror]:
        return {mirror for mirror in MIRRORS if self.mirrors is None or mirror not in self.mirrors.checked}

    def _examine(
        self, mirrors: set[Mirror], selection: Selection, parents: Parents, parent_ids: set[str]
    ) -> list[Diagnosis]:
        of_eagle = self.mirrors.compare(mirrors, selection) if self.mirrors else []
        denied = {(each.finding.container, each.finding.id) for each in of_eagle if each.changes}
        closing, public = (self._view.closing_projects, self._view.public_ids) if self._view else ((), ())
        of_parents = [
            each
            for each in examine_children(self._services, parents, parent_ids, denied, public)
            if selection.chooses(each.finding.container, *each.copies)
            if each.finding.problem is not problems.AWAITS_CASCADE
            or (each.finding.parent not in closing and selection.admits(each.finding.container, *each.copies))
        ]
        # A row that a cascade would raise needs that, and not the app's script.
        waiting = {each.finding.id for each in of_parents if each.finding.problem is problems.AWAITS_CASCADE}
        repeats = {(id, problems.MIRROR_SHOWN_IN_EAGLE.code) for id in waiting}
        return [*(each for each in of_eagle if each.finding.key not in repeats), *of_parents]

    def _roots_of(self, rows: list[tuple[str, Row]]) -> set[str]:
        """Return the projects and notifications that these rows are under."""
        by_container = {name: [row for each, row in rows if each == name] for name in CHILD_CONTAINERS}
        roots = (root_parents(self._services, name, children) for name, children in by_container.items())
        return self.parent_ids.intersection(str(id) for each in roots for id in each.values())

    def _compare_boundaries(self, selection: Selection) -> Iterator[Diagnosis]:
        if not self._services.settings.boundaries_dir:
            return
        try:
            stored = list(self._services.container("boundaries").query("SELECT * FROM c"))
            built = read_boundaries(self._services)
        except Failed as error:
            self._unread["the boundaries"] = str(error)
            return
        self._boundary_ids = {row["id"] for row in built}
        self._boundaries_checked = sum(selection.admits("boundaries", row) for row in stored)
        for finding in compare_boundaries(stored, built):
            if selection.admits("boundaries", {"id": finding.id}):
                yield Diagnosis(finding)
