"""The holds that a takedown sets, and that only a restore of that takedown may lift, on a person's word."""

from tests.app import acl
from tests.app.demi import identity
from tests.faults.checker.state import level, own_level

HOLD = "levelHeldAt"


def may_change_its_hold(run, change):
    """Whether the run is a takedown, or puts back the hold that the row had before the run that it undoes."""
    if run.job == "takedown":
        return bool(change.after.get(HOLD))
    if not run.undone or not _goes_back_to_a_takedown(run.undone, run.history):
        return False
    holds = change.after.get(HOLD), (change.before or {}).get(HOLD)
    undone = [((each.before or {}).get(HOLD), (each.after or {}).get(HOLD)) for each in run.undone.changes]
    has_a_persons_word = run.parameters.get("republish") or run.review
    return holds in undone and bool(holds[0] or has_a_persons_word)


def swaps_a_twins_hold(run, state, change):
    """Whether a run only swaps one hold on a twin for another. Staff's word is on the row that has taken over.

    A takedown never raises a twin, so one that it leaves at its level may be lower than the operator asked for.
    """
    stays_held = change.before.get(HOLD) and change.after.get(HOLD)
    current = state.current(change.table, identity(change.table, change.after))
    decides_no_level = run.job == "restore" or level(change.after) == level(change.before)
    return decides_no_level and stays_held and current["id"] != change.after["id"]


def takes_its_twins_later_hold(before, change):
    """Whether a held project row only takes the later date of a hold that another row of its project has."""
    if change.table != "projects" or not (change.before and change.after and change.before.get(HOLD)):
        return False
    dates = [row.get(HOLD) for row in before.find("projects", identity("projects", change.after))]
    return (change.after.get(HOLD) or "") > change.before[HOLD] and change.after[HOLD] in dates


def note_hold(decisions, table, row):
    """Have the row's hold count as staff's own from now on, or forget the one that it has lost."""
    id = identity(table, row)
    decisions.work.pop((table, id, HOLD), None)
    if row.get(HOLD):
        decisions.work[table, id, HOLD] = row[HOLD]
        is_sealed = decisions.holds.get(id) == acl.SEALED
        decisions.holds[id] = acl.SEALED if is_sealed else own_level(row) if table == "documents" else level(row)
    else:
        decisions.holds.pop(id, None)


def _goes_back_to_a_takedown(past, history):
    undone = history.get(past.parameters.get("run"))
    return past.job == "takedown" or (undone is not None and _goes_back_to_a_takedown(undone, history))
