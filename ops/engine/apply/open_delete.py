"""Ending a delete that version 0.1 recorded in open-delete.json, and was cut off in."""

from __future__ import annotations

from ops.engine.apply.context import ApplyContext
from ops.engine.apply.deletes import Deletes
from ops.engine.apply.text import DocumentText
from ops.errors import Refused
from ops.model.earlier_formats import OPEN_DELETE_FILE, OPEN_DELETE_FORMAT, OpenDelete
from ops.runs.store import load


def end_open_delete(context: ApplyContext, deletes: Deletes, text: DocumentText) -> None:
    """Finish that delete if its row is gone, and undo it if not."""
    path = context.run.target.state_file(OPEN_DELETE_FILE)
    if not path.is_file():
        return
    try:
        delete = OpenDelete(**load(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise Refused(f"{path} is damaged. Restore the run that was cut off, then remove it.") from error
    if delete.format != OPEN_DELETE_FORMAT:
        raise Refused(f"{path} has format {delete.format}, which needs a newer demi-ops.")
    id = delete.row["id"]
    copies = context.copies(delete.container, [id])[id]
    if not copies:
        deletes.finish(delete.container, delete.row)
    else:
        context.rows.touch(delete.container, copies)
        if delete.chunks:
            text.put_back(delete.row, delete.chunks)
    path.unlink()
    context.run.warn(
        f"An earlier run was cut off while deleting {id}. This run {'undid' if copies else 'finished'} that."
    )
