"""Find relinks, in which a row gets another Eagle project or an Eagle id passes between Track rows.

Track's epic_guid is free text, so this can happen, but the app has no code for it. Holds, `vis` dials and children
stay with the row and wouldn't follow their Eagle project, so a relink is made only when the row has none of them.
A first link, or the correction of a guid that matched nothing, isn't a relink.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Final

from ops.model import acl
from ops.model.earlier_formats import parked_holds
from ops.model.project_fields import COPIED, FILL_ONLY, copied_fields
from ops.model.rows import Row
from ops.model.sources import is_block, source
from ops.model.twins import STAFF_DATA, matched_eagle_id
from ops.model.values import as_object, has_value

RELINK_ADVICE = "Correct the guid in Track, or have the app's owners relink it"

Links = Mapping[str, str | None]
"""Track row id -> Eagle id."""

_SET_IN_DEMI: Final = {
    "levelHeldAt": "is held by staff",
    "sealedAt": "is sealed, or was",
    "isDeleted": "is soft-deleted",
    "demiOwnedAt": "is owned by DEMI",
    "vis": "has visibility dials",
    **dict.fromkeys(("staffEditedAt", "tags", *STAFF_DATA), "has staff edits"),
}


@dataclass(frozen=True)
class Relink:
    """Track rows whose links can only change together."""

    stored: Links
    wanted: Links
    eagle_ids: frozenset[str]  # every Eagle id that the rows give up or take

    def describe(self) -> str:
        """Describe the relink, as in "project 1 from a… to b…, and project 3 from b… to none"."""
        moves = (f"project {id} from {old or 'none'} to {self.wanted[id] or 'none'}" for id, old in self.stored.items())
        return ", and ".join(moves)

    def rows_in(self, projects: Mapping[str, Row]) -> list[Row]:
        """Return the relink's stored rows, and any other row that has one of its Eagle ids, such as a twin."""
        return [
            row
            for row in projects.values()
            if row["id"] in self.stored or not self.eagle_ids.isdisjoint([row.get("eagleId"), *parked_holds(row)])
        ]


def ids_with_changed_link(wanted: Links, projects: Mapping[str, Row]) -> list[str]:
    """Return the ids of the Track rows, stored or new, whose link isn't the wanted one."""
    return sorted(id for id, eagle_id in wanted.items() if eagle_id != projects.get(id, {}).get("eagleId"))


def find_relinks(wanted: Links, projects: Mapping[str, Row], with_children: Collection[str]) -> list[Relink]:
    """Group the link changes that are relinks. A row in `with_children` counts as matched, even if it looks blank."""
    parked_ids = {eagle_id for row in projects.values() for eagle_id in parked_holds(row)}
    groups: list[tuple[set[str], set[str]]] = []  # row ids, and their Eagle ids
    relinked = set()
    for id in ids_with_changed_link(wanted, projects):
        row = projects.get(id, {})
        former = matched_eagle_id(row) or (row.get("eagleId") if id in with_children else None)
        if former not in (None, wanted[id]) or parked_holds(row) or wanted[id] in parked_ids:
            relinked.add(id)
        ids, eagle_ids = {id}, {each for each in (former, wanted[id]) if each}
        for other in [group for group in groups if group[1] & eagle_ids]:
            groups.remove(other)
            ids, eagle_ids = ids | other[0], eagle_ids | other[1]
        groups.append((ids, eagle_ids))
    return [
        Relink(
            stored={id: projects.get(id, {}).get("eagleId") for id in sorted(ids)},
            wanted={id: wanted[id] for id in ids},
            eagle_ids=frozenset(eagle_ids),
        )
        for ids, eagle_ids in groups
        if ids & relinked
    ]


def obstacles_on_project(row: Row, relink: Relink) -> Iterator[str]:
    """Yield what on this row blocks the relink, each as a phrase to follow the words "project N"."""
    yield from (what for name, what in _SET_IN_DEMI.items() if row.get(name))
    from_eagle = copied_fields(source(row, "eagle"))
    if any(has_value(row.get(name)) and row[name] != from_eagle.get(name, row[name]) for name in FILL_ONLY):
        yield "has staff edits"
    if row.get("eagleId") in relink.eagle_ids and not acl.is_public(row.get("read")):
        yield "isn't public"
    if row.get("foldedInto") and relink.wanted.get(row["foldedInto"]) != row.get("eagleId"):
        yield f"was folded into project {row['foldedInto']}"
    if parked_holds(row):
        yield "has sources.formerEagle"


def is_listed_document(row: Row, listed: Collection[str]) -> bool:
    """Say whether Eagle lists the document, so that the seed moves it, and it has no hold, seal or soft delete."""
    is_untouched = not any(row.get(name) for name in ("levelHeldAt", "sealedAt", "isDeleted"))
    return row.get("sourceSystem") == "eagle" and row["id"] in listed and is_untouched


def without_eagle_fields(row: Row) -> Row:
    """Return the row without the values of the Eagle project that it gives up."""
    eagle_fields = (*COPIED, "proponentName", "documentPhases", "assessments", "eaglePushedAt")
    kept = {name: value for name, value in row.items() if name not in eagle_fields and not is_block(name)}
    return kept | {"sources": as_object(row.get("sources")) | {"eagle": None}}
