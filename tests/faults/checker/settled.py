"""What must be true once a reconcile, the app's cascades, verify's repairs and the indexers have all run."""

from tests.app import acl
from tests.app.public import ROW, SEARCH, TEXT, Sight, public_view
from tests.faults.checker import exposure, outcome
from tests.faults.checker.duties import is_unknowable, served_documents
from tests.faults.checker.knowledge import can_be_asked_for
from tests.faults.checker.runs import Violation
from tests.faults.checker.state import subject
from tests.faults.checker.text import lacks_text


def wrongs(state, decisions):
    yield from _exposed(state, decisions)
    yield from _withheld(state)
    ends = [
        *sorted(outcome.loose_ends(state, decisions), key=str),
        *outcome.flags_left_up(state),
        *outcome.text_out_of_line(state),
        *outcome.missing_from_search(state),
    ]
    # Excuse: only a recover puts back lost chunks, and a day runs none. Excuse: nobody may write a sealed row.
    sealed = {row["id"] for row in state.rows("documents") if acl.is_sealed(row)}
    yield from (end for end in ends if end.kind != outcome.LACKS_TEXT and subject(end.detail) not in sealed)


def _exposed(state, decisions):
    for each in sorted(exposure.exposures(state, decisions)):
        if not is_unknowable(state, each):
            yield Violation(f"ended with a row exposed although {each.cause}", str(each))


def _withheld(state):
    """Yield what Eagle publishes, and staff haven't hidden, that the public doesn't get."""
    view = public_view(state.rows)
    for record in served_documents(state):
        id = record["_id"]
        rows = [*state.find("documents", id), state.current("projects", record["project"]) or {}]
        is_staffs = any(row.get("levelHeldAt") or acl.is_sealed(row) for row in rows)
        # Excuse: a row is published only if Eagle serves it by id, and it never does one that reads as a number.
        if is_staffs or not can_be_asked_for(id):
            continue
        has_text = state.chunks(id) and not lacks_text(state, id)
        for route in (ROW, SEARCH, TEXT) if has_text else (ROW, SEARCH):
            if Sight("documents", id, route) not in view:
                yield Violation("ended with a public document out of the public's reach", f"{id}, by {route}")
