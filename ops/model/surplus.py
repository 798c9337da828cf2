"""Why a row that Eagle's list lacks is spared from a delete."""

from __future__ import annotations

from enum import StrEnum

from ops.model import acl
from ops.model.origin import can_be_denied, is_owned_by_eagle, is_update_image
from ops.model.rows import Row


class WhySpared(StrEnum):
    SEALED = "It is sealed"
    EXCLUDED = "It is excluded"
    KEPT = "It is named in keep_ids"
    OWNED_BY_DEMI = "DEMI owns it"
    PROJECT_OWNED_BY_DEMI = "DEMI owns its project, which Eagle doesn't serve"
    UPDATE_IMAGE = "It is an Update's image, which an anonymous search never serves"
    NUMERIC_ID = "Eagle can't look up its id, which reads as a number"
    STILL_SERVED = "Eagle still serves it when asked by id"
    NOT_PUBLIC = "It isn't public, so an anonymous fetch can't see it"
    HIDDEN_PARENT = "Its parent is unpublished in Eagle, so the document may still exist"
    UNLINKED_PARENT = "Its project has no Eagle id, so Eagle may only be hiding the document with its parent"
    UNKNOWN_PARENT = "Eagle serves it, but its parent isn't in the registry"
    TWO_COPIES = "It has a copy under another project"
    HAS_DOCUMENTS = "It has documents that stay"

    @property
    def may_be_unpublished(self) -> bool:
        """Whether --include-unpublished would delete the row."""
        return self in (WhySpared.NOT_PUBLIC, WhySpared.HIDDEN_PARENT)


def why_never_deleted(container: str, row: Row) -> WhySpared | None:
    """Return why no answer from Eagle could justify deleting this row, or None if one could."""
    if acl.level(row.get("read")) == acl.SEALED:
        return WhySpared.SEALED
    if not is_owned_by_eagle(container, row):
        return WhySpared.OWNED_BY_DEMI
    if is_update_image(row):
        return WhySpared.UPDATE_IMAGE
    return None if can_be_denied(container, row) else WhySpared.NUMERIC_ID
