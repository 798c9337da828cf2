"""The checks that every run must pass once it has ended, whichever test it is part of."""

from tests.faults.checker import account, backups, duties, outcome
from tests.faults.checker.runs import Violation


def violations_of(watch, result, *, killed=False, search_was_down=False):
    """Return what a run did wrong at any write, left wrong at its end, or said that isn't true."""
    if not result["live"]:
        found = [Violation("wrote in a dry run", str(change)) for change, _, _ in watch.landed[:1]]
        return found + list(backups.wrongs_of_a_backup(watch, result) if watch.run.job == "backup" else ())
    found = [*watch.violations, *account.untruths(watch, result, killed=killed), *duties.broken_by_any_run(watch)]
    if watch.run.job == "recover":
        found += backups.wrongs_of_a_recovery(watch)
    if not killed:
        found += [race for race, persists in watch.races if persists(watch.state)]
    if result["status"] == "passed":
        left = list(duties.broken_by_a_run_that_passed(watch, result))
        found += without_what_search_kept(left, watch, result) if search_was_down else left
    return found


def without_what_search_kept(violations, watch, result):
    """Excuse: while search is down, a run can only narrow Cosmos and warn. The next run must mend the indexes."""
    if not account.warns_of_search(result):
        return violations
    in_search = set(outcome.wider_in_search(watch.state))
    return [each for each in violations if each not in in_search and not each.kind.startswith(duties.LEFT_IN_SEARCH)]


def marks_dropped(before, after):
    """Return the documents whose delete an act called off.

    Excuse: a push drops the fields that the app doesn't know, so no row then tells a seed that a delete had begun, or
    that it took the chunks out of search. Verify must find them.
    """
    return {row["id"] for row in outcome.being_deleted(before)} - {row["id"] for row in outcome.being_deleted(after)}
