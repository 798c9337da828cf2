"""Which rows Eagle owns, and for which of them Eagle's denial of an id can be trusted."""

from __future__ import annotations

import re
from typing import Final

from ops.model import acl
from ops.model.changes import HIDDEN_REASON
from ops.model.exposure import STAFF_ONLY, limited_to
from ops.model.mirrors import MIRRORED_CONTAINERS, follows_eagle
from ops.model.projects import was_created_in_demi
from ops.model.rows import Row

DATASETS: Final = {"projects": "Project", "documents": "Document"}
_READS_AS_A_NUMBER: Final = re.compile(r"[0-9]+(e[0-9]+)?")
_UUID: Final = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OBJECT_ID: Final = re.compile(r"[0-9a-f]{24}")


def is_object_id(id: str) -> bool:
    """Say whether the id has the shape of Eagle's ids, which are MongoDB ObjectIds."""
    return _OBJECT_ID.fullmatch(id) is not None


def is_notification_id(id: str) -> bool:
    """Say whether a parent's id has the shape of a notification's: Eagle's, or the UUID of one made in DEMI."""
    return is_object_id(id) or _UUID.fullmatch(id) is not None


def is_owned_by_eagle(container: str, row: Row) -> bool:
    """Say whether Eagle decides who may see the row."""
    if container == "documents":
        return row.get("sourceSystem") != "demi"
    return container == "projects" and not was_created_in_demi(row) and not row.get("demiOwnedAt")


def eagle_id(container: str, row: Row) -> str | None:
    """Return the row's id in Eagle. A row that Eagle sent has that as its own id too, unless it is a project."""
    is_mirrored = container in MIRRORED_CONTAINERS and follows_eagle(row) and is_object_id(row["id"])
    found = row.get("eagleId") or (row["id"] if container == "documents" or is_mirrored else None)
    return str(found) if found and container in (*DATASETS, *MIRRORED_CONTAINERS) else None


def can_be_looked_up(id: str) -> bool:
    """Say whether Eagle can find this id. It parses an id such as 5812e0773 as a number, and never finds it."""
    return _READS_AS_A_NUMBER.fullmatch(id) is None


def is_update_image(row: Row) -> bool:
    """Say whether the document is an Update's image, which Eagle pushes but never serves to an anonymous search."""
    return row.get("documentSource") == "UPDATE"


def came_from_eagle(container: str, row: Row) -> bool:
    return row.get("sourceSystem") == "eagle" if container == "documents" else is_owned_by_eagle(container, row)


def should_be_served(container: str, row: Row) -> bool:
    """Say whether the row is public and from Eagle, so that a full fetch from Eagle should include it."""
    return came_from_eagle(container, row) and acl.is_public(row.get("read")) and not is_update_image(row)


def can_be_denied(container: str, row: Row) -> bool:
    """Say whether an empty answer from Eagle's lookup by id proves that the row is hidden or gone."""
    id = eagle_id(container, row)
    return came_from_eagle(container, row) and id is not None and can_be_looked_up(id) and not is_update_image(row)


def hidden_as_denied(container: str, row: Row) -> Row:
    """Cap a row that Eagle denies at staff, and record why.

    By that a reconcile knows a document that was public for surplus, and a restore knows to ask Eagle about any other.
    """
    is_recorded = container != "documents" or acl.is_public(row.get("read"))
    return limited_to(container, row, STAFF_ONLY) | ({HIDDEN_REASON: "deniedByEagle"} if is_recorded else {})
