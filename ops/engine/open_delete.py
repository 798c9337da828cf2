"""open-delete.json, in which version 0.1 kept the delete that was under way. Nothing writes it any more."""

from __future__ import annotations

from dataclasses import dataclass

from ops.engine.deleting import Deleting
from ops.engine.indexes import Indexes
from ops.engine.session import Session
from ops.engine.text import DocumentText
from ops.errors import Refused
from ops.model.rows import Row
from ops.runs.store import load

FORMAT = 1
FILE = "open-delete.json"


@dataclass(frozen=True)
class _OpenDelete:
    container: str
    row: Row
    chunks: list[Row]
    source: str
    format: int = FORMAT


def end_open_delete(session: Session, deleting: Deleting, text: DocumentText, indexes: Indexes) -> None:
    """Finish it if its row is gone, and undo it if not."""
    path = session.run.target.state_file(FILE)
    if not path.is_file():
        return
    try:
        delete = _OpenDelete(**load(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise Refused(f"{path} is damaged. Restore the run that was cut off, then remove it.") from error
    if delete.format != FORMAT:
        raise Refused(f"{path} has format {delete.format}, which needs a newer demi-ops.")
    id = delete.row["id"]
    copies = session.copies(delete.container, [id])[id]
    if not copies:
        deleting.finish(delete.container, delete.row)
    else:
        indexes.pull_again(delete.container, copies)
        if delete.chunks:
            text.put_back(delete.row, delete.chunks)
    path.unlink()
    outcome = "undid" if copies else "finished"
    session.run.warn(f"An earlier run was cut off while deleting {id}. This run {outcome} that.")
