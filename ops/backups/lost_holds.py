"""The holds and seals that a backup shows and DEMI has lost, with the takedowns that hide their rows again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ops.model import acl
from ops.model.naming import ROW_COLUMNS, row_cells
from ops.model.recovery import row_to_name
from ops.model.restrictions import Restriction, Restrictions
from ops.model.rows import Row
from ops.runs.files import replace_file
from ops.runs.run import Run

MAX_IDS_IN_A_COMMAND = 2  # more go in a file, since a closing line is clipped


class LostHolds:
    def __init__(self, run: Run, restrictions: Restrictions) -> None:
        self._run = run
        self._restrictions = restrictions
        self._to_take_down: defaultdict[str, set[str]] = defaultdict(set)  # by --level
        self.table = run.table("lost_holds", "Holds and seals that DEMI has lost", (*ROW_COLUMNS, "Lost", "Since"))

    def add(self, copies: Sequence[Row], saved: Sequence[Restriction]) -> None:
        """List those of a stored document's saved holds and seals that are lost."""
        restrictions, project_id = self._restrictions, str(copies[0].get("projectId"))
        for lost in (each for each in restrictions.lost(saved, copies) if each.kind != "soft delete"):
            self.table.add(*row_cells("documents", row_to_name(copies, restrictions, saved)), str(lost), lost.since)
            name, level = ("staff", acl.STAFF) if lost.level >= acl.STAFF else ("team", acl.TEAM)
            own = (each for each in restrictions.in_place(copies) if each.on == "document")
            if lost.on == "project" and lost.kind == "hold" and project_id in restrictions.projects:
                self._to_take_down[name].add(project_id)
            elif not any(each.kind != "soft delete" and each.level <= level for each in own):
                self._to_take_down[name].add(copies[0]["id"])

    def call_attention(self) -> list[str]:
        """Call attention to each takedown that is due, and return their commands."""
        commands = [self._takedown(level, sorted(ids)) for level, ids in sorted(self._to_take_down.items())]
        for command in commands:
            self._run.call_attention(f"DEMI has lost holds that the backup shows. To put them back: {command}")
        return commands

    def _takedown(self, level: str, ids: list[str]) -> str:
        named = ",".join(ids)
        if len(ids) > MAX_IDS_IN_A_COMMAND:
            replace_file(file := self._run.folder.path / f"lost_{level}.ids", "\n".join([*ids, ""]).encode())
            named = str(file)
        return self._run.command("takedown", "--ids", named, "--reason", "Lost hold", "--level", level, "--live")
