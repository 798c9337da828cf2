"""What each layer holds of one row, and who can see it, in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ops.demi.layers import Layers
from ops.jobs.verify.eagle import EagleView
from ops.model import acl
from ops.model.chunks import current_copy, is_flagged, version_of
from ops.model.documents import own_read, parent_ref
from ops.model.exposure import audience
from ops.model.naming import row_cells, visibility
from ops.model.origin import (
    can_be_looked_up,
    eagle_id,
    is_notification_id,
    is_object_id,
    is_owned_by_eagle,
    is_update_image,
)
from ops.model.rows import Row

UNKNOWN = "unknown"
MAX_NAME = 80


def title(layers: Layers) -> str:
    container = "notifications" if _is_a_notification(layers) else layers.container
    kind, id, name, _ = row_cells(container, layers.rows[0] if layers.copies else {"id": layers.id})
    return f"{kind.capitalize()} {id}" + (f" “{_one_line(name)}”" if name else "")


def layers_of(layers: Layers, parent: Layers | None, view: EagleView | None) -> dict[str, str]:
    index = f"{layers.container.capitalize()} index"
    held = {"Eagle": _in_eagle(layers, view), "Row": "; and ".join(map(_row, layers.copies)) or "none"}
    if layers.container == "projects":
        return held | {index: _in_the_index(layers.indexed)}
    if layers.copies:
        held["Parent"] = _parent(current_copy(layers.copies), parent, view)
    return held | {
        "Chunks": _chunks(layers.chunks or []),
        index: _in_the_index(layers.indexed),
        "Chunks index": UNKNOWN if layers.indexed_chunks is None else _by_level(layers.indexed_chunks),
    }


def seen_by(layers: Layers, parent: Layers | None) -> str:
    """Say who can open the row and why, and who finds it in search."""
    if _is_a_notification(layers):
        return "It has no row in DEMI, and its documents have their own level while Eagle serves it."
    found = UNKNOWN if layers.indexed is None else visibility(layers.indexed[0]) if layers.indexed else "nobody"
    if layers.indexed_chunks:  # search checks each hit's document
        hits, documents = (
            acl.widest([row.get("read") for row in rows] or [[]]) for rows in (layers.indexed_chunks, layers.copies)
        )
        found += (
            f", and its text by: {visibility({'read': acl.narrowed(hits, documents)}) if layers.copies else 'nobody'}"
        )
    if not layers.copies:
        return f"Open to nobody, because it has no row. Found in search by: {found}."
    row = current_copy(layers.copies)
    row = row | {"read": audience(layers.container, row).now}
    return f"Open to: {visibility(row)}, {_because(row, parent)}. Found in search by: {found}."


def _is_a_notification(layers: Layers) -> bool:
    return layers.container == "projects" and not layers.rows and is_object_id(layers.id)


def _because(row: Row, parent: Layers | None) -> str:
    parent_row = parent.copies[0] if parent and parent.copies else None
    if row.get("isDeleted") and not acl.is_public(row.get("read")):
        return "because it is soft-deleted"
    if acl.is_held(row):
        return "because staff set that level"
    if parent_row and acl.is_wider(row.get("read"), parent_row.get("read")):
        return f"although its project is at {visibility(parent_row)}"
    if parent_row and acl.is_wider(own_read(row), parent_row.get("read")):
        return "because its project is"
    return "by its own read[]"


def _in_eagle(layers: Layers, view: EagleView | None) -> str:
    if view is None:
        return UNKNOWN
    row = layers.copies[0] if layers.copies else {"id": layers.id}
    built = next((each for each in view.projects if each["id"] == layers.id and layers.container == "projects"), row)
    id = eagle_id(layers.container, built)
    record = (view.served_projects if layers.container == "projects" else view.served_documents).get(id or "")
    if layers.copies and not is_owned_by_eagle(layers.container, row):
        return "has no say: DEMI owns it"
    if record:
        under = f", under {parent_ref(record) or 'no parent'}" if layers.container == "documents" else ""
        return f"serves {id} to the public{under}"
    if id is None:
        return "serves it as a notification" if layers.id in view.notifications else "has no project linked to it"
    if is_update_image(row) or not can_be_looked_up(id):
        return "can't say: its search never finds " + ("an Update's image" if is_update_image(row) else "such an id")
    return f"doesn't serve {id}: it is unpublished or deleted"


def _row(row: Row) -> str:
    own = {"read": own_read(row)}
    states = {
        f"its own level is {visibility(own)}": acl.access_differs(own["read"], row.get("read")),
        f"isPublished is {str(row.get('isPublished')).lower()}": row.get("isPublished")
        is not acl.is_public(row.get("read")),
        f"held by staff since {row.get('levelHeldAt')!s:.10}": acl.is_held(row),
        "soft-deleted": row.get("isDeleted"),
        "flagged for a re-stamp": is_flagged(row),
        "not extracted": row.get("contentExtracted") is False,
    }
    return ", ".join([visibility(row), *(text for text, is_so in states.items() if is_so)])


def _parent(row: Row, parent: Layers | None, view: EagleView | None) -> str:
    id = row.get("projectId")
    if parent and parent.copies:
        return f"{title(parent)}: {_row(parent.copies[0])}. Eagle {_in_eagle(parent, view)}"
    if not isinstance(id, str) or not id:
        return "none, so nothing caps it"
    if is_notification_id(id):
        return f"notification {id}" + (
            "" if view is None or id in view.notifications or not is_object_id(id) else ", which Eagle doesn't serve"
        )
    return f"project {id}, which isn't stored"


def _chunks(chunks: list[Row]) -> str:
    unstamped = sum(version_of(chunk) is None for chunk in chunks)
    return _by_level(chunks) + (f"; {unstamped:,} without stamps" if unstamped else "")


def _in_the_index(indexed: list[Row] | None) -> str:
    return UNKNOWN if indexed is None else visibility(indexed[0]) if indexed else "none"


def _by_level(rows: Iterable[Row]) -> str:
    return ", ".join(f"{count:,} {level}" for level, count in Counter(map(visibility, rows)).most_common()) or "none"


def _one_line(name: str) -> str:
    """Shorten a name, and take out the control characters that a terminal would obey."""
    text = " ".join("".join(each if each.isprintable() else " " for each in name).split())
    return text if len(text) <= MAX_NAME else text[:MAX_NAME] + "…"
