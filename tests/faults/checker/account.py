"""The checks on what a run says: its counters, its headline and its next step."""

from collections import defaultdict
from dataclasses import replace

from tests.app import rows
from tests.faults.checker.runs import Violation
from tests.faults.checker.state import BOOKKEEPING, MARK
from tests.faults.checker.watch import REGISTRY, STAMPS

ACTIONS = ("created", "updated", "moved", "deleted")


def waits_to_lift_a_takedown(result):
    return [gate["name"] for gate in result["gates"] if not gate["passed"]] == ["takedown_lifted"]


def says_that_all_is_done(result):
    return "Nothing more is needed" in result["next_note"] or "Nothing needs doing" in result["next_note"]


def deleted_ids(watch):
    _, landed = _landed(watch.landed)
    return landed["projects", "deleted"] | landed["documents", "deleted"]


def deletes_counted(result):
    landed = (result["details"].get("landed") or {}).get("actions", {})
    return sum(landed.get(table, {}).get("deleted", 0) for table in REGISTRY)


def unaudited(deleted, events):
    audited = {event["TargetId"] for event in events if event["Outcome"] == "success"}
    return [Violation("left a delete out of the audit trail", id) for id in sorted(deleted - audited)]


def warns_of_search(result):
    return any("search" in warning.lower() for warning in result["warnings"])


def untruths(watch, result, *, killed):
    """Where result.json disagrees with what landed."""
    if watch.landed and not result["began_writing"]:
        yield Violation("wrote without saying that it had begun", str(watch.landed[0][0]))
    if killed:
        if result["status"] != "running":
            yield Violation("gave its verdict before its last request", result["status"])
        return
    headline = result["headline"]
    if result["message"].startswith("Unexpected"):
        yield Violation("crashed", result["message"])
    if result["status"] != "passed" and says_that_all_is_done(result):
        yield Violation("said that nothing more is needed, without passing", result["next_note"])
    changes = _lasting_changes(watch)
    if changes and headline.startswith("Nothing was changed") and "answer" not in headline:
        yield Violation("said that nothing was changed", str(changes[0]))
    unanswered = [change for change, _, answered in watch.landed if not answered and change.table in REGISTRY]
    is_unsure = result["status"] != "passed" and unanswered
    for name, counted, (least, most), least_heard in _counts(watch, result):
        if not (least_heard if is_unsure else least) <= (counted or 0) <= most:
            yield Violation(f"miscounted {name}", f"counted {counted}, where between {least} and {most} landed")
        elif (counted or 0) < least and "answer" not in headline:
            yield Violation("kept a write without an answer out of its headline", headline)


def _lasting_changes(watch):
    """Each row as the run's first write found it and as its last write left it, where those differ."""
    lasting = {}
    for change, _, _ in watch.landed:
        first = lasting.get((change.table, change.key), change)
        lasting[change.table, change.key] = replace(first, after=change.after)
    return [change for change in lasting.values() if change.fields - BOOKKEEPING]


def _counts(watch, result):
    """Each counter's name and value, its bounds, and its lower bound by the writes that were answered."""
    least, most = _landed(watch.landed)
    heard, _ = _landed([each for each in watch.landed if each[2]])
    counters = result["counters"]
    if watch.run.job == "patch":
        table = result["details"]["rule"]["container"]
        named = {(table, "stamped" if table == "chunks" else "updated"): counters.get("patched")}
    elif watch.run.job == "backfill":
        named = {("chunks", "stamped"): counters.get("patched")}
    elif watch.run.job == "list_ids":
        named = {("documents", "updated"): counters.get("patched")}
    elif watch.run.job in ("verify", "takedown", "recover"):
        landed = (result["details"].get("landed") or {}).get("actions", {})
        named = {(table, action): landed.get(table, {}).get(action) for table in REGISTRY for action in ACTIONS}
    else:
        named = {(table, action): counters.get(table, {}).get(action) for table in REGISTRY for action in ACTIONS}
    for key, counted in named.items():
        is_chunk = key[0] == "chunks"
        # Excuse: a stamp that is sent again after a lost reply meets its own date, as it would a newer stamp.
        lower = len(heard[key] if is_chunk else least[key])
        yield " ".join(key), counted, (lower, len(most[key])), min(lower, len(heard[key]))


def _landed(landed):
    """The ids that each counter must count, and those that it may."""
    least = defaultdict(set)
    most = defaultdict(set)
    new_copies = {change.key for change, _, _ in landed if change.table == "documents" and not change.before}
    withdrawn = {change.key for change, _, _ in landed if change.key in new_copies and not change.after}
    for change, before, _ in landed:
        table = change.table
        id = change.row["id"]
        copies = [row for row in before.rows(table) if row["id"] == id]
        if table == "chunks":
            action = "stamped"
            is_certain = change.before and change.after and change.fields & STAMPS
        elif not change.before:
            action = "moved" if copies else "created"
            is_certain = change.key not in withdrawn
            if copies and "movedFromEtag" not in change.after:  # the app made the other copy just before
                most[table, "created"].add(id)
                is_certain = False
        elif not change.after:
            # Removing an old copy ends a move, which may be this run's or an earlier one's.
            action = "moved" if len(copies) > 1 else "deleted"
            is_certain = action == "deleted"
        else:
            action = "updated"
            # Marking a row is part of its delete, and its extraction state comes back with its chunks.
            is_certain = change.fields - BOOKKEEPING - rows.UNEXTRACTED.keys() and MARK not in change.fields
        most[table, action].add(id)
        if is_certain:
            least[table, action].add(id)
    for table in REGISTRY:
        # A row that is created, moved or deleted in several writes is counted as that alone.
        least[table, "updated"] -= most[table, "created"] | most[table, "moved"] | most[table, "deleted"]
    return least, most
